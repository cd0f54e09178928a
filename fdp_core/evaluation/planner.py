"""What a planner feels of the obstacle cloud: obstacles that are missed, and ones in its lane that are not there."""

import numpy as np
from scipy.spatial import KDTree

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.road import fit_plane, height_m
from fdp_core.geometry.settings import RoadSettings

_RANGE_M = 20.0
_LOWEST_M, _HIGHEST_M = 0.4, 2.5  # above the road
_CELL_M = 0.5
_LEAST_TOLERANCE_M, _TOLERANCE = 0.5, 0.1  # of the distance
_LANE_HALF_WIDTH_M = 1.0
_LEAST_RETURNS, _LEAST_FALSE_POINTS = 3, 10


def obstacle_scores(measured: np.ndarray, cloud: np.ndarray, camera: Camera) -> dict[str, float]:
    """Of (N, 3) lidar returns and obstacle points in one optical frame. Nothing where the returns show no road.

    `recall` is the share of the ground cells with an obstacle in them that have a point near. `false_lane` is 1 if the
    lane, where the lidar covers it, holds points with nothing near them.
    """
    lower_half = measured[measured[:, 1] >= np.median(measured[:, 1])]
    if (plane := fit_plane(lower_half.T, 0.02 * len(measured), RoadSettings())) is None:
        return {}

    def from_above(points: np.ndarray, lowest_m: float) -> np.ndarray:
        above_m = height_m(points.T, plane)
        return points[(above_m > lowest_m) & (above_m < _HIGHEST_M)][:, ::2]

    returns, points = from_above(measured, _LOWEST_M), from_above(cloud, -np.inf)
    cells = np.floor(returns[returns[:, 1] < _RANGE_M] / _CELL_M)
    _, firsts, counts = np.unique(cells @ (_RANGE_M / _CELL_M + 1, 1), return_index=True, return_counts=True)
    scores = {}
    if len(occupied := (cells[firsts[counts >= _LEAST_RETURNS]] + 0.5) * _CELL_M):
        scores["recall"] = float(_has_neighbour(occupied, points).mean())
    x, z = points.T
    in_view = z * (camera.height - camera.cy) / camera.fy > plane[0] - _LOWEST_M
    ahead = points[(np.abs(x) < _LANE_HALF_WIDTH_M) & (z < _RANGE_M) & in_view]
    unfounded = ~_has_neighbour(ahead, from_above(measured, _LOWEST_M / 2), slack=2)
    return scores | {"false_lane": float(unfounded.sum() >= _LEAST_FALSE_POINTS)}


def _has_neighbour(places: np.ndarray, others: np.ndarray, slack: float = 1) -> np.ndarray:
    tolerance_m = slack * np.maximum(_LEAST_TOLERANCE_M, _TOLERANCE * np.linalg.norm(places, axis=1))
    return KDTree(others, balanced_tree=False, compact_nodes=False).query(places)[0] <= tolerance_m
