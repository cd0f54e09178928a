"""Resampling a camera's images into an ideal pinhole view."""

import math

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera, binned_matrix


class Resampler:
    """Turns a camera's images into its rectified view at a given size."""

    def __init__(self, source: Camera, width: int, height: int) -> None:
        self.source = source
        self.view = source.resized(width, height)
        # Halving averages every pixel and is many times faster than area resampling by an arbitrary factor.
        self._halvings = max(0, math.floor(math.log2(min(source.width / width, source.height / height) / 0.8)))
        self._maps = None
        if source.lens is not None:
            raw, coefficients, rotation = source.lens.arrays()
            raw = binned_matrix(raw, 2**self._halvings)
            module = cv2.fisheye if source.lens.model == "equidistant" else cv2
            self._maps = module.initUndistortRectifyMap(
                raw, coefficients, rotation, self.view.matrix, (width, height), cv2.CV_32FC1
            )

    def __call__(self, image: np.ndarray) -> np.ndarray:
        for _ in range(self._halvings):
            height, width = image.shape[0] // 2, image.shape[1] // 2
            image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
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
