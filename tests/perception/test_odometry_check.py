from dataclasses import replace

import numpy as np
import pytest

from fdp_core.drives import open_drive
from fdp_core.drives.base import Excerpt
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, compose, exp_twist, invert
from tests.driving import drive, quiet_street, rendered

MIRROR = np.diag([-1.0, 1, 1, 1])


def scaled(factor):
    return lambda frame: replace(frame, pose=compose(frame.pose[:3, :3], factor * frame.pose[:3, 3]))


def turned(pose):
    return lambda frame: replace(frame, pose=frame.pose @ pose)


def speed(speed_mps):
    return lambda frame: replace(frame, pose=None, speed=speed_mps)


@pytest.mark.parametrize(
    ("spoil", "height_m", "cause"),
    [
        (scaled(3.6), None, "too fast"),
        (speed(36), None, "too fast"),
        (speed(22.4), 1.65, "too fast"),  # miles an hour
        (scaled(0.5), 1.65, "too slow"),
        (scaled(0), None, "the vehicle stands"),
        (speed(0), None, "the vehicle stands"),
        (turned(invert(BODY_FROM_OPTICAL)), None, "another direction"),
        (turned(exp_twist(np.array([0, 0, 0, 0, np.pi, 0]))), None, "another direction"),
        (turned(exp_twist(np.array([0, 0, 0, 0.5, 0, 0]))), None, "another direction"),
    ],
)
def test_odometry_that_the_pictures_contradict_is_not_believed_or_learned_from(model, spoil, height_m, cause):
    frames = [spoil(frame) for frame in rendered(quiet_street())]
    forecaster, forecasts = drive(model, frames, camera_height=height_m)
    for forecast in forecasts[2:]:
        (warning,) = forecast.warnings
        assert cause in warning
        assert forecast.motion_source == "images"
    assert forecasts[-1].motion[1][:3, 3] == pytest.approx([0, 0, 10], abs=1.5)
    assert (forecaster.adapter.steps, forecaster.adapter.scale.log_scale) == (0, 0)


def test_a_mirrored_turn_is_not_believed(model):
    frames = rendered(quiet_street(speed_mps=5.0, curvature=0.04))
    mirrored = [replace(frame, pose=MIRROR @ invert(frames[0].pose) @ frame.pose @ MIRROR) for frame in frames]
    forecast = drive(model, mirrored)[1][-1]
    assert "turns otherwise" in forecast.warnings[0]
    assert forecast.scene.ego.yaw_rate_rad_s == pytest.approx(-0.2, abs=0.03)


def test_odometry_is_believed_again_within_a_second(model):
    frames = [speed(36 if 4 <= frame.index < 8 else 10)(frame) for frame in rendered(quiet_street(), 18)]
    forecasts = drive(model, frames)[1]
    assert [bool(forecasts[index].warnings) for index in (3, 4, 7, 14)] == [False, True, True, False]
    assert [forecast.motion[1][2, 3] for forecast in forecasts[2:]] == pytest.approx([10] * 16, abs=2)
    assert forecasts[-1].motion_source == "speed"


@pytest.mark.parametrize("height_m", [None, 0.3])
def test_a_robot_whose_camera_is_low_is_believed(model, height_m):
    frames = [scaled(0.3 / 1.65)(frame) for frame in rendered(quiet_street(speed_mps=5.5), 18)]
    forecaster, forecasts = drive(model, frames, camera_height=height_m)
    assert {forecast.warnings for forecast in forecasts} == {()}
    assert forecasts[-1].motion[1][2, 3] == pytest.approx(1)
    assert forecaster.adapter.steps > 0


def test_adaptation_starts_at_walking_pace(model):
    forecaster, forecasts = drive(model, rendered(quiet_street(speed_mps=0.7), 16))
    assert {(forecast.fault, forecast.warnings) for forecast in forecasts} == {("", ())}
    assert forecaster.adapter.steps > 0


@pytest.mark.parametrize("odometry", [True, False])
@pytest.mark.parametrize(("name", "start"), [("val/kitti_0052", 0), ("train/kitti_0009", 370)])
def test_no_false_alarm_in_a_real_jam_or_at_a_real_stop(model, real_data, name, start, odometry):
    frames = [
        each if odometry else replace(each, pose=None) for each in Excerpt(open_drive(real_data / name), start, 77)
    ]
    for forecast in drive(model, frames, (0,), adapt="scale")[1]:
        assert (forecast.fault, forecast.warnings) == ("", ())
        assert not np.isnan(forecast.depth[0]).any()


def test_stuck_odometry_is_noticed_at_motorway_speed(model):
    frames = [scaled(0)(frame) for frame in rendered(quiet_street(speed_mps=25.0))]
    forecast = drive(model, frames)[1][-1]
    assert "the vehicle stands" in forecast.warnings[0]
    assert forecast.motion[1][2, 3] == pytest.approx(25, rel=0.15)
