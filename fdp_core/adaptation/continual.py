"""Adapting a network that gives the present, all through the drive: its scale, its horizon and its decoder."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fdp_core.adaptation.adapter import Adapter
from fdp_core.adaptation.reprojection import Observation, ReprojectionTask
from fdp_core.adaptation.rounds import DriveLearning, Round, RoundSchedule
from fdp_core.adaptation.scale import ScaleEstimator
from fdp_core.adaptation.settings import AdaptationConfig, LearningSettings, ScaleSettings
from fdp_core.networks.default.decoder import view_geometry
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import Adapted, Model, Parameters, PresentDepth, PresentRuntime
from fdp_core.perception.builder import Evidence
from fdp_core.perception.settings import PerceptionSettings


class ContinualAdapter(Adapter):
    """The decoder learns what the scale and the horizon leave wrong, if the mode and the network allow gradients."""

    def __init__(
        self, model: Model, runtime: PresentRuntime, config: AdaptationConfig, perception: PerceptionSettings
    ) -> None:
        self._runtime, self._settings = runtime, LearningSettings()
        self.scale = ScaleEstimator(model.network.settings.horizon, config.camera_height_m, ScaleSettings(), perception)
        self._schedule = RoundSchedule(model.adaptation, self._settings)
        decoder = None if config.mode == "scale" else runtime.trainable_decoder()
        self._task = None if decoder is None else ReprojectionTask(decoder, model.adaptation, self._settings)
        self.listener: Callable[[FrameInput, PresentDepth, Evidence], None] | None = None  # hears each sound frame
        super().__init__(config, runtime.device)

    @property
    def steps(self) -> int:
        return self._learning.steps if self._learning else 0

    @property
    def state(self) -> str:
        log_scale = self.scale.log_scale
        return f"{super().state}, depth scaled by {math.exp(log_scale):.2f}" if log_scale else super().state

    @property
    def adapted(self) -> Adapted:
        return replace(super().adapted, log_scale=self.scale.log_scale, horizon=self.scale.horizon)

    def reset(self) -> None:
        self.scale.reset()
        self._schedule.reset()
        self._learning = DriveLearning(self._task, self._settings) if self._task else None
        super().reset()

    def restart_clock(self) -> None:
        super().restart_clock()
        self._schedule.restart_clock()

    def present_depth(self, frame: FrameInput) -> PresentDepth:
        """The network's output, with all that has been adapted."""
        present = self._runtime(frame, self.scale.horizon)
        return present._replace(log_depth=present.log_depth + self.scale.log_scale)

    def observe(self, frame: FrameInput, present: PresentDepth, evidence: Evidence) -> None:
        if self.listener is not None:
            self.listener(frame, present, evidence)
        if not self._enabled:
            return
        horizon = self.scale.horizon  # as it was when the network saw this frame
        parallax, self._activity = self.scale.observe(frame.stamp, evidence)
        if parallax is None or self._task is None or not self._schedule.wants(frame.stamp):
            return
        features = [level.clone() for level in present.features]
        geometry = view_geometry([frame.view], horizon).to(self._runtime.device)
        log_depth = np.log(evidence.measured_m) - self.scale.log_scale
        self._schedule.add(frame.stamp, Observation(features, geometry, log_depth, evidence.weight))
        if self._round is None and (due := self._schedule.take_round(frame.stamp)):
            self._take_round(due)

    def _take_round(self, due: Round) -> None:
        assert self._learning is not None
        self._start_round(partial(_run_round, self._learning, self._runtime, due), due.live_from_s)

    def _go_live(self, parameters: Parameters | None) -> None:
        assert self._task is not None
        self._runtime.load_decoder(parameters or self._task.base)


def _run_round(learning: DriveLearning, runtime: PresentRuntime, due: Round) -> Parameters | None:
    if (parameters := learning.run_round(due.frames, due.steps)) is not None:
        runtime.prepare_decoder(parameters)
    return parameters
