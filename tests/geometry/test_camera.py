import cv2
import numpy as np
import pytest

from fdp_core import Camera, InputError
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.geometry.resampling import Resampler
from fdp_core.networks.default.network import DefaultSettings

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
