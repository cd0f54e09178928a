"""A camera that is rolled or pitched, seen as a level one at the same place. The networks know no other."""

import math
from functools import cached_property

import cv2
import numpy as np

from fdp_core.geometry.camera import MAX_IMAGE_SIDE, MIN_IMAGE_SIDE, Camera
from fdp_core.geometry.settings import LevellingSettings

_SETTINGS = LevellingSettings()


def levelling_rotation(down: np.ndarray) -> np.ndarray | None:
    """camera_from_level, 3x3, from the unit vector that points down in the optical frame. None if it is not needed."""
    pitch, roll = abs(math.asin(np.clip(down[2], -1, 1))), abs(math.atan2(down[0], down[1]))
    if pitch > _SETTINGS.max_pitch_rad or (pitch < _SETTINGS.min_pitch_rad and roll < _SETTINGS.min_roll_rad):
        return None
    right = np.cross(down, (0, 0, 1))
    right /= np.linalg.norm(right)
    return np.column_stack([right, down, np.cross(right, down)])


def level_camera(camera: Camera, camera_from_level: np.ndarray) -> Camera:
    """The level view that holds the camera's whole picture."""
    corners = np.array([(0, 0), (camera.width, 0), (0, camera.height), (camera.width, camera.height)]) - 0.5
    rays = camera.lift(corners) @ camera_from_level
    limit = max(_SETTINGS.max_tangent, np.abs(camera.lift(corners)).max())
    tangents = (rays[:, :2] / np.maximum(rays[:, 2:], 1e-3)).clip(-limit, limit)
    low, span = tangents.min(0), np.ptp(tangents, axis=0)
    size = np.rint(span * min(camera.focal, MAX_IMAGE_SIDE / span.max())).clip(MIN_IMAGE_SIDE, MAX_IMAGE_SIDE)
    focal = size / span
    return Camera(*size.astype(int).tolist(), *focal.tolist(), *(-low * focal - 0.5).tolist())


class Levelling:
    """Takes images of the level view back to the camera's own."""

    def __init__(self, view: Camera, level: Camera, camera_from_level: np.ndarray) -> None:
        self.view, self._level, self.camera_from_level = view, level, camera_from_level

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray]:
        """For each pixel: where it is in the level view, and its depth over the depth there."""
        level, rays = self._level, self.view.rays() @ self.camera_from_level
        ahead = np.maximum(rays[..., 2:], 1e-3)
        pixels = rays[..., :2] / ahead * (level.fx, level.fy) + (level.cx, level.cy)
        size = np.array([level.width, level.height])
        inside = ((pixels > -1) & (pixels < size)).all(2)
        return pixels.clip(0, size - 1).astype(np.float32), np.where(inside, 1 / ahead[..., 0], np.nan).astype(
            np.float32
        )

    def __call__(self, depth_m: np.ndarray) -> np.ndarray:
        """Metres along the level Z, at any size, to metres along the camera's. NaN outside the level view."""
        pixels, ratio = self._lookup
        whole = cv2.resize(depth_m, (self._level.width, self._level.height), interpolation=cv2.INTER_NEAREST_EXACT)
        return cv2.remap(whole, pixels, None, cv2.INTER_NEAREST) * ratio
