from types import SimpleNamespace as Fields

import cv2
import numpy as np
import pytest

from fdp_core import Camera, InputError
from fdp_core.messages.images import camera_from_info, decode_image, is_rectified_topic
from fdp_core.messages.odometry import EgoSensors
from fdp_core.poses import BODY_FROM_OPTICAL
from tests.bags import camera_info, odometry, transforms


def image(encoding, width, height, data, step=None, big=0):
    step = step or len(data) // height
    return Fields(encoding=encoding, width=width, height=height, step=step, is_bigendian=big, data=bytes(data))


@pytest.mark.parametrize(
    "message",
    [
        image("yuv422_yuy2", 2, 1, [81, 90, 81, 240]),
        image("yuyv", 2, 1, [81, 90, 81, 240]),
        image("yuv422", 2, 1, [90, 81, 240, 81]),
        image("uyvy", 2, 1, [90, 81, 240, 81]),
        image("bgr8", 1, 1, [0, 0, 255]),
        image("bgra8", 1, 1, [0, 0, 255, 9]),
        image("rgb16", 1, 1, [255, 255, 0, 0, 0, 0]),
        image("rgb8", 2, 2, [255, 0, 0, 255, 0, 0, 7, 7] * 2),
        image("bayer_rggb8", 4, 4, [255, 0, 255, 0, 0, 0, 0, 0] * 2),
        image("bayer_gbrg8", 4, 4, [0, 0, 0, 0, 255, 0, 255, 0] * 2),
        Fields(data=cv2.imencode(".png", np.full((4, 4, 3), (0, 0, 255), np.uint8))[1]),
    ],
)
def test_red_is_red(message):
    rgb = decode_image(message)
    assert rgb.dtype == np.uint8
    assert np.abs(rgb.astype(int) - (255, 0, 0)).max() <= 2


@pytest.mark.parametrize("order", ["<", ">"])
def test_mono16_in_either_byte_order(order):
    data = np.array([0, 32768, 65535], f"{order}u2").tobytes()
    assert decode_image(image("mono16", 3, 1, data, big=int(order == ">")))[0, :, 1] == pytest.approx(
        [0, 128, 255], abs=1
    )


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image("rgb8", 2, 2, [0] * 12, step=5), "step 5 is too short"),
        (image("rgb8", 2, 2, [0] * 11, step=6), "11 bytes"),
        (image("32FC1", 1, 1, [0] * 4), "unsupported image encoding '32FC1'"),
        (image("rgb8", 10**5, 1, [0]), "over the limit"),
        (Fields(data=b"text"), "neither JPEG nor PNG"),
        (
            Fields(data=cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8))[1][:900]),
            "damaged",
        ),
    ],
)
def test_a_bad_image_names_the_cause(message, cause):
    with pytest.raises(InputError, match=cause):
        decode_image(message)


def test_binning_and_region_of_interest():
    info = camera_info(0, Camera(1280, 720, 1000, 1000, 639.5, 359.5))
    info.binning_x = info.binning_y = 2
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 240, 160, 800, 400
    assert camera_from_info(info, rectified=False) == Camera(400, 200, 500, 500, 199.5, 99.5)


def test_rectified_topics():
    names = ["/cam/image_rect_color", "/left/rectified/image", "/cam/image_raw", "/unrectified/image", "/direct/image"]
    assert [is_rectified_topic(name) for name in names] == [True, True, False, False, False]


def ahead(metres):
    pose = np.eye(4)
    pose[0, 3] = metres
    return pose


def driving(sensors):
    for stamp in np.arange(10, 10.5, 0.03):
        sensors.add_odometry(odometry(stamp, ahead(10 * (stamp - 10))))
    return sensors


@pytest.mark.parametrize("stamp", [10.2, 10.6])
def test_odometry_goes_through_the_mounting_at_the_image_time(stamp):
    sensors = driving(EgoSensors())
    sensors.add_transforms(
        transforms(0, ("base_link", "cam", ahead(2)), ("cam", "optical", BODY_FROM_OPTICAL)), static=True
    )
    assert sensors.at(stamp, "optical")[0] == pytest.approx(ahead(10 * (stamp - 10) + 2) @ BODY_FROM_OPTICAL)
    assert driving(EgoSensors([2, 0, 0, 0, 0, 0])).at(stamp, "optical")[0] == pytest.approx(
        sensors.at(stamp, "optical")[0]
    )


def test_without_a_mounting_odometry_gives_the_speed():
    assert driving(EgoSensors()).at(10.3, "optical") == (None, pytest.approx(10))


def test_odometry_that_stopped_is_not_used():
    assert driving(EgoSensors([0] * 6)).at(11.5, "optical") == (None, None)


def test_odometry_from_tf_alone():
    sensors = EgoSensors()
    sensors.add_transforms(
        transforms(0, ("body", "optical", BODY_FROM_OPTICAL), ("a", "b", ahead(0)), ("b", "a", ahead(0))), static=True
    )
    for stamp in (1, 1.2):
        sensors.add_transforms(transforms(stamp, ("odom", "body", ahead(5 * stamp))), static=False)
    assert sensors.at(1.1, "optical")[0] == pytest.approx(ahead(5.5) @ BODY_FROM_OPTICAL)
    assert sensors.at(1.1, "a") == (None, None)  # frames that loop


def test_odometry_with_nan_is_refused():
    with pytest.raises(InputError, match="finite"):
        EgoSensors().add_odometry(odometry(1, ahead(np.nan)))
