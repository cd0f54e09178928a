"""The paper's schedule: adapt once, on a drive's first clip, and keep those weights for the rest of it."""

import copy
from functools import partial

import numpy as np
import torch

from fdp_core.adaptation.adapter import Adapter
from fdp_core.adaptation.reconstruction import ReconstructionTask
from fdp_core.adaptation.settings import AdaptationConfig
from fdp_core.errors import InputError
from fdp_core.networks.base import channels_last
from fdp_core.networks.paper.clip import ClipNetwork
from fdp_core.networks.paper.runtime import ClipRuntime
from fdp_core.networks.paper.settings import FirstClipSettings
from fdp_core.networks.protocol import Model, Parameters


class FirstClipAdapter(Adapter):
    def __init__(
        self, model: Model[ClipNetwork, FirstClipSettings], runtime: ClipRuntime, config: AdaptationConfig
    ) -> None:
        if config.mode == "scale" or config.camera_height_m:
            raise InputError("the paper's networks adapt by gradients alone: they take no scale and no camera height")
        self._settings, self._runtime, self._possible = model.adaptation, runtime, model.network.settings.auxiliary
        network = channels_last(copy.deepcopy(model.network).requires_grad_(False), runtime.device)
        self._task = ReconstructionTask(network, model.adaptation)
        super().__init__(config, runtime.device)

    @property
    def steps(self) -> int:
        return self._settings.steps if self._adapted else 0

    @property
    def state(self) -> str:
        return super().state if self._possible else "none: the model has no auxiliary branch"

    def observe(self, clip: list[np.ndarray], stamp: float) -> None:
        """Takes a clip that reaches back as far as it should."""
        if self._possible and self._enabled and self._round is None and not self._adapted:
            self._activity = "learning from the first clip alone"
            self._start_round(
                partial(self._learn, clip), stamp + self._settings.steps / self._settings.steps_per_second
            )

    def _go_live(self, parameters: Parameters | None) -> None:
        self._runtime.load(parameters or self._task.base)

    def _learn(self, clip: list[np.ndarray]) -> Parameters:
        parameters = self._task.adapt(torch.from_numpy(np.stack(clip))[None].to(self._runtime.device))
        if not all(parameter.isfinite().all() for parameter in parameters.values()):
            raise FloatingPointError("the weights diverged")
        return parameters
