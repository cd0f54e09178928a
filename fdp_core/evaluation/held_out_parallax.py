"""A stand-in for the lidar: corners triangulated against later frames, which no forecast of that frame has seen."""

from collections import deque
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from fdp_core.drives.base import IndexedDrive, Relabelled
from fdp_core.errors import InputError, NoParallaxError
from fdp_core.forecaster import Forecaster, forecast_drive
from fdp_core.forecasting.forecast import Forecast
from fdp_core.geometry.camera import Camera
from fdp_core.networks.inputs import FrameInput, Preprocessor
from fdp_core.perception.settings import TrafficSettings
from fdp_core.training.data import require_rectified
from fdp_core.training.default.parallax_labels import MAX_DISAGREEMENT, MAX_FRAMES_APART, far_enough, triangulated

_MIN_CORNERS = 30
_JAM_SHARE = TrafficSettings().jam_share
_FARTHEST_M = 200.0


class _Seen(NamedTuple):
    number: int  # of the frame
    frame: FrameInput  # with no pose where that is not in true metres
    guess_m: np.ndarray
    on_traffic: np.ndarray


def with_parallax_truth(drive: IndexedDrive, device: str = "auto") -> IndexedDrive:
    """In the place of its own maps. The shipped model guides the tracking, so every model meets the same truth."""
    if drive.stamps is None:
        raise InputError(f"{drive.name} has no depth maps to score against, and no times to measure parallax by")
    require_rectified([drive])
    forecaster, maps = Forecaster(drive.camera, [0], device=device, adapt="scale"), {}
    window: deque[_Seen] = deque(maxlen=2 * MAX_FRAMES_APART + 1)
    preprocess = Preprocessor(drive.camera, lambda _: (forecaster.view.width, forecaster.view.height))

    def measure(at: int) -> None:
        if (corners := _corners(list(window), at)) is not None:
            maps[window[at].number] = partial(_depth_map, *corners, drive.camera)

    run = forecast_drive(forecaster, drive)
    for frame, forecast in tqdm(run, f"parallax of {drive.name}", len(drive), disable=None, leave=False):
        window.append(_seen(frame.index, preprocess, frame.rgb, forecast))
        if len(window) > MAX_FRAMES_APART:
            measure(len(window) - MAX_FRAMES_APART - 1)
    for at in range(max(len(window) - MAX_FRAMES_APART, 0), len(window)):
        measure(at)
    forecaster.close()
    if not maps:
        raise NoParallaxError(
            f"{drive.name} has no depth maps to score against, and parallax needs a vehicle that moves, "
            "with odometry or a speed, and outside a jam"
        )
    measured = Relabelled(drive, maps, own=False)
    measured.name = f"{drive.name} (parallax)"
    return measured


def _seen(index: int, preprocess: Preprocessor, rgb: np.ndarray, forecast: Forecast) -> _Seen:
    assert forecast.basis is not None
    scene, levelling = forecast.basis.ground.scene, forecast.levelling
    metric = forecast.motion_source in ("odometry", "speed") and not forecast.fault
    frame = preprocess(rgb, forecast.stamp, scene.pose @ forecast.basis.camera_from_scene.T if metric else None)
    traffic = (scene.traffic.velocity_mps.any(0) | (forecast.basis.ground.clouds.object_ids > 0)).astype(np.float32)
    size = frame.view.width, frame.view.height
    traffic = cv2.resize(traffic, size) if levelling is None else levelling(traffic)
    guess_m = cv2.resize(np.fmin(forecast.depth[0], _FARTHEST_M), (size[0] // 2, size[1] // 2))
    return _Seen(index, frame, guess_m, ~(traffic == 0))


def _corners(window: list[_Seen], at: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Places as shares of the picture, and metres. An earlier frame must agree, which shows that they stand still."""
    _, frame, guess_m, on_traffic = window[at]
    before, after = (far_enough(frame, (each.frame for each in way)) for way in (window[:at][::-1], window[at + 1 :]))
    if before is None or after is None or on_traffic.mean() > _JAM_SHARE:
        return None
    earlier, later = triangulated(frame, guess_m, [before, after])
    rows, columns = np.nonzero((np.abs(earlier - later) < MAX_DISAGREEMENT) & ~on_traffic)
    places = (np.column_stack([rows, columns]) + 0.5) / later.shape
    return (places.astype(np.float32), np.exp(later[rows, columns])) if len(rows) >= _MIN_CORNERS else None


def _depth_map(places: np.ndarray, depths_m: np.ndarray, camera: Camera) -> np.ndarray:
    depth_m = np.full((camera.height, camera.width), np.nan, np.float32)
    depth_m[*(places * depth_m.shape).astype(int).T] = depths_m
    return depth_m
