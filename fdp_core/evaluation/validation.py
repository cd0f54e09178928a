"""Scoring a model on a few clips while it trains."""

import math

import torch
from tqdm import tqdm

from fdp_core.drives.base import IndexedDrive
from fdp_core.evaluation.metrics import Truth
from fdp_core.evaluation.protocol import paper_protocol
from fdp_core.evaluation.run import evaluate
from fdp_core.evaluation.scoring import pool
from fdp_core.forecaster import Forecaster
from fdp_core.networks.protocol import Model
from fdp_core.training.teaching.labelling import Teacher

_MAX_CLIPS = 16  # few, since every other process waits meanwhile


class Validation:
    def __init__(self, drives: list[IndexedDrive], device: torch.device, horizon_s: float) -> None:
        self._device, self._horizon_s, self._protocol = device, horizon_s, paper_protocol(horizon_s, "none")
        self._protocol.require_scorable(drives, (horizon_s,))
        clips = [clip for drive in drives for clip in self._protocol.clips(drive)]
        clips = [clip for clip in clips if self._protocol.scored_frames(clip, horizon_s)]
        self._clips = clips[:: math.ceil(len(clips) / _MAX_CLIPS)]

    def __call__(self, model: Model, adapting: bool) -> dict[str, float]:
        horizons = (self._horizon_s,)
        forecaster = Forecaster(self._clips[0].camera, horizons, model, str(self._device), "on" if adapting else "off")
        (score,) = pool(scores for _, scores in evaluate(forecaster, self._clips, horizons, self._protocol))
        forecaster.close()
        tqdm.write(f"validation: AbsRel {score.means.get('abs_rel', math.nan):.3f} on {score.frames} frames")
        return score.means


def teacher_abs_rel(teacher: Teacher, drive: IndexedDrive, indices: range) -> float:
    """On those of the frames that have depth maps."""
    scored = filter(drive.has_depth, indices)
    errors = [Truth(drive.depth(index), drive.camera).abs_rel(teacher(drive.frame(index))) for index in scored]
    return sum(errors) / len(errors) if errors else math.nan
