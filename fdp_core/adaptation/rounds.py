"""One drive's learning: a round fits the weights to recent frames, and a guard says whether they may go live."""

import math
import random
from collections import deque
from dataclasses import replace

import torch

from fdp_core.adaptation.inner_loop import Learner, Parameters, take_steps
from fdp_core.adaptation.reprojection import Observation, ReprojectionTask, Sample

FRAMES_PER_ROUND = 2
_REPLAYED_SAMPLES = 24
_MEMORY_STEPS = 400
_GUARD_MEMORY = 0.7
_MUST_WIN_BY = 0.15  # a smaller gain is a fit to what is wrong with the odometry
_START_OVER_AT = 1.25


class Replay:
    """Which frames a round's steps are taken on. Meta-training asks the same."""

    def __init__(self) -> None:
        self._samples: deque[Sample] = deque(maxlen=_REPLAYED_SAMPLES)
        self._random = random.Random(0)

    def batches(self, fresh: list[Sample], steps: int) -> list[Sample]:
        """The newest of the fresh frames is held out until the next round, to judge this one."""
        self._samples.extend(fresh[:-1])
        batches = [*self._random.choices(self._samples, k=steps)[1:], self._samples[-1]][:steps]
        self._samples.append(fresh[-1])
        return batches


class DriveLearning:
    def __init__(self, task: ReprojectionTask) -> None:
        self._task = task
        self._replay = Replay()
        self._learner = Learner(task.base)
        self._adapted_error = self._base_error = 0.0
        self._live: Parameters | None = None
        self.steps = 0

    @torch.no_grad()
    def run_round(self, frames: list[Observation], steps: int) -> Parameters | None:
        """The weights to use from now on, or None for the model's own."""
        fresh = [self._task.prepare(frame) for frame in frames]
        self._learner = take_steps(self._learner, self._task, self._replay.batches(fresh, steps))
        self.steps += steps
        if self.steps > _MEMORY_STEPS:  # or hours of small steps would add up to a slow drift
            base, forgotten = self._task.base, min(1, steps / _MEMORY_STEPS)
            faded = {name: value.lerp(base[name], forgotten) for name, value in self._learner.parameters.items()}
            self._learner = replace(self._learner, parameters=faded)
        self._judge(fresh[-1])
        return self._live

    def _judge(self, held_out: Sample) -> None:
        adapted, base = self._task.errors(self._learner.parameters, held_out)
        if not math.isfinite(adapted):
            raise FloatingPointError("the weights diverged")
        self._adapted_error = _GUARD_MEMORY * self._adapted_error + adapted
        self._base_error = _GUARD_MEMORY * self._base_error + base
        winning = self._adapted_error < (1 - _MUST_WIN_BY) * self._base_error
        self._live = self._learner.parameters if winning else None
        if self._adapted_error > _START_OVER_AT * self._base_error:
            self._learner, self._adapted_error = Learner(self._task.base), self._base_error
