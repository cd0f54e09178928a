"""How a camera looks at the road, by its mount or by the direction of travel, and so how its pictures are levelled."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.levelling import levelling_rotation
from fdp_core.geometry.poses import base_from_mounted_camera, is_rigid
from fdp_core.networks.inputs import Preprocessor
from fdp_core.perception.odometry_check import DIRECTION
from fdp_core.perception.scene import Scene
from fdp_core.perception.settings import PitchSettings

type Mount = Sequence[float] | np.ndarray  # x, y, z, roll, pitch, yaw on the vehicle, or the 4x4 base_from_optical


def mount_pose(mount: Mount) -> np.ndarray:
    values = np.array(mount, np.float64)
    if values.ndim == 1:
        return base_from_mounted_camera(values.tolist())
    if not is_rigid(values):
        raise InputError("the mount must be x, y, z, roll, pitch, yaw, or a rigid 4x4 transform")
    return values


class Viewpoint:
    """Its `preprocess` gives level frames, as far as the camera's tilt is known."""

    def __init__(
        self,
        camera: Camera,
        mount: np.ndarray | None,
        mask: np.ndarray | None,
        input_size: Callable[[Camera], tuple[int, int]],
        settings: PitchSettings,
    ) -> None:
        camera.require_plausible()
        self.camera, self.mount, self._mask, self._input_size, self._settings = (
            camera,
            mount,
            mask,
            input_size,
            settings,
        )
        self._pitches: deque[float] = deque(maxlen=settings.frames)
        self._level(self._by_mount(mount))
        self._levelled_by_mount = self.preprocess.levelling is not None

    def takes(self, mount: np.ndarray) -> bool:
        """Whether that mount levels the pictures about as this one does."""
        own, other = self._by_mount(self.mount), self._by_mount(mount)
        if own is None or other is None:
            return own is other
        return bool(np.abs(own - other).max() < self._settings.same_tilt_rad)

    def learn(self, scene: Scene) -> bool:
        """Levels the pictures anew if the scene shows that they are not level. Returns whether it did."""
        levelling = self.preprocess.levelling
        if self._levelled_by_mount and any(DIRECTION in warning for warning in scene.health.warnings):
            self._level(None)  # a mount that is wrong about the direction is no guide to the tilt
        elif (down := self._down(scene)) is not None and levelling_rotation(down) is not None:
            self._level(levelling_rotation(down if levelling is None else levelling.camera_from_level @ down))
        else:
            return False
        self._levelled_by_mount = False
        return True

    def _level(self, camera_from_level: np.ndarray | None) -> None:
        self.preprocess = Preprocessor(self.camera, self._input_size, camera_from_level, self._mask)
        self._pitches.clear()

    @staticmethod
    def _by_mount(mount: np.ndarray | None) -> np.ndarray | None:
        return None if mount is None else levelling_rotation(-mount[2, :3])

    def _down(self, scene: Scene) -> np.ndarray | None:
        """The unit vector that points down in the scene's frame, once a few frames' travel agrees on it."""
        settings, (x, y, z) = self._settings, scene.ego.last_twist[:3]
        usable = scene.ego.source != "none" and not scene.health.fault and abs(z) > settings.min_speed_mps
        if not usable or abs(x) > settings.max_sideways_share * abs(z):
            self._pitches.clear()
            return None
        self._pitches.append(math.atan(-y / z))
        if len(self._pitches) < settings.frames or max(self._pitches) - min(self._pitches) > settings.spread_rad:
            return None
        pitch = sum(self._pitches) / settings.frames
        return np.array([0, math.cos(pitch), math.sin(pitch)])
