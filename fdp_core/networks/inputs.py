"""One frame's input, as the networks and perception take it."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import is_rigid
from fdp_core.geometry.resampling import Resampler


@dataclass(frozen=True)
class FrameInput:
    rgb: np.ndarray  # (H, W, 3) uint8, rectified and at the network's size
    view: Camera  # of that picture
    stamp: float = 0.0  # seconds
    pose: np.ndarray | None = None  # 4x4 odom_from_optical
    speed_mps: float | None = None  # where there is no pose

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)


class Preprocessor:
    """Checks a camera's frames, and resamples them to a network's width and height."""

    def __init__(self, camera: Camera, size: tuple[int, int]) -> None:
        self._resample, self._shape = Resampler(camera, *size), (camera.height, camera.width, 3)
        self.view = self._resample.view

    def __call__(
        self, rgb: np.ndarray, stamp: float = 0.0, pose: np.ndarray | None = None, speed_mps: float | None = None
    ) -> FrameInput:
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.shape != self._shape:
            found = f"{rgb.dtype} {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            raise InputError(f"the frame must be a uint8 array of shape {self._shape}, as calibrated, not {found}")
        if not math.isfinite(stamp):
            raise InputError(f"the stamp must be a time in seconds, not {stamp}")
        if pose is not None and not is_rigid(pose := np.array(pose, np.float64)):
            raise InputError("the pose must be a finite, rigid 4x4 transform")
        if speed_mps is not None and not math.isfinite(speed_mps):
            raise InputError(f"the speed must be finite, not {speed_mps}")
        return FrameInput(self._resample(np.ascontiguousarray(rgb)), self.view, stamp, pose, speed_mps)
