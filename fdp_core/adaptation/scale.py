"""Adaptation with no gradients: the drive's horizon, and one scale from parallax or from the camera's height."""

import math
from collections import deque

import numpy as np
from torch import Tensor

from fdp_core.adaptation.adapter import JITTER_S, Adapter, Adapting
from fdp_core.forecasting.fusion import weigh
from fdp_core.forecasting.present import Evidence
from fdp_core.networks import Network
from fdp_core.networks.default import DefaultNetwork, DefaultSettings
from fdp_core.parallax import Parallax
from fdp_core.weights import Model

MIN_CORNERS = 40
_MIN_BASELINE_M = 0.4
_KEPT_FRAMES, _LEAST_FRAMES = 300, 7
_MAX_LOG_SCALE = 2.0
_SCALE_SLACK, _HORIZON_SLACK = 0.06, 0.025  # odometry and suspension are off by this much


class ScaleAdapter(Adapter):
    def __init__(self, model: Model, adapting: Adapting) -> None:
        self._camera_height_m = adapting.camera_height_m
        assert isinstance(model.network.settings, DefaultSettings)
        self._own_horizon = model.network.settings.horizon
        super().__init__(model, adapting)

    @property
    def steps(self) -> int:
        return 0

    @property
    def state(self) -> str:
        return f"{super().state}, depth scaled by {math.exp(self.log_scale):.2f}" if self.log_scale else super().state

    def reset(self) -> None:
        self._log_scales: deque[float] = deque(maxlen=_KEPT_FRAMES)
        self._horizons: deque[float] = deque(maxlen=_KEPT_FRAMES)
        self.log_scale, self.horizon = 0.0, self._own_horizon
        self._estimated_s = -math.inf
        super().reset()

    def observe(self, stamp: float, features: list[Tensor], geometry: Tensor, evidence: Evidence) -> None:
        if not self._enabled:
            return
        comparison = evidence.comparison
        moved = comparison is not None and comparison.baseline_m >= _MIN_BASELINE_M
        # Pairs of frames that overlap say the same thing twice.
        fresh = comparison is not None and abs(stamp - self._estimated_s) > comparison.elapsed_s - JITTER_S
        if comparison is not None and moved and fresh:
            self._estimated_s = stamp
            self._follow_horizon(comparison.earlier_from_now[:3, 3])
        if comparison is None or evidence.parallax is None or not comparison.is_metric:
            self._activity = "waiting for odometry"
            # A picture that cannot be tracked shows no road to measure either.
            if self._camera_height_m and comparison is not None and (plane := evidence.road_plane) is not None:
                self._activity = "scaling by the camera's height"
                seen_height_m = max(plane[0], 0.01) / math.hypot(1, *plane[1:])
                self._add(self.log_scale + math.log(self._camera_height_m / seen_height_m))
        elif not moved:
            self._activity = "waiting for the vehicle to move"
        elif len((parallax := evidence.parallax.precise()).depth_m) < MIN_CORNERS:
            self._activity = "waiting for something to track"
        else:
            self._activity = "learning"
            if fresh:
                self._follow_scale(parallax, evidence)
            self._learn(stamp, features, geometry, parallax, evidence)

    def _learn(
        self, stamp: float, features: list[Tensor], geometry: Tensor, parallax: Parallax, evidence: Evidence
    ) -> None:
        """For a subclass that takes gradients."""

    def _follow_scale(self, parallax: Parallax, evidence: Evidence) -> None:
        """A wrong scale shows on the road and off it alike. An error that shows on one alone is not the scale's."""
        on_road = parallax.at(evidence.road)
        kinds = [kind for kind in (on_road, ~on_road) if kind.sum() >= MIN_CORNERS / 4]
        corrections = [self.log_scale + weigh(parallax.where(kind), evidence.log_depth)[2] for kind in kinds]
        self._add(float(np.median([0, corrections[0], corrections[-1]])))

    def _add(self, log_scale: float) -> None:
        self._log_scales.append(float(np.clip(log_scale, -_MAX_LOG_SCALE, _MAX_LOG_SCALE)))
        self.log_scale = _agreed(self._log_scales, _SCALE_SLACK)

    def _follow_horizon(self, travel: np.ndarray) -> None:
        """A vehicle drives towards the horizon, however its camera is pitched."""
        if abs(travel[2]) > 0.9 * np.linalg.norm(travel):
            self._horizons.append(float(travel[1] / travel[2]) - self._own_horizon)
            self.horizon = self._own_horizon + _agreed(self._horizons, _HORIZON_SLACK)

    def _fill(self, network: Network) -> None:
        if isinstance(network, DefaultNetwork):
            network.settings = network.settings.model_copy(update={"horizon": self.horizon})
            network.decoder.load_state_dict(self._adapted or {}, strict=False)
            network.decoder.rescale(self.log_scale)


def _agreed(estimates: deque[float], slack: float) -> float:
    """Their median, as far as three in four are clearly on its side of zero: a passing lorry changes nothing."""
    if len(estimates) < _LEAST_FRAMES:
        return 0.0
    ordered = sorted(estimates)
    low, median, high = (ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3))
    return math.copysign(min(3 * max(low - slack, -high - slack, 0), abs(median)), median)
