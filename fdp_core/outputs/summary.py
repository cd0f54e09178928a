"""What a run over drives ends by saying: where the motion came from, how fast it was, and what was wrong."""

from collections import Counter

from fdp_core.drives.base import Frame
from fdp_core.forecasting.forecast import Forecast

_SOURCES = {"odometry": "from odometry", "speed": "from a speed", "images": "from the images", "none": "not known"}


class DriveSummary:
    def __init__(self) -> None:
        self.frames = 0
        self._sources, self._faults, self._warnings = Counter[str](), Counter[str](), Counter[str]()
        self._speeds_mps, self._moving_frames = 0.0, 0

    def add(self, frame: Frame, forecast: Forecast) -> None:
        self.frames += 1
        self._warnings.update(dict.fromkeys((*frame.warnings, *forecast.warnings), 1))
        if forecast.fault:
            self._faults[forecast.fault] += 1
        if forecast.health.clock_jump_s:
            self._warnings["the stamps jumped, so motion is measured anew"] += 1
        if forecast.scene is not None:
            self._sources[forecast.motion_source] += 1
            if forecast.motion_source != "none":
                self._speeds_mps += forecast.scene.ego.speed_mps
                self._moving_frames += 1

    def __str__(self) -> str:
        lines = []
        if self._sources:
            sources = ", ".join(f"{_SOURCES[source]} in {count}" for source, count in self._sources.most_common())
            lines.append(f"Motion, of {self.frames} frames: {sources}.")
        if self._moving_frames:
            mean_mps = self._speeds_mps / self._moving_frames
            lines.append(f"Mean speed: {mean_mps:.1f} m/s ({3.6 * mean_mps:.0f} km/h).")
        lines += [f"Depth is unknown in {count} of {self.frames} frames: {why}." for why, count in self._faults.items()]
        lines += [f"Warning in {count} of {self.frames} frames: {why}." for why, count in self._warnings.items()]
        return "\n".join(lines if self._faults or self._warnings else [*lines, "Nothing was found wrong."])
