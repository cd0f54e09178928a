"""What a planner feels of the obstacle cloud: obstacles that are missed, and ones in its lane that are not there."""

import numpy as np
from scipy.spatial import KDTree

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.road import fit_plane, height_m
from fdp_core.geometry.settings import RoadSettings

_RANGE_M = 20.0
_LOWEST_M, _HIGHEST_M = 0.4, 2.5  # above the road
_CELL_M, _FINE_CELL_M = 0.5, 0.2
_NEAR_M = 1.0
_LEAST_TOLERANCE_M, _TOLERANCE = 0.5, 0.1  # of the distance
_LANE_HALF_WIDTH_M = 1.0
_LEAST_RETURNS, _LEAST_FALSE_POINTS = 3, 10


def measured_road(measured: np.ndarray) -> np.ndarray | None:
    """The road's plane in (N, 3) lidar returns."""
    if not len(measured):
        return None
    return fit_plane(measured[measured[:, 1] >= np.median(measured[:, 1])].T, 0.02 * len(measured), RoadSettings())


def obstacle_scores(measured: np.ndarray, cloud: np.ndarray, camera: Camera) -> dict[str, float]:
    """Of (N, 3) lidar returns and obstacle points in one optical frame. Nothing where the returns show no road.

    `recall` is the share of the ground cells with an obstacle in them that have a point near. `false_lane` is 1 if the
    lane, where the lidar covers it, holds points with nothing near them. On cells of 0.2 m, `phantom` is the share
    of ours with no measured obstacle within 1 m, and `found` that of the measured ones with one of ours within 1 m.
    """
    if (plane := measured_road(measured)) is None:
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
    ours, theirs = (_cells(each) for each in (points, returns))
    if len(ours := ours[_in_view(ours, camera)]):
        scores["phantom"] = float(1 - _within(ours, returns).mean())
    if len(theirs):
        scores["found"] = float(_within(theirs, points).mean())
    x, z = points.T
    in_view = z * (camera.height - camera.cy) / camera.fy > plane[0] - _LOWEST_M
    ahead = points[(np.abs(x) < _LANE_HALF_WIDTH_M) & (z < _RANGE_M) & in_view]
    unfounded = ~_has_neighbour(ahead, from_above(measured, _LOWEST_M / 2), slack=2)
    return scores | {"false_lane": float(unfounded.sum() >= _LEAST_FALSE_POINTS)}


def _cells(places: np.ndarray) -> np.ndarray:
    """The centres of the fine cells within range that hold any."""
    cells = np.floor(places[(places[:, 1] < _RANGE_M) & (places[:, 1] > 0)] / _FINE_CELL_M)
    return (cells[np.unique(cells @ (_RANGE_M / _FINE_CELL_M + 1, 1), return_index=True)[1]] + 0.5) * _FINE_CELL_M


def _in_view(places: np.ndarray, camera: Camera) -> np.ndarray:
    column = camera.cx + camera.fx * places[:, 0] / places[:, 1]
    return (column >= 0) & (column < camera.width)


def _within(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isfinite(_tree(others).query(places, distance_upper_bound=_NEAR_M)[0])


def _tree(places: np.ndarray) -> KDTree:
    return KDTree(places, balanced_tree=False, compact_nodes=False)


def _has_neighbour(places: np.ndarray, others: np.ndarray, slack: float = 1) -> np.ndarray:
    tolerance_m = slack * np.maximum(_LEAST_TOLERANCE_M, _TOLERANCE * np.linalg.norm(places, axis=1))
    return _tree(others).query(places)[0] <= tolerance_m
