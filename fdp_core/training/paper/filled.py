"""Filled depth maps, kept on disk under a hash of what they were made from, so that none is ever stale."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from fdp_core.drives.base import IndexedDrive
from fdp_core.drives.image_files import encode_depth, read_depth
from fdp_core.errors import InputError
from fdp_core.files import cache_folder, write_atomically
from fdp_core.training.paper.levin import fill

_MAX_PIXELS = 600_000  # above KITTI's size, and several times what the networks see
_SKY_M = 200.0


class FilledDepth:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or cache_folder("filled")

    def read(self, drive: IndexedDrive, index: int) -> np.ndarray:
        """Metres for the whole view, filled now if they were not before. All NaN if the map has no measurement."""
        depth_m = np.minimum(drive.depth(index), _SKY_M)
        file, _ = self._ensure(drive, index, depth_m)
        return depth_m if file is None else read_depth(file)

    def prepare(self, drives: list[IndexedDrive], workers: int | None = None) -> tuple[int, int]:
        """Fills every map. Returns how many were filled now, and how many there are."""
        frames = [(drive, index) for drive in drives for index in range(len(drive)) if drive.has_depth(index)]
        if not frames:
            raise InputError("no frame of these drives has a depth map to fill")

        def ensure(drive: IndexedDrive, index: int) -> bool:
            return self._ensure(drive, index, np.minimum(drive.depth(index), _SKY_M))[1]

        # Threads are enough: the solver and the decoders release the interpreter's lock.
        with threadpool_limits(1), ThreadPoolExecutor(workers or os.cpu_count()) as pool:
            results = pool.map(ensure, *zip(*frames, strict=True))
            return sum(tqdm(results, "filling", len(frames), unit="map", disable=None)), len(frames)

    def _ensure(self, drive: IndexedDrive, index: int, depth_m: np.ndarray) -> tuple[Path | None, bool]:
        """The file, or None if there is nothing to fill, and whether it had to be made."""
        if np.isnan(depth_m).all() or not np.isnan(depth_m).any():
            return None, False
        grey, depth_m = _shrink(drive.frame(index).rgb, depth_m)
        key = hashlib.sha256(grey.tobytes() + np.nan_to_num(depth_m).tobytes()).hexdigest()
        file = self.folder / key[:2] / f"{key[2:32]}.png"
        if missing := not file.exists():
            write_atomically(file, encode_depth(fill(grey, depth_m)))
        return file, missing


def _shrink(rgb: np.ndarray, depth_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The grey picture and the mean measurements, on a grid that a direct solve can afford."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    if grey.size <= _MAX_PIXELS:
        return grey, depth_m
    size = [int(side * (_MAX_PIXELS / grey.size) ** 0.5) for side in grey.shape[::-1]]
    grey, total, weight = (
        cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        for image in (grey, np.nan_to_num(depth_m), np.isfinite(depth_m).astype(np.float32))
    )
    return grey, total / np.where(weight > 0, weight, np.float32("nan"))
