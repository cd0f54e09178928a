"""The plain warp, a baseline: the world stands still, and the camera goes on as it moved in the last frame."""

import numpy as np
import torch

from fdp_core.forecasting.forecast import Forecast
from fdp_core.geometry.drawing import draw_points
from fdp_core.geometry.poses import exp_twist, invert


def plain_warp(forecast: Forecast, horizon_s: float) -> np.ndarray:
    """Of the forecast's own present depth, at half its size."""
    assert forecast.scene is not None
    surfaces = forecast.scene.surfaces
    points = torch.from_numpy(surfaces.points)
    pose = points.new_tensor(invert(exp_twist(horizon_s * forecast.scene.ego.last_twist)))
    moved = torch.tensordot(pose[:3, :3], points, 1) + pose[:3, 3, None, None]
    depth_m = draw_points(moved[None], points[2], points[2], surfaces.camera)[0][0, 0].numpy()
    depth_m = np.where(np.isinf(depth_m), surfaces.depth_m, depth_m)
    return depth_m if forecast.levelling is None else forecast.levelling(depth_m)
