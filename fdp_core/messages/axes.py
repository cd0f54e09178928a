"""Whether the frame that an image names has optical axes (z ahead), as ROS asks, or a body's (x ahead, z up)."""

import math
from typing import NamedTuple

import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, compose
from fdp_core.messages.transforms import TransformTree

_SLIGHT, _STEEP, _VERTICAL = (math.sin(math.radians(degrees)) for degrees in (20, 60, 75))


class Axes(NamedTuple):
    is_body: bool
    ambiguous: bool = False

    @property
    def frame_from_optical(self) -> np.ndarray:
        return BODY_FROM_OPTICAL if self.is_body else np.eye(4)


def frame_from_rectified(camera: Camera) -> np.ndarray:
    """From the rectified view to the optical frame that the images name.

    A raw image names the sensor's frame, which CameraInfo's R turns; a rectified one names the turned frame, and has no
    lens here. A stereo pair's right camera names the left one's frame, and has its offset in P.
    """
    rotation = camera.lens_or_ideal.arrays()[2].T
    return compose(rotation, rotation @ camera.position_m)


def camera_axes(
    frame: str, tree: TransformTree, vehicle_from_frame: np.ndarray | None, mount: np.ndarray | None
) -> Axes:
    """`mount` is the user's vehicle_from_optical."""
    if "optical" in frame.lower():
        return Axes(False)
    links = (link for parent, link in tree.static.values() if parent == frame)
    if any(np.abs(link - BODY_FROM_OPTICAL)[:3, :3].max() < 0.05 for link in links):  # it carries an optical frame
        return Axes(True)
    named_body = frame.lower().endswith(("link", "body", "footprint"))
    if vehicle_from_frame is None:
        return Axes(named_body)
    x, y, z = vehicle_from_frame[:3, :3].T
    if mount is not None:
        return Axes(bool(x @ mount[:3, 2] > z @ mount[:3, 2]))

    # Some `camera_link`s have optical axes, so the name counts only where x could be the view ahead.
    x_ahead = abs(x[1]) < _SLIGHT and x[0] > -_SLIGHT
    if named_body and x_ahead:
        return Axes(True)
    # Most cameras are upright, whichever way they face. One that faces left has the axes of a body on its side.
    if abs(x[2]) < _SLIGHT and y[2] < 0 and -_STEEP < z[2] < _SLIGHT:
        return Axes(False, ambiguous=bool(x_ahead))
    if abs(y[2]) < _SLIGHT and z[2] > 0 and abs(x[2]) < _VERTICAL:
        return Axes(True)
    return Axes(bool(x[0] > 0.1) and _oddness(x) < _oddness(z))  # the rest are taken to face ahead


def _oddness(view: np.ndarray) -> float:
    """How far a direction is from a front camera's, which often looks down and seldom elsewhere."""
    ahead, left, up = view.tolist()
    return 2 * max(-ahead, 0) + abs(left) + (up if up > 0 else up**2 / 2)
