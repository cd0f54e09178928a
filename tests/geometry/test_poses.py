import numpy as np
import pytest
from scipy.linalg import expm

from fdp_core.geometry.poses import base_from_mounted_camera, exp_twist, invert, log_pose, pose_at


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


def on_a_circle(time_s):
    """10 m/s on a radius of 20 m."""
    cos, sin = np.cos(time_s / 2), np.sin(time_s / 2)
    return np.array([[cos, -sin, 0, 20 * sin], [sin, cos, 0, 20 * (1 - cos)], [0, 0, 1, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize("seed", range(10))
def test_poses_between_and_just_beyond_the_samples_lie_on_the_arc(seed):
    rng = np.random.default_rng(seed)
    stamps = np.cumsum(rng.uniform(0.01, 0.2, 8))
    for stamp in [*rng.uniform(stamps[0], stamps[-1], 5), stamps[0] - 0.1, stamps[-1] + 0.1, stamps[3]]:
        found = pose_at(stamps, [on_a_circle(each) for each in stamps], stamp, 0.5, max_extrapolation_s=0.11)
        assert found == pytest.approx(on_a_circle(stamp), abs=1e-9)


@pytest.mark.parametrize(("stamps", "stamp"), [([], 0), ([1], 1.05), ([0, 1], 0.5), ([0, 0.1], 0.3), ([0, 0.1], -0.2)])
def test_no_pose_is_made_up_across_a_gap_or_far_beyond_the_samples(stamps, stamp):
    assert pose_at(stamps, [on_a_circle(each) for each in stamps], stamp, 0.5, max_extrapolation_s=0.1) is None
