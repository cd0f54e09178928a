"""The auxiliary task of the default network: agree with the parallax between frames, in odometry's metres."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.adaptation.inner_loop import Parameters
from fdp_core.adaptation.parallax import measure_parallax
from fdp_core.adaptation.settings import AdaptationSettings
from fdp_core.camera import Camera
from fdp_core.networks.default import DepthDecoder

_MIN_CORNERS = 40
_MAX_NEARER, _MAX_FARTHER = 0.9, 0.4  # in log depth, from the frame's median; traffic that drives along looks far
_ROBUST_BEYOND = 0.05
_ANCHOR_WEIGHT, _ANCHOR_ROBUST_BEYOND = 0.5, 0.3
_TRAFFIC_PACE = 0.5
_FREE_SCALE_SHARE = 0.6


@dataclass(frozen=True)
class FramePair:
    """What the frame path hands over. It has the encoder's features, so no frame is encoded twice."""

    features: list[Tensor]
    geometry: Tensor
    camera: Camera
    grey: np.ndarray
    earlier: np.ndarray
    earlier_from_now: np.ndarray
    depth_m: Tensor  # (H / 2, W / 2), as forecast
    pace: Tensor  # (H / 2, W / 2), above zero on traffic


@dataclass(frozen=True)
class Sample:
    features: list[Tensor]
    geometry: Tensor
    corners: Tensor  # (1, 1, N, 2), for grid_sample
    log_depth: Tensor  # (N,) by parallax
    base: Tensor  # (1, 1, H / 2, W / 2) log depth by the model's own weights


class ParallaxTask:
    betas = (0.5, 0.99)  # little momentum: a drive gives few steps, and must not overshoot

    def __init__(self, decoder: DepthDecoder, settings: AdaptationSettings) -> None:
        self._decoder = decoder
        self.base = {name: parameter.detach() for name, parameter in decoder.named_parameters()}
        self.learning_rates = dict.fromkeys(self.base, settings.learning_rate)

    def prepare(self, pair: FramePair) -> Sample | None:
        """None where too little can be tracked: in the dark, when blinded, or walled in by traffic."""
        depth_m, pace = (
            functional.interpolate(torch.stack([pair.depth_m, pair.pace])[None], scale_factor=2.0, mode="bilinear")[0]
            .cpu()
            .numpy()
        )
        pixels, measured_m = measure_parallax(pair.grey, pair.earlier, depth_m, pair.camera, pair.earlier_from_now)
        if len(pixels) < _MIN_CORNERS:
            return None
        at = pixels[:, 1], pixels[:, 0]
        surprise = np.log(measured_m / depth_m[at])
        surprise -= np.median(surprise)
        kept = (surprise > -_MAX_NEARER) & (surprise < _MAX_FARTHER) & (pace[at] < _TRAFFIC_PACE)
        if kept.sum() < _MIN_CORNERS:
            return None
        features = [level.float() for level in pair.features]
        corners = (2 * pixels[kept] + 1) / (pair.camera.width, pair.camera.height) - 1
        base = self._decoder(features, pair.geometry)[0]
        return Sample(
            features,
            pair.geometry,
            base.new_tensor(corners)[None, None],
            base.new_tensor(np.log(measured_m[kept])),
            base,
        )

    def loss(self, parameters: Parameters, batch: Sample) -> Tensor:
        log_depth = self._predict(parameters, batch)
        residual = _at_corners(log_depth, batch) - batch.log_depth
        fit = functional.smooth_l1_loss(residual, torch.zeros_like(residual), beta=_ROBUST_BEYOND)
        # Where there are no corners, as on traffic and plain walls, the model's own shape holds, and some of its scale.
        change = log_depth - batch.base
        change = change - _FREE_SCALE_SHARE * change.mean()
        return fit + _ANCHOR_WEIGHT * functional.smooth_l1_loss(
            change, torch.zeros_like(change), beta=_ANCHOR_ROBUST_BEYOND
        )

    def errors(self, parameters: Parameters, sample: Sample) -> tuple[float, float]:
        """Of those parameters and of the model's own, on that sample."""
        adapted, base = (
            (_at_corners(log_depth, sample) - sample.log_depth).abs().mean().item()
            for log_depth in (self._predict(parameters, sample), sample.base)
        )
        return adapted, base

    def _predict(self, parameters: Parameters, sample: Sample) -> Tensor:
        return torch.func.functional_call(self._decoder, parameters, (sample.features, sample.geometry))[0]


def _at_corners(image: Tensor, sample: Sample) -> Tensor:
    return functional.grid_sample(image, sample.corners, padding_mode="border", align_corners=False).flatten()
