"""The default network's auxiliary task: put each corner where it reprojects onto its match in an earlier frame.

The distance between the frames is odometry's, so the result is in true metres.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fdp_core.adaptation.settings import LearningSettings
from fdp_core.geometry.triangulation import Parallax
from fdp_core.networks.default.settings import AdaptationSettings
from fdp_core.networks.protocol import Parameters
from fdp_core.perception.fusion import corner_corrections
from fdp_core.perception.settings import PerceptionSettings


@dataclass(frozen=True)
class Observation:
    """What the frame path hands over. It has the encoder's features, so no frame is encoded twice."""

    features: list[Tensor]
    geometry: Tensor
    parallax: Parallax
    log_depth: np.ndarray  # (H / 2, W / 2), by the live weights
    log_scale: float  # that was added to it


@dataclass(frozen=True)
class Sample:
    features: list[Tensor]
    geometry: Tensor
    corners: Tensor  # (N,) indices into the flat depth image
    log_depth: Tensor  # (N,) by parallax
    weights: Tensor  # (N,), summing to 1
    base: Tensor  # (H / 2, W / 2) log depth by the model's own weights


class ReprojectionTask:
    betas = (0.5, 0.99)  # little momentum: a drive gives few steps, and must not overshoot

    def __init__(
        self,
        decoder: nn.Module,
        adaptation: AdaptationSettings,
        settings: LearningSettings,
        perception: PerceptionSettings,
    ) -> None:
        self._decoder, self._settings, self._perception = decoder, settings, perception
        self.base = {name: parameter.detach() for name, parameter in decoder.named_parameters()}
        self.learning_rates = dict.fromkeys(self.base, adaptation.learning_rate)

    @torch.no_grad()
    def prepare(self, seen: Observation) -> Sample:
        features = [level.to(torch.float32, copy=True) for level in seen.features]  # in this thread's own memory
        geometry = seen.geometry.clone()
        base = self._decoder(features, geometry)[0][0, 0]
        weights = np.sqrt(corner_corrections(seen.parallax, seen.log_depth, self._perception).weight) + 1e-9
        corners = seen.parallax.at(np.arange(seen.log_depth.size).reshape(seen.log_depth.shape))
        index, measured = torch.from_numpy(corners).to(base.device), base.new_tensor(np.log(seen.parallax.depth_m))
        measured -= seen.log_scale
        slack = self._settings.scale_slack
        measured -= (measured - base.flatten()[index]).median().clamp(-slack, slack)
        return Sample(features, geometry, index, measured, base.new_tensor(weights / weights.sum()), base)

    def loss(self, parameters: Parameters, batch: Sample) -> Tensor:
        log_depth = self.predict(parameters, batch)
        fit = functional.smooth_l1_loss(
            log_depth.flatten()[batch.corners], batch.log_depth, reduction="none", beta=self._settings.robust_beyond
        )
        # Where there are no corners, as on traffic and plain walls, the model's own depth holds.
        anchor = functional.smooth_l1_loss(log_depth, batch.base, beta=self._settings.anchor_robust_beyond)
        return batch.weights @ fit + self._settings.anchor_weight * anchor

    def errors(self, parameters: Parameters, sample: Sample) -> tuple[float, float]:
        """Of those parameters and of the model's own, on that sample."""
        adapted, base = (
            float(sample.weights @ (log_depth.flatten()[sample.corners] - sample.log_depth).abs())
            for log_depth in (self.predict(parameters, sample), sample.base)
        )
        return adapted, base

    def predict(self, parameters: Parameters, sample: Sample) -> Tensor:
        return torch.func.functional_call(self._decoder, parameters, (sample.features, sample.geometry))[0][0, 0]
