"""Scoring a drive's forecasts, beside copying the present."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fdp_core.drives import Drive, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.evaluation.metrics import Truth

_FIRST_SCORED_FRAME = 4
_MAX_STAMP_MISS_S = 0.055

Images = Mapping[float, np.ndarray | None]


@dataclass(frozen=True)
class Score:
    """Means over the scored frames, or None if there are none."""

    horizon_s: float
    frames: int
    skipped: int  # too early in the drive, or with no measurement at the horizon
    abs_rel: float | None
    copy_abs_rel: float | None
    coverage: float | None


def has_truth(drive: Drive) -> bool:
    return isinstance(drive, IndexedDrive) and any(map(drive.has_depth, range(len(drive))))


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
    return best if abs(stamps[best] - target) <= _MAX_STAMP_MISS_S else None


class Scorer:
    """A frame that is never added counts as missing, with an error of 1."""

    def __init__(self, drive: Drive, horizons: Iterable[float]) -> None:
        if not (isinstance(drive, IndexedDrive) and has_truth(drive)):
            raise InputError(f"{drive.name} has no depth maps (depth/NAME.png) to score against")
        self._drive, self._horizons = drive, tuple(horizons)
        self._truth = lru_cache(maxsize=64)(lambda index: Truth(drive.depth(index), drive.camera))
        self._results: dict[float, dict[int, tuple[float, float, float]]] = defaultdict(dict)

    def add(self, index: int, depth: Images, uncertainty: Images | None = None) -> None:
        """`depth` holds each horizon, and horizon 0 for the copy."""
        for horizon in self._horizons:
            if (truth := self._truth_for(index, horizon)) is not None:
                image, doubt = depth[horizon], uncertainty[horizon] if uncertainty else None
                coverage = np.nan if image is None or doubt is None else truth.coverage(image, doubt)
                self._results[horizon][index] = truth.abs_rel(image), truth.abs_rel(depth[0]), coverage

    def scores(self) -> list[Score]:
        scores = []
        for horizon in self._horizons:
            results = self._results[horizon]
            absent = (index for index in range(len(self._drive)) if index not in results)
            missing = sum(self._truth_for(index, horizon) is not None for index in absent)
            table = np.array([*results.values(), *[(1.0, 1.0, np.nan)] * missing]).reshape(-1, 3)
            known = (column[~np.isnan(column)] for column in table.T)
            means = [float(column.mean()) if column.size else None for column in known]
            scores.append(Score(horizon, len(table), len(self._drive) - len(table), *means))
        return scores

    def _truth_for(self, index: int, horizon_s: float) -> Truth | None:
        stamps, target = self._drive.stamps, None
        if stamps is None:
            target = None if horizon_s else index
        elif index >= _FIRST_SCORED_FRAME:
            target = frame_at(stamps, index, horizon_s)
        if target is None or not self._drive.has_depth(target):
            return None
        truth = self._truth(target)
        return truth if truth.depth_m.size else None
