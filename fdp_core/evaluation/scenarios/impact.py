"""When a vehicle that keeps to the road truly touches a scenario's boxes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fdp_core.drives.synthetic.world import Box
from fdp_core.forecasting.vehicle import Vehicle

_STEP_S = 0.01


def impact_s(
    boxes: Sequence[Box], vehicle: Vehicle, along_m: Callable[[float], float], span_s: tuple[float, float]
) -> float:
    """The first such time in the span, or +Inf. `along_m` is where the vehicle's origin is at a time."""
    middle_m = sum(vehicle.ends_m) / 2
    solid = [
        box for box in boxes if box.lift_m < vehicle.height_m and box.lift_m + box.size_m[2] > vehicle.lowest_obstacle_m
    ]
    for time_s in np.arange(*span_s, _STEP_S).tolist():
        for box in solid:
            (ahead_m, left_m), (length_m, width_m, _) = box.place_m(time_s), box.size_m
            level = abs(ahead_m - along_m(time_s) - middle_m) < (length_m + vehicle.length_m) / 2
            if level and abs(left_m) < (width_m + vehicle.width_m) / 2:
                return time_s
    return math.inf
