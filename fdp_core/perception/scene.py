"""What one frame says about the world, in metres. Every output is computed from this.

Coordinates are the camera's optical frame at the frame's stamp: x right, y down, z ahead. Images are (h, w), half the
size of the forecast's. For a camera that is rolled or steeply pitched, both are those of a level one at the same place.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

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
    guessed_m: np.ndarray  # (h, w): the network's own depth, before anything was measured
    remembered: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.float32))  # obstacles now out of view
    found: np.ndarray | None = None  # (h, w) bool: a person or a small thing, whose depth is not the network's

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
    stops_s: float  # when it will have stopped, if it clearly brakes; or else +Inf
    score: float  # from 0 to 1: how well it has been seen
    may_stand: bool  # it is in the path, and the evidence that it leaves is not yet enough
    manoeuvre_mps2: tuple[float, float] = field(repr=False)  # how hard it may swerve and brake
    axes: np.ndarray = field(default_factory=lambda: np.eye(3), repr=False)  # columns: along which `size_m` is measured

    @property
    def is_ahead(self) -> bool:
        """Whether it covers the camera's axis."""
        return bool(abs(self.position_m[0]) < self.size_m[0] / 2)

    def displacement_m(self, horizon_s: float) -> np.ndarray:
        return self.velocity_mps * moving_time_s(horizon_s, self.stops_s)

    def after(self, time_s: float) -> Self:
        """Where it will be, and how sure that is."""
        return replace(
            self,
            position_m=self.position_m + self.displacement_m(time_s),
            position_sigma_m=np.hypot(self.position_sigma_m, time_s * self.velocity_sigma_mps),
        )

    def in_frame(self, pose: np.ndarray) -> Self:
        """`pose` takes its present frame to the other."""
        turn = pose[:3, :3]
        return replace(
            self,
            position_m=turn @ self.position_m + pose[:3, 3],
            velocity_mps=turn @ self.velocity_mps,
            position_sigma_m=np.sqrt(turn**2 @ self.position_sigma_m**2),
            velocity_sigma_mps=np.sqrt(turn**2 @ self.velocity_sigma_mps**2),
            axes=turn @ self.axes,
        )


def moving_time_s[T: (float, np.ndarray)](time_s: T, stops_s: float) -> T:
    """The distance covered, over the present speed. Braking ends in a stop."""
    moving_s = np.minimum(time_s, stops_s)
    return moving_s * (1 - moving_s / (2 * stops_s))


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
            if each.stops_s < np.inf:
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
    pose: np.ndarray  # 4x4, in a fixed frame that lasts as long as the frames follow on from each other
