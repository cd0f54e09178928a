"""The focal length of a camera that has no calibration, from how its picture shifts in turns.

In a turn, the picture's sides shift faster than its middle, and the more so the wider the lens. A scene that is nearer
on one side would do the same, so the network's depth has to say that it is not.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import transform
from fdp_core.geometry.settings import TrackingSettings
from fdp_core.geometry.triangulation import Tracks
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import PresentDepth
from fdp_core.perception.tracking import estimate_motion, find_corners

_TRACKING = TrackingSettings(min_corner_strength=2e-4)
_FACTORS = np.geomspace(0.3, 3.3, 17)  # on the focal length that the frames were given
_MIN_SHIFT = 0.009  # of the picture's width, from frame to frame, for a turn
_MAX_SLIP_PX, _SIGMA_PX, _DEPTH_ERROR = 0.5, 0.3, 0.12
_STRETCH_S = 1.0  # frames within it share their errors
_MIN_STRETCHES, _MAX_STRETCHES = 3, 40
_FLOOR = 0.04  # of the estimate: the network's depth may lean to one side all through a drive


class FocalLength(NamedTuple):
    factor: float  # on the focal length that the frames were given
    sigma: float  # a share of that
    turning_s: float


def estimate_focal_length(
    frames: Iterable[FrameInput], network: Callable[[FrameInput], PresentDepth]
) -> FocalLength | None:
    """The frames should be about 0.1 s apart. None if they hold too few turns."""
    stretches: dict[int, np.ndarray] = {}
    for frame, pixels, earlier in _turns(frames):
        present, (x, y) = network(frame), (pixels // 2).T
        depth_m, standing = np.exp(present.log_depth[y, x].clip(0, 5.3)), np.ones(len(x), bool)
        if (found := present.recognition) is not None:
            standing = (found.masks.vehicle + found.masks.person + found.masks.own_vehicle)[y, x] < 0.5
        if (misfits := _misfits(frame.view, pixels[standing], earlier[standing], depth_m[standing])) is not None:
            stretch = int(frame.stamp // _STRETCH_S)
            stretches[stretch] = stretches.get(stretch, 0) + misfits
            if len(stretches) == _MAX_STRETCHES:
                break
    if len(stretches) < _MIN_STRETCHES:
        return None
    table = np.array(list(stretches.values()))
    resampled = [_least(each.sum(0)) for each in np.random.default_rng(0).choice(table, (200, len(table)))]
    best = _least(table.sum(0))
    at_an_end = not np.log(_FACTORS[1]) < best < np.log(_FACTORS[-2])
    sigma = np.inf if at_an_end else float(np.hypot(np.std(resampled), _FLOOR))
    return FocalLength(float(np.exp(best)), sigma, len(table) * _STRETCH_S)


def _turns(frames: Iterable[FrameInput]) -> Iterator[tuple[FrameInput, np.ndarray, np.ndarray]]:
    """Each frame that has shifted sideways, its corners, and where they were in the one before."""
    before = None
    for frame in frames:
        earlier, before = before, frame.grey
        if earlier is None or len(pixels := find_corners(frame.grey, _TRACKING)[0]) < _TRACKING.min_tracks:
            continue
        there, found, _ = cv2.calcOpticalFlowPyrLK(frame.grey, earlier, pixels.astype(np.float32), None, winSize=(9, 9))
        back = cv2.calcOpticalFlowPyrLK(earlier, frame.grey, there, None, winSize=(9, 9))[0]
        kept = (found.ravel() == 1) & (np.hypot(*(back - pixels).T) < _MAX_SLIP_PX)
        if (
            kept.sum() >= _TRACKING.min_tracks
            and abs(np.median((there - pixels)[kept, 0])) > _MIN_SHIFT * frame.view.width
        ):
            yield frame, pixels[kept], there[kept]


def _misfits(view: Camera, pixels: np.ndarray, earlier: np.ndarray, depth_m: np.ndarray) -> np.ndarray | None:
    """For each focal length, how badly the best motion explains the corners."""
    misfits, weights, sigma_px = [], 1 / (1 + (8 / depth_m) ** 2), None
    for factor in _FACTORS.tolist():
        camera = replace(view, fx=view.fx * factor, fy=view.fy * factor)
        tracks, pose = Tracks(pixels, camera.lift(pixels), camera.lift(earlier)[:, :2], depth_m * factor), np.eye(4)
        for _ in range(2):
            if (pose := estimate_motion(tracks, weights, camera.focal, pose, _TRACKING)) is None:
                return None
        moved = transform(pose, tracks.rays * tracks.guess_m[:, None])
        miss_px = camera.focal * np.hypot(*(moved[:, :2] / np.maximum(moved[:, 2:], 0.3) - tracks.earlier).T)
        if sigma_px is None:  # the same for every focal length, or a larger one would look like a better fit
            parallax_px = camera.focal * np.hypot(*tracks.rays[:, :2].T) * abs(pose[2, 3]) / tracks.guess_m
            sigma_px = _SIGMA_PX + _DEPTH_ERROR * parallax_px
        misfits.append(np.log1p((miss_px / sigma_px) ** 2).mean())
    return np.array(misfits)


def _least(misfits: np.ndarray) -> float:
    """The log of the factor at the lowest point of a parabola through the best three."""
    at = np.arange(-1, 2) + np.clip(misfits.argmin(), 1, len(misfits) - 2)
    logs = np.log(_FACTORS[at])
    curve, slope, _ = np.polyfit(logs, misfits[at], 2)
    return float(np.clip(-slope / (2 * max(curve, 1e-9)), logs[0], logs[2]))
