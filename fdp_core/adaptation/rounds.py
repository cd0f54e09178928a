"""One drive's learning: a round fits the weights to recent frames, and a guard says whether they may go live."""

import math
import random
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import torch

from fdp_core.adaptation.inner_loop import Learner, take_steps
from fdp_core.adaptation.reprojection import Observation, ReprojectionTask, Sample
from fdp_core.adaptation.settings import JITTER_S, LearningSettings
from fdp_core.networks.default.settings import AdaptationSettings
from fdp_core.networks.protocol import Parameters


class Round(NamedTuple):
    frames: list[Observation]
    steps: int
    live_from_s: float  # the time of the drive at which its weights are due


class RoundSchedule:
    """Spreads a round's frames over its time, and gives each second of driving the same number of steps."""

    def __init__(self, adaptation: AdaptationSettings, settings: LearningSettings) -> None:
        self._round_s, self._count = adaptation.round_s, settings.frames_per_round
        self._steps_per_round = adaptation.steps_per_second * adaptation.round_s
        self.reset()

    def reset(self) -> None:
        self._step_credit = 0.0
        self.restart_clock()

    def restart_clock(self) -> None:
        self._frames: list[Observation] = []
        self._next_frame_s = -math.inf

    def wants(self, stamp: float) -> bool:
        return stamp >= self._next_frame_s - JITTER_S

    def add(self, stamp: float, frame: Observation) -> None:
        self._frames = [*self._frames, frame][-self._count :]
        self._next_frame_s = max(self._next_frame_s, stamp - self._round_s / 4) + self._round_s / self._count

    def take_round(self, stamp: float) -> Round | None:
        if len(self._frames) < self._count:
            return None
        steps, self._step_credit = divmod(self._step_credit + self._steps_per_round, 1)
        frames, self._frames = self._frames, []
        return Round(frames, int(steps), stamp + self._round_s / 2)


class Replay:
    """Which frames a round's steps are taken on. Meta-training asks the same."""

    def __init__(self, settings: LearningSettings) -> None:
        self._samples: deque[Sample] = deque(maxlen=settings.replayed_frames)
        self._random = random.Random(0)

    def batches(self, fresh: list[Sample], steps: int) -> list[Sample]:
        """The newest of the fresh frames is held out until the next round, to judge this one."""
        self._samples.extend(fresh[:-1])
        batches = [*self._random.choices(self._samples, k=steps)[1:], self._samples[-1]][:steps]
        self._samples.append(fresh[-1])
        return batches


class DriveLearning:
    def __init__(self, task: ReprojectionTask, settings: LearningSettings) -> None:
        self._task, self._settings = task, settings
        self._replay = Replay(settings)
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
        if self.steps > self._settings.memory_steps:
            base, forgotten = self._task.base, min(1, steps / self._settings.memory_steps)
            faded = {name: value.lerp(base[name], forgotten) for name, value in self._learner.parameters.items()}
            self._learner = replace(self._learner, parameters=faded)
        self._judge(fresh[-1])
        return self._live

    def _judge(self, held_out: Sample) -> None:
        adapted, base = self._task.errors(self._learner.parameters, held_out)
        if not math.isfinite(adapted):
            raise FloatingPointError("the weights diverged")
        self._adapted_error = self._settings.guard_memory * self._adapted_error + adapted
        self._base_error = self._settings.guard_memory * self._base_error + base
        winning = self._adapted_error < (1 - self._settings.must_win_by) * self._base_error
        self._live = self._learner.parameters if winning else None
        if self._adapted_error > self._settings.start_over_at * self._base_error:
            self._learner, self._adapted_error = Learner(self._task.base), self._base_error
