"""The paper's schedule: adapt once, on a drive's first clip, and keep those weights for the rest of it."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from fdp_core.adaptation.adapter import Adapter, Adapting
from fdp_core.adaptation.inner_loop import Parameters
from fdp_core.adaptation.reconstruction import ReconstructionTask
from fdp_core.adaptation.settings import FirstClipSettings
from fdp_core.networks.base import channels_last
from fdp_core.networks.clip import ClipNetwork
from fdp_core.weights import Model


class FirstClipAdapter(Adapter):
    def __init__(self, model: Model, adapting: Adapting, load: Callable[[Parameters], None]) -> None:
        base, settings, device = model.network, model.adaptation, adapting.device
        assert isinstance(base, ClipNetwork) and isinstance(settings, FirstClipSettings)
        self._settings, self._device, self._possible, self._load = settings, device, base.settings.auxiliary, load
        self._task = ReconstructionTask(channels_last(copy.deepcopy(base).requires_grad_(False), device), settings)
        super().__init__(model, adapting)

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
        self._load(parameters or self._task.base)

    def _learn(self, clip: list[np.ndarray]) -> Parameters:
        parameters = self._task.adapt(torch.from_numpy(np.stack(clip))[None].to(self._device))
        if not all(parameter.isfinite().all() for parameter in parameters.values()):
            raise FloatingPointError("the weights diverged")
        return parameters
