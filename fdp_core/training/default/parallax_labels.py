"""Depth labels for frames that have poses and no depth map, triangulated against the frames before and after."""

from collections.abc import Iterable
from functools import lru_cache, partial

import cv2
import numpy as np
import torch
from tqdm import tqdm

from fdp_core.drives.base import IndexedDrive, Relabelled
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import invert
from fdp_core.geometry.settings import TrackingSettings
from fdp_core.geometry.triangulation import refine_pose, triangulate
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.inputs import FrameInput, Preprocessor
from fdp_core.networks.protocol import PresentRuntime
from fdp_core.perception.tracking import track

_BASELINE_M = 0.6
MAX_FRAMES_APART = 6
_TRACKING = TrackingSettings(cell_px=4)  # denser than on a vehicle, since there is time
MAX_DISAGREEMENT = 0.15  # in log depth, between the two measurements
_MAX_FARTHER = 1.6  # than the model's guess: beyond it, traffic that drives along is the likelier cause
_MIN_LABELS = 50


type _Labels = tuple[np.ndarray, np.ndarray]  # (N, 2) pixels of the network's view, and (N,) metres


class ParallaxLabelled(Relabelled):
    """A drive with its own depth maps, and sparse ones wherever parallax could fill in."""

    def is_triangulated(self, index: int) -> bool:
        return index in self._maps


def _spread(labels: _Labels, view: Camera, camera: Camera) -> np.ndarray:
    (pixels, depths_m), sparse = labels, np.zeros((view.height, view.width), np.float32)
    sparse[pixels[:, 1], pixels[:, 0]] = depths_m
    # A corner is tracked by its surroundings, so its depth holds for its neighbours too.
    spread = cv2.dilate(sparse, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    spread = cv2.resize(spread, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.where(spread > 0, spread, np.float32("nan"))


def with_parallax_labels(
    drives: list[IndexedDrive], network: DefaultNetwork, device: torch.device, every: int = 1
) -> list[IndexedDrive]:
    """`network` gives tracking its first guess."""
    runtime = network.runtime(device, torch.float32)
    return [drive if drive.stamps is None else _labelled(drive, runtime, network, every) for drive in drives]


def _labelled(drive: IndexedDrive, runtime: PresentRuntime, network: DefaultNetwork, every: int) -> ParallaxLabelled:
    preprocess, labels = Preprocessor(drive.camera, network.settings.input_size), {}

    @lru_cache(maxsize=2 * MAX_FRAMES_APART + 1)
    def read(index: int) -> FrameInput:
        stored = drive.frame(index)
        return preprocess(stored.rgb, pose=stored.pose)

    unlabelled = [index for index in range(0, len(drive), every) if not drive.has_depth(index)]
    for index in tqdm(unlabelled, f"labelling {drive.name}", disable=None):
        frame, indices = read(index), range(len(drive))
        before, after = (
            far_enough(frame, map(read, way[1 : MAX_FRAMES_APART + 1])) for way in (indices[index::-1], indices[index:])
        )
        if before and after and (measured := _measure(frame, runtime(frame).log_depth, [before, after])):
            labels[index] = partial(_spread, measured, preprocess.view, drive.camera)
    return ParallaxLabelled(drive, labels)


def far_enough(frame: FrameInput, others: Iterable[FrameInput]) -> tuple[np.ndarray, np.ndarray] | None:
    """The first of the others with enough of a baseline: its grey picture, and other_from_now."""
    for other in others:
        if frame.pose is None or other.pose is None:
            break
        other_from_now = invert(other.pose) @ frame.pose
        if np.linalg.norm(other_from_now[:3, 3]) >= _BASELINE_M:
            return other.grey, other_from_now
    return None


def triangulated(frame: FrameInput, guess_m: np.ndarray, neighbours: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """(neighbours, H, W): the log depth of the frame's corners against each, and NaN elsewhere."""
    view = frame.view
    logs = np.full((len(neighbours), view.height, view.width), np.nan, np.float32)
    for log, (other, other_from_now) in zip(logs, neighbours, strict=True):
        tracks = track(frame, other, guess_m, other_from_now, _TRACKING)
        pose = refine_pose(tracks, other_from_now, view.focal, _TRACKING)
        pixels, depths_m, *_ = triangulate(tracks, pose, view.focal, _TRACKING).precise(_TRACKING)
        log[pixels[:, 1], pixels[:, 0]] = np.log(depths_m)
    return logs


def _measure(
    frame: FrameInput, log_depth: np.ndarray, neighbours: list[tuple[np.ndarray, np.ndarray]]
) -> _Labels | None:
    view, guess_m = frame.view, np.exp(log_depth.clip(0, 6))
    logs = triangulated(frame, guess_m, neighbours)
    # Near the image's edge a point is out of the later frame's view, and is measured against the earlier one alone.
    depth_m = np.exp(np.where(np.isnan(logs[1]), logs[0], logs.mean(0)))
    plausible = depth_m < _MAX_FARTHER * cv2.resize(guess_m, (view.width, view.height))
    rows, columns = np.nonzero(~(np.abs(logs[0] - logs[1]) > MAX_DISAGREEMENT) & plausible)
    if len(rows) < _MIN_LABELS:
        return None
    return np.column_stack([columns, rows]).astype(np.int16), depth_m[rows, columns]
