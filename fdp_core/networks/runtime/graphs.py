"""Calling a function of tensors on arrays. On CUDA it is recorded once for each shape, and replayed as one graph."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from fdp_core.errors import first_line
from fdp_core.horizons import MAX_HORIZONS
from fdp_core.networks.runtime.devices import without_tf32

_MAX_RECORDINGS = MAX_HORIZONS  # each number of horizons that have listeners is a shape of its own

_log = logging.getLogger(__name__)


class DeviceFunction(ABC):
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._recordings: dict[tuple, _Recording] | None = {} if device.type == "cuda" else None

    @abstractmethod
    def on_device(self, *inputs: Tensor) -> list[Tensor]:
        """May not read a tensor's value, nor make one from the host's. Weights may change, but only in place."""

    @torch.no_grad()
    def run(self, *arrays: np.ndarray) -> tuple[np.ndarray, list[Tensor]]:
        """The first result comes back as an array. The others stay on the device, and are valid until the next call."""
        inputs = [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]
        if recording := self._recording(inputs):
            return recording.replay(inputs)
        with without_tf32(self.device):
            first, *others = self.on_device(*(tensor.to(self.device) for tensor in inputs))
        return first.contiguous().cpu().numpy(), others

    def _recording(self, inputs: list[Tensor]) -> "_Recording | None":
        if self._recordings is None:
            return None
        if (shapes := tuple(tensor.shape for tensor in inputs)) not in self._recordings:
            if len(self._recordings) == _MAX_RECORDINGS:
                del self._recordings[next(iter(self._recordings))]  # the oldest
            try:
                with without_tf32(self.device):
                    self._recordings[shapes] = _Recording(self.on_device, inputs, self.device)
            except RuntimeError as error:  # any timm encoder may be in there
                _log.warning("running without CUDA graphs, which is slower: %s", first_line(error))
                self._recordings = None
                return None
        return self._recordings[shapes]


class _Recording:
    def __init__(self, function: Callable[..., Sequence[Tensor]], inputs: list[Tensor], device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device, priority=-1)  # above adaptation's, which has the lowest
        self._pinned = [tensor.pin_memory() for tensor in inputs]
        self._inputs = [tensor.to(device) for tensor in inputs]
        self._stream.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(self._stream):
            for _ in range(3):  # libraries choose kernels and allocate workspaces in their first calls
                function(*self._inputs)
        self._graph = torch.cuda.CUDAGraph()
        # The adaptation thread goes on allocating meanwhile.
        with (
            torch.cuda.device(device),
            torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"),
        ):
            first, *self._others = function(*self._inputs)
            self._first = first.contiguous()
        self._result = torch.empty_like(self._first, device="cpu", pin_memory=True)

    def replay(self, inputs: list[Tensor]) -> tuple[np.ndarray, list[Tensor]]:
        # New weights, and copies of the last results, are made on the caller's stream.
        self._stream.wait_stream(torch.cuda.current_stream(self._stream.device))
        with torch.cuda.stream(self._stream):
            for given, pinned, on_device in zip(inputs, self._pinned, self._inputs, strict=True):
                on_device.copy_(pinned.copy_(given), non_blocking=True)
            self._graph.replay()
            self._result.copy_(self._first, non_blocking=True)
        self._stream.synchronize()
        return self._result.numpy().copy(), self._others
