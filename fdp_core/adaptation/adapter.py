"""Runs rounds of adaptation on a thread beside the frame path, and swaps in the weights that come back."""

import logging
import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from fdp_core.adaptation.settings import JITTER_S, AdaptationConfig
from fdp_core.errors import first_line
from fdp_core.networks.protocol import Adapted, Parameters
from fdp_core.networks.runtime.devices import without_tf32

_log = logging.getLogger(__name__)


class Adapter(ABC):
    """A subclass says when a round starts, and what it learns from."""

    def __init__(self, config: AdaptationConfig, device: torch.device) -> None:
        self._realtime, self._enabled = config.realtime, config.mode != "off"
        self._adapted: Parameters | None = None
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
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
    @abstractmethod
    def steps(self) -> int:
        """Taken on this drive."""

    @property
    def state(self) -> str:
        if not self._enabled:
            return "off"
        return f"{'adapted' if self._adapted else 'base'} weights, {self._activity}"

    @property
    def adapted(self) -> Adapted:
        """What is live now."""
        return Adapted(self._adapted)

    def reset(self) -> None:
        if self._round is not None:
            self._round.cancel()  # if it is running, it ends on state that nobody reads any more
        self._round = None
        self._activity = "waiting for frames"
        self.failure = ""
        self._use(None)
        self.restart_clock()

    def restart_clock(self) -> None:
        self._round_due_s = -math.inf

    def close(self) -> None:
        self.enabled = False
        self._thread.shutdown()

    def swap_in_due_weights(self, stamp: float) -> None:
        if self._round is None or stamp < self._round_due_s - JITTER_S or (self._realtime and not self._round.done()):
            return
        finished, self._round = self._round, None
        try:
            self._use(finished.result())
            self.failure = ""
        except Exception as error:  # forecasts must go on
            self.reset()
            self.failure = f"{type(error).__name__}: {first_line(error)}"
            _log.warning("adaptation failed, and starts again from the model's own weights: %s", self.failure)

    def _start_round(self, learn: Callable[[], Parameters | None], due_s: float) -> None:
        """`learn` gives the weights to use from that time on, or None for the model's own."""
        if self._stream is not None:
            self._stream.wait_stream(torch.cuda.current_stream(self._stream.device))  # which made the round's inputs
        self._round, self._round_due_s = self._thread.submit(self._on_own_stream, learn), due_s

    def _on_own_stream(self, learn: Callable[[], Parameters | None]) -> Parameters | None:
        if self._stream is None:
            return learn()
        with torch.cuda.stream(self._stream), without_tf32(self._stream.device):
            parameters = learn()
        self._stream.synchronize()
        return parameters

    @abstractmethod
    def _go_live(self, parameters: Parameters | None) -> None:
        """None stands for the model's own."""

    def _use(self, parameters: Parameters | None) -> None:
        if parameters is not self._adapted:
            self._go_live(parameters)
            if self._stream is not None:  # or the next round could reuse their memory while they are being copied
                self._stream.wait_stream(torch.cuda.current_stream(self._stream.device))
        self._adapted = parameters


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
