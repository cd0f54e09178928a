"""Where the camera will be, from how it has moved."""

from collections import deque

import numpy as np

from fdp_core.poses import exp_twist, log_pose

_WINDOW_S = 0.55
_MAX_ACCELERATION_MPS2 = 8.0
_MAX_STEERING_RAD_S2 = 0.6
_ACCELERATION_LASTS_S = 1.6
_STEERING_LASTS_S = 1.0
_TURN_LASTS_S = 6.0
_RECENT_S = 0.4
_YAW_NOISE_RAD_S = 0.1


class EgoMotion:
    """Extrapolates the speed and the turn about the camera's vertical axis, and how both are changing.

    Pitch and roll rates are left out: they are the suspension rocking, and reverse within the horizon.
    """

    def __init__(self) -> None:
        self._steps: deque[tuple[float, float, np.ndarray]] = deque()  # start, end, twist per second
        self.twist = np.zeros(6)  # now, in the optical frame
        self._acceleration = self._steering = 0.0

    @property
    def known(self) -> bool:
        return bool(self._steps)

    @property
    def last_twist(self) -> np.ndarray:
        return self._steps[-1][2] if self._steps else np.zeros(6)

    @property
    def speed_mps(self) -> float:
        return float(np.linalg.norm(self.twist[:3]))

    def add(self, start_s: float, end_s: float, start_from_end: np.ndarray, noise_mps: float = 0.02) -> None:
        """Takes in one frame's motion. `noise_mps` is how far off its speed may be."""
        self._steps.append((start_s, end_s, log_pose(start_from_end) / (end_s - start_s)))
        while len(self._steps) > 2 and self._steps[0][0] < end_s - _WINDOW_S:
            self._steps.popleft()
        starts, ends, twists = (np.array(column) for column in zip(*self._steps, strict=True))
        ages, durations = end_s - (starts + ends) / 2, ends - starts
        velocity = durations @ twists[:, :3]
        heading = velocity / max(float(np.linalg.norm(velocity)), 1e-9)
        weights = durations * np.exp((ages.min() - ages) / _RECENT_S)
        speed, self._acceleration = _trend(ages, twists[:, :3] @ heading, weights, noise_mps, _MAX_ACCELERATION_MPS2)
        yaw_rate, self._steering = _trend(ages, twists[:, 4], weights, _YAW_NOISE_RAD_S, _MAX_STEERING_RAD_S2)
        self.twist = np.array([*(heading * max(speed, 0)), 0, yaw_rate, 0])

    def present_from_future(self, horizon_s: float) -> np.ndarray:
        speed = self.speed_mps
        # Braking ends in a stop, not in reverse.
        moving_s = min(horizon_s, speed / -self._acceleration) if self._acceleration < 0 and speed > 0 else horizon_s
        gained_m = self._acceleration * _built_up(moving_s, _ACCELERATION_LASTS_S)
        travel = self.twist[:3] * (moving_s + gained_m / max(speed, 1e-9))
        turning_s = moving_s if speed > 0.5 else horizon_s  # a robot may turn on the spot
        yaw = self.twist[4] * _faded(turning_s, _TURN_LASTS_S) + self._steering * _built_up(
            turning_s, _STEERING_LASTS_S
        )
        return exp_twist(np.array([*travel, 0, yaw, 0]))


def _trend(
    ages: np.ndarray, values: np.ndarray, weights: np.ndarray, noise: float, limit: float
) -> tuple[float, float]:
    """A line through the values: where it is now, and its slope, held towards zero as far as they are noisy."""
    weights = weights / weights.sum()
    mean_age = weights @ ages
    spread = weights @ (ages - mean_age) ** 2 + noise**2 / len(ages)
    slope = float(np.clip((weights * (mean_age - ages)) @ values / spread, -limit, limit))
    return float(weights @ values + slope * mean_age), slope


def _built_up(duration_s: float, lasts_s: float) -> float:
    """The integral of `_faded`: what a unit acceleration adds."""
    return lasts_s * (duration_s - _faded(duration_s, lasts_s))


def _faded(duration_s: float, lasts_s: float) -> float:
    """The integral of a unit rate that decays with that time constant."""
    return lasts_s * (1 - np.exp(-duration_s / lasts_s))
