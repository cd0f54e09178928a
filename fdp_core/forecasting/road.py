"""Telling the road from what stands on it."""

import numpy as np

_CLEARANCE_M = 0.2
_CLEARANCE_PER_M = 0.008  # far points are less certain, and roads are not flat


def fit_plane(x: np.ndarray, y: np.ndarray, z: np.ndarray, least: float) -> np.ndarray | None:
    """The road as y = a + b x + c z through level points of the optical frame, if about `least` of them lie on it."""
    near = (np.abs(x) < 5) & (z < 30) & (y > 0.1)
    basis, y = np.stack([np.ones(near.sum()), x[near], z[near]]), y[near]
    weight = np.ones_like(y)
    for tolerance_m in (0.2, 0.1, 0.06, 0.06, 0.06):
        weighted = basis * weight
        plane = np.linalg.solve(weighted @ basis.T + np.diag([1e-3, 5, 5]), weighted @ y)
        above = plane @ basis - y
        # The road is the lowest surface: bonnets and roofs are level too, and must not lift the plane.
        weight = 1 / (1 + (above / np.where(above > 0, tolerance_m, 4 * tolerance_m)) ** 2) ** 2
    return plane if weight.sum() > least and np.abs(plane[1:]).max() < 0.2 else None


def find_plane(points: np.ndarray) -> np.ndarray | None:
    """The same for an image of points, (3, H, W). None with no road in sight."""
    grid = points[:, 1::3, 2::5]
    rise = grid[:, :-1] - grid[:, 1:]
    x, y, z = grid[:, 1:][:, np.abs(rise[1]) < 0.2 * rise[2]]
    return fit_plane(x, y, z, 0.01 * rise[0].size)


def height_m(points: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Of (3, ...) points above the road."""
    level, roll, pitch = plane.tolist()
    return level + roll * points[0] + pitch * points[2] - points[1]


def is_road(points: np.ndarray, plane: np.ndarray | None) -> np.ndarray:
    if plane is None:
        return np.zeros(points.shape[1:], bool)
    return height_m(points, plane) < _CLEARANCE_M + _CLEARANCE_PER_M * points[2]
