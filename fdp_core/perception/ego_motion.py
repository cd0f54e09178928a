"""How the camera moves, and where it will be."""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fdp_core.geometry.poses import exp_twist, log_pose
from fdp_core.perception.settings import MotionSettings

type MotionSource = Literal["odometry", "speed", "images", "none"]


@dataclass(frozen=True)
class EgoMotion:
    """The speed and the turn about the camera's vertical axis, and how both are changing.

    Pitch and roll rates are left out: they are the suspension rocking, and reverse within the horizon.
    """

    settings: MotionSettings = field(repr=False)
    source: MotionSource = "none"  # of the motion since the frame before
    known: bool = False  # it stays known through a short spell with no source
    velocity_mps: np.ndarray = field(default_factory=lambda: np.zeros(3))  # in the optical frame
    yaw_rate_rad_s: float = 0.0  # to the right
    acceleration_mps2: float = 0.0
    steering_rad_s2: float = 0.0
    last_twist: np.ndarray = field(default_factory=lambda: np.zeros(6))  # of the last frame alone, unfiltered

    @property
    def speed_mps(self) -> float:
        return float(np.linalg.norm(self.velocity_mps))

    @property
    def twist(self) -> np.ndarray:
        return np.array([*self.velocity_mps, 0, self.yaw_rate_rad_s, 0])

    def off_path_m[T: (float, np.ndarray)](self, x_m: T, z_m: T) -> T:
        """How far to the right of the vehicle's present arc."""
        return x_m - self.yaw_rate_rad_s / max(self.speed_mps, self.settings.arc_min_speed_mps) / 2 * z_m * z_m

    def present_from_future(self, horizon_s: float) -> np.ndarray:
        settings, speed, acceleration = self.settings, self.speed_mps, self.acceleration_mps2
        # Braking ends in a stop, not in reverse.
        moving_s = min(horizon_s, speed / -acceleration) if acceleration < 0 and speed > 0 else horizon_s
        gained_m = acceleration * _built_up(moving_s, settings.acceleration_lasts_s)
        travel = self.velocity_mps * (moving_s + gained_m / max(speed, 1e-9))
        turning_s = moving_s if speed > settings.spot_turn_below_mps else horizon_s
        yaw = self.yaw_rate_rad_s * _faded(turning_s, settings.turn_lasts_s)
        yaw += self.steering_rad_s2 * _built_up(turning_s, settings.steering_lasts_s)
        return exp_twist(np.array([*travel, 0, yaw, 0]))


class MotionFilter:
    """Fits the trends of the speed and of the yaw rate to the last few frames."""

    def __init__(self, settings: MotionSettings) -> None:
        self._settings = settings
        self._steps: deque[tuple[float, float, np.ndarray]] = deque()  # start, end, twist per second
        self.motion = EgoMotion(settings)

    def add(self, start_s: float, end_s: float, start_from_end: np.ndarray, source: MotionSource) -> None:
        """Takes in one frame's motion."""
        settings, twist = self._settings, log_pose(start_from_end) / (end_s - start_s)
        self._steps.append((start_s, end_s, twist))
        while len(self._steps) > 2 and self._steps[0][0] < end_s - settings.window_s:
            self._steps.popleft()
        starts, ends, twists = (np.array(column) for column in zip(*self._steps, strict=True))
        ages, durations = end_s - (starts + ends) / 2, ends - starts
        travel = durations @ twists[:, :3]
        heading = travel / max(float(np.linalg.norm(travel)), 1e-9)
        weights = durations * np.exp((ages.min() - ages) / settings.recent_s)
        sigma_mps = settings.odometry_sigma_mps
        if source == "images":
            sigma_mps = settings.visual_sigma_mps + settings.visual_sigma_share * self.motion.speed_mps
        speed, acceleration = _trend(ages, twists[:, :3] @ heading, weights, sigma_mps, settings.max_acceleration_mps2)
        yaw_rate, steering = _trend(ages, twists[:, 4], weights, settings.yaw_sigma_rad_s, settings.max_steering_rad_s2)
        self.motion = EgoMotion(
            settings, source, True, heading * max(speed, 0), yaw_rate, acceleration, steering, twist
        )


def _trend(
    ages: np.ndarray, values: np.ndarray, weights: np.ndarray, sigma: float, limit: float
) -> tuple[float, float]:
    """A line through the values: where it is now, and its slope, held towards zero as far as they are noisy."""
    weights = weights / weights.sum()
    mean_age = weights @ ages
    spread = weights @ (ages - mean_age) ** 2 + sigma**2 / len(ages)
    slope = float(np.clip((weights * (mean_age - ages)) @ values / spread, -limit, limit))
    return float(weights @ values + slope * mean_age), slope


def _built_up(duration_s: float, lasts_s: float) -> float:
    """The integral of `_faded`: what a unit acceleration adds."""
    return lasts_s * (duration_s - _faded(duration_s, lasts_s))


def _faded(duration_s: float, lasts_s: float) -> float:
    """The integral of a unit rate that decays with that time constant."""
    return lasts_s * (1 - np.exp(-duration_s / lasts_s))
