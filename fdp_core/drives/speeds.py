"""The speed of a recording that has no odometry."""

import re
from pathlib import Path

import numpy as np

from fdp_core.drives.tables import read_speeds, unit_mps
from fdp_core.errors import InputError

_NUMBER = re.compile(r"\s*([-+]?\d*\.?\d+)\s*(m/s|km/h|kmh|kph|mph)?\s*", re.IGNORECASE)
_MAX_MPS, _MAX_GAP_S, _MAX_OVERHANG_S = 100.0, 2.5, 0.5


class Speeds:
    """From a number, which may have a unit, or a file with the time and the speed on each line."""

    def __init__(self, given: str | Path) -> None:
        self._given, number = given, _NUMBER.fullmatch(given) if isinstance(given, str) else None
        self._stamps: np.ndarray | None
        self._stamps, self._mps = (
            (None, np.array([float(number[1]) * unit_mps(number[2] or "")])) if number else read_speeds(Path(given))
        )
        if (fastest := np.abs(self._mps).max()) > _MAX_MPS:
            raise InputError(
                f"the speed {given} reaches {fastest:g} m/s: if that is km/h, say so, as in 130km/h or in the title"
            )

    def require_overlap(self, first_s: float, last_s: float) -> None:
        if self._stamps is not None and (self._stamps[0] > last_s or self._stamps[-1] < first_s):
            raise InputError(
                f"{self._given} covers {self._stamps[0]:g} to {self._stamps[-1]:g} s, "
                f"and the frames {first_s:g} to {last_s:g} s: put it on their clock"
            )

    def at(self, stamp: float) -> float | None:
        """None in a gap, and beyond either end."""
        if (stamps := self._stamps) is None:
            return float(self._mps[0])
        after = int(np.searchsorted(stamps, stamp))
        before_s, after_s = stamps[max(after - 1, 0)], stamps[min(after, len(stamps) - 1)]
        near = min(abs(stamp - before_s), abs(stamp - after_s)) <= _MAX_OVERHANG_S
        between = before_s < stamp < after_s <= before_s + _MAX_GAP_S
        return float(np.interp(stamp, stamps, self._mps)) if near or between else None
