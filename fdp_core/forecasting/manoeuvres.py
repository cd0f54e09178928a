"""Widening a future image's uncertainty by what road users may do: brake, swerve, or move otherwise than measured."""

import numpy as np

from fdp_core.forecasting.settings import ImageSettings
from fdp_core.geometry.drawing import CONTACT_DEPTH_M
from fdp_core.geometry.poses import invert, transform
from fdp_core.perception.scene import Scene

_SIGMAS_90 = 1.645


def cover_manoeuvres(
    interval_90: np.ndarray,
    depth_m: np.ndarray,
    scene: Scene,
    horizon_s: float,
    pose: np.ndarray,
    settings: ImageSettings,
) -> None:
    """In place: wherever an object may show, the (h, w) interval reaches to the nearest that it may be.

    `pose` is present_from_future, and the interval is over the depth.
    """
    camera, future_from_present = scene.surfaces.camera, invert(pose)
    for each in scene.traffic.objects:
        in_path = (
            abs(scene.ego.off_path_m(each.position_m[0], each.near_m)) < settings.path_half_width_m + each.size_m[0] / 2
        )
        if not (each.velocity_mps.any() or in_path) or each.near_m > settings.path_length_m + pose[2, 3]:
            continue
        speed_mps = float(np.linalg.norm(each.velocity_mps))
        manoeuvre_m = np.minimum(np.multiply(each.manoeuvre_mps2, horizon_s**2 / 2), (speed_mps + 0.5) * horizon_s)
        aside_m, along_m = np.hypot(manoeuvre_m, _SIGMAS_90 * horizon_s * each.velocity_sigma_mps[::2])
        face = np.array([*each.position_m[:2], each.near_m]) + each.displacement_m(horizon_s)
        x, y, z = transform(future_from_present, face[None])[0]
        if z + along_m < CONTACT_DEPTH_M:
            continue
        nearest_m, reach_m = max(z - along_m, CONTACT_DEPTH_M), each.size_m[:2] / 2 + (aside_m, 0)
        corners = (np.array([x, y]) + reach_m * [[-1], [1]]) / np.maximum(
            [[[z]], [[(z + nearest_m) / 2]]], CONTACT_DEPTH_M
        )
        pixels = corners.reshape(-1, 2) * (camera.fx, camera.fy) + (camera.cx + 0.5, camera.cy + 0.5)
        (left, top), (right, bottom) = (
            np.clip(edge, 0, 1e4).astype(int) for edge in (pixels.min(0), pixels.max(0) + 1)
        )
        at = np.s_[top:bottom, left:right]
        np.fmax(interval_90[at], 1 - nearest_m / depth_m[at], out=interval_90[at])
