"""A picture sheet: for a few frames, what was seen, what then happened, and what each model forecast."""

from contextlib import suppress

import cv2
import numpy as np

from fdp_core.drives.base import Excerpt, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.evaluation.protocol import Protocol
from fdp_core.forecaster import Forecaster, forecast_drive
from fdp_core.geometry.resampling import Resampler
from fdp_core.outputs.pictures import captioned, colour_depth

_ROWS_PER_HORIZON = 4
_PANEL = (416, 144)


class Sheet:
    """Its frames are evenly spaced over those scored, and chosen before any forecast is seen."""

    def __init__(self, drives: list[IndexedDrive], horizons: tuple[float, ...], protocol: Protocol) -> None:
        self._rows: dict[tuple[float, IndexedDrive, int], list[np.ndarray]] = {}  # by horizon, clip and frame
        clips = [clip for drive in drives for clip in protocol.clips(drive)]
        for horizon in horizons:
            scored = [(clip, *frames) for clip in clips for frames in protocol.scored_frames(clip, horizon).items()]
            for row in range(_ROWS_PER_HORIZON if scored else 0):
                clip, index, target = scored[(2 * row + 1) * len(scored) // (2 * _ROWS_PER_HORIZON)]
                with suppress(InputError):  # scoring has named the damaged file already
                    self._rows[horizon, clip, index] = _observed(clip, index, target, horizon)

    def add(self, title: str, forecaster: Forecaster, copy: bool = False, odometry: bool = True) -> None:
        """A column of that forecaster's forecasts, or with `copy`, of its present."""
        for clip, last in {clip: index for _, clip, index in sorted(self._rows, key=lambda row: row[2])}.items():
            for frame, forecast in forecast_drive(forecaster, Excerpt(clip, 0, last + 1), odometry):
                for (horizon, *place), panels in self._rows.items():
                    if place == [clip, frame.index]:
                        picture = colour_depth(forecast.depth[0 if copy else horizon])
                        panels.append(captioned(cv2.resize(picture, _PANEL), title))

    def png(self) -> bytes:
        picture = np.vstack([np.hstack(row) for row in self._rows.values()])
        return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def _observed(clip: IndexedDrive, index: int, target: int, horizon_s: float) -> list[np.ndarray]:
    resample, seen = Resampler(clip.camera, *_PANEL), clip.frame(index)
    # Single returns would vanish from a smaller picture, so the nearest one in each neighbourhood is drawn.
    side = 1 + 2 * (clip.camera.width // _PANEL[0])
    inverse = cv2.dilate(np.nan_to_num(1 / clip.depth(target).clip(max=1e3)), np.ones((side, side), np.uint8))
    truth = resample(colour_depth(1 / np.where(inverse > 0, inverse, np.nan)))
    return [
        captioned(resample(seen.rgb), f"{clip.name} {seen.name}"),
        captioned(resample(clip.frame(target).rgb), f"{horizon_s:g} s later, not observed"),
        captioned(truth, "measured"),
    ]
