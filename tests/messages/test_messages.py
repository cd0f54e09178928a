import contextlib
from types import SimpleNamespace as Fields

import cv2
import numpy as np
import pytest

from fdp_core import Camera, InputError
from fdp_core.geometry.poses import BODY_FROM_OPTICAL
from fdp_core.messages.images import camera_from_info, decode_image, is_rectified_topic
from fdp_core.messages.odometry import EgoSensors
from fdp_core.messages.pictures import BitDepth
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
        image("nv12", 2, 2, [81] * 4 + [90, 240], step=2),
        image("NV21", 2, 2, [81, 81, 0, 0] * 2 + [240, 90, 0, 0], step=4),
        image("nv24", 2, 1, [81, 81, 90, 240, 90, 240], step=2),
        image("8UC3", 1, 1, [0, 0, 255]),
        image("16UC3", 1, 1, [0, 0, 0, 0, 255, 255]),
        image("bayer_bggr16", 4, 4, ([0] * 8 + [0, 0, 255, 255] * 2) * 2),
        Fields(
            format="bayer_rggb8; png compressed ",
            data=cv2.imencode(".png", np.tile(np.array([[255, 0], [0, 0]], np.uint8), (2, 2)))[1],
        ),
        image("bgr8", 1, 1, [0, 0, 255]),
        image("bgra8", 1, 1, [0, 0, 255, 9]),
        image("rgb16", 1, 1, [255, 255, 0, 0, 0, 0]),
        image("rgb8", 2, 2, [255, 0, 0, 255, 0, 0, 7, 7] * 2),
        image("bayer_rggb8", 4, 4, [255, 0, 255, 0, 0, 0, 0, 0] * 2),
        image("bayer_gbrg8", 4, 4, [0, 0, 0, 0, 255, 0, 255, 0] * 2),
        Fields(format="", data=cv2.imencode(".png", np.full((4, 4, 3), (0, 0, 255), np.uint8))[1]),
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
        (Fields(format="", data=b"text"), "neither JPEG nor PNG"),
        (
            Fields(
                format="",
                data=cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8))[1][:900],
            ),
            "damaged",
        ),
    ],
)
def test_a_bad_image_names_the_cause(message, cause):
    with pytest.raises(InputError, match=cause):
        decode_image(message)


@pytest.mark.parametrize("seed", range(20))
def test_any_layout_decodes_to_its_pixels_or_is_refused(seed):
    rng = np.random.default_rng(seed)
    rgb = rng.integers(0, 256, (rng.integers(1, 9), rng.integers(1, 9), 3), np.uint8)
    order, bits, big = rng.choice(["rgb", "bgr", "rgba", "bgra"]), rng.choice([8, 16]), int(rng.integers(2))
    channels = np.dstack([rgb, rgb[..., 0]])[..., ["rgba".index(name) for name in order]]
    rows = channels if bits == 8 else (channels.astype(np.uint16) * 256 + 127).astype(">u2" if big else "<u2")
    rows = np.pad(rows.reshape(len(rgb), -1).copy().view(np.uint8), ((0, 0), (0, rng.integers(6))))
    message = image(f"{order}{bits}", rgb.shape[1], len(rgb), rows.tobytes(), big=big)
    assert np.abs(decode_image(message).astype(int) - rgb).max() <= 1
    message.data = message.data[: rng.integers(len(message.data))]
    with pytest.raises(InputError, match="too short"):
        decode_image(message)


def test_no_message_crashes_the_decoder():
    rng, picture = np.random.default_rng(0), np.random.default_rng(1).integers(0, 255, (24, 24, 3), np.uint8)
    encodings = ["rgb8", "mono16", "bayer_grbg8", "bayer_rggb16", "yuyv", "nv12", "nv24", "8UC2", "bgra16", ""]
    messages = [
        image(str(rng.choice(encodings)), *rng.integers(0, 7, 2).tolist(), rng.bytes(rng.integers(300)), int(step))
        for step in rng.integers(1, 40, 600)
    ]
    for suffix in (".jpg", ".png") * 100:
        data = cv2.imencode(suffix, picture)[1].ravel()
        data[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
        messages.append(Fields(format="", data=data))
    decoded = 0
    for message in messages:
        with contextlib.suppress(InputError):
            rgb = decode_image(message)
            assert (rgb.dtype, rgb.shape[2:]) == (np.uint8, (3,))
            assert hasattr(message, "format") or rgb.shape[:2] == (message.height, message.width)
            decoded += 1
    assert 100 < decoded < len(messages)


GREYS = np.tile(np.arange(0, 256, 8, dtype=np.uint8), (32, 1))


def in_16_bits(levels, kind):
    levels = levels.astype("<u2")
    if kind in ("mono16", "bayer_rggb16"):
        return image(kind, 32, 32, levels.tobytes())
    if kind == "bgra16":
        return image(kind, 32, 32, np.dstack([levels] * 3 + [np.full_like(levels, 65535)]).tobytes())
    return Fields(format=kind, data=cv2.imencode(".png", np.dstack([levels] * 3) if "bgr" in kind else levels)[1])


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("kind", ["mono16", "bayer_rggb16", "bgra16", "png", "rgb16; png compressed bgr16"])
def test_a_sensor_of_fewer_bits_keeps_its_brightness_when_the_scene_darkens(kind, bits):
    bit_depth = BitDepth()
    for greys in (GREYS, GREYS // 8, GREYS):
        rgb = decode_image(in_16_bits(greys.astype(int) << (bits - 8), kind), bit_depth)
        assert (rgb[1:-1, 1:-1] == greys[1:-1, 1:-1, None]).all()


@pytest.mark.parametrize("kind", ["mono16", "bayer_rggb16", "png"])
def test_a_black_frame_is_not_stretched_into_noise(kind):
    bit_depth, noise = BitDepth(), np.random.default_rng(0).integers(0, 1000, (32, 32))
    assert decode_image(in_16_bits(noise, kind), bit_depth).max() <= 3
    assert decode_image(in_16_bits(GREYS.astype(int) << 4, kind), bit_depth)[8, 16, 1] == 128


@pytest.mark.parametrize(
    ("compression", "suffix", "wanted"),
    [
        ("bayer_rggb8; jpeg compressed mono8", ".jpg", (255, 255, 255)),
        ("bayer_rggb8; jpeg compressed bgr8", ".jpg", (255, 255, 255)),
        ("bayer_rggb8; jpeg compressed ", ".jpg", (255, 0, 0)),
        ("bayer_rggb8; tiff compressed ", ".tiff", (255, 0, 0)),
    ],
)
def test_only_a_mosaic_is_demosaiced(compression, suffix, wanted):
    dots = np.tile(np.array([[255, 0], [0, 0]], np.uint8), (8, 8))
    rgb = decode_image(Fields(format=compression, data=cv2.imencode(suffix, dots)[1]))
    assert rgb[8, 8] == pytest.approx(wanted, abs=6)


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
