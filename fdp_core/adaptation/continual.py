"""The default network's schedule: a round of parallax every half second, all through the drive."""

import copy
from functools import partial

import numpy as np
from torch import Tensor

from fdp_core.adaptation.adapter import JITTER_S, Adapter
from fdp_core.adaptation.rounds import DriveLearning
from fdp_core.adaptation.settings import AdaptationSettings
from fdp_core.adaptation.tasks import FramePair, ParallaxTask
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.history import History
from fdp_core.networks.base import channels_last
from fdp_core.networks.default import DefaultNetwork
from fdp_core.networks.inference import InferenceNetwork
from fdp_core.poses import invert

_BASELINE_M = 0.5
_PAIRS_PER_ROUND = 2


class ContinualAdapter(Adapter):
    def __init__(
        self, base: DefaultNetwork, live: InferenceNetwork, settings: AdaptationSettings, realtime: bool, enabled: bool
    ) -> None:
        decoder = channels_last(copy.deepcopy(base.decoder).requires_grad_(False), live.device)
        self._settings, self._task = settings, ParallaxTask(decoder, settings)
        super().__init__(self._task.base, live.set_decoder, realtime, enabled)

    @property
    def steps(self) -> int:
        return self._learning.steps

    def reset(self) -> None:
        self._learning = DriveLearning(self._task)
        self._step_credit = 0.0
        super().reset()

    def restart_clock(self) -> None:
        super().restart_clock()
        self._pairs: list[FramePair] = []
        self._next_pair_s = -np.inf

    def observe(self, features: list[Tensor], geometry: Tensor, forecast: Forecast, history: History) -> None:
        if not self._enabled or forecast.stamp < self._next_pair_s - JITTER_S:
            return
        span = history.looking_back(_BASELINE_M)
        earlier, now = span[0], span[-1]
        earlier_from_now = invert(earlier.pose) @ now.pose
        if len(span) == 1 or any(sighting.source not in ("odometry", "speed") for sighting in span[1:]):
            self._activity = "waiting for odometry"
            return
        if np.linalg.norm(earlier_from_now[:3, 3]) < _BASELINE_M:
            self._activity = "waiting for the vehicle to move"
            return
        self._activity = "learning"
        surfaces, round_s = forecast.surfaces, self._settings.round_s
        assert surfaces is not None
        pair = FramePair(
            features,
            geometry,
            forecast.camera,
            now.grey,
            earlier.grey,
            earlier_from_now,
            surfaces.points[2],
            surfaces.pace,
        )
        self._pairs = [*self._pairs, pair][-_PAIRS_PER_ROUND:]
        self._next_pair_s = max(self._next_pair_s, now.stamp - round_s / 4) + round_s / _PAIRS_PER_ROUND
        if self._round is None and len(self._pairs) == _PAIRS_PER_ROUND:
            steps, self._step_credit = divmod(self._step_credit + self._settings.steps_per_second * round_s, 1)
            self._start_round(partial(self._learning.run_round, self._pairs, int(steps)), now.stamp + round_s / 2)
            self._pairs = []
