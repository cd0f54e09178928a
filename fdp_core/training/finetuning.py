"""Fitting a model's decoder to one vehicle's recordings. The encoder stays, and so the heads see what they saw."""

import copy
import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from tqdm import tqdm

from fdp_core.adaptation.continual import ContinualAdapter
from fdp_core.adaptation.inner_loop import Learner, take_steps
from fdp_core.adaptation.reprojection import ReprojectionTask, Sample
from fdp_core.adaptation.settings import LearningSettings
from fdp_core.drives.base import IndexedDrive
from fdp_core.errors import InputError
from fdp_core.forecaster import Forecaster, forecast_drive
from fdp_core.geometry.triangulation import NO_PARALLAX
from fdp_core.networks.default.decoder import view_geometry
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import Adapted, Model, PresentDepth
from fdp_core.perception.builder import Evidence

_MAX_FRAMES = 600  # of 0.7 MB each
_LEARNING_RATE, _LEARNING = 6e-4, LearningSettings(anchor_weight=0.1)
_PARALLAX_BESIDE_LIDAR = 0.1  # of a pixel's weight
_MIN_WEIGHT = 200.0  # pixels' worth, for a frame to teach anything
_STEPS_AT_ONCE = 20


def fine_tune(model: Model, drives: Sequence[IndexedDrive], forecaster: Forecaster, steps: int) -> Model:
    """`forecaster` runs that model on a device, with `adapt="scale"`."""
    lessons = _Lessons(forecaster, max(1, -(-sum(map(len, drives)) // _MAX_FRAMES)))
    for drive in tqdm(drives, "measuring", unit="stretch", disable=None, leave=False):
        lessons.add(drive)
    if not lessons.samples:
        raise InputError(
            "there is nothing to learn from: that needs a lidar, or a vehicle that moves, with odometry or a speed"
        )
    network: DefaultNetwork = copy.deepcopy(model.network)
    task = ReprojectionTask(network.decoder.to(forecaster.device), model.adaptation, _LEARNING)
    samples = _anchored(lessons.samples, task)
    learner, rng = Learner(task.base), random.Random(0)
    for done in tqdm(range(0, steps, _STEPS_AT_ONCE), "fitting", unit_scale=_STEPS_AT_ONCE, disable=None, leave=False):
        task.learning_rates = dict.fromkeys(task.base, _LEARNING_RATE * (1 - done / steps))
        batches = rng.choices(samples, k=min(_STEPS_AT_ONCE, steps - done))
        learner = take_steps(learner, task, map(_in_fp32, batches))
    network.settings, weights = network.adapted_weights(
        Adapted(learner.parameters, horizon=float(np.median(lessons.horizons)))
    )
    network.cpu().load_state_dict(weights)
    return replace(model, network=network)


class _Lessons:
    def __init__(self, forecaster: Forecaster, every: int) -> None:
        assert isinstance(forecaster.adapter, ContinualAdapter)
        self._forecaster, self._adapter, self._every = forecaster, forecaster.adapter, every
        self.samples: list[Sample] = []
        self.horizons: list[float] = []

    def add(self, drive: IndexedDrive) -> None:
        heard: list[tuple[FrameInput, PresentDepth, Evidence]] = []
        self._adapter.listener = lambda *each: heard.append(each)
        for frame, _ in forecast_drive(self._forecaster, drive):
            if heard and not frame.index % self._every:
                self._add(*heard[0], drive.depth(frame.index) if drive.has_depth(frame.index) else None, drive)
            heard.clear()
        self._adapter.listener = None

    def _add(
        self,
        frame: FrameInput,
        present: PresentDepth,
        evidence: Evidence,
        lidar_m: np.ndarray | None,
        drive: IndexedDrive,
    ) -> None:
        metric = evidence.match is not None and evidence.match.is_metric and evidence.parallax is not NO_PARALLAX
        log_depth, weight = np.log(evidence.measured_m), evidence.weight**2 * metric
        if lidar_m is not None:
            log_lidar = _in_view(lidar_m, drive, frame)
            measured = np.isfinite(log_lidar)
            log_depth, weight = (
                np.where(measured, log_lidar, log_depth),
                np.where(measured, 1, _PARALLAX_BESIDE_LIDAR * weight),
            )
        if weight.sum() > _MIN_WEIGHT:
            device, horizon = self._forecaster.device, self._adapter.scale.horizon
            labels, weights = (
                torch.tensor(each, dtype=torch.float32, device=device) for each in (log_depth, weight / weight.sum())
            )
            features = [
                level.to(device, torch.float16, copy=True, memory_format=torch.channels_last)
                for level in present.features
            ]
            self.samples.append(
                Sample(features, view_geometry([frame.view], horizon).to(device), labels, weights, labels)
            )
            self.horizons.append(horizon)


def _in_view(depth_m: np.ndarray, drive: IndexedDrive, frame: FrameInput) -> np.ndarray:
    """(h, w): the mean log depth of the returns in each pixel of the scene, or NaN."""
    rows, columns = np.nonzero(np.isfinite(depth_m))
    points, camera = (
        drive.camera.lift(np.column_stack([columns, rows])) * depth_m[rows, columns, None],
        frame.view.halved(),
    )
    x, y, z = (points if frame.levelling is None else points @ frame.levelling.camera_from_level).T
    column, row = np.rint([camera.cx + camera.fx * x / z, camera.cy + camera.fy * y / z]).astype(int)
    inside = (z > 0) & (column >= 0) & (column < camera.width) & (row >= 0) & (row < camera.height)
    pixels, size = (row * camera.width + column)[inside], camera.width * camera.height
    counts = np.bincount(pixels, minlength=size)
    means = np.bincount(pixels, np.log(z[inside]), size) / np.where(counts, counts, np.nan)
    return means.reshape(camera.height, camera.width)


@torch.no_grad()
def _anchored(samples: list[Sample], task: ReprojectionTask) -> list[Sample]:
    """Where nothing was measured the model's own depth holds, at the scale that the measurements have."""
    bases = [task.predict(task.base, _in_fp32(sample)) for sample in samples]
    misses = [(sample.weights * (sample.log_depth - base)).sum() for sample, base in zip(samples, bases, strict=True)]
    log_scale = torch.stack(misses).median()
    return [replace(sample, base=base + log_scale) for sample, base in zip(samples, bases, strict=True)]


def _in_fp32(sample: Sample) -> Sample:
    return replace(sample, features=[level.float() for level in sample.features])
