"""The surroundings as Nav2 takes them: an occupancy grid, and a laser scan."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fdp_core.forecasting.surroundings import CLEAR, UNSEEN, Raster, Surroundings

_CELL_M, _REACH_M = 0.2, 50.0
_RASTER = Raster(np.full(2, -_REACH_M), _CELL_M, (round(2 * _REACH_M / _CELL_M),) * 2)
_BEARINGS, _SCAN_RANGE_M = 720, 30.0
_OCCUPIED = 100


@dataclass(frozen=True)
class Grid:
    """In the vehicle's present frame, with the values of ROS's OccupancyGrid."""

    FREE: ClassVar = 0
    OCCUPIED: ClassVar = _OCCUPIED
    UNKNOWN: ClassVar = -1

    cells: np.ndarray  # int8; rows run along y, and columns along x
    resolution_m: float
    origin_m: tuple[float, float]  # x and y of the first cell's outer corner

    def at(self, x_m: ArrayLike, y_m: ArrayLike) -> np.ndarray:
        """The values at those places. Outside the grid they are unknown."""
        column, row = (
            np.floor(np.subtract(place_m, origin_m) / self.resolution_m)
            for place_m, origin_m in zip((x_m, y_m), self.origin_m, strict=True)
        )
        inside = (column >= 0) & (column < self.cells.shape[1]) & (row >= 0) & (row < self.cells.shape[0])
        row, column = (np.where(inside, index, 0).astype(np.intp) for index in (row, column))
        return np.where(inside, self.cells[row, column], np.int8(self.UNKNOWN))


@dataclass(frozen=True)
class Scan:
    """From the origin of the vehicle's present frame, all the way round."""

    angles_rad: np.ndarray  # from behind, counter-clockwise; 0 is ahead
    ranges_m: np.ndarray  # to the first obstacle; +Inf if there is none within range, and NaN if that is not known
    max_range_m: float


def occupancy_grid(surroundings: Surroundings, horizon_s: float) -> Grid:
    cells = (surroundings.visibility(_RASTER) == CLEAR).astype(np.int8) + np.int8(Grid.UNKNOWN)
    return Grid(_RASTER.mark(cells, surroundings.obstacles_m(horizon_s), _OCCUPIED), _CELL_M, (-_REACH_M, -_REACH_M))


def laser_scan(surroundings: Surroundings, horizon_s: float) -> Scan:
    angles_rad, steps_m, pixels = _rays()
    obstacles_m = surroundings.obstacles_m(horizon_s)
    rays = cv2.remap(_RASTER.mark(surroundings.visibility(_RASTER), obstacles_m, _OCCUPIED), pixels, None, 0)
    ranges_m = np.where(rays.max(1) == _OCCUPIED, steps_m[rays.argmax(1)], np.inf).astype(np.float32)
    # The cells close the gaps in a near wall. A thin thing far away may still lie between two rays.
    x, y = obstacles_m.T
    nearest = np.rint((np.arctan2(y, x) + np.pi) * (_BEARINGS / (2 * np.pi))).astype(np.intp) % _BEARINGS
    np.minimum.at(ranges_m, nearest, np.hypot(x, y).astype(np.float32))
    beyond = ranges_m > _SCAN_RANGE_M
    ranges_m[beyond] = np.where(rays.min(1) == UNSEEN, np.nan, np.inf)[beyond]
    return Scan(angles_rad.copy(), ranges_m, _SCAN_RANGE_M)


@cache
def _rays() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    angles_rad = np.linspace(-np.pi, np.pi, _BEARINGS, endpoint=False)
    steps_m = np.linspace(0, _SCAN_RANGE_M, round(2 * _SCAN_RANGE_M / _CELL_M) + 1)
    places_m = np.column_stack([np.cos(angles_rad), np.sin(angles_rad)])[:, None] * steps_m[:, None]
    return angles_rad, steps_m, _RASTER.pixels(places_m).astype(np.float32)
