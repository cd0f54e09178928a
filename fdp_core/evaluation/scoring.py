"""Scoring a drive's forecasts, beside copying the present."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fdp_core.drives import IndexedDrive
from fdp_core.evaluation.metrics import METRICS, Crop, Truth
from fdp_core.horizons import frame_at

FIRST_SCORED_FRAME = 4
COLUMNS = (
    *METRICS,
    "copy_abs_rel",
    "warp_abs_rel",
    "along_abs_rel",
    "network_abs_rel",
    "coverage",
    "recall",
    "false_lane",
    "phantom",
    "found",
    "road_user_abs_rel",
    "false_contact",
)

Images = Mapping[float, np.ndarray | None]


@dataclass(frozen=True)
class Score:
    horizon_s: float
    frames: int
    skipped: int  # too early in the drive, or with no measurement at the horizon
    means: dict[str, float]  # over the scored frames; without what the model does not give

    def as_json(self) -> dict[str, float | None]:
        counts = {"horizon_s": self.horizon_s, "frames": self.frames, "skipped": self.skipped}
        return {**counts, **{column: self.means.get(column) for column in COLUMNS}}


def pool(parts: Iterable[list[Score]]) -> list[Score]:
    """For each horizon, the score of all the parts' frames together."""
    pooled = []
    for scores in zip(*parts, strict=True):
        means = {}
        for column in COLUMNS:
            if known := [score for score in scores if column in score.means]:
                values, frames = [score.means[column] for score in known], [score.frames for score in known]
                means[column] = float(np.average(values, weights=frames))
        counts = sum(score.frames for score in scores), sum(score.skipped for score in scores)
        pooled.append(Score(scores[0].horizon_s, *counts, means))
    return pooled


def target_frame(drive: IndexedDrive, index: int, horizon_s: float, first_frame: int) -> int | None:
    """The frame whose depth map a forecast is scored against, if it is scored."""
    if drive.stamps is None:
        target = None if horizon_s else index
    else:
        target = frame_at(drive.stamps, index, horizon_s) if index >= first_frame else None
    return target if target is not None and drive.has_depth(target) else None


class Scorer:
    """A frame that is never added counts as missing, with an error of 1."""

    def __init__(
        self, drive: IndexedDrive, horizons: Iterable[float], crop: Crop = "none", first_frame: int = FIRST_SCORED_FRAME
    ) -> None:
        self._drive, self._horizons, self._first_frame = drive, tuple(horizons), first_frame
        self._truth = lru_cache(maxsize=64)(lambda index: Truth(drive.depth(index), drive.camera, crop))
        self._rows: dict[float, dict[int, dict[str, float]]] = defaultdict(dict)

    def add(self, index: int, depth: Images, uncertainty: Images | None = None) -> None:
        """`depth` holds each horizon, and horizon 0 for the copy if the model has it."""
        for horizon in self._horizons:
            if (truth := self._truth_for(index, horizon)) is not None:
                image, interval_m = depth[horizon], uncertainty[horizon] if uncertainty else None
                row = self._rows[horizon][index] = truth.errors(image)
                if 0 in depth:
                    row["copy_abs_rel"] = truth.abs_rel(depth[0])
                if image is not None and interval_m is not None:
                    row["coverage"] = truth.coverage(image, interval_m)

    def extend(self, index: int, more: Callable[[float, Truth], dict[str, float]]) -> None:
        """Further columns for a frame that has been added, from each horizon and its truth."""
        for horizon in self._horizons:
            if (truth := self._truth_for(index, horizon)) is not None:
                self._rows[horizon][index] |= more(horizon, truth)

    def scores_at(self, index: int, horizon_s: float) -> bool:
        return self._truth_for(index, horizon_s) is not None

    def scores(self) -> list[Score]:
        has_copy = any("copy_abs_rel" in row for rows in self._rows.values() for row in rows.values())
        scores = []
        for horizon in self._horizons:
            rows = list(self._rows[horizon].values())
            for index in range(len(self._drive)):
                if index not in self._rows[horizon] and (truth := self._truth_for(index, horizon)) is not None:
                    rows.append(truth.errors(None) | ({"copy_abs_rel": 1.0} if has_copy else {}))
            columns = {column: [row[column] for row in rows if column in row] for column in COLUMNS}
            means = {column: float(np.mean(values)) for column, values in columns.items() if values}
            scores.append(Score(horizon, len(rows), len(self._drive) - len(rows), means))
        return scores

    def _truth_for(self, index: int, horizon_s: float) -> Truth | None:
        if (target := target_frame(self._drive, index, horizon_s, self._first_frame)) is None:
            return None
        truth = self._truth(target)
        return truth if truth.depth_m.size else None
