"""Resampling a camera's images into an ideal pinhole view."""

import math

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera, binned_matrix
from fdp_core.geometry.levelling import level_camera

_RIM_PX = 4  # beyond the picture's edge, within which repeating its last pixel is still near the truth


class Resampler:
    """Turns a camera's images into its rectified view at a given size, or with a rotation into the level view."""

    def __init__(self, source: Camera, width: int, height: int, camera_from_level: np.ndarray | None = None) -> None:
        self.source = source
        whole = source if camera_from_level is None else level_camera(source, camera_from_level)
        self.view = whole.resized(width, height)
        # Halving averages every pixel and is many times faster than area resampling by an arbitrary factor.
        self._halvings = max(0, math.floor(math.log2(min(whole.width / width, whole.height / height) / 0.8)))
        self._maps = None
        if source.lens is not None or camera_from_level is not None:
            lens = source.lens_or_ideal
            raw, coefficients, rotation = lens.arrays()
            raw = binned_matrix(raw, 2**self._halvings)
            rotation = rotation if camera_from_level is None else camera_from_level.T @ rotation
            module = cv2.fisheye if lens.model == "equidistant" else cv2
            self._maps = module.initUndistortRectifyMap(
                raw, coefficients, rotation, self.view.matrix, (width, height), cv2.CV_32FC1
            )

    def outside(self) -> np.ndarray:
        """(H, W) bool: where the view shows nothing of the picture."""
        if self._maps is None:
            return np.zeros((self.view.height, self.view.width), bool)
        sides = self.source.width >> self._halvings, self.source.height >> self._halvings
        inside = [(part > -_RIM_PX) & (part < side + _RIM_PX) for part, side in zip(self._maps, sides, strict=True)]
        return ~(inside[0] & inside[1])

    def halved(self, image: np.ndarray) -> np.ndarray:
        """The first step, which takes the most time. Its result may also be given to a resampler to a smaller size."""
        while image.shape[1] > self.source.width >> self._halvings:
            height, width = image.shape[0] // 2, image.shape[1] // 2
            image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        return image

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = self.halved(image)
        if self._maps is not None:
            return cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        # Not a resize: halving may have dropped an odd last row or column.
        sx, sy = (
            self.source.width / self.view.width / 2**self._halvings,
            self.source.height / self.view.height / 2**self._halvings,
        )
        source_from_view = np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2]])
        return cv2.warpAffine(
            image,
            source_from_view,
            (self.view.width, self.view.height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
