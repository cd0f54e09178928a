"""Short synthetic drives through the whole forecaster, with something done to each frame."""

from dataclasses import replace
from functools import cache

import numpy as np

from fdp_core import Camera, Forecaster
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import street

CAMERA = Camera(416, 128, 240, 240, 207.5, 59.5)


def quiet_street(*boxes, speed_mps=10.0, curvature=0.0, **changes):
    """With no traffic but those boxes."""
    world = street(seed=3, duration_s=3)
    standing = [box for box in world.boxes if not (box.along_mps or box.left_mps)]
    settings = {"speed_mps": speed_mps, "curvature": curvature, "camera_height_m": 1.65} | changes
    return replace(world, boxes=(*boxes, *standing), **settings)


@cache
def rendered(world, count=12, camera=CAMERA):
    return list(SyntheticDrive(world, camera, count))


def drive(model, frames, horizons=(0, 1), **options):
    """The forecaster, and each frame's forecast."""
    forecaster = Forecaster(frames[0].camera, horizons, model, "cpu", precision="fp32", **options)
    return forecaster, [forecaster.step(each.rgb, each.stamp, each.pose, speed=each.speed) for each in frames]


def painted(frames, alpha, colour):
    """`alpha` is (H, W), from 0 to 1."""
    alpha = alpha[..., None]
    return [replace(frame, rgb=(frame.rgb * (1 - alpha) + alpha * colour).astype(np.uint8)) for frame in frames]


def in_lane(points, length_m=25):
    return points[(np.abs(points[:, 0]) < 0.8) & (points[:, 2] < length_m)]
