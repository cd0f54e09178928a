"""What a camera that faces aside or back will see is what another camera of the rig sees now, or just saw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdp_core.forecasting.clouds import Clouds
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.drawing import CONTACT_DEPTH_M


class Neighbour(NamedTuple):
    """Another camera's scene."""

    clouds: Clouds
    own_from_other: np.ndarray  # 4x4, between the two scenes
    age_s: float


def borrowed_points(
    neighbours: Sequence[Neighbour], camera: Camera, horizon_s: float, future_from_present: np.ndarray
) -> np.ndarray:
    """(5, h, w), padded with NaN: those above the road that the future view holds and the present one does not.

    The rows are x, y and z in the future camera's frame, the depth at which a point covers one pixel, and its interval.
    """
    parts = []
    for clouds, own_from_other, age_s in neighbours:
        scene, surfaces = clouds.scene, clouds.scene.surfaces
        pixels = np.flatnonzero(clouds.obstacles | (surfaces.depth_m > surfaces.max_depth_m))
        points = surfaces.points.reshape(3, -1).take(pixels, 1)
        moved = points + scene.traffic.displacement_m(horizon_s + age_s).reshape(3, -1).take(pixels, 1)
        now, then = (
            pose[:3, :3].astype(np.float32) @ each + pose[:3, 3:].astype(np.float32)
            for pose, each in ((own_from_other, points), (future_from_present @ own_from_other, moved))
        )
        rows = (
            then,
            points[2] * (camera.focal / surfaces.camera.focal),
            points[2] * surfaces.interval_90.ravel()[pixels],
        )
        parts.append(np.vstack(rows).compress(_in_view(then, camera) & ~_in_view(now, camera), 1))
    found, room = np.hstack(parts), camera.height * camera.width
    stride = max(1, -(-found.shape[1] // room))
    padded = np.full((5, room), np.nan, np.float32)
    padded[:, : -(-found.shape[1] // stride)] = found[:, ::stride]
    padded[3] *= stride
    return padded.reshape(5, camera.height, camera.width)


def _in_view(points: np.ndarray, camera: Camera) -> np.ndarray:
    x, _, z = points
    return (z > CONTACT_DEPTH_M) & (camera.past_sides(x, z) < 0)
