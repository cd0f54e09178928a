"""A lidar sweep as a sparse depth image."""

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera

_NEAREST_M = 0.5
_FARTHEST_M = 255.0  # what a depth file can hold
_GAP_RADIANS = 0.015  # between the returns of one surface
_SEEN_THROUGH_BEYOND = 1.3


def project_sweep(points: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 3) points in the rectified optical frame to (H, W) metres, NaN where there is no return."""
    points = points[np.isfinite(points).all(1) & (points[:, 2] > _NEAREST_M) & (points[:, 2] < _FARTHEST_M)]
    pixels = np.rint(points[:, :2] / points[:, 2:] * (camera.fx, camera.fy) + (camera.cx, camera.cy))
    inside = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(1)
    columns, rows = pixels[inside].astype(int).T
    inverse = np.zeros((camera.height, camera.width), np.float32)
    np.maximum.at(inverse, (rows, columns), (1 / points[inside, 2]).astype(np.float32))
    # The lidar sits elsewhere, and sees behind things. Such returns lie among nearer ones: a closing covers them,
    # and leaves a slope such as the road alone.
    side = 2 * round(camera.focal * _GAP_RADIANS / 2) + 1
    surface = cv2.morphologyEx(inverse, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
    return 1 / np.where(inverse * _SEEN_THROUGH_BEYOND > surface, inverse, np.float32("nan"))
