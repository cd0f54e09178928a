"""Where a scene's points will be."""

import numpy as np

from fdp_core.forecasting.settings import CloudSettings
from fdp_core.perception.scene import Scene


def future_cloud(
    scene: Scene, horizon_s: float, driven_m: float, with_road: bool, settings: CloudSettings
) -> np.ndarray:
    """(N, 3) float32 in the present camera's frame: the confident points, and all that the vehicle may reach."""
    surfaces = scene.surfaces
    within_reach = surfaces.depth_m < driven_m + settings.reach_margin_m
    kept = (surfaces.interval_90 < settings.max_interval_90) | within_reach
    kept &= surfaces.depth_m <= surfaces.max_depth_m
    chosen = np.flatnonzero(kept if with_road else kept & ~scene.road.mask)
    points, velocity_mps = (
        image.reshape(3, -1).take(chosen, 1) for image in (surfaces.points, scene.traffic.velocity_mps)
    )
    return np.ascontiguousarray((points + horizon_s * velocity_mps).T)
