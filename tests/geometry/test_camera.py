import cv2
import numpy as np
import pytest

from fdp_core import Camera, InputError
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.geometry.resampling import Resampler
from fdp_core.messages.images import camera_from_info
from fdp_core.networks.default.network import DefaultSettings
from tests.bags import camera_info

K = [500, 0, 319.5, 0, 500, 179.5, 0, 0, 1]
P = [450, 0, 319.5, 0, 0, 450, 179.5, 0, 0, 0, 1, 0]
LENSES = [
    ("plumb_bob", [-0.2, 0.05, 0.001, -0.001, 0]),
    ("rational_polynomial", [-0.1, 0.02, 0, 0, 0, 0.1, 0, 0]),
    ("equidistant", [0.0, 0, 0, 0]),
]


def test_resizing_keeps_pixel_centres():
    assert Camera(1280, 720, 1000, 900, 639.5, 359.5).resized(320, 240) == Camera(320, 240, 250, 300, 159.5, 119.5)


def test_either_of_k_and_p_is_enough():
    assert Camera.from_calibration(640, 360, K, [0] * 12) == Camera(640, 360, 500, 500, 319.5, 179.5)
    assert Camera.from_calibration(640, 360, [0] * 9, P) == Camera(640, 360, 450, 450, 319.5, 179.5)


@pytest.mark.parametrize("value", [0, np.nan])
def test_no_calibration_is_not_guessed(value):
    with pytest.raises(InputError, match="not calibrated"):
        Camera.from_calibration(640, 360, [value] * 9, [value] * 12)


@pytest.mark.parametrize(("model", "coefficients"), LENSES)
def test_raw_image_resamples_to_its_rectified_twin(model, coefficients):
    raw = Camera.from_calibration(640, 360, K, P, model, coefficients)
    twin = Camera.from_calibration(640, 360, K, P, model, coefficients, rectified=True)
    assert twin.lens is None
    pictures = [SyntheticDrive(camera=camera, frames=1).frame(0).rgb for camera in (raw, twin)]
    wanted = Resampler(twin, 256, 144)(pictures[1]).astype(int)
    assert np.abs(Resampler(raw, 256, 144)(pictures[0]) - wanted).mean() < 2.5
    assert np.abs(Resampler(twin, 256, 144)(pictures[0]) - wanted).mean() > 5


@pytest.mark.parametrize(("model", "coefficients"), LENSES)
def test_yaml_round_trip(tmp_path, model, coefficients):
    camera = Camera.from_calibration(640, 360, K, P, model, coefficients)
    camera.to_yaml(tmp_path / "camera.yaml")
    assert Camera.from_yaml(tmp_path / "camera.yaml") == camera


