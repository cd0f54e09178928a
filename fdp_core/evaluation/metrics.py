"""Errors of one depth image, in true metres: nothing is rescaled or cropped."""

import numpy as np

from fdp_core.camera import Camera

MAX_DEPTH_M = 80.0


class Truth:
    """A frame's measurements under 80 m, and where they lie in the rectified view."""

    def __init__(self, depth_m: np.ndarray, camera: Camera) -> None:
        rows, columns = np.nonzero((depth_m > 0) & (depth_m < MAX_DEPTH_M))
        self.depth_m = depth_m[rows, columns]
        if camera.lens is not None:
            rays = camera.rays()[rows, columns]
            columns, rows = rays[:, 0] * camera.fx + camera.cx, rays[:, 1] * camera.fy + camera.cy
        self._across, self._down = (columns + 0.5) / camera.width, (rows + 0.5) / camera.height

    def sample(self, image: np.ndarray) -> np.ndarray:
        """The nearest pixel to each measurement, in an image of the whole view at any size. NaN outside it."""
        rows, columns = (
            np.floor(part * side).astype(int)
            for part, side in zip((self._down, self._across), image.shape, strict=True)
        )
        inside = (rows >= 0) & (rows < image.shape[0]) & (columns >= 0) & (columns < image.shape[1])
        return np.where(inside, image[rows * inside, columns * inside], np.nan)

    def abs_rel(self, depth_m: np.ndarray | None) -> float:
        """An unknown pixel, or a missing image, has a relative error of 1."""
        if depth_m is None:
            return 1.0
        error = np.abs(np.minimum(self.sample(depth_m), MAX_DEPTH_M) - self.depth_m) / self.depth_m
        return float(np.nan_to_num(error, nan=1.0).mean())

    def coverage(self, depth_m: np.ndarray, uncertainty_m: np.ndarray) -> float:
        """The share of measurements inside the interval. A pixel forecast as beyond range covers none."""
        forecast = self.sample(depth_m)
        return float((np.isfinite(forecast) & (np.abs(forecast - self.depth_m) <= self.sample(uncertainty_m))).mean())
