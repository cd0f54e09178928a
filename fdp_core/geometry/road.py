"""Telling the road from what stands on it. A plane (a, b, c) is y = a + b x + c z in the optical frame."""

import numpy as np

from fdp_core.geometry.settings import RoadSettings


def fit_plane(points: np.ndarray, min_points: float, settings: RoadSettings) -> np.ndarray | None:
    """The road through (3, N) points on level surfaces, if about `min_points` of them lie on it."""
    x, y, z = points
    near = (np.abs(x) < settings.half_width_m) & (z < settings.length_m) & (y > settings.min_drop_m)
    basis, y = np.stack([np.ones(near.sum()), x[near], z[near]]), y[near]
    weight = np.ones_like(y)
    for tolerance_m in settings.tolerances_m:
        weighted = basis * weight
        plane = np.linalg.solve(weighted @ basis.T + np.diag([1e-3, 5, 5]), weighted @ y)
        above = plane @ basis - y
        # The road is the lowest surface: bonnets and roofs are level too, and must not lift the plane.
        weight = 1 / (1 + (above / np.where(above > 0, tolerance_m, 4 * tolerance_m)) ** 2) ** 2
    return plane if weight.sum() > min_points and np.abs(plane[1:]).max() < settings.max_slope else None


def find_plane(points: np.ndarray, settings: RoadSettings) -> np.ndarray | None:
    """The road in an image of points, (3, H, W). None with no road in sight."""
    grid = points[:, 1::3, 2::5]
    rise = grid[:, :-1] - grid[:, 1:]
    level = np.abs(rise[1]) < settings.max_slope * rise[2]
    return fit_plane(grid[:, 1:][:, level], settings.min_share * level.size, settings)


def height_m(points: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """Of (3, ...) points above the road."""
    level, roll, pitch = plane.tolist()
    return level + roll * points[0] + pitch * points[2] - points[1]


def is_road(
    points: np.ndarray, plane: np.ndarray | None, settings: RoadSettings, looks_like_road: np.ndarray | bool = False
) -> np.ndarray:
    if plane is None:
        return np.zeros(points.shape[1:], bool)
    per_m = np.where(looks_like_road, settings.sure_clearance_per_m, settings.clearance_per_m).astype(np.float32)
    return height_m(points, plane) < settings.clearance_m + per_m * points[2]
