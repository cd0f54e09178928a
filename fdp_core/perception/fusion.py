"""Correcting the network's depth by parallax: each corner corrects the surface that it lies on.

Corrections are pooled in a grid over the picture and over log depth, so that none leaks across an edge.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.triangulation import Parallax
from fdp_core.perception.settings import PerceptionSettings


class Corrections(NamedTuple):
    log_depth: np.ndarray  # (N,): what to add at each corner
    weight: np.ndarray  # (N,), up to 1
    median: float


def corner_corrections(parallax: Parallax, log_depth: np.ndarray, settings: PerceptionSettings) -> Corrections:
    """Of an (h, w) log depth, by the corners' own depths."""
    fusion = settings.fusion
    correction = np.log(parallax.depth_m) - parallax.at(log_depth)
    sigma = settings.tracking.sigma_px / parallax.disparity_px
    weight = fusion.floor_sigma**2 / (fusion.floor_sigma**2 + sigma**2) * parallax.support**3
    if not len(weight):
        return Corrections(correction, weight, 0.0)
    median = float(np.quantile(correction, 0.5, weights=weight, method="inverted_cdf"))
    surprise = (correction - median) / np.where(correction > median, fusion.outlier_farther, fusion.outlier_nearer)
    return Corrections(correction, weight * np.exp(-(surprise**4)), median)


class DepthFusion:
    def __init__(self, camera: Camera, settings: PerceptionSettings) -> None:
        """`camera` is the view of the depth images, half the size of the tracked pictures."""
        self._perception, self._settings = settings, settings.fusion
        cell_px = settings.tracking.cell_px / 2
        self._shape = rows, columns = math.ceil(camera.height / cell_px), math.ceil(camera.width / cell_px)
        # The bins' images, one above the other. A cell holds the weighted sum of its corrections, and their weight.
        self._grid = np.zeros((settings.fusion.bins * rows, columns, 2), np.float32)
        y, x = (np.indices((camera.height, camera.width), np.float32) + 0.5) / cell_px - 0.5
        self._x, self._y = x.clip(0, columns - 1), y.clip(0, rows - 1)
        self._scale_sums, self._scale_weights = np.zeros(2), np.zeros(2)  # above the road, and on it

    @property
    def log_scale(self) -> float:
        """The correction that the whole picture agrees on."""
        return float(self._scale_sums.sum() / (self._scale_weights.sum() + self._settings.scale_prior_corners))

    def forget(self, driven_m: float, elapsed_s: float) -> None:
        """By the distance, so that a vehicle that has just stopped still knows what it measured."""
        kept = math.exp(-driven_m / self._settings.memory_m - elapsed_s / self._settings.memory_s)
        for sums in (self._grid, self._scale_sums, self._scale_weights):
            sums *= kept

    def add(self, parallax: Parallax, log_depth: np.ndarray, road: np.ndarray) -> None:
        settings, (rows, columns) = self._settings, self._shape
        correction, weight, median = corner_corrections(parallax, log_depth, self._perception)
        correction -= np.clip(median / 2, -settings.odometry_sigma, settings.odometry_sigma)
        self._scale_sums += np.bincount(on_road := parallax.at(road), weight * correction, 2)
        self._scale_weights += np.bincount(on_road, weight, 2)
        column, row = parallax.pixels.T // self._perception.tracking.cell_px
        offsets = np.arange(settings.bins) - self._bin(parallax.at(log_depth))[:, None]
        weights = weight[:, None] * np.exp(-0.5 * (offsets / settings.spread_bins) ** 2)
        cells = np.zeros((rows, columns, settings.bins, 2), np.float32)
        cells[row, column] = np.stack([weights * correction[:, None], weights], 2)  # at most one corner to a cell
        blurred = cv2.GaussianBlur(cells.reshape(rows, columns, -1), (5, 5), settings.spread_cells)
        self._grid += blurred.reshape(cells.shape).transpose(2, 0, 1, 3).reshape(self._grid.shape)

    def correction(self, log_depth: np.ndarray, error: np.ndarray, road: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What to add to the log depth, and the share of the result that was measured. (h, w) each."""
        upper, lower = np.modf(self._bin(log_depth))
        y = self._y + lower * self._shape[0]
        below, above = (cv2.remap(self._grid, self._x, y + step, cv2.INTER_LINEAR) for step in (0, self._shape[0]))
        total, weight = (
            near + upper * (far - near) for near, far in zip(cv2.split(below), cv2.split(above), strict=True)
        )
        own = self._settings.network_weight / error**2
        scales = self._scale_sums / (self._scale_weights + self._settings.scale_prior_corners)
        above_road, on_road = scales.astype(np.float32)
        return (total + own * np.where(road, on_road, above_road)) / (weight + own), weight / (weight + own)

    def _bin(self, log_depth: np.ndarray) -> np.ndarray:
        return (log_depth / self._settings.bin_width - 1).clip(0, self._settings.bins - 1.001)
