"""The default network's schedule: a round of reprojection every half second, all through the drive."""

import copy
from functools import partial

import numpy as np
from torch import Tensor

from fdp_core.adaptation.adapter import JITTER_S, Adapting
from fdp_core.adaptation.inner_loop import Parameters
from fdp_core.adaptation.reprojection import Observation, ReprojectionTask
from fdp_core.adaptation.rounds import FRAMES_PER_ROUND, DriveLearning
from fdp_core.adaptation.scale import ScaleAdapter
from fdp_core.adaptation.settings import AdaptationSettings
from fdp_core.forecasting.present import Evidence
from fdp_core.networks.base import channels_last
from fdp_core.networks.default import DefaultNetwork
from fdp_core.networks.inference import InferenceNetwork
from fdp_core.parallax import Parallax
from fdp_core.weights import Model


class ContinualAdapter(ScaleAdapter):
    """The weights learn what the scale and the horizon leave wrong."""

    def __init__(self, model: Model, adapting: Adapting, live: InferenceNetwork) -> None:
        assert isinstance(model.network, DefaultNetwork) and isinstance(model.adaptation, AdaptationSettings)
        decoder = channels_last(copy.deepcopy(model.network.decoder).requires_grad_(False), live.device)
        self._settings, self._task, self._live = model.adaptation, ReprojectionTask(decoder, model.adaptation), live
        super().__init__(model, adapting)

    @property
    def steps(self) -> int:
        return self._learning.steps

    def reset(self) -> None:
        self._learning = DriveLearning(self._task)
        self._step_credit = 0.0
        super().reset()

    def restart_clock(self) -> None:
        super().restart_clock()
        self._frames: list[Observation] = []
        self._next_frame_s = -np.inf

    def _go_live(self, parameters: Parameters | None) -> None:
        self._live.set_decoder(parameters or self._task.base)

    def _learn(
        self, stamp: float, features: list[Tensor], geometry: Tensor, parallax: Parallax, evidence: Evidence
    ) -> None:
        if stamp < self._next_frame_s - JITTER_S:
            return
        features, geometry = [level.clone() for level in features], geometry.to(self._live.device)
        round_s, seen = (
            self._settings.round_s,
            Observation(features, geometry, parallax, evidence.log_depth, self.log_scale),
        )
        self._frames = [*self._frames, seen][-FRAMES_PER_ROUND:]
        self._next_frame_s = max(self._next_frame_s, stamp - round_s / 4) + round_s / FRAMES_PER_ROUND
        if self._round is None and len(self._frames) == FRAMES_PER_ROUND:
            steps, self._step_credit = divmod(self._step_credit + self._settings.steps_per_second * round_s, 1)
            self._take_round(self._frames, int(steps), stamp + round_s / 2)
            self._frames = []

    def _take_round(self, frames: list[Observation], steps: int, due_s: float) -> None:
        self._start_round(partial(self._learning.run_round, frames, steps), due_s)
