"""Where a planner means the vehicle to go."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fdp_core.errors import InputError
from fdp_core.horizons import MAX_HORIZON_S

MAX_PLAN_S = 5.0  # beyond it, a forecast of traffic says nothing
MAX_POSES = 20_000
STEP_S = 0.05
_MAX_SPEED_MPS, _MAX_START_M = 100.0, 5.0
_SAME_TIME_S = 1e-6


class Plan:
    """`times_s` is (N,), from the frame's stamp on. `poses` is (N, 3): x forward, y left and yaw, as seen from now.

    The vehicle goes straight from each pose to the next. If the first time is later than 0, it starts at the origin.
    """

    def __init__(self, times_s: ArrayLike, poses: ArrayLike) -> None:
        times_s, poses = _checked(times_s, poses)
        if times_s[0] > 0:
            times_s, poses = np.append(0, times_s), np.vstack([np.zeros(3), poses])
        poses[:, 2] = np.unwrap(poses[:, 2])
        times_s.flags.writeable = poses.flags.writeable = False
        self.times_s, self.poses = times_s, poses
        sampled_s = np.append(np.arange(0, times_s[-1] - _SAME_TIME_S, STEP_S), times_s[-1])
        sampled = self.at(sampled_s)
        steps_m = np.hypot(*np.diff(sampled[:, :2], axis=0, prepend=sampled[:1, :2]).T)
        if steps_m.max() > _MAX_SPEED_MPS * STEP_S or math.hypot(*poses[0, :2]) > _MAX_START_M:
            raise InputError(
                f"a plan must start at the vehicle and stay under {_MAX_SPEED_MPS:g} m/s: "
                "give metres in the vehicle's frame, and seconds from now"
            )
        # (K, 5): the time, the distance driven, and the pose. Made here, so that checking many plans has no loop.
        self.samples = np.column_stack([sampled_s, np.cumsum(steps_m), sampled]).astype(np.float32)

    @classmethod
    def arc(cls, speed_mps: float, curvature: float = 0.0, duration_s: float = MAX_HORIZON_S) -> Self:
        """At a steady speed, which is negative in reverse. `curvature` is in 1/m, and positive steers to the left."""
        if not (math.isfinite(speed_mps + curvature) and 0 < duration_s <= MAX_PLAN_S):
            raise InputError(f"an arc needs a finite speed and curvature, and a duration of up to {MAX_PLAN_S:g} s")
        times_s = np.linspace(0, duration_s, math.ceil(duration_s / STEP_S) + 1)
        yaw = curvature * speed_mps * times_s
        chord_m = speed_mps * times_s * np.sinc(yaw / (2 * np.pi))
        return cls(times_s, np.column_stack([chord_m * np.cos(yaw / 2), chord_m * np.sin(yaw / 2), yaw]))

    def __repr__(self) -> str:
        return f"<Plan: {self.samples[-1, 1]:.1f} m in {self.duration_s:g} s>"

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1])

    def at(self, times_s: ArrayLike) -> np.ndarray:
        """(..., 3) poses."""
        return np.stack([np.interp(times_s, self.times_s, column) for column in self.poses.T], -1)

    def until(self, time_s: float) -> "Plan":
        times_s = np.append(self.times_s[self.times_s < time_s], time_s)
        return self if time_s >= self.duration_s else Plan(times_s, self.at(times_s))

    def present_from_future(self, time_s: float) -> np.ndarray:
        """4x4, of the vehicle's frame."""
        if time_s > self.duration_s + _SAME_TIME_S:
            raise InputError(f"the plan ends after {self.duration_s:g} s, before the horizon of {time_s:g} s")
        x, y, yaw = self.at(time_s).tolist()
        cos, sin = math.cos(yaw), math.sin(yaw)
        return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])


def planar(poses: np.ndarray) -> np.ndarray:
    """(..., 4, 4) poses of a body as (..., 3): x, y and yaw."""
    return np.stack([poses[..., 0, 3], poses[..., 1, 3], np.arctan2(poses[..., 1, 0], poses[..., 0, 0])], -1)


def _checked(given_s: ArrayLike, given: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    try:
        times_s, poses = np.array(given_s, np.float64), np.array(given, np.float64)
    except (TypeError, ValueError):
        raise InputError("a plan's times and poses must be arrays of numbers") from None
    if times_s.ndim != 1 or poses.shape != (len(times_s), 3) or not 0 < len(times_s) <= MAX_POSES:
        raise InputError(
            f"a plan needs 1 to {MAX_POSES} times, and x, y and yaw for each, not {times_s.shape} and {poses.shape}"
        )
    if not (np.isfinite(times_s).all() and np.isfinite(poses).all()):
        raise InputError("a plan's times and poses must be finite: this one has NaN or infinity")
    if times_s[0] < 0 or (np.diff(times_s) <= 0).any():
        raise InputError("a plan's times must rise, from 0 s or later")
    if times_s[-1] > MAX_PLAN_S:
        raise InputError(f"a plan may reach {MAX_PLAN_S:g} s from now, and this one reaches {times_s[-1]:g} s")
    return times_s, poses
