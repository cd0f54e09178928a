"""Correcting the depth of what stands still by this frame's dense parallax and by that of the frames before."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import invert
from fdp_core.perception.dense.matching import DenseMatcher
from fdp_core.perception.dense.settings import DenseSettings
from fdp_core.perception.details import Detail


class _Kept(NamedTuple):
    detail: Detail
    sums: np.ndarray  # (h, w, 2): the measured log depth times its weight, and that weight
    now_from_then: np.ndarray


class DenseDepth:
    def __init__(self, camera: Camera, settings: DenseSettings) -> None:
        """`camera` is the scene's."""
        self._camera, self._settings, self._matcher = camera, settings, DenseMatcher(camera, settings)
        self._rays = np.ascontiguousarray(camera.rays().reshape(-1, 3).T)
        self._kept: _Kept | None = None

    def move_on(self, now_from_previous: np.ndarray | None) -> None:
        """None where the motion is not known."""
        kept, self._kept = self._kept, None
        if kept is not None and now_from_previous is not None:
            self._kept = kept._replace(now_from_then=now_from_previous @ kept.now_from_then)

    def correction(
        self, detail: Detail, depth_m: np.ndarray, error: np.ndarray, still: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What to add to the log of the (h, w) depth so far, and the share of the result that was measured."""
        settings, log_depth = self._settings, np.log(depth_m)
        total, weight = self._carried(detail.stamp, depth_m, still)
        earlier, pose = detail.looking_back(settings.baseline_m)
        is_due = self._kept is None or detail.stamp - self._kept.detail.stamp > settings.every_s
        if is_due and np.linalg.norm(pose[:3, 3]) > settings.min_baseline_m:
            measured = self._matcher.measure(detail.grey, earlier.grey, pose, depth_m)
            change = measured.log_depth - log_depth
            own = self._plausible(change) * still / (measured.variance + settings.floor_error**2)
            total, weight = settings.carried * total + own * change, settings.carried * weight + own
            self._kept = _Kept(detail, cv2.merge([total + weight * log_depth, weight]), np.eye(4))
        total, weight = self._spread(total, weight, log_depth)
        certainty = 1 / np.square(error)
        share = still / (
            weight + settings.prior_weight * certainty * (1 + np.square(settings.sure_error**2 * certainty))
        )
        return total * share, weight * share

    def _carried(self, stamp: float, depth_m: np.ndarray, still: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last measurement, as weighted changes to this depth, and their weights."""
        if (kept := self._kept) is None:
            return np.zeros_like(depth_m), np.zeros_like(depth_m)
        projection = (self._camera.matrix @ invert(kept.now_from_then)[:3]).astype(np.float32)
        x, y, then_m = ((projection[:, :3] @ self._rays) * depth_m.ravel() + projection[:, 3:]).reshape(
            3, *depth_m.shape
        )
        then_m = np.maximum(then_m, 0.1)
        total, weight = cv2.split(cv2.remap(kept.sums, x / then_m, y / then_m, cv2.INTER_LINEAR))
        change = np.log(np.maximum(1 + (np.exp(total / (weight + 1e-9)) - then_m) / depth_m, 0.01))
        weight *= self._plausible(change) * still * math.exp((kept.detail.stamp - stamp) / self._settings.kept_s)
        return weight * change, weight

    def _plausible(self, change: np.ndarray) -> np.ndarray:
        return np.exp(-np.minimum(np.square(change / self._settings.outlier_error), 30))

    def _spread(self, total: np.ndarray, weight: np.ndarray, log_depth: np.ndarray) -> np.ndarray:
        """(2, h, w): both, averaged with their neighbours on the same surface."""
        sums, guide = np.array([total.ravel(), weight.ravel()]), log_depth.ravel() / self._settings.edge_error
        width = log_depth.shape[1]
        for step in self._settings.spread_px:
            for offset in (step * width, step):
                alike = np.exp(-np.minimum(np.square(guide[offset:] - guide[:-offset]), 30))
                if offset == step:  # not from one row's end to the next one's start
                    alike[(np.arange(1, len(log_depth))[:, None] * width - np.arange(1, step + 1)).ravel()] = 0
                before = sums.copy()
                sums[:, offset:] += alike * before[:, :-offset]
                sums[:, :-offset] += alike * before[:, offset:]
                sums /= 3
        return sums.reshape(2, *log_depth.shape)
