"""Training batches: labelled frames seen through a random camera. A batch depends on its seed and step alone."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fdp_core.drives.base import IndexedDrive
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import varied_street
from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.networks.default.decoder import view_geometry
from fdp_core.training.default.augmentation import (
    Labelled,
    random_view,
    relit,
    remounted,
    seen_through,
    with_bonnet,
    with_pasted,
)
from fdp_core.training.default.parallax_labels import ParallaxLabelled
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.default.sky import find_sky
from fdp_core.training.processes import own_share

# Taller than any crop, so that synthetic frames teach the sky above and the road below what real ones show.
_SYNTHETIC_CAMERA = Camera(544, 272, 290.0, 290.0, 271.5, 135.5)


class Batch(NamedTuple):
    rgb: Tensor  # (B, H, W, 3) uint8
    depth_m: Tensor  # (B, 1, H, W), NaN where unlabelled, +Inf for the sky
    geometry: Tensor  # (B, 2)


class Batches(torch.utils.data.Dataset[Batch | None]):
    def __init__(self, drives: list[IndexedDrive], recipe: DefaultRecipe) -> None:
        self._recipe = recipe
        self._frames = [(drive, index) for drive in drives for index in range(len(drive)) if drive.has_depth(index)]
        if not self._frames:
            raise InputError("no frame of the training data has a depth map")
        # Neighbouring frames of a sequence teach less than unrelated stills do.
        weights = np.cumsum(
            [1 if drive.stamps is None else recipe.samples.sequence_weight for drive, _ in self._frames]
        )
        self._cumulative = weights / weights[-1]

    def __getitem__(self, step: int) -> Batch | None:
        settings = self._recipe.samples
        rng = np.random.default_rng([self._recipe.seed, step])
        size = settings.crops[rng.integers(len(settings.crops))]
        samples = [self._augmented(size, own) for own in own_share(rng.spawn(self._recipe.batch_size))]
        if not samples:
            return None
        return Batch(
            torch.from_numpy(np.stack([sample.rgb for sample in samples])),
            torch.from_numpy(np.stack([sample.depth_m[None] for sample in samples])),
            view_geometry([sample.camera for sample in samples]),
        )

    def _augmented(self, size: tuple[int, int], rng: np.random.Generator) -> Labelled:
        settings = self._recipe.samples
        synthetic = rng.random() < settings.synthetic_share
        sample = _synthetic(int(rng.integers(settings.synthetic_frames))) if synthetic else self._draw(rng)
        dense = _is_dense(sample)
        if dense and rng.random() < settings.remounted_share:
            sample = remounted(sample, rng.normal(0, settings.height_m))
        view = random_view(sample.camera, size, settings, rng)
        sample = seen_through(sample, view, rng.normal(0, settings.roll_deg), rng.random() < 0.5)
        if dense and rng.random() < settings.pasted_share and _is_dense(donor := self._draw(rng)):
            sample = with_pasted(sample, donor, settings.pasted_zoom, rng)
        if rng.random() < settings.bonnet_share:
            sample = with_bonnet(sample, rng)
        # A principal row off the horizon is what a pitched camera looks like.
        pitch = np.radians(rng.normal(0, settings.pitch_deg)) * (rng.random() < 0.5)
        return Labelled(relit(sample.rgb, rng), sample.depth_m, replace(view, cy=view.cy + view.fy * pitch))

    def _draw(self, rng: np.random.Generator) -> Labelled:
        drive, index = self._frames[np.searchsorted(self._cumulative, rng.random())]
        rgb = drive.frame(index).rgb
        return Labelled(rgb, labels_with_sky(drive, index, rgb), drive.camera)


def _is_dense(sample: Labelled) -> bool:
    return not np.isnan(sample.depth_m).any()


def _synthetic(number: int) -> Labelled:
    rgb, depth_m = _synthetic_frame(number)
    return Labelled(rgb, depth_m.astype(np.float32), _SYNTHETIC_CAMERA)


def labels_with_sky(drive: IndexedDrive, index: int, rgb: np.ndarray) -> np.ndarray:
    depth_m = drive.depth(index)
    # Corners alone cannot tell an overexposed wall from the sky, and dense labels have their own.
    if (isinstance(drive, ParallaxLabelled) and drive.is_triangulated(index)) or not np.isnan(depth_m).any():
        return depth_m
    return np.where(find_sky(rgb, depth_m, drive.camera.cy), np.float32("inf"), depth_m)


@lru_cache(maxsize=1500)
def _synthetic_frame(number: int) -> tuple[np.ndarray, np.ndarray]:
    # Low seeds are left to the demo and the tests.
    drive = SyntheticDrive(varied_street(10_000 + number), _SYNTHETIC_CAMERA, frames=10)
    return drive.frame(number % 10).rgb, drive.depth(number % 10).astype(np.float16)
