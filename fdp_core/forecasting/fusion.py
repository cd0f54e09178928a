"""Correcting the network's depth by parallax: each corner speaks for the surface that it lies on.

Corrections are pooled in a grid over the picture and over log depth, so that none leaks across an edge.
"""

import math

import cv2
import numpy as np

from fdp_core.camera import Camera
from fdp_core.parallax import Parallax

_CELL_PX = 4
_SPREAD_CELLS = 0.9
_BINS, _BIN_WIDTH = 16, 0.33
_SPREAD_BINS = 0.6
_TRACK_DOUBT_PX, _LEAST_DOUBT = 0.4, 0.05
_NEARER, _FARTHER = 1.0, 0.8  # from the frame's median, in log depth: traffic that drives along looks far
_NETWORK_WEIGHT = 0.0001  # beside the corners', for an expected error of 1
_SCALE_CORNERS = 50.0
_MEMORY_M, _MEMORY_S = 1.5, 2.0
_ODOMETRY_DOUBT = 0.015  # of the distance driven in one frame


def weigh(parallax: Parallax, log_depth: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each corner's correction in log depth, its weight up to 1, and the median correction."""
    correction = np.log(parallax.depth_m) - parallax.at(log_depth)
    weight = _LEAST_DOUBT**2 / (_LEAST_DOUBT**2 + (_TRACK_DOUBT_PX / parallax.shift_px) ** 2)
    weight *= parallax.support**3
    if not len(weight):
        return correction, weight, 0.0
    order = np.argsort(correction)
    cumulative = weight[order].cumsum()
    median = float(correction[order[np.searchsorted(cumulative, cumulative[-1] / 2)]])
    surprise = (correction - median) / np.where(correction > median, _FARTHER, _NEARER)
    return correction, weight * np.exp(-(surprise**4)), median


class DepthFusion:
    def __init__(self, camera: Camera) -> None:
        """`camera` is the view of the depth images, half the size of the tracked pictures."""
        self._shape = rows, columns = -(-camera.height // _CELL_PX), -(-camera.width // _CELL_PX)
        self._grid = np.zeros((_BINS * rows, columns, 2), np.float32)  # the bins' images, one above the other
        y, x = (np.indices((camera.height, camera.width), np.float32) + 0.5) / _CELL_PX - 0.5
        self._x, self._y = x.clip(0, columns - 1), y.clip(0, rows - 1)
        self._scale = np.zeros((2, 2))

    @property
    def log_scale(self) -> float:
        """The correction that the whole picture agrees on."""
        return float(self._scale[:, 0].sum() / (self._scale[:, 1].sum() + _SCALE_CORNERS))

    def forget(self, driven_m: float, elapsed_s: float) -> None:
        """By the distance, so that a vehicle that has just stopped still knows what it measured."""
        kept = math.exp(-driven_m / _MEMORY_M - elapsed_s / _MEMORY_S)
        self._grid *= kept
        self._scale *= kept

    def add(self, parallax: Parallax, log_depth: np.ndarray, road: np.ndarray) -> None:
        correction, weight, median = weigh(parallax, log_depth)
        correction -= np.clip(median / 2, -_ODOMETRY_DOUBT, _ODOMETRY_DOUBT)
        on_road = parallax.at(road)
        for scale, kind in zip(self._scale, (~on_road, on_road), strict=True):
            scale += weight[kind] @ correction[kind], weight[kind].sum()
        rows, columns = self._shape
        column, row = parallax.pixels.T // (2 * _CELL_PX)
        offsets = np.arange(_BINS) - _bin(parallax.at(log_depth))[:, None]
        weights = weight[:, None] * np.exp(-0.5 * (offsets / _SPREAD_BINS) ** 2)
        cells = np.zeros((rows, columns, _BINS, 2), np.float32)
        cells[row, column] = np.stack([weights * correction[:, None], weights], 2)  # at most one corner to a cell
        cells = cv2.GaussianBlur(cells.reshape(rows, columns, -1), (5, 5), _SPREAD_CELLS)
        self._grid += cells.reshape(rows, columns, _BINS, 2).transpose(2, 0, 1, 3).reshape(self._grid.shape)

    def correction(self, log_depth: np.ndarray, error: np.ndarray, road: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """To add to the log depth, and the share of it that is the corners' word and not the network's."""
        upper, lower = np.modf(_bin(log_depth))
        y = self._y + lower * self._shape[0]
        below, above = (cv2.remap(self._grid, self._x, y + step, cv2.INTER_LINEAR) for step in (0, self._shape[0]))
        total, weight = (
            near + upper * (far - near) for near, far in zip(cv2.split(below), cv2.split(above), strict=True)
        )
        own = _NETWORK_WEIGHT / error**2
        raised_scale, road_scale = (self._scale[:, 0] / (self._scale[:, 1] + _SCALE_CORNERS)).astype(np.float32)
        return (total + own * np.where(road, road_scale, raised_scale)) / (weight + own), weight / (weight + own)


def _bin(log_depth: np.ndarray) -> np.ndarray:
    return (log_depth / _BIN_WIDTH - 1).clip(0, _BINS - 1.001)
