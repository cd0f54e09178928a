"""Adaptation with no gradients: the drive's horizon, and one scale from parallax, the camera's height or cars."""

import math
import statistics
from collections import deque

import numpy as np

from fdp_core.adaptation.settings import JITTER_S, ScaleSettings
from fdp_core.geometry.triangulation import Parallax
from fdp_core.perception.builder import Evidence
from fdp_core.perception.fusion import corner_corrections
from fdp_core.perception.settings import PerceptionSettings


class ScaleEstimator:
    """One drive's `log_scale`, to add to the network's log depth, and its `horizon`, as Y / Z."""

    def __init__(
        self, own_horizon: float, camera_height_m: float | None, settings: ScaleSettings, perception: PerceptionSettings
    ) -> None:
        self._own_horizon, self._camera_height_m = own_horizon, camera_height_m
        self._settings, self._perception = settings, perception
        self.reset()

    def reset(self) -> None:
        self._log_scales: deque[float] = deque(maxlen=self._settings.kept_frames)
        self._horizons: deque[float] = deque(maxlen=self._settings.kept_frames)
        self._by_car: dict[int, list[float]] = {}
        self.log_scale, self.horizon = 0.0, self._own_horizon
        self._estimated_s = -math.inf

    def observe(self, stamp: float, evidence: Evidence) -> tuple[Parallax | None, str]:
        """Returns the frame's corners if they are in true metres and fit to learn from, and what is going on."""
        settings, match = self._settings, evidence.match
        if match is None:  # a picture that cannot be tracked shows no road to measure either
            return None, "waiting for odometry"
        moved = match.baseline_m >= settings.min_baseline_m
        # Pairs of frames that overlap say the same thing twice.
        fresh = abs(stamp - self._estimated_s) > match.elapsed_s - JITTER_S
        if moved and fresh:
            self._estimated_s = stamp
            self._follow_horizon(match.earlier_from_now[:3, 3])
        if evidence.parallax is None or not match.is_metric:
            if not (self._camera_height_m or self._log_scales):
                self._follow_cars(evidence.car_heights_m)
            if not self._camera_height_m or (plane := evidence.road.plane) is None:
                return None, "waiting for odometry"
            seen_height_m = max(plane[0], 0.01) / math.hypot(1, *plane[1:])
            self._add(self.log_scale + math.log(self._camera_height_m / seen_height_m))
            return None, "scaling by the camera's height"
        if not moved:
            return None, "waiting for the vehicle to move"
        if len((parallax := evidence.parallax.precise(self._perception.tracking)).depth_m) < settings.min_corners:
            return None, "waiting for something to track"
        if fresh:
            self._follow_scale(parallax, evidence)
        return parallax, "learning"

    def _follow_scale(self, parallax: Parallax, evidence: Evidence) -> None:
        """A wrong scale shows on the road and off it alike. An error that shows on one alone is not the scale's."""
        on_road = parallax.at(evidence.road.mask)
        log_scales = [
            self.log_scale + corner_corrections(parallax.where(kind), evidence.log_depth, self._perception).median
            for kind in (on_road, ~on_road)
            if kind.sum() >= self._settings.min_corners / 4
        ]
        self._add(float(np.median([0, log_scales[0], log_scales[-1]])))

    def _follow_cars(self, heights_m: dict[int, float]) -> None:
        """Most vehicles are cars. Each has one vote, however long it is followed."""
        settings = self._settings
        for track, height_m in heights_m.items():
            if len(own := self._by_car.setdefault(track, [])) < settings.frames_per_car:
                own.append(self.log_scale + math.log(settings.car_height_m / height_m))
        self._by_car = dict(list(self._by_car.items())[-settings.kept_cars :])
        votes = [statistics.median(own) for own in self._by_car.values() if len(own) == settings.frames_per_car]
        if heights_m and len(votes) >= settings.min_cars:
            # As far as they are clearly off: cars differ more than the network errs on a car's camera.
            median, doubt = statistics.median(votes), settings.car_slack + settings.car_sigma / math.sqrt(len(votes))
            self.log_scale = math.copysign(
                min(3 * max(abs(median) - doubt, 0), abs(median), settings.max_log_scale), median
            )

    def _add(self, log_scale: float) -> None:
        settings = self._settings
        self._log_scales.append(float(np.clip(log_scale, -settings.max_log_scale, settings.max_log_scale)))
        self.log_scale = self._agreed(self._log_scales, settings.scale_slack)

    def _follow_horizon(self, travel: np.ndarray) -> None:
        """A vehicle drives towards the horizon, however its camera is pitched."""
        if abs(travel[2]) > self._settings.min_ahead_share * np.linalg.norm(travel):
            self._horizons.append(float(travel[1] / travel[2]) - self._own_horizon)
            self.horizon = self._own_horizon + self._agreed(self._horizons, self._settings.horizon_slack)

    def _agreed(self, estimates: deque[float], slack: float) -> float:
        """Their median, as far as three in four are clearly on its side of zero: a passing lorry changes nothing."""
        if len(estimates) < self._settings.min_frames:
            return 0.0
        ordered = sorted(estimates)
        low, median, high = (ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3))
        return math.copysign(min(3 * max(low - slack, -high - slack, 0), abs(median)), median)
