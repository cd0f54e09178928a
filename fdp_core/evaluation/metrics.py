"""Errors of one depth image, in true metres: nothing is rescaled."""

from typing import Literal

import numpy as np

from fdp_core.geometry.camera import Camera

MAX_DEPTH_M = 80.0
METRICS = ("abs_rel", "sq_rel", "rmse", "rmse_log", "delta_1", "delta_2", "delta_3")

Crop = Literal["none", "garg", "eigen"]
_CROPS = {  # top, bottom, left and right, as shares of the image
    "none": (0, 1, 0, 1),
    "garg": (0.40810811, 0.99189189, 0.03594771, 0.96405229),
    "eigen": (0.3324324, 0.91351351, 0.03594771, 0.96405229),
}


class Truth:
    """A frame's measurements under 80 m, and where they lie in the rectified view."""

    def __init__(self, depth_m: np.ndarray, camera: Camera, crop: Crop = "none") -> None:
        top, bottom, left, right = (np.repeat(depth_m.shape, 2) * _CROPS[crop]).astype(int)
        kept = depth_m[top:bottom, left:right]
        rows, columns = np.nonzero((kept > 0) & (kept < MAX_DEPTH_M))
        rows, columns = rows + top, columns + left
        self.depth_m = depth_m[rows, columns]
        if camera.lens is not None:
            rays = camera.rays()[rows, columns]
            columns, rows = rays[:, 0] * camera.fx + camera.cx, rays[:, 1] * camera.fy + camera.cy
        self._across, self._down = (columns + 0.5) / camera.width, (rows + 0.5) / camera.height
        self._camera = camera

    def points(self) -> np.ndarray:
        """(N, 3) in the optical frame."""
        pixels = np.column_stack([self._across * self._camera.width, self._down * self._camera.height]) - 0.5
        return self._camera.lift(pixels) * self.depth_m[:, None]

    def sample(self, image: np.ndarray) -> np.ndarray:
        """The nearest pixel to each measurement, in an image of the whole view at any size. NaN outside it."""
        rows, columns = (
            np.floor(part * side).astype(int)
            for part, side in zip((self._down, self._across), image.shape, strict=True)
        )
        inside = (rows >= 0) & (rows < image.shape[0]) & (columns >= 0) & (columns < image.shape[1])
        return np.where(inside, image[rows * inside, columns * inside], np.nan)

    def errors(self, depth_m: np.ndarray | None) -> dict[str, float]:
        """The seven metrics. An unknown pixel, or a missing image, counts as 0 m: a relative error of 1."""
        truth = self.depth_m.astype(np.float64)
        forecast = self._scored(depth_m)
        miss, log_miss = np.abs(forecast - truth), np.abs(np.log(np.maximum(forecast, 1e-3) / truth))
        errors = (miss / truth).mean(), (miss**2 / truth).mean(), (miss**2).mean() ** 0.5, (log_miss**2).mean() ** 0.5
        ratio = np.maximum(forecast / truth, truth / np.maximum(forecast, 1e-3))
        within = ((ratio < 1.25**power).mean() for power in (1, 2, 3))
        return dict(zip(METRICS, map(float, (*errors, *within)), strict=True))

    def abs_rel(self, depth_m: np.ndarray | None) -> float:
        return float(np.abs(self._scored(depth_m) / self.depth_m - 1).mean())

    def _scored(self, depth_m: np.ndarray | None) -> np.ndarray:
        if depth_m is None:
            return np.zeros(len(self.depth_m))
        return np.nan_to_num(np.minimum(self.sample(depth_m), MAX_DEPTH_M))

    def coverage(self, depth_m: np.ndarray, uncertainty_m: np.ndarray) -> float:
        """The share of measurements inside the interval. A pixel forecast as beyond range covers none."""
        forecast = self.sample(depth_m)
        return float((np.isfinite(forecast) & (np.abs(forecast - self.depth_m) <= self.sample(uncertainty_m))).mean())
