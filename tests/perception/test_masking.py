from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from fdp_core import Camera, Forecaster, InputError
from fdp_core.drives.synthetic.world import Box, car
from tests.driving import CAMERA, drive, in_lane, painted, quiet_street, rendered


def blob(centre, radii, blur_px):
    return cv2.GaussianBlur(
        cv2.ellipse(np.zeros((128, 416), np.float32), centre, radii, 0, 0, 360, 1, -1), (0, 0), blur_px
    )


def points_behind(forecast, alpha):
    x, y, z = forecast.points(0).T
    return (alpha[np.rint(240 * y / z + 59.5).astype(int), np.rint(240 * x / z + 207.5).astype(int)] > 0.9).sum()


@pytest.mark.parametrize(
    ("alpha", "colour", "in_the_way"),
    [
        (blob((215, 70), (50, 34), 4), (70, 50, 30), True),
        ((1.6 * blob((220, 60), (50, 36), 10)).clip(0, 1), (255, 255, 250), True),
        (blob((215, 5), (60, 24), 0.7), (25, 25, 28), False),
    ],
    ids=["mud", "glare", "mirror"],
)
def test_what_is_on_the_glass_is_unknown_until_it_is_gone(model, alpha, colour, in_the_way):
    frames = rendered(quiet_street(), 18)
    *_, dirty, clean = drive(model, [*painted(frames[:-1], alpha, colour), frames[-1]])[1]
    assert np.isnan(dirty.depth[0][alpha > 0.9]).mean() > 0.95
    assert np.isinf(dirty.uncertainty[0][alpha > 0.9]).mean() > 0.95
    assert np.isnan(dirty.depth[0]).mean() < 0.25
    assert points_behind(dirty, alpha) < 20
    assert len(in_lane(dirty.obstacles(1))) < 10
    assert ["way ahead is hidden" in warning for warning in dirty.warnings] == [True] * in_the_way
    assert not np.isnan(clean.depth[0]).any()
    assert clean.warnings == ()


def test_a_wiper_is_unknown_in_the_one_frame_that_shows_it(model):
    frames = rendered(quiet_street())[:5]
    alpha = cv2.GaussianBlur(cv2.line(np.zeros((128, 416), np.float32), (150, 140), (280, -10), 1, 16), (0, 0), 2)
    *_, wiped, after = drive(model, [*frames[:3], *painted(frames[3:4], alpha, (15, 15, 15)), frames[4]])[1]
    assert np.isnan(wiped.depth[0][alpha > 0.9]).mean() > 0.9
    assert not np.isnan(after.depth[0]).any()


@pytest.mark.parametrize(
    "boxes",
    [
        car(8.1, 0, (0.42, 0.42, 0.44), along_mps=10),
        car(8.1, 0, (0.03, 0.03, 0.03), along_mps=10),
        [Box(9, 0, (6, 2.5, 3.5), (0.9, 0.9, 0.9), along_mps=10)],
        [Box(9, 0, (6, 2.5, 4), (0.15, 0.12, 0.1), along_mps=10)],
    ],
    ids=["grey car", "black car", "white lorry", "brown lorry"],
)
def test_a_vehicle_that_keeps_its_distance_is_never_masked(model, boxes):
    for forecast in drive(model, rendered(quiet_street(*boxes)))[1]:
        assert not np.isnan(forecast.depth[0]).any()
        assert len(in_lane(forecast.obstacles(0), 15)) > 100


def test_a_users_mask_is_unknown_at_every_horizon_and_hides_nothing_else(model, tmp_path):
    alpha = cv2.rectangle(np.zeros((128, 416), np.float32), (180, 60), (260, 128), 1, -1)
    Image.fromarray(cv2.resize(np.uint8(255 - 255 * alpha), (832, 256))).save(tmp_path / "mask.png")
    forecast = drive(model, painted(rendered(quiet_street())[:4], alpha, (200, 30, 30)), mask=tmp_path / "mask.png")[1][
        -1
    ]
    assert np.isnan(forecast.depth[0][alpha > 0]).all()
    assert not np.isnan(forecast.depth[0][cv2.dilate(alpha, np.ones((15, 15))) == 0]).any()
    assert np.isnan(forecast.depth[1][70:, 190:250]).mean() > 0.9
    assert points_behind(forecast, alpha) == 0
    assert np.isfinite(forecast.points(1)).all()
    assert "way ahead is hidden" in forecast.warnings[0]


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.ones((100, 100)), "the mask is 100x100"),
        (np.eye(128, 416), "white where the world"),
        ("absent.png", "cannot read"),
    ],
)
def test_a_mask_that_does_not_fit_is_named(model, mask, cause):
    with pytest.raises(InputError, match=cause):
        Forecaster(CAMERA, model=model, mask=mask)


def test_what_lies_outside_the_lens_is_unknown(model):
    """The rectified view is twice as wide as the raw picture, so only its middle half shows anything."""
    raw, wider = [240, 0, 207.5, 0, 240, 59.5, 0, 0, 1], [120, 0, 207.5, 0, 0, 240, 59.5, 0, 0, 0, 1, 0]
    frame = replace(rendered(quiet_street())[0], camera=Camera.from_calibration(416, 128, raw, wider))
    (forecast,) = drive(model, [frame])[1]
    unknown, width = np.isnan(forecast.depth[0]).all(0), forecast.camera.width
    assert unknown[: int(0.23 * width)].all()
    assert not np.isnan(forecast.depth[0][:, int(0.26 * width) : int(0.74 * width)]).any()
