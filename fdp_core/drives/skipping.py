"""Going on past the frames of a drive that cannot be read."""

import logging
from collections.abc import Callable, Iterator

from fdp_core.errors import InputError

_MAX_NAMED = 3
_MAX_UNREADABLE_AT_START = 100  # by then the fault is the whole drive's, such as a calibration of another size

_log = logging.getLogger(__name__)


def skip_unreadable[T](name: str, read: Callable[[int], T], count: int) -> Iterator[T]:
    """`read(0)` to `read(count - 1)`, less those that raise `InputError`. A drive with no usable frame raises."""
    causes: list[str] = []
    told = 0
    for index in range(count):
        try:
            frame = read(index)
        except InputError as error:
            causes.append(str(error))
            if len(causes) == index + 1 == min(count, _MAX_UNREADABLE_AT_START):
                raise InputError(causes[0]) from None
        else:
            yield frame
        if len(causes) <= index:  # not before one frame was usable, so that a refusal stays one line
            for cause in causes[told:_MAX_NAMED]:
                _log.warning("%s: skipping a frame: %s", name, cause)
            told = len(causes)
    if causes:
        _log.warning("%s: skipped %d of %d frames", name, len(causes), count)
