import numpy as np
import pytest
from scipy.linalg import expm

from fdp_core.motion import EgoMotion
from fdp_core.poses import base_from_mounted_camera, exp_twist, invert, log_pose
from fdp_core.tracking import Tracks, estimate_motion


@pytest.mark.parametrize("seed", range(10))
def test_twists_agree_with_the_matrix_exponential(seed):
    twist = np.random.default_rng(seed).normal(0, 1, 6) * np.repeat([5, 0.8 * 10.0**-seed], 3)
    vx, vy, vz, wx, wy, wz = twist
    pose = expm(np.array([[0, -wz, wy, vx], [wz, 0, -wx, vy], [-wy, wx, 0, vz], [0, 0, 0, 0]]))
    assert exp_twist(twist) == pytest.approx(pose, abs=1e-8)
    assert log_pose(pose) == pytest.approx(twist, abs=1e-8)
    assert invert(pose) == pytest.approx(np.linalg.inv(pose))


def test_a_mount_pitched_down_looks_at_the_road():
    pose = base_from_mounted_camera([1, 0, 2, 0, np.pi / 6, 0])
    assert pose @ (0, 0, 4, 1) == pytest.approx([1 + 4 * np.cos(np.pi / 6), 0, 0, 1])


def driven(twist_at, rate_hz=10):
    motion = EgoMotion()
    for start in np.arange(rate_hz) / rate_hz:
        motion.add(start, start + 1 / rate_hz, exp_twist(np.array(twist_at(start + 0.5 / rate_hz)) / rate_hz))
    return motion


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


def test_motion_from_points_ignores_traffic_and_refuses_noise():
    rng = np.random.default_rng(0)
    points = rng.uniform((-8, -2, 6), (8, 2, 30), (200, 3))
    truth = exp_twist(np.array([0.05, 0, 1, 0.004, 0.03, 0]))
    earlier = points @ truth[:3, :3].T + truth[:3, 3]
    earlier[:40] = points[:40]
    tracks = Tracks(None, points / points[:, 2:], earlier[:, :2] / earlier[:, 2:], points[:, 2])
    assert estimate_motion(tracks, np.ones(200), 240, np.eye(4)) == pytest.approx(truth, abs=0.02)
    assert estimate_motion(tracks._replace(seen=rng.uniform(-1, 1, (200, 2))), np.ones(200), 240, np.eye(4)) is None


def test_a_tightening_turn_is_extrapolated():
    """The yaw rate grows by 0.3 rad/s each second, and is 0.15 rad/s now: holding it would give 0.15 rad, not 0.3."""
    motion = EgoMotion()
    for step in range(5):
        motion.add(step / 10, (step + 1) / 10, exp_twist(np.array([0, 0, 0.8, 0, 0.003 * (step + 0.5), 0])))
    assert 0.22 < log_pose(motion.present_from_future(1.0))[4] < 0.3
