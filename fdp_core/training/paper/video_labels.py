"""Depth for posed video that has none: what the shipped model measures by parallax. These labels are model-made."""

from functools import lru_cache, partial

import cv2
import numpy as np
from tqdm import tqdm

from fdp_core.drives.base import IndexedDrive, Relabelled
from fdp_core.forecaster import Forecaster, forecast_drive
from fdp_core.geometry.camera import Camera

_SKY_M = 200.0


@lru_cache(maxsize=256)  # every run of an ablation asks for the same drives
def with_video_labels(drive: IndexedDrive) -> IndexedDrive:
    unlabelled = {index for index in range(len(drive)) if not drive.has_depth(index)}
    if drive.stamps is None or not unlabelled or next(iter(drive)).pose is None:
        return drive
    forecaster, labels = Forecaster(drive.camera, [0], adapt="scale"), {}
    for frame, forecast in tqdm(forecast_drive(forecaster, drive), f"labelling {drive.name}", len(drive), disable=None):
        depth_m = forecast.depth[0][::2, ::2]
        if frame.index in unlabelled and forecast.motion_source == "odometry" and not np.isnan(depth_m).any():
            labels[frame.index] = partial(_enlarged, np.minimum(depth_m, _SKY_M).astype(np.float16), drive.camera)
    forecaster.close()
    return Relabelled(drive, labels)


def _enlarged(depth_m: np.ndarray, camera: Camera) -> np.ndarray:
    return cv2.resize(depth_m.astype(np.float32), (camera.width, camera.height))
