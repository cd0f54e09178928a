from dataclasses import replace

import cv2
import numpy as np
import pytest

from fdp_core import UnusableFrameError
from tests.driving import drive, quiet_street, rendered
from tests.tiny import tiny_model


def noisy(rgb, seed, sigma=0.6):
    return np.rint(rgb + np.random.default_rng(seed).normal(0, sigma, rgb.shape)).clip(0, 255).astype(np.uint8)


def with_clock(rgb, index):
    return cv2.putText(rgb.copy(), f"12:00:{index * 1.11:05.2f}", (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3)


def covered(rgb, index):
    light = cv2.resize(
        np.array([[20, 90, 40], [70, 30, 130]], np.float32), rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
    return noisy(light[..., None] * (1, 0.6, 0.5), index, 2)


@pytest.mark.parametrize("odometry", [True, False])
@pytest.mark.parametrize("alive", [with_clock, noisy])
def test_a_frozen_picture_that_still_changes_a_little_is_a_fault(model, alive, odometry):
    frames = [frame if odometry else replace(frame, pose=None) for frame in rendered(quiet_street(), 18)]
    frames[2:14] = [replace(frame, rgb=alive(frames[2].rgb, frame.index)) for frame in frames[2:14]]
    forecaster, forecasts = drive(model, frames[:14])
    assert all("frozen" in forecast.fault for forecast in forecasts[3 if odometry else 4 :])
    assert (forecaster.adapter.steps, forecaster.adapter.scale.log_scale) == (0, 0)
    for frame in frames[14:]:
        forecast = forecaster.step(frame.rgb, frame.stamp, frame.pose)
    assert (forecast.fault, forecast.warnings) == ("", ())
    assert forecast.motion[1][2, 3] == pytest.approx(10, abs=1.5)


@pytest.mark.parametrize("odometry", [True, False])
def test_a_live_camera_on_a_standing_vehicle_is_not_frozen(model, odometry):
    first = rendered(quiet_street())[0]
    frames = [
        replace(first, stamp=index / 5, rgb=noisy(first.rgb, index), pose=first.pose if odometry else None)
        for index in range(9)
    ]
    assert {(forecast.fault, forecast.warnings) for forecast in drive(model, frames)[1]} == {("", ())}


@pytest.mark.parametrize("spoil", [covered, lambda rgb, index: noisy(cv2.GaussianBlur(rgb, (0, 0), 4), index)])
def test_a_covered_or_unfocused_lens_gives_unknown_depth_and_no_cloud(model, spoil):
    good, bad, again = rendered(quiet_street())[:3]
    _, (_, forecast, after) = drive(model, [good, replace(bad, rgb=spoil(bad.rgb, 1)), again])
    assert "covered or out of focus" in forecast.fault
    assert np.isnan(forecast.depth[0]).all()
    assert np.isnan(forecast.depth[1]).all()
    for cloud in (forecast.obstacles, forecast.points):
        with pytest.raises(UnusableFrameError, match="out of focus"):
            cloud(1)
    assert after.fault == ""


def test_the_papers_networks_adapt_on_no_clip_with_a_black_frame_in_it():
    model, frames = tiny_model("paper-3dcnn", "adaptation.learning_rate=0.01"), rendered(quiet_street())
    dark_start = [replace(frame, rgb=frame.rgb * 0) if frame.index == 2 else frame for frame in frames]
    (forecaster, spoiled), (_, clean) = drive(model, dark_start, None), drive(model, frames[3:], None)
    assert forecaster.adapter.steps == 5
    assert np.isnan(spoiled[2].depth[0.1]).all()
    assert np.array_equal(spoiled[-1].depth[0.1], clean[-1].depth[0.1])
