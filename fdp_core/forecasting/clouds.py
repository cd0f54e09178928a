"""Where a scene's points will be."""

import cv2
import numpy as np

from fdp_core.forecasting.settings import CloudSettings
from fdp_core.perception.scene import Scene, Surfaces

_CELLS = 128  # to each side and ahead; what lies beyond shares the last


def future_cloud(
    scene: Scene, horizon_s: float, driven_m: float, with_road: bool, settings: CloudSettings
) -> np.ndarray:
    """(N, 3) float32 in the present camera's frame: the confident points, and all that the vehicle may reach.

    What is in the path and not clearly leaving it is there twice: where it is going, and where it stands. The tails
    that a network strings between an edge and what lies behind it are left out.
    """
    surfaces, traffic = scene.surfaces, scene.traffic
    within_reach = surfaces.depth_m < driven_m + settings.reach_margin_m
    kept = (surfaces.interval_90 < settings.max_interval_90) | within_reach
    kept &= surfaces.depth_m <= surfaces.max_depth_m
    obstacles = kept & ~scene.road.mask
    sparse = _sparse(surfaces, obstacles, settings)
    # Only behind something solid, so that no obstacle loses its only points.
    solid_m = cv2.erode(
        np.where(obstacles & ~sparse, surfaces.depth_m, np.inf), np.ones((settings.tail_px,) * 2, np.uint8)
    )
    tails = sparse & (solid_m < surfaces.depth_m) & _on_ramps(surfaces, settings)
    # The roof of a queue's next car blurs into the one in front, which shields it.
    shielded = (solid_m < settings.shielded_ratio * surfaces.depth_m) & (
        surfaces.interval_90 > settings.blurred_interval_90
    )
    shielded &= np.abs(surfaces.points[0]) < settings.shielded_half_width_m
    for each, pixels in zip(traffic.objects, traffic.pixels, strict=True):
        tails.ravel()[pixels] |= shielded.ravel()[pixels] & (each.kind == "vehicle")
    kept = (obstacles & ~tails) | (kept & scene.road.mask & with_road)
    points = surfaces.points.reshape(3, -1)
    parts = [
        (points + traffic.displacement_m(horizon_s).reshape(3, -1)).compress(kept.ravel(), 1),
        surfaces.remembered.T,
    ]
    if horizon_s and traffic.may_stand is not None:
        parts.append(points.compress((kept & traffic.may_stand).ravel(), 1))
    return np.ascontiguousarray(np.hstack(parts).T)


def _sparse(surfaces: Surfaces, obstacles: np.ndarray, settings: CloudSettings) -> np.ndarray:
    """(h, w) bool: where little else stands on the same patch of ground. An upright surface piles its points up."""
    x, _, z = surfaces.points[:, obstacles] / np.float32(settings.cell_m)
    cells = (
        np.floor(x).clip(-_CELLS, _CELLS - 1).astype(np.intp) + _CELLS + 2 * _CELLS * z.clip(max=_CELLS).astype(np.intp)
    )
    sparse = np.zeros_like(obstacles)
    sparse[obstacles] = (
        np.bincount(cells, (z * (settings.cell_m / surfaces.camera.focal)) ** 2)[cells] < settings.min_area_m2
    )
    return sparse


def _on_ramps(surfaces: Surfaces, settings: CloudSettings) -> np.ndarray:
    """(h, w) bool: on the ramp that a network draws from an edge to what lies behind it.

    Such a ramp runs along the line of sight, so it is a surface that would pass close by the camera. The ridge of a
    thin thing is nearer than both its neighbours, and so on no ramp.
    """
    inverse, camera, ramps = 1 / surfaces.depth_m, surfaces.camera, []
    for image, focal, passing_m in (
        (inverse.T, camera.fx, settings.passing_aside_m),
        (inverse, camera.fy, settings.passing_above_m),
    ):
        steps, ramp = np.diff(image, axis=0), np.zeros(image.shape, bool)
        before, after = steps[:-1], steps[1:]
        least = np.minimum(np.abs(before), np.abs(after))
        ramp[1:-1] = (
            (before * after > 0) & (least > 1 / (passing_m * focal)) & (least > settings.min_step * image[1:-1])
        )
        ramps.append(ramp)
    return ramps[0].T | ramps[1]
