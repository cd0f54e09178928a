"""Training batches: labelled frames seen through a random camera. A batch depends on its seed and step alone."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from fdp_core.camera import Camera, Resampler
from fdp_core.drives.base import IndexedDrive
from fdp_core.drives.scene import varied_street
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.errors import InputError
from fdp_core.networks.default import view_geometry
from fdp_core.training.parallax_labels import ParallaxLabelled
from fdp_core.training.processes import own_share
from fdp_core.training.recipe import DefaultRecipe, SampleSettings
from fdp_core.training.sky import find_sky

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
        samples = []
        for own in own_share(rng.spawn(self._recipe.batch_size)):
            image, depth_m, view = _through_random_camera(*self._draw(own), size, settings, own)
            samples.append((_relight(image, own), depth_m[None], view))
        if not samples:
            return None
        images, depths, views = zip(*samples, strict=True)
        return Batch(torch.from_numpy(np.stack(images)), torch.from_numpy(np.stack(depths)), view_geometry(list(views)))

    def _draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, Camera]:
        if rng.random() < self._recipe.samples.synthetic_share:
            rgb, depth_m = _synthetic_frame(int(rng.integers(self._recipe.samples.synthetic_frames)))
            return rgb, depth_m.astype(np.float32), _SYNTHETIC_CAMERA
        drive, index = self._frames[np.searchsorted(self._cumulative, rng.random())]
        rgb, depth_m = drive.frame(index).rgb, drive.depth(index)
        # Corners alone cannot tell an overexposed wall from the sky.
        if isinstance(drive, ParallaxLabelled) and drive.is_triangulated(index):
            return rgb, depth_m, drive.camera
        return rgb, np.where(find_sky(rgb, depth_m, drive.camera.cy), np.float32("inf"), depth_m), drive.camera


@lru_cache(maxsize=1500)
def _synthetic_frame(number: int) -> tuple[np.ndarray, np.ndarray]:
    # Low seeds are left to the demo and the tests.
    drive = SyntheticDrive(varied_street(10_000 + number), _SYNTHETIC_CAMERA, frames=10)
    return drive.frame(number % 10).rgb, drive.depth(number % 10).astype(np.float16)


def _through_random_camera(
    rgb: np.ndarray,
    depth_m: np.ndarray,
    camera: Camera,
    size: tuple[int, int],
    settings: SampleSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, Camera]:
    width, height = size
    focal = np.exp(
        rng.triangular(np.log(settings.focal_px[0]), np.log(settings.focal_px).mean(), np.log(settings.focal_px[1]))
    )
    stretch = np.exp(rng.normal(0, 0.025))
    zoomed = camera.resized(
        round(camera.width * focal * stretch / camera.fx), round(camera.height * focal / stretch / camera.fy)
    )
    left, top = (rng.uniform(min(0, spare), max(0, spare)) for spare in (zoomed.width - width, zoomed.height - height))
    crop_from_zoomed = cv2.getRotationMatrix2D((zoomed.cx, zoomed.cy), rng.normal(0, settings.roll_deg), 1)
    crop_from_zoomed[:, 2] -= (left, top)
    if rng.random() < 0.5:
        crop_from_zoomed[0] = (0, 0, width - 1) - crop_from_zoomed[0]
    crop_from_source = crop_from_zoomed @ zoomed.matrix @ np.linalg.inv(camera.matrix)
    image = Resampler(camera, zoomed.width, zoomed.height)(rgb)
    image = cv2.warpAffine(image, crop_from_zoomed, size, borderMode=cv2.BORDER_REPLICATE)
    labels = cv2.warpAffine(np.nan_to_num(depth_m, posinf=1e6), crop_from_source, size, flags=cv2.INTER_NEAREST)
    labels[labels == 0] = np.nan
    labels[labels == 1e6] = np.inf
    # A principal row off the horizon is what a pitched camera looks like.
    pitch = np.radians(rng.normal(0, settings.pitch_deg)) * (rng.random() < 0.5)
    view = Camera(width, height, zoomed.fx, zoomed.fy, zoomed.cx - left, zoomed.cy - top + focal * pitch)
    return image, labels, view


def _relight(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    saturation = rng.uniform(0.5, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.25))
    levels = levels * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 3)) + rng.normal(0, 0.03)
    rgb = cv2.LUT(cv2.transform(rgb, mixing), np.clip(levels * 255, 0, 255).astype(np.uint8)[None])
    return cv2.GaussianBlur(rgb, (3, 3), rng.uniform(0.3, 0.9)) if rng.random() < 0.2 else rgb
