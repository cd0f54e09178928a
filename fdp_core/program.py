"""What each of our programs does around its work."""

import ctypes
import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fdp_core.errors import InputError


@contextmanager
def program(name: str) -> Iterator[None]:
    """Ends with one line, not a traceback, on a fault that the user can mend."""
    logging.basicConfig(format=f"{name}: %(message)s")
    logging.getLogger("fdp_core").setLevel(logging.INFO)
    logging.getLogger("timm").setLevel(logging.ERROR)
    _keep_freed_memory()
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"{name}: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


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
