"""Choosing the device and the precision, from the hardware's features alone."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from fdp_core.errors import InputError, first_line

_log = logging.getLogger(__name__)


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        try:
            return choose_device("cuda" if torch.cuda.is_available() else "cpu")
        except InputError as error:
            _log.warning("running on the CPU, since %s", error)
            return torch.device("cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (name == kind or index.isdecimal())):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name} was asked for, but torch finds {torch.cuda.device_count()} CUDA devices")
    if kind == "cuda":
        _require_kernels(torch.device(name))
    return torch.device(name)


def _require_kernels(device: torch.device) -> None:
    """torch also finds a GPU that is too old or too new for its build, and fails at the first operation on it."""
    try:
        ones = torch.ones(1, 1, 3, 3, device=device)
        torch.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"torch {torch.__version__} cannot compute on {device} ({first_line(error)}): install a build for this GPU"
        ) from None


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware computes in it: emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.float16 if torch.cuda.get_device_capability(device) >= (7, 0) else torch.float32
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


class _Tf32Switch:
    """The setting is the whole process's, so the first thread in switches it off, and the last out restores it."""

    def __init__(self) -> None:
        self._lock, self._users, self._restore = threading.Lock(), 0, ExitStack()

    @contextmanager
    def off(self, device: torch.device) -> Iterator[None]:
        """On CUDA, fp32 convolutions otherwise keep 10 bits. A graph keeps the kernels that it was recorded with."""
        if device.type != "cuda":
            yield
            return
        backends: Any = torch.backends  # whose type hints lack these
        with self._lock:
            self._users += 1
            # The first is the default of the other two. Setting one that only inherits would pin it for good.
            for backend in (backends.cudnn, backends.cudnn.conv, backends.cuda.matmul):
                if (precision := backend.fp32_precision) != "ieee":
                    self._restore.callback(setattr, backend, "fp32_precision", precision)
                    backend.fp32_precision = "ieee"
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()


without_tf32 = _Tf32Switch().off
