"""What one frame says about the world, in metres. Every output is computed from this.

Coordinates are the camera's optical frame at the frame's stamp: x right, y down, z ahead. Images are (h, w), half the
size of the forecast's. For a camera that is rolled or steeply pitched, both are those of a level one at the same place.
"""

from dataclasses import dataclass

import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.perception.ego_motion import EgoMotion
from fdp_core.perception.health import Health


@dataclass(frozen=True)
class Surfaces:
    """Where each pixel's surface is now. It stands still unless `Traffic` gives it a velocity."""

    camera: Camera  # the grid of the scene's images
    points: np.ndarray  # (3, h, w) metres; NaN where the picture shows no world
    interval_90: np.ndarray  # (h, w): half the width of a 90% interval, over the depth
    max_depth_m: float  # the model's range

    @property
    def depth_m(self) -> np.ndarray:
        return self.points[2]


@dataclass(frozen=True)
class Road:
    mask: np.ndarray  # (h, w) bool
    plane: np.ndarray | None  # (a, b, c) of y = a + b x + c z; None with no road in sight


@dataclass(frozen=True)
class Traffic:
    """What moves."""

    velocity_mps: np.ndarray  # (3, h, w), over the ground; zero for what stands


@dataclass(frozen=True)
class Scene:
    stamp: float
    surfaces: Surfaces
    road: Road
    traffic: Traffic
    ego: EgoMotion
    health: Health
