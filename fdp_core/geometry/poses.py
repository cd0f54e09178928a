"""Rigid transforms as 4x4 matrices. `a_from_b` takes points in frame b to frame a."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from fdp_core.errors import InputError

# ROS bodies have x forward, y left, z up; optical frames have x right, y down, z forward (REP 103).
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def pose_from_quaternion(position: Sequence[float], quaternion_xyzw: Sequence[float]) -> np.ndarray:
    if not np.isfinite([*position, *quaternion_xyzw]).all() or abs(np.linalg.norm(quaternion_xyzw) - 1) > 0.05:
        raise InputError("a pose needs a finite position and a unit quaternion")
    return compose(Rotation.from_quat(quaternion_xyzw).as_matrix(), position)


def pose_to_quaternion(pose: np.ndarray) -> tuple[list[float], list[float]]:
    """The position, and the quaternion as x, y, z, w."""
    return pose[:3, 3].tolist(), Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()


def base_from_mounted_camera(mount: Sequence[float]) -> np.ndarray:
    """The optical frame of a camera at x, y, z, roll, pitch, yaw in the vehicle's frame. Zeros look straight ahead."""
    if len(mount) != 6 or not np.isfinite(mount).all():
        raise InputError(f"camera_mount must be six numbers (x y z roll pitch yaw), not {list(mount)}")
    return compose(Rotation.from_euler("xyz", mount[3:]).as_matrix(), mount[:3]) @ BODY_FROM_OPTICAL


def is_rigid(pose: np.ndarray) -> bool:
    if pose.shape != (4, 4) or not np.isfinite(pose).all() or np.abs(pose[3] - (0, 0, 0, 1)).max() > 1e-4:
        return False
    rotation = pose[:3, :3]
    return bool(np.abs(rotation @ rotation.T - np.eye(3)).max() < 1e-2 and np.linalg.det(rotation) > 0)


def invert(pose: np.ndarray) -> np.ndarray:
    return compose(pose[:3, :3].T, -pose[:3, :3].T @ pose[:3, 3])


def transform(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 3) points in frame b to frame a, for the pose a_from_b."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def exp_twist(twist: np.ndarray) -> np.ndarray:
    """The pose reached by holding a body twist (vx, vy, vz, wx, wy, wz) for unit time."""
    return compose(cv2.Rodrigues(twist[3:].astype(float))[0], _along_the_arc(twist[3:]) @ twist[:3])


def log_pose(pose: np.ndarray) -> np.ndarray:
    """The inverse of `exp_twist`."""
    turn = Rotation.from_matrix(pose[:3, :3], assume_valid=True).as_rotvec()
    return np.concatenate([np.linalg.solve(_along_the_arc(turn), pose[:3, 3]), turn])


def _along_the_arc(turn: np.ndarray) -> np.ndarray:
    """3x3: from a velocity to where it leads under that turn. SciPy's RigidTransform takes ten times as long."""
    x, y, z = turn.tolist()
    cross, angle = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), max(math.hypot(x, y, z), 1e-4)
    return (
        np.eye(3)
        + 2 * (math.sin(angle / 2) / angle) ** 2 * cross
        + (angle - math.sin(angle)) / angle**3 * cross @ cross
    )


def pose_at(
    stamps: Sequence[float] | np.ndarray,
    poses: Sequence[np.ndarray],
    stamp: float,
    max_gap_s: float,
    max_extrapolation_s: float = 0.0,
    same_instant_s: float = 1e-6,
) -> np.ndarray | None:
    """The pose at `stamp`, along the arc through two of the `poses`, whose `stamps` rise.

    None if those two are more than `max_gap_s` apart, or `stamp` lies too far before the first or after the last.
    """
    if not len(stamps):
        return None
    end = min(bisect_left(stamps, stamp - same_instant_s), len(stamps) - 1)
    if abs(stamps[end] - stamp) <= same_instant_s:
        return poses[end]
    if len(stamps) == 1 or not stamps[0] - max_extrapolation_s <= stamp <= stamps[-1] + max_extrapolation_s:
        return None
    # Extrapolating from two close samples would magnify their noise, so they span as long as it reaches.
    mirrored = min(bisect_left(stamps, 2 * stamps[end] - stamp), len(stamps) - 1)
    start, end = (0, mirrored) if end == 0 else (min(mirrored, end - 1), end)
    if (span_s := stamps[end] - stamps[start]) > max_gap_s:
        return None
    return poses[start] @ exp_twist((stamp - stamps[start]) / span_s * log_pose(invert(poses[start]) @ poses[end]))


def compose(rotation: np.ndarray, position: Sequence[float] | np.ndarray) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, position
    return pose
