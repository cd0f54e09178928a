import numpy as np
import pytest

from fdp_core.geometry.poses import exp_twist, log_pose
from fdp_core.perception.ego_motion import MotionFilter
from fdp_core.perception.settings import MotionSettings


def driven(twist_at, rate_hz=10):
    motion = MotionFilter(MotionSettings())
    for start in np.arange(rate_hz) / rate_hz:
        motion.add(
            start, start + 1 / rate_hz, exp_twist(np.array(twist_at(start + 0.5 / rate_hz)) / rate_hz), "odometry"
        )
    return motion.motion


@pytest.mark.parametrize("rate_hz", [1, 5, 10, 60])
def test_constant_speed_at_any_frame_rate(rate_hz):
    assert driven(lambda _: [0, 0, 10, 0, 0, 0], rate_hz).present_from_future(2)[:3, 3] == pytest.approx([0, 0, 20])


def test_a_turn_follows_the_circle():
    # 10 m/s on a radius of 50 m, for 0.5 s: 0.1 rad.
    position = driven(lambda _: [0, 0, 10, 0, 0.2, 0]).present_from_future(0.5)[:3, 3]
    assert position == pytest.approx([50 * (1 - np.cos(0.1)), 0, 50 * np.sin(0.1)], abs=0.02)


def test_braking_stops_and_does_not_reverse():
    motion = driven(lambda time: [0, 0, 6 - 4 * time, 0, 0, 0])  # 2 m/s now: 0.5 m to go
    assert motion.present_from_future(1)[2, 3] == pytest.approx(0.5, abs=0.1)
    assert motion.present_from_future(2) == pytest.approx(motion.present_from_future(1))


def test_rocking_is_not_extrapolated():
    assert driven(lambda _: [0, 0, 10, 0.05, 0, 0.05]).present_from_future(1)[:3, :3] == pytest.approx(np.eye(3))


def test_a_tightening_turn_is_extrapolated():
    """The yaw rate grows by 0.3 rad/s each second, and is 0.15 rad/s now: holding it would give 0.15 rad, not 0.3."""
    motion = MotionFilter(MotionSettings())
    for step in range(5):
        motion.add(step / 10, (step + 1) / 10, exp_twist(np.array([0, 0, 0.8, 0, 0.003 * (step + 0.5), 0])), "odometry")
    assert 0.22 < log_pose(motion.motion.present_from_future(1.0))[4] < 0.3
