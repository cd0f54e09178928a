"""Scoring forecasts along the path that was then really driven, as if a planner had given it."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdp_core.errors import InputError
from fdp_core.evaluation.scoring import Scorer
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.plans import Plan, planar
from fdp_core.geometry.poses import invert
from fdp_core.horizons import MAX_HORIZON_S, MAX_STAMP_MISS_S


class _Waiting(NamedTuple):
    number: int  # of the frame
    pose: np.ndarray
    forecast: Forecast


class DrivenPaths:
    """Holds each forecast until the drive has gone on for 2 s."""

    def __init__(self, scorer: Scorer, horizons: Sequence[float]) -> None:
        self._scorer, self._horizons = scorer, [horizon for horizon in horizons if horizon]
        self._waiting: deque[_Waiting] = deque()

    def add(self, index: int, pose: np.ndarray | None, forecast: Forecast) -> None:
        if pose is None or forecast.health.clock_jump_s:
            self.finish()
        if pose is not None:
            self._waiting.append(_Waiting(index, pose, forecast))
        while self._waiting and forecast.stamp - self._waiting[0].forecast.stamp >= MAX_HORIZON_S:
            self._score_first()

    def finish(self) -> None:
        while self._waiting:
            self._score_first()

    def _score_first(self) -> None:
        plan, (index, _, forecast) = self._plan(), self._waiting.popleft()
        if plan is None or forecast.basis is None:
            return
        scored = [each for each in self._horizons if each <= plan.duration_s and self._scorer.scores_at(index, each)]
        depth = Forecast.of(forecast.basis, scored, scored, plan).depth
        self._scorer.extend(
            index, lambda each, truth: {"along_abs_rel": truth.abs_rel(depth[each])} if each in depth else {}
        )
        if plan.duration_s >= MAX_HORIZON_S and not forecast.fault:
            contact = float(math.isfinite(forecast.check([plan.until(MAX_HORIZON_S)])[0].contact_s))
            self._scorer.extend(index, lambda each, _: {} if each else {"false_contact": contact})

    def _plan(self) -> Plan | None:
        """Held for a moment at its end, for stamps that fall a little short."""
        first = self._waiting[0]
        vehicle_from_camera, poses = first.forecast.vehicle_from_camera, np.array([each.pose for each in self._waiting])
        path = planar(vehicle_from_camera @ invert(first.pose) @ poses @ invert(vehicle_from_camera))
        times_s = [each.forecast.stamp - first.forecast.stamp for each in self._waiting]
        try:
            return Plan([*times_s, times_s[-1] + MAX_STAMP_MISS_S], [*path, path[-1]])
        except InputError:  # the poses jump
            return None
