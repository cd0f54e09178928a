"""The default network's auxiliary task: put each pixel where it reprojects onto its match in an earlier frame.

The distance between the frames is odometry's, so the result is in true metres.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fdp_core.adaptation.settings import LearningSettings
from fdp_core.networks.default.settings import AdaptationSettings
from fdp_core.networks.protocol import Parameters

_SKY = math.log(85)  # just beyond range


@dataclass(frozen=True)
class Observation:
    """What the frame path hands over. It has the encoder's features, so no frame is encoded twice."""

    features: list[Tensor]
    geometry: Tensor
    log_depth: np.ndarray  # (H / 2, W / 2) by parallax, less the drive's log scale
    weight: np.ndarray  # (H / 2, W / 2), from 0 to 1


@dataclass(frozen=True)
class Sample:
    features: list[Tensor]
    geometry: Tensor
    log_depth: Tensor  # (H / 2, W / 2) by parallax
    weights: Tensor  # (H / 2, W / 2), summing to 1
    base: Tensor  # (H / 2, W / 2) log depth by the model's own weights


class ReprojectionTask:
    betas = (0.5, 0.99)  # little momentum: a drive gives few steps, and must not overshoot

    def __init__(
        self,
        decoder: nn.Module,
        adaptation: AdaptationSettings,
        settings: LearningSettings,
    ) -> None:
        self._decoder, self._settings = decoder, settings
        self.base = {name: parameter.detach() for name, parameter in decoder.named_parameters()}
        self.learning_rates = dict.fromkeys(self.base, adaptation.learning_rate)

    @torch.no_grad()
    def prepare(self, seen: Observation) -> Sample:
        geometry = seen.geometry.clone()  # in this thread's own memory
        features = [level.to(geometry, copy=True, memory_format=torch.channels_last) for level in seen.features]
        base = self._decoder(features, geometry)[0][0, 0]
        measured, weights = base.new_tensor(seen.log_depth), base.new_tensor(seen.weight) ** 2 * (base < _SKY) + 1e-9
        slack = self._settings.scale_slack
        measured -= (measured - base)[weights >= weights.mean()].median().clamp(-slack, slack)
        return Sample(features, geometry, measured, weights / weights.sum(), base)

    def loss(self, parameters: Parameters, batch: Sample) -> Tensor:
        log_depth = self.predict(parameters, batch)
        fit = functional.smooth_l1_loss(log_depth, batch.log_depth, reduction="none", beta=self._settings.robust_beyond)
        # Where nothing is measured, as on traffic and plain walls, the model's own depth holds.
        anchor = functional.smooth_l1_loss(log_depth, batch.base, beta=self._settings.anchor_robust_beyond)
        # The sky has the parallax of the treetops beside it, and would follow them into range.
        sky = (batch.base > _SKY) * (batch.base.clamp(max=_SKY + 0.3) - log_depth).relu()
        return (
            (batch.weights * fit).sum() + self._settings.anchor_weight * anchor + self._settings.sky_weight * sky.mean()
        )

    def errors(self, parameters: Parameters, sample: Sample) -> tuple[float, float]:
        """Of those parameters and of the model's own, on that sample."""
        adapted, base = (
            float((sample.weights * (log_depth - sample.log_depth).abs()).sum())
            for log_depth in (self.predict(parameters, sample), sample.base)
        )
        return adapted, base

    def predict(self, parameters: Parameters, sample: Sample) -> Tensor:
        return torch.func.functional_call(self._decoder, parameters, (sample.features, sample.geometry))[0][0, 0]
