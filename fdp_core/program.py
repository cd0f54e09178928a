"""What each of our programs does around its work."""

import ctypes
import logging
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


def _keep_freed_memory() -> None:
    """Stops glibc from handing each freed tensor back to the kernel, whose page faults cost a third of a CPU step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 32 << 20)
