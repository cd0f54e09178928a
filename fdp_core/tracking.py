"""Corners followed from one frame to another, and the camera motion that explains them."""

import cv2
import numpy as np

from fdp_core.camera import Camera
from fdp_core.poses import exp_twist, transform

_CELL_PX = 16
_MIN_TRACKS = 15
_FARTHEST_M = 200.0


def find_corners(grey: np.ndarray, cell_px: int = _CELL_PX) -> np.ndarray:
    """The best corner of each cell that has one, so that the road counts as much as a tree. (N, 2) float32 x, y."""
    rows, columns = grey.shape[0] // cell_px, grey.shape[1] // cell_px
    strength = cv2.cornerMinEigenVal(grey, 5)
    strength[:3] = strength[-3:] = strength[:, :3] = strength[:, -3:] = 0
    cells = strength[: rows * cell_px, : columns * cell_px].reshape(rows, cell_px, columns, cell_px)
    cells = cells.transpose(0, 2, 1, 3).reshape(rows, columns, -1)
    row, column = np.nonzero(cells.max(2) > 3e-5)
    y, x = np.divmod(cells.argmax(2)[row, column], cell_px)
    return np.stack([column * cell_px + x, row * cell_px + y], 1).astype(np.float32)


def lift(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 2) pixels to (N, 3) rays with Z = 1."""
    return np.column_stack([(pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(len(pixels))])


def project(points: np.ndarray, camera: Camera) -> np.ndarray:
    return points[:, :2] / np.maximum(points[:, 2:], 0.05) * (camera.fx, camera.fy) + (camera.cx, camera.cy)


def track(
    grey: np.ndarray,
    earlier: np.ndarray,
    depth_m: np.ndarray,
    camera: Camera,
    earlier_from_now: np.ndarray,
    cell_px: int = _CELL_PX,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Corners of `grey`, their depths, and where they were in `earlier`, near where that motion puts them."""
    corners = find_corners(grey, cell_px)
    depths = np.minimum(depth_m[corners[:, 1].astype(int), corners[:, 0].astype(int)], _FARTHEST_M)
    if not len(corners):
        return corners, depths, corners
    points = lift(corners, camera) * depths[:, None]
    guess = project(transform(earlier_from_now, points), camera).astype(np.float32)
    found, status, residual = cv2.calcOpticalFlowPyrLK(
        grey,
        earlier,
        corners,
        guess,
        winSize=(9, 9),
        maxLevel=3,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    kept = (status.ravel() == 1) & (residual.ravel() < 25)
    return corners[kept], depths[kept], found.reshape(-1, 2)[kept]


def estimate_motion(
    points: np.ndarray, earlier_pixels: np.ndarray, camera: Camera, guess: np.ndarray
) -> np.ndarray | None:
    """The earlier_from_now that takes most (N, 3) points to their pixels, or None if too few agree on one."""
    if len(points) < _MIN_TRACKS:
        return None
    seen = lift(earlier_pixels, camera)[:, :2]
    pose = guess
    # A Cauchy loss that narrows: wide enough to find the motion, then tight enough to ignore traffic.
    for width_px in (8, 4, 2, 1.5, 1, 1, 1):
        moved = transform(pose, points)
        inverse = 1 / np.maximum(moved[:, 2], 0.3)
        x, y, zero = moved[:, 0] * inverse, moved[:, 1] * inverse, np.zeros(len(points))
        residual = seen - np.column_stack([x, y])
        jacobian = np.array(
            [[inverse, zero, -x * inverse, -x * y, 1 + x * x, -y], [zero, inverse, -y * inverse, -1 - y * y, x * y, x]]
        ).transpose(2, 0, 1)
        miss_px = np.linalg.norm(residual, axis=1) * camera.focal
        weighted = (jacobian / (1 + (miss_px / width_px) ** 2)[:, None, None]).reshape(-1, 6)
        normal = weighted.T @ jacobian.reshape(-1, 6) + 1e-6 * np.eye(6)
        pose = exp_twist(np.linalg.solve(normal, weighted.T @ residual.ravel())) @ pose
    return pose if (miss_px < 2).sum() >= max(_MIN_TRACKS, 0.25 * len(points)) else None
