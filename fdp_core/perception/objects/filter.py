"""One Kalman filter for each object, on the ground: where it is, how it moves, and how large it is.

X and Z are those of the middle of its near face, in the present camera's frame. Velocities are over the ground. The
range from the road and that from the network stay wrong in the same way for a while, so each has a bias in the state.
Everything here takes (N, ...) for N objects at once.
"""

from collections.abc import Callable

import numpy as np

from fdp_core.perception.objects.settings import Dynamics, ObjectSettings

X, Z, VX, VZ, AZ, LOG_HEIGHT, LOG_WIDTH, CONTACT_BIAS, NETWORK_BIAS = range(9)
STATES = 9
NEAREST_M = 0.3
UNMEASURED = 1e3  # a sigma
_STEP = 1e-4
_LOG_WIDTHS = (-2.5, 3.5)


def predicted(
    mean: np.ndarray,
    covariance: np.ndarray,
    dynamics: list[Dynamics],
    elapsed_s: float,
    pose: np.ndarray,
    settings: ObjectSettings,
) -> tuple[np.ndarray, np.ndarray]:
    """After that time, in the frame of a camera that has moved by now_from_previous."""
    moved, turned = np.eye(STATES), np.eye(STATES)
    moved[X, VX] = moved[Z, VZ] = moved[VZ, AZ] = elapsed_s
    moved[Z, AZ], moved[AZ, AZ] = elapsed_s**2 / 2, np.exp(-elapsed_s / settings.acceleration_lasts_s)
    moved[CONTACT_BIAS, CONTACT_BIAS] = moved[NETWORK_BIAS, NETWORK_BIAS] = kept = np.exp(
        -elapsed_s / settings.bias_lasts_s
    )
    turned[:2, :2] = turned[2:4, 2:4] = pose[:3:2, :3:2]
    step, before = turned @ moved, mean[:, VZ]
    mean = mean @ step.T
    mean[:, :2] += pose[:3:2, 3]
    # Braking ends in a stop, not in reverse.
    mean[(before > 1) & (mean[:, VZ] < 1) & (mean[:, AZ] < -2), AZ] = 0

    rates = np.zeros_like(mean)
    rates[:, [VX, VZ, AZ, LOG_HEIGHT, LOG_WIDTH]] = np.reshape([each.drift for each in dynamics], (-1, 5))
    rates[:, :2] = settings.wander_m
    noise = rates**2 * elapsed_s
    noise[:, CONTACT_BIAS] = settings.contact_sigma(mean[:, Z]) ** 2 * (1 - kept**2)
    noise[:, NETWORK_BIAS] = np.square([each.network_sigma for each in dynamics]) * (1 - kept**2)
    return mean, step @ (covariance + noise[:, :, None] * np.eye(STATES)) @ step.T


def corrected(
    mean: np.ndarray,
    covariance: np.ndarray,
    expected: Callable[[np.ndarray], np.ndarray],
    measured: np.ndarray,
    noise: np.ndarray,
    outlier_sigmas: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the covariance, and the square of the worst miss in sigmas.

    `expected` takes (K, N, states) to (K, N, M). `measured` is (N, M), with the covariance `noise`, (N, M, M).
    """
    nudged = expected(mean + _STEP * np.eye(STATES + 1, STATES, -1)[:, None])
    jacobian, miss = ((nudged[1:] - nudged[0]) / _STEP).transpose(1, 2, 0), measured - nudged[0]
    cross = covariance @ jacobian.mT
    spread = jacobian @ cross + noise
    # A measurement that is far off counts as one that is only just so.
    excess = np.maximum(miss**2 / outlier_sigmas**2 - spread.diagonal(0, 1, 2), 0)
    gain = np.linalg.solve(spread + excess[:, :, None] * np.eye(miss.shape[1]), cross.mT).mT
    mean, covariance = mean + (gain @ miss[..., None])[..., 0], covariance - gain @ cross.mT
    mean[:, Z] = np.maximum(mean[:, Z], NEAREST_M)
    mean[:, LOG_WIDTH] = mean[:, LOG_WIDTH].clip(*_LOG_WIDTHS)
    return mean, (covariance + covariance.mT) / 2, (miss**2 / spread.diagonal(0, 1, 2)).max(1)


def given(
    mean: np.ndarray, covariance: np.ndarray, state: int, value: float, sigma: float
) -> tuple[np.ndarray, np.ndarray]:
    """For one object: what follows if that state has about that value."""
    gain = covariance[state] / (covariance[state, state] + sigma**2)
    return mean + gain * (value - mean[state]), covariance - np.outer(gain, covariance[state])


def bearings(mean: np.ndarray, footprint_m2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """X / Z of the left and the right edge of its outline. A vehicle beside us also shows its side."""
    width_m, near_m = np.exp(mean[..., LOG_WIDTH]), np.maximum(mean[..., Z], NEAREST_M)
    left_m, right_m, far_m = mean[..., X] - width_m / 2, mean[..., X] + width_m / 2, near_m + footprint_m2 / width_m
    return np.minimum(left_m / near_m, left_m / far_m), np.maximum(right_m / near_m, right_m / far_m)