@pytest.mark.parametrize(
    ("text", "cause"), [("image_width: 640", "image_height"), ("a: [", "not valid YAML"), ("", "keys and values")]
)
def test_bad_yaml_names_the_cause(tmp_path, text, cause):
    (tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Camera.from_yaml(tmp_path / "camera.yaml")


@pytest.mark.parametrize("seed", range(12))
def test_any_camera_fits_the_budget_whole_and_keeps_its_rays(seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(200, 2000, 2).tolist()
    focal = width * rng.uniform(0.4, 3)
    camera = Camera(width, height, focal, focal * rng.uniform(0.9, 1.1), width * 0.48, height * 0.55)
    resample = Resampler(camera, *DefaultSettings().input_size(camera))
    view = resample.view
    assert view.width * view.height <= DefaultSettings().pixel_budget
    assert (view.width / view.fx, view.height / view.fy) == pytest.approx((width / camera.fx, height / camera.fy))
    miss_px = cv2.absdiff(resample(camera.rays()), view.rays())[2:-2, 2:-2] * view.focal
    assert miss_px.max() < 0.06


def test_numpy_values_become_plain_ones(tmp_path):
    camera = Camera(np.int64(640), np.float64(360), *np.array([500, 500, 319.5, 179.5]))
    assert (np.ones(1, np.float32) * camera.fx).dtype == np.float32
    camera.to_yaml(tmp_path / "camera.yaml")
    assert Camera.from_yaml(tmp_path / "camera.yaml") == Camera(640, 360, 500, 500, 319.5, 179.5)


@pytest.mark.parametrize(
    ("camera", "cause"),
    [
        (Camera(1280, 720, 500, 500, 322, 176), "principal point.*645x353 pixels, not of 1280x720"),
        (Camera(1920, 1080, 900, 900, 645, 352), "principal point"),
        (Camera(1280, 720, 1400, 1400, 955, 548), "principal point"),
        (Camera(1280, 720, 525, 525, 319.5, 239.5), "principal point"),
        (Camera(640, 480, 900, 900, 640, 360), "principal point"),
        (Camera(640, 360, 2000, 2000, 1280, 720), "principal point.*far outside"),
        (Camera(640, 360, 500, 500, 0, 0), "principal point.*corner"),
        (Camera(640, 360, 3.6, 3.6, 320, 180), "focal length of 3.6 px"),
        (Camera(640, 360, 5e5, 5e5, 320, 180), "focal length"),
        (Camera(640, 360, 500, 50, 320, 180), "focal lengths"),
    ],
)
def test_a_calibration_that_cannot_be_the_pictures_is_refused(tmp_path, camera, cause):
    camera.to_yaml(tmp_path / "camera.yaml")
    with pytest.raises(InputError, match=cause):
        Camera.from_yaml(tmp_path / "camera.yaml")
    with pytest.raises(InputError, match=cause):
        camera_from_info(camera_info(0, camera), rectified=False)


def test_k_and_p_are_each_checked():
    for k, p in ((K, [0.002, 0, 640, 0, 0, 0.002, 360, 0, 0, 0, 1, 0]), ([250, 0, 160, 0, 250, 90, 0, 0, 1], P)):
        with pytest.raises(InputError, match=r"focal length|principal point"):
            Camera.from_calibration(640, 360, k, p).require_plausible()


def test_binning_twice_is_refused():
    info = camera_info(0, Camera(1280, 720, 500, 500, 319.5, 179.5))
    info.binning_x = info.binning_y = 2
    with pytest.raises(InputError, match="binned twice"):
        camera_from_info(info, rectified=False)


@pytest.mark.parametrize(
    ("left", "top", "right", "bottom"),
    [(0, 300, 1280, 720), (0, 400, 1280, 720), (0, 0, 1280, 420), (500, 0, 1280, 720), (0, 250, 800, 720)],
)
def test_an_off_centre_crop_is_plausible(left, top, right, bottom):
    Camera(right - left, bottom - top, 900, 900, 639.5 - left, 359.5 - top).require_plausible()


def test_a_stated_crop_may_look_like_another_size(tmp_path):
    info = camera_info(0, Camera(1280, 720, 900, 900, 639.5, 359.5))
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 400, 225, 880, 495
    camera_from_info(info, rectified=False).halved().to_yaml(tmp_path / "camera.yaml")
    assert Camera.from_yaml(tmp_path / "camera.yaml").cx == 119.5
    info.k[[2, 5]] = 319.5, 179.5
    with pytest.raises(InputError, match="principal point"):
        camera_from_info(info, rectified=False)


@pytest.mark.parametrize("count", [8, 12, 14])
def test_plumb_bob_takes_every_count_that_opencv_does(count):
    camera = Camera.from_calibration(640, 360, K, d=[0, 0, 0, 0, 0, 0.25] + [0] * (count - 6))
    # The sixth coefficient divides: the ray at 0.5 lands at 0.5 / (1 + 0.25 * 0.5**2).
    assert np.interp(319.5 + 250 / 1.0625, range(640), camera.rays()[180, :, 0]) == pytest.approx(0.5, abs=1e-3)


def test_a_right_camera_keeps_its_baseline():
    right = Camera.from_calibration(640, 360, K, [*P[:3], -54, *P[4:]])
    assert right.position_m == pytest.approx((0.12, 0, 0))
    assert right.halved().projection[:, 3] == pytest.approx([-27, 0, 0])


D = [-0.1, 0.02, 1e-05, 0, 0]
KALIBR = """cam0:
  camera_model: pinhole
  intrinsics: [500, 500, 319.5, 179.5]
  distortion_model: radtan
  distortion_coeffs: [-0.1, 0.02, 1e-05, 0]
  resolution: [640, 360]
"""
INI = """# oST version 5.0 parameters\n\n[image]\n\nwidth\n640\n\nheight\n360\n\n[narrow_stereo]\n
camera matrix\n500 0 319.5\n0 500 179.5\n0 0 1\n\ndistortion\n-0.1 0.02 1e-05 0 0\n
rectification\n1 0 0\n0 1 0\n0 0 1\n\nprojection\n500 0 319.5 0\n0 500 179.5 0\n0 0 1 0\n"""


def opencv_text(suffix, **changes):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    content = {"camera_matrix": np.reshape(K, (3, 3)), "distortion_coefficients": np.array([D]).T} | changes
    for key, value in {"image_width": 640, "image_height": 360, **content}.items():
        if value is not None:
            storage.write(key, value)
    return storage.releaseAndGetString()


@pytest.mark.parametrize(
    "text",
    [*map(opencv_text, (".yml", ".xml", ".json")), KALIBR, "%YAML:1.0\n" + KALIBR, INI, INI.replace("\n", "\r\n")],
)
def test_other_tools_files(tmp_path, text):
    (tmp_path / "calibration").write_bytes(text.encode())
    camera = Camera.from_yaml(tmp_path / "calibration")
    assert (camera.width, camera.height, camera.matrix.ravel().tolist()) == (640, 360, K)
    assert (camera.lens.model, camera.lens.coefficients[:4]) == ("plumb_bob", tuple(D[:4]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (opencv_text(".yml", distortion_coefficients=None, lens=np.array([D])), "OpenCV.*distortion_coefficients"),
        (opencv_text(".xml", distortion_coefficients=np.array([D[:4]])), "fisheye"),
        (opencv_text(".xml")[:150], "OpenCV cannot read"),
        (KALIBR.replace("pinhole", "omni"), "Kalibr's omni model"),
        (KALIBR + KALIBR.replace("cam0", "cam1"), "has cam0, cam1"),
        (INI + INI, "stereo pair"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_for_what_it_is(tmp_path, text, cause):
    (tmp_path / "calibration").write_text(text)
    with pytest.raises(InputError, match=cause):
        Camera.from_yaml(tmp_path / "calibration")
