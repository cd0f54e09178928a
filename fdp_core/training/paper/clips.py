"""The paper's training pairs: a clip of frames, and the filled depth at its horizon."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from fdp_core.drives.base import IndexedDrive
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import varied_street
from fdp_core.errors import InputError
from fdp_core.geometry.resampling import Resampler
from fdp_core.horizons import MAX_STAMP_MISS_S, frame_at
from fdp_core.networks.paper.settings import ClipSettings
from fdp_core.training.paper.filled import FilledDepth
from fdp_core.training.paper.recipe import PaperRecipe
from fdp_core.training.paper.video_labels import with_video_labels
from fdp_core.training.processes import own_share

_CACHED_PIXELS = 2**25  # of frames, and as many of depth maps: 0.25 GB
_LOOK_BACK_FRAMES = 256
_SYNTHETIC_PAIRS = 6  # from each drive


class Pair(NamedTuple):
    drive: int
    frames: list[int]
    target: int


class ClipBatch(NamedTuple):
    clip: Tensor  # (B, T, H, W, 3) uint8
    depth_m: Tensor  # (B, 1, H, W), dense and within range
    share: Tensor  # of the whole batch, which other processes have the rest of


def find_pairs(drives: list[IndexedDrive], settings: ClipSettings) -> list[Pair]:
    """Every clip whose frames are all there, and whose horizon has a depth map."""
    pairs = []
    for number, drive in enumerate(drives):
        for index in range(len(drive)):
            if settings.is_baseline:
                if drive.has_depth(index):
                    pairs.append(Pair(number, [index], index))
            elif drive.stamps is not None:
                target = frame_at(drive.stamps, index, settings.horizon_s)
                if target is None or target == index or not drive.has_depth(target):
                    continue
                start = max(0, index - _LOOK_BACK_FRAMES)
                picked, miss_s = settings.pick_clip(drive.stamps[start : index + 1])
                frames = [start + each for each in picked]
                unbroken = (np.diff(drive.stamps[frames[0] : index + 1]) > 0).all() and (np.diff(frames) > 0).all()
                if miss_s <= MAX_STAMP_MISS_S and unbroken:
                    pairs.append(Pair(number, frames, target))
    return pairs


def require_pairs(drives: list[IndexedDrive], settings: ClipSettings) -> list[Pair]:
    if pairs := find_pairs(drives, settings):
        return pairs
    needs = "a depth map"
    if not settings.is_baseline:
        needs = f"{settings.frames} frames {settings.horizon_s:g} s apart, and a depth map as long after the last"
    frames = sum(map(len, drives))
    raise InputError(f"the training data ({len(drives)} drives, {frames} frames) has no usable clip: one needs {needs}")


class Pairs:
    """Reads pairs at the network's size."""

    def __init__(self, drives: list[IndexedDrive], recipe: PaperRecipe, filled: FilledDepth) -> None:
        self._settings, self._filled = recipe.network, filled
        drives = list(map(with_video_labels, drives)) if recipe.video_labels else drives
        self._pairs = require_pairs(drives, recipe.network)
        if recipe.stills and not recipe.network.is_baseline:
            self._pairs += [
                Pair(number, [index] * recipe.network.frames, index)
                for number, drive in enumerate(drives)
                for index in filter(drive.has_depth, range(len(drive) if drive.stamps is None else 0))
            ]
        # The paper's networks know nothing of lenses, so synthetic streets are seen through the real camera.
        camera = drives[self._pairs[0].drive].camera.resized(*(2 * side for side in recipe.network.size))
        frames, rate_hz = recipe.network.frames + _SYNTHETIC_PAIRS, 1 / (recipe.network.horizon_s or 0.1)
        synthetic: list[IndexedDrive] = [
            SyntheticDrive(varied_street(20_000 + number), camera, frames, rate_hz)
            for number in range(recipe.synthetic_drives)
        ]
        self._drives = [*drives, *synthetic]
        self._pairs += [pair._replace(drive=len(drives) + pair.drive) for pair in find_pairs(synthetic, recipe.network)]

    @cached_property
    def _readers(self) -> tuple[Callable[[int, int], np.ndarray], ...]:
        cached = lru_cache(_CACHED_PIXELS // math.prod(self._settings.size))
        return cached(self._read_image), cached(self._read_depth)

    def __getstate__(self) -> dict[str, object]:
        """Each of the loader's workers makes caches of its own."""
        return {name: value for name, value in vars(self).items() if name != "_readers"}

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        pair, (image, depth) = self._pairs[number], self._readers
        return np.stack([image(pair.drive, index) for index in pair.frames]), depth(pair.drive, pair.target)

    def _read_image(self, number: int, index: int) -> np.ndarray:
        drive = self._drives[number]
        return Resampler(drive.camera, *self._settings.size)(drive.frame(index).rgb)

    def _read_depth(self, number: int, index: int) -> np.ndarray:
        depth_m = np.minimum(self._filled.read(self._drives[number], index), self._settings.max_depth_m)
        return cv2.resize(depth_m, self._settings.size, interpolation=cv2.INTER_AREA)


class ClipBatches(torch.utils.data.Dataset[ClipBatch | None]):
    """An epoch has each pair once. A batch depends on the seed and the step alone."""

    def __init__(self, pairs: Pairs, batch_size: int, seed: tuple[int, ...], flip: bool) -> None:
        self._pairs, self._batch_size, self._seed, self._flip = pairs, batch_size, seed, flip
        self.steps_per_epoch = math.ceil(len(pairs) / batch_size)

    def __getitem__(self, step: int) -> ClipBatch | None:
        epoch, place = divmod(step, self.steps_per_epoch)
        rng = np.random.default_rng([*self._seed, epoch])
        order, mirrored = rng.permutation(len(self._pairs)), self._flip & (rng.random(len(self._pairs)) < 0.5)
        numbers = order[place * self._batch_size :][: self._batch_size].tolist()
        clips, depths = [], []
        for number in own_share(numbers):
            clip, depth_m = self._pairs[number]
            if not np.isnan(depth_m).any():  # a map with no measurement cannot be filled
                clips.append(clip[:, :, ::-1] if mirrored[number] else clip)
                depths.append(depth_m[None, :, ::-1] if mirrored[number] else depth_m[None])
        if not clips:
            return None
        clip_batch, depth_batch = (torch.from_numpy(np.array(part)) for part in (clips, depths))
        return ClipBatch(clip_batch, depth_batch, torch.tensor(len(clips) / len(numbers)))
