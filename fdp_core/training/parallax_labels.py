"""Depth labels for frames that have poses and no depth map, triangulated against the frames before and after."""

from functools import lru_cache

import cv2
import numpy as np
import torch
from tqdm import tqdm

from fdp_core.camera import Resampler
from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.networks.default import DefaultNetwork, view_geometry
from fdp_core.networks.inference import InferenceNetwork
from fdp_core.parallax import refine_pose, triangulate
from fdp_core.poses import invert
from fdp_core.tracking import track

_BASELINE_M = 0.6
_MAX_FRAMES_APART = 6
_CELL_PX = 4
_MAX_DISAGREEMENT = 0.15  # in log depth, between the two measurements
_MAX_FARTHER = 1.6  # than the model's guess: beyond it, traffic that drives along is the likelier cause
_MIN_LABELS = 50


class ParallaxLabelled(IndexedDrive):
    """A drive with its own depth maps, and sparse ones wherever parallax could fill in."""

    def __init__(self, drive: IndexedDrive, network: InferenceNetwork, size: tuple[int, int], every: int) -> None:
        self.name, self.camera, self.stamps = drive.name, drive.camera, drive.stamps
        self._drive, self._network = drive, network
        self._resample = Resampler(drive.camera, *size)
        self._frame = lru_cache(maxsize=2 * _MAX_FRAMES_APART + 1)(drive.frame)
        unlabelled = [index for index in range(0, len(drive), every) if not drive.has_depth(index)]
        measured = (
            (index, self._measure(index)) for index in tqdm(unlabelled, f"labelling {drive.name}", disable=None)
        )
        self._labels = {index: labels for index, labels in measured if labels is not None}

    def __len__(self) -> int:
        return len(self._drive)

    def frame(self, index: int) -> Frame:
        return self._drive.frame(index)

    def has_depth(self, index: int) -> bool:
        return index in self._labels or self._drive.has_depth(index)

    def is_triangulated(self, index: int) -> bool:
        return index in self._labels

    def depth(self, index: int) -> np.ndarray:
        if index not in self._labels:
            return self._drive.depth(index)
        view, (pixels, depths_m) = self._resample.view, self._labels[index]
        sparse = np.zeros((view.height, view.width), np.float32)
        sparse[pixels[:, 1], pixels[:, 0]] = depths_m
        # A corner is tracked by its surroundings, so its depth holds for its neighbours too.
        spread = cv2.dilate(sparse, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        spread = cv2.resize(spread, (self.camera.width, self.camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
        return np.where(spread > 0, spread, np.float32("nan"))

    def _measure(self, index: int) -> tuple[np.ndarray, np.ndarray] | None:
        neighbours = [found for direction in (-1, 1) if (found := self._neighbour(index, direction))]
        if len(neighbours) < 2:
            return None
        view, rgb = self._resample.view, self._resample(self._frame(index).rgb)
        log_depth = self._network(rgb, view_geometry([view]))[1]
        guess_m = np.exp(log_depth.clip(0, 6))
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        logs = np.full((2, view.height, view.width), np.nan, np.float32)
        for log, (other, other_from_now) in zip(logs, neighbours, strict=True):
            tracks = track(grey, other, guess_m, view, other_from_now, _CELL_PX)
            pose = refine_pose(tracks, other_from_now, view.focal)
            pixels, depths_m, *_ = triangulate(tracks, pose, view.focal).precise()
            log[pixels[:, 1], pixels[:, 0]] = np.log(depths_m)
        # Near the image's edge a point is out of the later frame's view, and has the earlier one's word alone.
        depth_m = np.exp(np.where(np.isnan(logs[1]), logs[0], logs.mean(0)))
        plausible = depth_m < _MAX_FARTHER * cv2.resize(guess_m, (view.width, view.height))
        rows, columns = np.nonzero(~(np.abs(logs[0] - logs[1]) > _MAX_DISAGREEMENT) & plausible)
        if len(rows) < _MIN_LABELS:
            return None
        return np.column_stack([columns, rows]).astype(np.int16), depth_m[rows, columns]

    def _neighbour(self, index: int, direction: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The nearest frame that way with enough of a baseline: its grey picture, and other_from_now."""
        pose = self._frame(index).pose
        for other in range(index + direction, index + direction * (_MAX_FRAMES_APART + 1), direction):
            if pose is None or not 0 <= other < len(self) or (other_pose := self._frame(other).pose) is None:
                break
            other_from_now = invert(other_pose) @ pose
            if np.linalg.norm(other_from_now[:3, 3]) >= _BASELINE_M:
                return cv2.cvtColor(self._resample(self._frame(other).rgb), cv2.COLOR_RGB2GRAY), other_from_now
        return None


def with_parallax_labels(
    drives: list[IndexedDrive], network: DefaultNetwork, device: torch.device, every: int = 1
) -> list[IndexedDrive]:
    guesser = InferenceNetwork(network, device, torch.float32)
    return [
        drive
        if drive.stamps is None
        else ParallaxLabelled(drive, guesser, network.settings.input_size(drive.camera), every)
        for drive in drives
    ]
