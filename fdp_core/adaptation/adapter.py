"""When to adapt: hands frames to a thread beside the frame path, and swaps in the weights that come back."""

import copy
import logging
import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from fdp_core.adaptation.inner_loop import Parameters
from fdp_core.adaptation.rounds import DriveLearning
from fdp_core.adaptation.tasks import FramePair, ParallaxTask
from fdp_core.errors import first_line
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.history import History
from fdp_core.networks.inference import InferenceNetwork
from fdp_core.poses import invert
from fdp_core.weights import Model

_BASELINE_M = 0.5
_PAIRS_PER_ROUND = 2
_JITTER_S = 0.02

_log = logging.getLogger(__name__)


class Adapter:
    def __init__(self, model: Model, network: InferenceNetwork, realtime: bool, enabled: bool) -> None:
        self._settings, self._network, self._realtime, self._enabled = model.adaptation, network, realtime, enabled
        decoder = copy.deepcopy(model.network.decoder).requires_grad_(False)
        self._task = ParallaxTask(decoder.to(network.device, memory_format=torch.channels_last), model.adaptation)  # type: ignore[call-overload]
        self._thread = _background_thread()
        self._round: Future[Parameters | None] | None = None
        self.reset()

    @property
    def enabled(self) -> bool:
        """Switching off also goes back to the model's own weights."""
        return self._enabled

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        if enabled != self._enabled:
            self._enabled = enabled
            self.reset()

    @property
    def steps(self) -> int:
        return self._learning.steps

    @property
    def state(self) -> str:
        if not self._enabled:
            return "off"
        return f"{'adapted' if self._adapted else 'base'} weights, {self._activity}"

    def reset(self) -> None:
        if self._round is not None:
            self._round.cancel()  # if it is running, it ends on state that nobody reads any more
        self._round = None
        self._learning = DriveLearning(self._task)
        self._activity = "waiting for frames"
        self._step_credit = 0.0
        self.failure = ""
        self._use(None)
        self.restart_clock()

    def restart_clock(self) -> None:
        self._pairs: list[FramePair] = []
        self._next_pair_s = self._round_due_s = -np.inf

    def close(self) -> None:
        self.enabled = False
        self._thread.shutdown()

    def swap_in_due_weights(self, stamp: float) -> None:
        if self._round is None or stamp < self._round_due_s - _JITTER_S or (self._realtime and not self._round.done()):
            return
        finished, self._round = self._round, None
        try:
            self._use(finished.result())
            self.failure = ""
        except Exception as error:  # forecasts must go on
            self.reset()
            self.failure = f"{type(error).__name__}: {first_line(error)}"
            _log.warning("adaptation failed, and starts again from the model's own weights: %s", self.failure)

    def observe(self, features: list[Tensor], geometry: Tensor, forecast: Forecast, history: History) -> None:
        if not self._enabled or forecast.stamp < self._next_pair_s - _JITTER_S:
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
            self._round = self._thread.submit(self._learning.run_round, self._pairs, int(steps))
            self._pairs, self._round_due_s = [], now.stamp + round_s / 2

    def _use(self, parameters: Parameters | None) -> None:
        self._adapted = parameters is not None
        self._network.set_decoder(parameters or self._task.base)


def _background_thread() -> ThreadPoolExecutor:
    """One core at a low priority, so that a round does not slow down the frames that it overlaps."""

    def step_back() -> None:
        torch.get_num_threads()  # or torch would set this thread up later, with the full count
        torch.set_num_threads(1)
        if sys.platform == "linux":  # elsewhere this would hold for the whole process
            os.nice(10)

    threads, thread = torch.get_num_threads(), ThreadPoolExecutor(1, "fdp-adaptation")
    thread.submit(step_back).result()
    torch.set_num_threads(threads)  # the last count set is what new threads start with
    return thread
