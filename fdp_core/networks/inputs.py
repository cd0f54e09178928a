"""One frame's input, as the networks and perception take it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.levelling import Levelling, level_camera
from fdp_core.geometry.poses import compose, is_rigid
from fdp_core.geometry.resampling import Resampler

DETAIL_PX = 3  # across one pixel of the scene, where the network's input has 2
_HALO_PX = 7  # the network smears a near thing about half as far beyond its outline


@dataclass(frozen=True)
class FrameInput:
    rgb: np.ndarray  # (H, W, 3) uint8, rectified and at the network's size
    view: Camera  # of that picture
    stamp: float = 0.0  # seconds
    pose: np.ndarray | None = None  # 4x4 odom_from_optical
    speed_mps: float | None = None  # where there is no pose
    hidden: np.ndarray | None = None  # (H / 2, W / 2) bool: outside the lens, or under the user's mask
    axis_down: float = 0.0  # Y / Z of the real camera's optical axis, where the view is a levelled one
    detail: np.ndarray | None = None  # (1.5 H, 1.5 W) uint8 grey, for measuring small things
    levelling: Levelling | None = None  # back to the real camera, where the view is a levelled one
    mount: np.ndarray | None = None  # 4x4: the vehicle's base frame from the view's

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)


class Preprocessor:
    """Checks a camera's frames, and resamples them to a network's size: upright, if given camera_from_level."""

    def __init__(
        self,
        camera: Camera,
        input_size: Callable[[Camera], tuple[int, int]],
        camera_from_level: np.ndarray | None = None,
        mask: np.ndarray | None = None,
    ) -> None:
        """`mask` is True where the camera's pictures show the world, at any size with their proportions."""
        seen = camera if camera_from_level is None else level_camera(camera, camera_from_level)
        self._resample = Resampler(camera, *input_size(seen), camera_from_level)
        self.view, self._shape = self._resample.view, (camera.height, camera.width, 3)
        width, height = (side * DETAIL_PX // 2 for side in (self.view.width, self.view.height))
        self._resample_detail = Resampler(camera, width, height, camera_from_level)
        self.levelling, self._axis_down = None, 0.0
        if camera_from_level is not None:
            self.levelling = Levelling(camera.resized(*input_size(camera)), self.view, camera_from_level)
            self._axis_down = float(camera_from_level[2, 1] / camera_from_level[2, 2])
        hidden = self._resample.outside() | (mask is not None and self._masked(mask))
        self._hidden = hidden[::2, ::2] | hidden[1::2, 1::2] if hidden.any() else None

    def __call__(
        self,
        rgb: np.ndarray,
        stamp: float = 0.0,
        pose: np.ndarray | None = None,
        speed_mps: float | None = None,
        mount: np.ndarray | None = None,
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
        if self.levelling is not None:
            turn = compose(self.levelling.camera_from_level, (0, 0, 0))
            pose, mount = (None if each is None else each @ turn for each in (pose, mount))
        halved = self._resample_detail.halved(np.ascontiguousarray(rgb))
        detail = self._resample_detail(cv2.cvtColor(halved, cv2.COLOR_RGB2GRAY))
        return FrameInput(
            self._resample(halved),
            self.view,
            stamp,
            pose,
            speed_mps,
            self._hidden,
            self._axis_down,
            detail,
            self.levelling,
            mount,
        )

    def _masked(self, mask: np.ndarray) -> np.ndarray:
        height, width, _ = self._shape
        if abs(math.log(mask.shape[1] / mask.shape[0] * height / width)) > 0.02:
            raise InputError(f"the mask is {mask.shape[1]}x{mask.shape[0]}, and the pictures are {width}x{height}")
        hidden = cv2.resize(
            np.where(mask, np.uint8(0), np.uint8(255)), (width, height), interpolation=cv2.INTER_NEAREST
        )
        return cv2.dilate(self._resample(hidden), np.ones((_HALO_PX, _HALO_PX), np.uint8)) > 0
