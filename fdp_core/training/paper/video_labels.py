"""Depth for posed video that has none: what the shipped model measures by parallax. These labels are model-made."""

from functools import lru_cache

import cv2
import numpy as np
from tqdm import tqdm

from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.forecaster import Forecaster, forecast_drive

_SKY_M = 200.0


class _Labelled(IndexedDrive):
    def __init__(self, drive: IndexedDrive, labels: dict[int, np.ndarray]) -> None:
        self.name, self.camera, self.stamps = drive.name, drive.camera, drive.stamps
        self._drive, self._labels = drive, labels

    def __len__(self) -> int:
        return len(self._drive)

    def frame(self, index: int) -> Frame:
        return self._drive.frame(index)

    def has_depth(self, index: int) -> bool:
        return index in self._labels or self._drive.has_depth(index)

    def depth(self, index: int) -> np.ndarray:
        if index not in self._labels:
            return self._drive.depth(index)
        return cv2.resize(self._labels[index].astype(np.float32), (self.camera.width, self.camera.height))


@lru_cache(maxsize=256)  # every run of an ablation asks for the same drives
def with_video_labels(drive: IndexedDrive) -> IndexedDrive:
    unlabelled = {index for index in range(len(drive)) if not drive.has_depth(index)}
    if drive.stamps is None or not unlabelled or next(iter(drive)).pose is None:
        return drive
    forecaster, labels = Forecaster(drive.camera, [0], adapt="scale"), {}
    for frame, forecast in tqdm(forecast_drive(forecaster, drive), f"labelling {drive.name}", len(drive), disable=None):
        depth_m = forecast.depth[0][::2, ::2]
        if frame.index in unlabelled and forecast.motion_source == "odometry" and not np.isnan(depth_m).any():
            labels[frame.index] = np.minimum(depth_m, _SKY_M).astype(np.float16)
    forecaster.close()
    return _Labelled(drive, labels)
