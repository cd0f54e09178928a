"""Odometry, twist and tf messages to the camera's pose, or at least its speed, at the time of an image."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, base_from_mounted_camera, invert, pose_at, pose_from_quaternion
from fdp_core.messages.images import stamp_seconds

_KEPT_S, _MAX_SAMPLES = 3.0, 2000
_MAX_EXTRAPOLATION_S = 0.25
_MAX_GAP_S = 0.6
_MAX_FRAMES = 1000


class PoseTrack:
    """One frame's recent poses in its parent."""

    def __init__(self, parent: str) -> None:
        self.parent = parent
        self._stamps: deque[float] = deque(maxlen=_MAX_SAMPLES)
        self._poses: deque[np.ndarray] = deque(maxlen=_MAX_SAMPLES)

    def add(self, stamp: float, pose: np.ndarray) -> None:
        if self._stamps and stamp <= self._stamps[-1]:
            if stamp > self._stamps[-1] - _MAX_EXTRAPOLATION_S:
                return
            self._stamps.clear()  # the clock went back
            self._poses.clear()
        self._stamps.append(stamp)
        self._poses.append(pose)
        while self._stamps[0] < stamp - _KEPT_S:
            self._stamps.popleft()
            self._poses.popleft()

    def at(self, stamp: float) -> np.ndarray | None:
        return pose_at(self._stamps, self._poses, stamp, _MAX_GAP_S, _MAX_EXTRAPOLATION_S)


class EgoSensors:
    """Takes whatever a vehicle publishes of its motion. Values that are no pose raise InputError."""

    def __init__(self, camera_mount: Sequence[float] | None = None, odom_frame: str = "odom") -> None:
        self._mount = base_from_mounted_camera(camera_mount) if camera_mount else None
        self._odom_frame = odom_frame
        self._static: dict[str, tuple[str, np.ndarray]] = {}
        self._moving: dict[str, PoseTrack] = {}
        self._odometry: tuple[str, PoseTrack] | None = None
        self._speed: tuple[float, float] | None = None

    def add_odometry(self, message: Any) -> None:
        base, pose = _frame(message.child_frame_id) or "base_link", message.pose.pose
        odom_from_base = _pose(pose.position, pose.orientation)
        if np.array_equal(odom_from_base, np.eye(4)) and _speed(message.twist.twist):
            # Wheel odometry often fills in the twist alone.
            self._odometry = None
            self.add_twist(message.twist.twist, stamp_seconds(message.header))
            return
        if self._odometry is None or self._odometry[0] != base:
            self._odometry = base, PoseTrack(message.header.frame_id)
        self._odometry[1].add(stamp_seconds(message.header), odom_from_base)

    def add_twist(self, twist: Any, stamp: float) -> None:
        if not math.isfinite(speed := _speed(twist)):
            raise InputError("a twist needs a finite velocity")
        self._speed = stamp, speed

    def add_transforms(self, message: Any, static: bool) -> None:
        for stamped in message.transforms:
            parent, child = _frame(stamped.header.frame_id), _frame(stamped.child_frame_id)
            if (
                child not in self._static
                and child not in self._moving
                and len(self._static) + len(self._moving) >= _MAX_FRAMES
            ):
                raise InputError(f"tf has more than {_MAX_FRAMES} frames")
            pose = _pose(stamped.transform.translation, stamped.transform.rotation)
            if static:
                self._static[child] = parent, pose
                continue
            if child not in self._moving or self._moving[child].parent != parent:
                self._moving[child] = PoseTrack(parent)
            self._moving[child].add(stamp_seconds(stamped.header), pose)

    def at(self, stamp: float, camera_frame: str) -> tuple[np.ndarray | None, float | None]:
        """odom_from_optical if the mounting is known, or else the speed in m/s, or neither."""
        base, track = self._odometry or self._base_in_tf(stamp, camera_frame)
        if track is not None and (odom_from_base := track.at(stamp)) is not None:
            base_from_camera = (
                self._mount if self._mount is not None else self._lookup(base, _frame(camera_frame), stamp)
            )
            if base_from_camera is not None:
                return odom_from_base @ base_from_camera, None
            if (before := track.at(stamp - 0.1)) is not None:
                travel = (invert(before) @ odom_from_base)[:3, 3]
                return None, math.copysign(float(np.linalg.norm(travel)) / 0.1, travel[0])
        fresh = self._speed is not None and abs(stamp - self._speed[0]) <= _MAX_GAP_S
        return None, self._speed[1] if self._speed and fresh else None

    def camera_from(self, frame: str, camera_frame: str) -> np.ndarray | None:
        """The optical frame from another one on the vehicle, through the static transforms."""
        frame, camera_frame = _frame(frame), _frame(camera_frame)
        chain = self._ancestors(frame, 0.0)
        if self._mount is not None and (base := self._odometry[0] if self._odometry else "base_link") in chain:
            return invert(self._mount) @ chain[base]
        # By way of the topmost frame, whose z points up, so that a camera's body frame is known for one.
        top = list(chain)[-1]
        top_from_camera = self._lookup(top, camera_frame, 0.0)
        return None if top_from_camera is None else invert(top_from_camera) @ chain[top]

    def _base_in_tf(self, stamp: float, camera_frame: str) -> tuple[str, PoseTrack | None]:
        """The frame that moves in odom: the one that carries the camera, or failing that the vehicle's usual one."""
        for name in (*self._ancestors(_frame(camera_frame), stamp), "base_link", "base_footprint"):
            if name in self._moving and self._moving[name].parent == self._odom_frame:
                return name, self._moving[name]
        return "", None

    def _lookup(self, base: str, camera: str, stamp: float) -> np.ndarray | None:
        above_base, above_camera = self._ancestors(base, stamp), self._ancestors(camera, stamp)
        for name, ancestor_from_camera in above_camera.items():
            if name in above_base:
                base_from_camera = invert(above_base[name]) @ ancestor_from_camera
                # Many drivers stamp images with the camera's body frame, whose z points up: no use as an optical axis.
                is_body_frame = base != camera and base_from_camera[2, 2] > 0.9 and "optical" not in base
                return base_from_camera @ BODY_FROM_OPTICAL if is_body_frame else base_from_camera
        return None

    def _ancestors(self, frame: str, stamp: float) -> dict[str, np.ndarray]:
        """ancestor_from_frame for the frame itself and each one above it, nearest first."""
        chain = {frame: np.eye(4)}
        while True:
            track = self._moving.get(frame)
            parent, link = self._static.get(frame) or ((track.parent, track.at(stamp)) if track else ("", None))
            if link is None or parent in chain:
                return chain
            chain[parent], frame = link @ chain[frame], parent


def _frame(name: str) -> str:
    return name.lstrip("/")


def _speed(twist: Any) -> float:
    return math.copysign(math.hypot(twist.linear.x, twist.linear.y, twist.linear.z), twist.linear.x)


def _pose(position: Any, rotation: Any) -> np.ndarray:
    return pose_from_quaternion((position.x, position.y, position.z), (rotation.x, rotation.y, rotation.z, rotation.w))
