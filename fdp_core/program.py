"""What each of our programs does around its work."""

import ctypes
import logging
import os
import platform
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fdp_core.errors import InputError

_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def program(name: str) -> Iterator[None]:
    """Ends with one line, not a traceback, on a fault that the user can mend."""
    logging.basicConfig(format=f"{name}: %(message)s")
    logging.getLogger("fdp_core").setLevel(logging.INFO)
    logging.getLogger("timm").setLevel(logging.ERROR)
    switch_off_telemetry()
    _keep_freed_memory()
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"{name}: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """`kill` and a closed terminal end the block as Ctrl-C does, so that files are closed and children are ended."""
    fatal = [number for number in _STOP_SIGNALS if signal.getsignal(number) is signal.SIG_DFL]  # not under nohup
    for number in fatal:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def signals_put_off() -> Iterator[None]:
    """A signal to stop takes effect at the end of the block. For the main thread."""
    caught: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def switch_off_telemetry() -> None:
    """Call before importing ONNX Runtime, which reports as it loads, and before any download from Hugging Face."""
    os.environ.update(
        ORT_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        DISABLE_SAFETENSORS_CONVERSION="1",  # or transformers would ask a web service to convert a pickled model
    )
    if constants := sys.modules.get("huggingface_hub.constants"):  # timm imports it, and it reads the variable once
        vars(constants)["HF_HUB_DISABLE_TELEMETRY"] = True


def leave_cores_free() -> None:
    """Keeps this process's small operations on half the cores, and on four at most.

    Threads that share one operation wait for each other, so a driver or adaptation taking one core stalls them all.
    """
    import cv2
    import threadpoolctl
    import torch

    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    threads = max(1, min(cores // 2, 4, torch.get_num_threads()))
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    threadpoolctl.threadpool_limits(1, "blas")


def _keep_freed_memory() -> None:
    """Stops glibc from handing each freed tensor back to the kernel, whose page faults cost a third of a CPU step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)
