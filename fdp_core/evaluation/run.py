"""Running a forecaster over drives, and scoring it."""

from functools import partial

import numpy as np
from tqdm import tqdm

from fdp_core.drives.base import IndexedDrive
from fdp_core.evaluation.metrics import Truth
from fdp_core.evaluation.planner import obstacle_scores
from fdp_core.evaluation.protocol import Protocol
from fdp_core.evaluation.scoring import Score, Scorer, pool
from fdp_core.evaluation.warp import plain_warp
from fdp_core.forecaster import Forecaster, forecast_drive
from fdp_core.forecasting.forecast import Forecast
from fdp_core.geometry.poses import invert, transform
from fdp_core.outputs.summary import DriveSummary


def evaluate(
    forecaster: Forecaster,
    drives: list[IndexedDrive],
    horizons: tuple[float, ...],
    protocol: Protocol,
    odometry: bool = True,
    copy: bool = False,
    summary: DriveSummary | None = None,
) -> list[tuple[str, list[Score]]]:
    """Each drive's scores. With `copy`, the present stands as the forecast for every horizon."""
    results = []
    with tqdm(desc="scoring", total=sum(map(len, drives)), unit="frame", disable=None, leave=False) as progress:
        for drive in drives:
            parts = []
            for clip in protocol.clips(drive):
                scorer = Scorer(clip, horizons, protocol.crop, protocol.first_frame)
                if any(protocol.scored_frames(clip, horizon) for horizon in horizons):
                    for frame, forecast in forecast_drive(forecaster, clip, odometry, progress.update):
                        if summary is not None:
                            summary.add(frame, forecast)
                        depth = dict.fromkeys((0.0, *horizons), forecast.depth[0]) if copy else forecast.depth
                        scorer.add(frame.index, depth, None if copy else forecast.uncertainty)
                        if forecast.scene is not None and not copy:
                            scorer.extend(frame.index, partial(_geometric_scores, forecast))
                else:
                    progress.update(len(clip))
                parts.append(scorer.scores())
            results.append((drive.name, pool(parts)))
    return results


def _geometric_scores(forecast: Forecast, horizon_s: float, truth: Truth) -> dict[str, float]:
    obstacles = np.zeros((0, 3)) if forecast.fault else forecast.obstacles(horizon_s)
    cloud = transform(invert(forecast.motion[horizon_s]), obstacles)
    warped = plain_warp(forecast, horizon_s) if horizon_s and not forecast.fault else forecast.depth[0]
    return {"warp_abs_rel": truth.abs_rel(warped), **obstacle_scores(truth.points(), cloud, forecast.camera)}
