"""Where the camera will be, from how it has moved."""

from collections import deque

import numpy as np

from fdp_core.poses import exp_twist, log_pose

_WINDOW_S = 0.55
_MAX_ACCELERATION_MPS2 = 8.0
_ACCELERATION_LASTS_S = 1.2
_TURN_LASTS_S = 6.0


class EgoMotion:
    """Extrapolates speed, acceleration and the turn about the camera's vertical axis.

    Pitch and roll rates are left out: they are the suspension rocking, and reverse within the horizon.
    """

    def __init__(self) -> None:
        self._steps: deque[tuple[float, float, np.ndarray]] = deque()  # start, end, twist per second
        self.twist = np.zeros(6)  # now, in the optical frame
        self._acceleration = 0.0

    @property
    def known(self) -> bool:
        return bool(self._steps)

    @property
    def speed_mps(self) -> float:
        return float(np.linalg.norm(self.twist[:3]))

    def add(self, start_s: float, end_s: float, start_from_end: np.ndarray, noise_mps: float = 0.02) -> None:
        """Takes in one frame's motion. `noise_mps` is how far off its speed may be."""
        self._steps.append((start_s, end_s, log_pose(start_from_end) / (end_s - start_s)))
        while len(self._steps) > 2 and self._steps[0][0] < end_s - _WINDOW_S:
            self._steps.popleft()
        starts, ends, twists = (np.array(column) for column in zip(*self._steps, strict=True))
        ages, weights = end_s - (starts + ends) / 2, (ends - starts) / (ends - starts).sum()
        velocity, mean_age = weights @ twists[:, :3], weights @ ages
        speed = float(np.linalg.norm(velocity))
        heading = velocity / max(speed, 1e-9)
        # A line through the speeds, its slope held towards zero as far as they are noisy.
        spread = weights @ (ages - mean_age) ** 2 + noise_mps**2 / len(ages)
        slope = (weights * (mean_age - ages)) @ (twists[:, :3] @ heading) / spread
        self._acceleration = float(np.clip(slope, -_MAX_ACCELERATION_MPS2, _MAX_ACCELERATION_MPS2))
        recent = weights * np.exp((ages.min() - ages) / 0.1)
        yaw_rate = recent @ twists[:, 4] / recent.sum()
        self.twist = np.array([*(heading * max(speed + self._acceleration * mean_age, 0)), 0, yaw_rate, 0])

    def present_from_future(self, horizon_s: float) -> np.ndarray:
        speed = self.speed_mps
        # Braking ends in a stop, not in reverse.
        moving_s = min(horizon_s, speed / -self._acceleration) if self._acceleration < 0 and speed > 0 else horizon_s
        gained_m = self._acceleration * _ACCELERATION_LASTS_S * (moving_s - _faded(moving_s, _ACCELERATION_LASTS_S))
        travel = self.twist[:3] * (moving_s + gained_m / max(speed, 1e-9))
        turning_s = moving_s if speed > 0.5 else horizon_s  # a robot may turn on the spot
        return exp_twist(np.concatenate([travel, self.twist[3:] * _faded(turning_s, _TURN_LASTS_S)]))


def _faded(duration_s: float, lasts_s: float) -> float:
    """The integral of a unit rate that decays with that time constant."""
    return lasts_s * (1 - np.exp(-duration_s / lasts_s))
