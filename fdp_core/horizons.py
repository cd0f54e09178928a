"""Horizons: how far ahead a forecast looks, in seconds."""

from collections.abc import Iterable

import numpy as np

from fdp_core.errors import HorizonError, InputError

DEFAULT_HORIZONS = (0.0, 0.1, 0.3, 1.0)
MAX_HORIZON_S = 2.0
MAX_HORIZONS = 32
MAX_STAMP_MISS_S = 0.055  # how far a frame may be from a time, and still stand for it


def check_horizons(horizons: Iterable[float]) -> tuple[float, ...]:
    try:
        seconds = tuple(float(horizon) for horizon in horizons)
    except (TypeError, ValueError):
        raise InputError(f"horizons must be a list of seconds, not {horizons!r}") from None
    if not 1 <= len(seconds) <= MAX_HORIZONS:
        raise InputError(f"horizons must hold 1 to {MAX_HORIZONS} values, not {len(seconds)}")
    for horizon in seconds:
        if not 0 <= horizon <= MAX_HORIZON_S:
            raise InputError(f"horizons must be 0 to {MAX_HORIZON_S:g} s, not {horizon:g}")
    if len(set(map(horizon_name, seconds))) < len(seconds):
        raise InputError(f"horizons must differ by a millisecond or more: {list(seconds)}")
    return seconds


def horizon_name(horizon_s: float) -> str:
    """As in folders, topics and frames: 300ms."""
    return f"{round(horizon_s * 1000)}ms"


def frame_at(stamps: np.ndarray, index: int, horizon_s: float) -> int | None:
    """The frame that shows what frame `index` forecasts, if there is one."""
    # Only up to the next jump back in time, so that a looped recording is not scored against another lap.
    best, target = index, stamps[index] + horizon_s
    for later in range(index + 1, len(stamps)):
        if stamps[later] < stamps[index] or stamps[best] >= target:
            break
        if abs(stamps[later] - target) < abs(stamps[best] - target):
            best = later
        elif stamps[later] > target:
            break
    return best if abs(stamps[best] - target) <= MAX_STAMP_MISS_S else None


class ByHorizon[ValueT](dict[float, ValueT]):
    def __missing__(self, horizon_s: float) -> ValueT:
        raise HorizonError(f"there is no horizon {horizon_s} s here, but {list(self)}: ask the Forecaster for it")
