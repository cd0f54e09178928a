"""Sky labels for real frames: no range sensor gives any, and a network left to guess puts a ceiling there."""

import cv2
import numpy as np


def find_sky(rgb: np.ndarray, depth_m: np.ndarray, horizon_row: float) -> np.ndarray:
    """Smooth, bright or blue regions that touch the top edge and hold no measurement. (H, W) bool."""
    sky = np.zeros(depth_m.shape, bool)
    rows = int(min(horizon_row, len(rgb)))
    if rows < 4:
        return sky
    top = rgb[:rows]
    red, green, blue = top.astype(np.int16).transpose(2, 0, 1)
    roughness = cv2.morphologyEx(cv2.cvtColor(top, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    candidate = (
        (roughness < 14) & (blue >= np.maximum(red, green) - 8) & ((blue > 170) | ((blue > 120) & (blue > red + 30)))
    )
    count, regions = cv2.connectedComponents(candidate.astype(np.uint8), connectivity=4)
    area = np.bincount(regions.ravel(), minlength=count)
    measured = np.bincount(regions[np.isfinite(depth_m[:rows])], minlength=count)
    is_sky = np.isin(np.arange(count), regions[0]) & (area > 0.003 * candidate.size) & (measured < 0.01 * area)
    is_sky[0] = False
    sky[:rows] = is_sky[regions]
    return sky & np.isnan(depth_m)
