"""Rigid transforms as 4x4 matrices. `a_from_b` takes points in frame b to frame a."""

from collections.abc import Sequence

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
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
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
    rotation, arc = _rotation_and_arc(twist[3:])
    return compose(rotation, arc @ twist[:3])


def log_pose(pose: np.ndarray) -> np.ndarray:
    """The inverse of `exp_twist`."""
    turn = Rotation.from_matrix(pose[:3, :3]).as_rotvec()
    return np.concatenate([np.linalg.solve(_rotation_and_arc(turn)[1], pose[:3, 3]), turn])


def interpolate(start: np.ndarray, end: np.ndarray, fraction: float) -> np.ndarray:
    """Along the arc between two poses; a fraction above 1 extrapolates."""
    return start @ exp_twist(fraction * log_pose(invert(start) @ end))


def _rotation_and_arc(turn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = turn
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    squared = cross @ cross
    angle = max(float(np.linalg.norm(turn)), 1e-5)
    sine, versine = np.sin(angle) / angle, 2 * (np.sin(angle / 2) / angle) ** 2
    return np.eye(3) + sine * cross + versine * squared, np.eye(3) + versine * cross + (1 - sine) / angle**2 * squared


def compose(rotation: np.ndarray, position: Sequence[float] | np.ndarray) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, position
    return pose
