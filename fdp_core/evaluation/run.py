"""Running a forecaster over drives, and scoring it."""

from collections.abc import Container
from functools import partial

import cv2
import numpy as np
from tqdm import tqdm

from fdp_core.drives.base import IndexedDrive
from fdp_core.evaluation.driven_path import DrivenPaths
from fdp_core.evaluation.metrics import Truth
from fdp_core.evaluation.planner import obstacle_scores
from fdp_core.evaluation.protocol import Protocol
from fdp_core.evaluation.scoring import Score, Scorer, pool
from fdp_core.evaluation.warp import plain_warp
from fdp_core.forecaster import Forecaster, forecast_drive
from fdp_core.forecasting.forecast import Forecast
from fdp_core.geometry.poses import invert, transform
from fdp_core.outputs.summary import DriveSummary

_ROAD_USER_RANGE_M, _LEAST_RETURNS = 30.0, 10


def evaluate(
    forecaster: Forecaster,
    drives: list[IndexedDrive],
    horizons: tuple[float, ...],
    protocol: Protocol,
    odometry: bool = True,
    copy: bool = False,
    summary: DriveSummary | None = None,
    sparse: Container[IndexedDrive] = (),
) -> list[tuple[str, list[Score]]]:
    """Each drive's scores. With `copy`, the present stands as the forecast for every horizon.

    The truth of the `sparse` drives is a few corners, which say nothing of obstacles.
    """
    results = []
    with tqdm(desc="scoring", total=sum(map(len, drives)), unit="frame", disable=None, leave=False) as progress:
        for drive in drives:
            parts = []
            for clip in protocol.clips(drive):
                scorer = Scorer(clip, horizons, protocol.crop, protocol.first_frame)
                paths = DrivenPaths(scorer, horizons)
                if any(protocol.scored_frames(clip, horizon) for horizon in horizons):
                    for frame, forecast in forecast_drive(forecaster, clip, odometry, progress.update):
                        if summary is not None:
                            summary.add(frame, forecast)
                        depth = dict.fromkeys((0.0, *horizons), forecast.depth[0]) if copy else forecast.depth
                        scorer.add(frame.index, depth, None if copy else forecast.uncertainty)
                        if forecast.scene is not None and not copy:
                            scorer.extend(frame.index, partial(_network_score, forecast))
                        if forecast.scene is not None and not copy and drive not in sparse:
                            scorer.extend(frame.index, partial(_geometric_scores, forecast))
                            paths.add(frame.index, frame.pose, forecast)
                    paths.finish()
                else:
                    progress.update(len(clip))
                parts.append(scorer.scores())
            results.append((drive.name, pool(parts)))
    return results


def _network_score(forecast: Forecast, horizon_s: float, truth: Truth) -> dict[str, float]:
    if horizon_s or forecast.scene is None:
        return {}
    depth_m = 1 / cv2.resize(1 / forecast.scene.surfaces.guessed_m, None, fx=2, fy=2)
    return {"network_abs_rel": truth.abs_rel(depth_m if forecast.levelling is None else forecast.levelling(depth_m))}


def _geometric_scores(forecast: Forecast, horizon_s: float, truth: Truth) -> dict[str, float]:
    obstacles = np.zeros((0, 3)) if forecast.fault else forecast.obstacles(horizon_s)
    cloud = transform(invert(forecast.motion[horizon_s]), obstacles)
    warped = plain_warp(forecast, horizon_s) if horizon_s and not forecast.fault else forecast.depth[0]
    scores = {"warp_abs_rel": truth.abs_rel(warped), **obstacle_scores(truth.points(), cloud, forecast.camera)}
    return scores if horizon_s or forecast.fault else scores | _road_user_score(forecast, truth)


def _road_user_score(forecast: Forecast, truth: Truth) -> dict[str, float]:
    """The present's error on the road users that were tracked. A thin outline's returns may pass it, so the median."""
    assert forecast.scene is not None
    depth_m, errors = forecast.scene.surfaces.depth_m, []
    for pixels in filter(len, forecast.scene.traffic.pixels):
        own_m = np.full_like(depth_m, np.nan)
        own_m.ravel()[pixels] = depth_m.ravel()[pixels]
        if np.nanmin(own_m, initial=np.inf) < _ROAD_USER_RANGE_M:
            ratios = truth.sample(own_m if forecast.levelling is None else forecast.levelling(own_m)) / truth.depth_m
            if len(ratios := ratios[np.isfinite(ratios)]) >= _LEAST_RETURNS:
                errors.append(np.median(np.abs(ratios - 1)))
    return {"road_user_abs_rel": float(np.mean(errors))} if errors else {}
