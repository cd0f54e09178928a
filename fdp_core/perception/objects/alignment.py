"""How far objects have come nearer and moved aside since an earlier frame, by the growth and shift of their pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.perception.details import Detail

SAMPLES = 256  # pixels of each object
_ROUNDS = ("coarse", "coarse", "fine", "fine", "fine")
_CAUCHY_LEVELS = 6.0
_NOISE_LEVELS = 1.5
_EDGE_SIGMA_PX = 0.1  # however many pixels agree: they lie on a few edges
_RISE_SIGMA = 0.004  # of the range: the road's slope, and the camera's pitch
_INDEPENDENT_PX = 12.0  # of area in the picture, that share one error


class Alignment(NamedTuple):
    shift: np.ndarray  # (N, 2): X and Z of where it was less where it is, relative to the camera, over its range
    covariance: np.ndarray  # (N, 2, 2)
    mismatch: np.ndarray  # (N,) grey levels


def align(
    now: Detail, camera: Camera, pixels: np.ndarray, relief: np.ndarray, area_px: np.ndarray, guess: np.ndarray
) -> Alignment:
    """`pixels` is (N, SAMPLES, 2) in `camera`, `relief` their depths over the range, and `guess` (N, 3)."""
    assert now.earlier is not None and now.earlier_from_now is not None
    rays = np.concatenate(
        [(pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones_like(pixels[..., :1])], 2
    )
    points, projection = rays * relief[..., None], camera.matrix @ now.earlier_from_now[:3, :3]
    shift, seen = guess.copy(), {}
    prior = np.diag([1e-3, (_NOISE_LEVELS / _RISE_SIGMA) ** 2 * 20, 1e-3])
    for level in _ROUNDS:
        if level not in seen:
            around = pixels[None] + np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])[:, None, None]
            middle, left, right, up, down = _sample(getattr(now, level), around)
            across, downward = (right - left) * (camera.fx / 2), (down - up) * (camera.fy / 2)
            seen[level] = middle, np.stack([across, downward, -across * rays[..., 0] - downward * rays[..., 1]], 1)
        middle, slopes = seen[level]
        then = (points + shift[:, None]) @ projection.T
        at = then[..., :2] / np.maximum(then[..., 2:], 0.05)
        inside = (
            (at[..., 0] > 0) & (at[..., 0] < camera.width - 1) & (at[..., 1] > 0) & (at[..., 1] < camera.height - 1)
        )
        count = inside.sum(1) + 1e-3
        miss = middle - _sample(getattr(now.earlier, level), at)
        miss -= (miss * inside).sum(1, keepdims=True) / count[:, None]  # the exposure
        weight = inside / (1 + (miss / (_CAUCHY_LEVELS * (2 if level == "coarse" else 1))) ** 2)
        jacobian = slopes / relief[:, None]
        jacobian = jacobian - (jacobian * weight[:, None]).sum(2, keepdims=True) / (weight.sum(1) + 1e-3)[:, None, None]
        weighted = jacobian * weight[:, None]
        inverse = np.linalg.inv(weighted @ jacobian.mT + prior + 10 * np.eye(3))
        step = (inverse @ (weighted @ miss[..., None] - prior @ (shift - guess)[..., None]))[..., 0]
        shift += step.clip(-0.05, 0.05)
        shift[:, 2] = np.maximum(shift[:, 2], -0.5)
    mismatch = np.where(count > SAMPLES / 4, (np.abs(miss) * inside).sum(1) / count, np.inf)
    shared = np.maximum(SAMPLES * _INDEPENDENT_PX / area_px, 1)
    covariance = inverse[:, ::2, ::2] * (shared * (_NOISE_LEVELS**2 + np.minimum(mismatch, 100) ** 2))[:, None, None]
    floor = _EDGE_SIGMA_PX / np.column_stack([np.full_like(area_px, camera.fx), np.sqrt(area_px) / 2])
    return Alignment(shift[:, ::2], covariance + (step[:, ::2] ** 2 + floor**2)[..., None] * np.eye(2), mismatch)


def _sample(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    at = pixels.reshape(-1, SAMPLES, 2).astype(np.float32)
    return cv2.remap(image, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(pixels.shape[:-1])
