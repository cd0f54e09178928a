"""The vehicle's size, and the frame that plans, grids and scans are in: x forward, y left, z up."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.poses import compose

_FRONT_OF_CAMERA_M = 1.7
_LIMITS_M = {
    "width_m": (0.1, 5),
    "length_m": (0.1, 30),
    "height_m": (0.1, 6),
    "front_m": (-30, 30),
    "lowest_obstacle_m": (0.02, 2),
}


@dataclass(frozen=True, kw_only=True)
class Vehicle:
    """A box, centred on the x axis of the vehicle's frame."""

    width_m: float = 1.8
    length_m: float = 4.5
    height_m: float = 1.9  # it passes under what is higher
    front_m: float | None = None  # x of its front; by default 1.7 m ahead of the camera
    lowest_obstacle_m: float = 0.2  # it drives over what is lower

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS_M.items():
            value = getattr(self, name)
            if not (name == "front_m" and value is None) and not (
                isinstance(value, Real) and low <= float(value) <= high
            ):
                raise InputError(f"the vehicle's {name} must be {low:g} to {high:g} m, not {value!r}")
        if self.lowest_obstacle_m >= self.height_m:
            raise InputError(f"the vehicle's lowest_obstacle_m must be under its height_m, {self.height_m:g}")

    def with_camera_at(self, x_m: float) -> Self:
        return self if self.front_m is not None else replace(self, front_m=x_m + _FRONT_OF_CAMERA_M)

    @property
    def ends_m(self) -> tuple[float, float]:
        """x of its rear and of its front."""
        front_m = _FRONT_OF_CAMERA_M if self.front_m is None else self.front_m
        return front_m - self.length_m, front_m

    @property
    def outline_m(self) -> np.ndarray:
        """(4, 2) corners."""
        (rear_m, front_m), side_m = self.ends_m, self.width_m / 2
        return np.array([(front_m, side_m), (front_m, -side_m), (rear_m, -side_m), (rear_m, side_m)])

    def gap_m(self, x_m: np.ndarray, y_m: np.ndarray) -> np.ndarray:
        """From its outline to those places, along the axis on which that is further. Negative inside."""
        return np.maximum(np.abs(x_m - sum(self.ends_m) / 2) - self.length_m / 2, np.abs(y_m) - self.width_m / 2)


def road_from_camera(plane: np.ndarray) -> np.ndarray:
    """The vehicle's frame where there is no mount: level, on the road under the camera, and facing as that does."""
    level_m, roll, pitch = plane.tolist()
    length = math.hypot(roll, 1, pitch)
    up, ahead = np.array([roll, -1, pitch]) / length, np.array([0, pitch, 1]) / math.hypot(pitch, 1)
    return compose(np.array([ahead, np.cross(up, ahead), up]), (0, 0, level_m / length))
