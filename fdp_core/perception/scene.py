"""What one frame says about the world, in metres. Every output is computed from this.

Coordinates are the camera's optical frame at the frame's stamp: x right, y down, z ahead. Images are (h, w), half the
size of the forecast's. For a camera that is rolled or steeply pitched, both are those of a level one at the same place.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fdp_core.geometry.boxes import Kind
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
    remembered: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.float32))  # obstacles now out of view

    @property
    def depth_m(self) -> np.ndarray:
        return self.points[2]


@dataclass(frozen=True)
class Road:
    mask: np.ndarray  # (h, w) bool
    plane: np.ndarray | None  # (a, b, c) of y = a + b x + c z; None with no road in sight


@dataclass(frozen=True, kw_only=True)
class TrackedObject:
    """A road user, or with the kind `unknown` whatever else fills the lane close ahead. Vectors are x, y, z."""

    id: int  # it lasts through a short occlusion, and is never given to another
    kind: Kind | Literal["unknown"]
    position_m: np.ndarray  # of its centre
    velocity_mps: np.ndarray  # over the ground; zero along an axis on which no motion shows
    size_m: np.ndarray  # width, height and length
    position_sigma_m: np.ndarray  # standard deviations
    velocity_sigma_mps: np.ndarray
    size_sigma_m: np.ndarray
    near_m: float  # Z of its near face
    acceleration_mps2: float  # along Z, while it clearly brakes
    may_stand: bool  # it is in the path, and the evidence that it leaves is not yet enough
    manoeuvre_mps2: tuple[float, float] = field(repr=False)  # how hard it may swerve and brake

    @property
    def is_ahead(self) -> bool:
        """Whether it covers the camera's axis."""
        return bool(abs(self.position_m[0]) < self.size_m[0] / 2)

    def displacement_m(self, horizon_s: float) -> np.ndarray:
        """Braking ends in a stop."""
        if not self.acceleration_mps2:
            return horizon_s * self.velocity_mps
        stops_s = -self.velocity_mps[2] / self.acceleration_mps2
        moving_s = min(horizon_s, stops_s)
        return self.velocity_mps * moving_s * (1 - moving_s / stops_s / 2)


@dataclass(frozen=True)
class Traffic:
    """What moves, or can."""

    velocity_mps: np.ndarray  # (3, h, w), over the ground; zero for what stands
    objects: tuple[TrackedObject, ...] = ()
    pixels: tuple[np.ndarray, ...] = ()  # the flat indices of each object's; none while it is hidden
    may_stand: np.ndarray | None = None  # (h, w) bool: in the path, with too little evidence that it leaves

    def displacement_m(self, horizon_s: float) -> np.ndarray:
        """(3, h, w)."""
        displacement_m = np.float32(horizon_s) * self.velocity_mps
        for each, pixels in zip(self.objects, self.pixels, strict=True):
            if each.acceleration_mps2:
                displacement_m.reshape(3, -1)[:, pixels] = each.displacement_m(horizon_s)[:, None]
        return displacement_m

    def cautious_displacement_m(self, horizon_s: float) -> np.ndarray:
        """The same for an image, which can show a thing in one place only: what may stand, stands."""
        return self.displacement_m(horizon_s) * (1 if self.may_stand is None else ~self.may_stand)


@dataclass(frozen=True)
class Scene:
    stamp: float
    surfaces: Surfaces
    road: Road
    traffic: Traffic
    ego: EgoMotion
    health: Health
