"""Playing one scenario on one stage, and scoring each frame's forecast against the truth."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fdp_core.drives.base import Frame
from fdp_core.drives.synthetic.overlay import Overlay, draw_overlay
from fdp_core.drives.synthetic.world import Box
from fdp_core.evaluation.metrics import Truth
from fdp_core.evaluation.scenarios.catalogue import NEAR_M, Approach, Scenario
from fdp_core.evaluation.scenarios.impact import impact_s
from fdp_core.evaluation.scenarios.stages import RATE_HZ, Stage
from fdp_core.forecaster import Forecaster
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.plans import Plan, planar
from fdp_core.forecasting.vehicle import Vehicle
from fdp_core.geometry.poses import invert, transform
from fdp_core.horizons import frame_at

HORIZONS = (0.0, 1.0)
_SETTLING_S = 0.5  # of the drive: the first frames have no motion
_RANGE_TOLERANCE, _PLACE_TOLERANCE_M = 0.12, 1.0
_PLAN_TIMES_S, _TIME_TOLERANCE_S = np.linspace(0, 3.5, 8), 0.35
_MIN_COVER = 0.3  # of the pixels that a thing shows, as points in the right place
_MIN_SHOWN = 0.5  # of its outline: not behind something else, nor outside the picture
_PATH_HALF_WIDTH_M, _PATH_TOP_M, _FRONT_M, _ALARM_POINTS = 0.9, 2.0, 1.7, 10

type Rows = dict[str, list[float]]  # a value for each scored frame, by column


class _Shown(NamedTuple):
    """The scored box in one frame."""

    depth_m: np.ndarray  # (H, W), NaN where it does not show
    share: float  # of its outline


class Play:
    def __init__(self, scenario: Scenario, stage: Stage, seed: int) -> None:
        self.scenario, self.stage = scenario, stage
        rng = np.random.default_rng([seed, zlib.crc32(f"{scenario.name} {stage.name}".encode())])
        self.boxes = scenario.boxes(Approach(float(stage.along_m[len(stage.frames) - 1]), rng))

    def frames(self) -> Iterator[tuple[Frame, _Shown | None]]:
        own = 2 if self.boxes[0].kind == "car" else 1
        for frame, time_s in zip(self.stage.frames, self.stage.times_s.tolist(), strict=True):
            if (overlay := self._overlay(self.boxes, frame, time_s)) is None:
                yield frame, None
                continue
            depth_m, shows = np.full(frame.rgb.shape[:2], np.nan), (overlay.shown >= 0) & (overlay.shown < own)
            depth_m[overlay.at][shows] = overlay.depth_m[shows]
            alone = overlay if len(self.boxes) == own else self._overlay(self.boxes[:own], frame, time_s)
            share = shows.sum() / max(1, (alone.shown >= 0).sum()) if alone else 0.0
            yield replace(frame, rgb=overlay.over(frame.rgb)), _Shown(depth_m, share) if shows.any() else None

    def driven_on(self, until_s: float) -> Iterator[Frame]:
        """The frames of a synthetic street up to that time, which may be past the scenario's end."""
        assert self.stage.frame_at is not None
        for frame in map(self.stage.frame_at, range(math.ceil(until_s * RATE_HZ))):
            overlay = self._overlay(self.boxes, frame, frame.stamp or 0.0)
            yield frame if overlay is None else replace(frame, rgb=overlay.over(frame.rgb))

    def scores(self, forecaster: Forecaster, odometry: bool) -> Rows:
        forecaster.reset()
        rows: Rows = defaultdict(list)
        played = list(self.frames())
        for index, ((frame, shown), time_s) in enumerate(zip(played, self.stage.times_s.tolist(), strict=True)):
            forecaster.follow(frame.camera, frame.mount)
            images = HORIZONS if self.scenario.sort == "vehicle" else ()
            forecast = forecaster.step(frame.rgb, time_s, frame.pose if odometry else None, images_for=images)
            if time_s >= _SETTLING_S:
                later = frame_at(self.stage.times_s, index, 1.0)
                row = self._row(forecast, index, shown, None if later is None else played[later][1])
                for column, value in row.items():
                    rows[column].append(float(value))
        return rows

    def _row(self, forecast: Forecast, index: int, shown: _Shown | None, later: _Shown | None) -> dict[str, float]:
        scenario, frame, time_s = self.scenario, self.stage.frames[index], float(self.stage.times_s[index])
        assert frame.pose is not None
        now, soon = (np.zeros((0, 3)) if forecast.fault else forecast.obstacles(horizon) for horizon in HORIZONS)
        if scenario.sort == "harmless":
            return {"false_alarm": self._in_path(transform(frame.pose, soon), index) >= _ALARM_POINTS}
        if scenario.sort == "near":
            ahead_m = now[(np.abs(now[:, :2]) < (_PATH_HALF_WIDTH_M, _PATH_TOP_M)).all(1), 2]
            read_m = np.quantile(ahead_m, 0.25) if len(ahead_m) else np.inf
            return {"near_error_m": abs(read_m - NEAR_M)} if index == len(self.stage.frames) - 1 else {}
        if shown is None or shown.share < _MIN_SHOWN or np.isfinite(shown.depth_m[:, [0, -1]]).any():
            return {}
        if not scenario.scored_m[0] <= (range_m := float(np.nanmin(shown.depth_m))) <= scenario.scored_m[1]:
            return {}
        here, there = (self._pose(self.boxes[0], frame, time_s + horizon) for horizon in HORIZONS)
        camera, grid = frame.camera, forecast.camera.halved()
        needed = _MIN_COVER * np.isfinite(shown.depth_m).sum() * (grid.focal / camera.focal) ** 2
        along_m = _RANGE_TOLERANCE * range_m
        row = {
            "seen": self._around(now, here, (along_m, 0.3)) >= needed,
            "placed": self._around(soon, there, (max(along_m, _PLACE_TOLERANCE_M), _PLACE_TOLERANCE_M)) >= needed,
        }
        row |= self._timing(forecast, index)
        if scenario.sort != "thing":
            velocity_mps = (self._pose(self.boxes[0], frame, time_s + 1e-3) - here)[:3, 3] / 1e-3
            row["velocity_error_mps"] = np.linalg.norm((_velocity_near(forecast, here[:3, 3]) - velocity_mps)[::2])
        if scenario.sort == "vehicle" and later is not None:
            row["covered"] = Truth(later.depth_m, camera).coverage(forecast.depth[1], forecast.uncertainty[1])
        return row

    def _timing(self, forecast: Forecast, index: int) -> dict[str, float]:
        """Whether `check` times the contact of a vehicle that keeps its speed, if there would be one."""
        stage, start_s, speed_mps = self.stage, float(self.stage.times_s[index]), self.stage.speed_mps(index)

        def along_m(time_s: float) -> float:
            return stage.along_m[index] + speed_mps * (time_s - start_s)

        span_s = start_s, start_s + _PLAN_TIMES_S[-1] - _TIME_TOLERANCE_S
        if math.isinf(true_s := impact_s(self.boxes[:1], Vehicle(), along_m, span_s) - start_s):
            return {}
        if forecast.fault:
            return {"timed": False}
        roads = np.array([stage.world_from_road(along_m(start_s + time_s)) for time_s in _PLAN_TIMES_S])
        (clearance,) = forecast.check([Plan(_PLAN_TIMES_S, planar(invert(roads[0]) @ roads))])
        return {"timed": abs(clearance.contact_s - true_s) <= _TIME_TOLERANCE_S}

    def _overlay(self, boxes: list[Box], frame: Frame, time_s: float) -> Overlay | None:
        assert frame.pose is not None
        placed = [(box.pose(self.stage.world_from_road, time_s), box) for box in boxes]
        return draw_overlay(self.stage.rays, frame.pose, placed, time_s)

    def _pose(self, box: Box, frame: Frame, time_s: float) -> np.ndarray:
        """camera_from_box."""
        assert frame.pose is not None
        return invert(frame.pose) @ box.pose(self.stage.world_from_road, time_s)

    def _around(self, cloud: np.ndarray, camera_from_box: np.ndarray, slack_m: tuple[float, float]) -> int:
        """The points at the scored box, within that much of its near face and of its sides."""
        (length_m, width_m, height_m), (x, y, z) = self.boxes[0].size_m, transform(invert(camera_from_box), cloud).T
        top_m = height_m / 2 + (0.9 if self.boxes[0].kind == "car" else 0.3)
        at_face = (np.abs(x + length_m / 2) < slack_m[0]) & (np.abs(y) < width_m / 2 + slack_m[1])
        return int(np.sum(at_face & (z < top_m) & (z > -height_m / 2 - 0.3)))

    def _in_path(self, world_points: np.ndarray, index: int) -> int:
        """The points that the vehicle sweeps in the next second."""
        stage, start_m = self.stage, float(self.stage.along_m[index])
        swept = np.zeros(len(world_points), bool)
        for along_m in np.arange(start_m + 0.5, start_m + stage.speed_mps(index) + _FRONT_M):
            x, y, z = transform(invert(stage.world_from_road(along_m)), world_points).T
            swept |= (np.abs(x) <= 0.5) & (np.abs(y) < _PATH_HALF_WIDTH_M) & (z < _PATH_TOP_M)
        return int(swept.sum())


def _velocity_near(forecast: Forecast, position_m: np.ndarray) -> np.ndarray:
    """Of the nearest object. What has none is forecast as standing."""
    nearest = min(forecast.objects, key=lambda each: np.linalg.norm(each.position_m - position_m), default=None)
    if nearest is None or np.linalg.norm(nearest.position_m - position_m) > 2 + 0.2 * position_m[2]:
        return np.zeros(3)
    return nearest.velocity_mps
