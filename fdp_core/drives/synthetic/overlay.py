"""Boxes and figures drawn over a camera's picture, with smooth edges."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.drives.synthetic.render import SCENERY, Canvas, draw_boxes, ray_bounds, window
from fdp_core.drives.synthetic.world import Box
from fdp_core.geometry.poses import invert

_SAMPLES = 3  # of each pixel, across and down
_SHADOW_OPACITY = 0.55
_MARGIN_PX = 3


class Overlay(NamedTuple):
    """The part of the picture that the boxes cover."""

    at: tuple[slice, slice]
    colour: np.ndarray  # (h, w, 3) from 0 to 255, already multiplied by the opacity
    opacity: np.ndarray  # (h, w)
    depth_m: np.ndarray  # (h, w), at each pixel's centre
    shown: np.ndarray  # (h, w): the index of the box there, or a negative number

    def over(self, rgb: np.ndarray) -> np.ndarray:
        rgb = rgb.copy()
        rgb[self.at] = np.clip(rgb[self.at] * (1 - self.opacity[..., None]) + self.colour + 0.5, 0, 255)
        return rgb


def draw_overlay(
    rays: np.ndarray, world_from_camera: np.ndarray, boxes: Sequence[tuple[np.ndarray, Box]], time_s: float
) -> Overlay | None:
    """Each box comes with its world_from_box. None if none is in view."""
    bounds, camera_from_world = ray_bounds(rays), invert(world_from_camera)
    windows = [at for pose, box in boxes if (at := window(box, camera_from_world @ pose, bounds)) is not None]
    if not windows:
        return None
    rows, columns = (
        slice(max(min(part.start for part in parts) - _MARGIN_PX, 0), max(part.stop for part in parts) + _MARGIN_PX)
        for parts in zip(*windows, strict=True)
    )
    height, width = rays[rows, columns].shape[:2]
    samples = _SAMPLES if height * width < 40_000 else 1  # a near thing's edge is a small part of it
    fine = cv2.resize(rays[rows, columns], None, fx=samples, fy=samples)
    canvas = Canvas(np.zeros_like(fine), np.full(fine.shape[:2], np.inf, np.float32), np.full(fine.shape[:2], SCENERY))
    draw_boxes(canvas, fine, world_from_camera, boxes, time_s, sun_azimuth=2.2)
    opacities = np.array([*(_SHADOW_OPACITY if box.kind == "shadow" else 1 for _, box in boxes), 0], np.float32)
    opacity = opacities[canvas.shown]
    colour, opacity = (
        cv2.GaussianBlur(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), (3, 3), 0.5)
        for image in (255 * canvas.colour.clip(0, 1) * opacity[..., None], opacity)
    )
    centres = np.s_[samples // 2 :: samples, samples // 2 :: samples]
    return Overlay((rows, columns), colour, opacity, canvas.depth_m[centres], canvas.shown[centres])
