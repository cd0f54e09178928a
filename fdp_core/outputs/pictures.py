"""Depth in colour."""

import cv2
import numpy as np

_RED_AT_M, _BLUE_AT_M = 3.0, 80.0


def colour_depth(depth_m: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 RGB: red is near, blue is far, on a fixed log scale. Unknown is black."""
    nearness = np.log(_BLUE_AT_M / np.clip(np.nan_to_num(depth_m), _RED_AT_M, _BLUE_AT_M)) / np.log(
        _BLUE_AT_M / _RED_AT_M
    )
    rgb = cv2.cvtColor(cv2.applyColorMap((255 * nearness).astype(np.uint8), cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    rgb[np.isnan(depth_m)] = 0
    return rgb


def captioned(rgb: np.ndarray, text: str) -> np.ndarray:
    """The picture under a strip that holds the text."""
    strip = np.zeros((20, rgb.shape[1], 3), np.uint8)
    cv2.putText(strip, text, (5, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([strip, rgb])
