"""Odometry, twist and tf messages to the camera's pose, or at least its speed, at the time of an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, base_from_mounted_camera, compose, invert
from fdp_core.messages.axes import Axes, camera_axes, frame_from_rectified
from fdp_core.messages.images import stamp_seconds
from fdp_core.messages.streams import BLANK_QUATERNIONS, OdometryTrack, SpeedTrack, StreamTiming
from fdp_core.messages.transforms import (
    PoseTrack,
    TransformTree,
    frame_name,
    xyz,
    xyzw,
)

ODOMETRY = "nav_msgs/msg/Odometry"
TWISTS = ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/TwistWithCovarianceStamped")
POSES = ("geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
MOTION_TYPES = (
    ODOMETRY,
    *TWISTS,
    *POSES,
    "geometry_msgs/msg/TransformStamped",
    "geometry_msgs/msg/Twist",
    "geometry_msgs/msg/TwistWithCovariance",
    "geometry_msgs/msg/Vector3Stamped",
    "std_msgs/msg/Float32",
    "std_msgs/msg/Float64",
)

_VEHICLE_FRAMES = ("base_link", "base_footprint")
_SPEED_SPAN_S = 0.1
_MOUNT_TOLERANCE = 0.035  # metres, or radians
_AT_THE_CAMERA_M = 0.1


@dataclass(frozen=True)
class EgoState:
    """`optical` is the forecaster's frame: that of the rectified view."""

    pose: np.ndarray | None  # odom_from_optical
    speed: float | None  # m/s, where there is no pose
    mount: np.ndarray | None  # base_from_optical
    frame_from_optical: np.ndarray  # to the frame that the image names
    warnings: tuple[str, ...]
    base: str  # the frame that `mount` is in


class EgoSensors:
    """Takes whatever a vehicle publishes of its motion. Values that are no pose raise InputError."""

    def __init__(
        self, camera_mount: Sequence[float] | None = None, odom_frame: str = "odom", tree: TransformTree | None = None
    ) -> None:
        """Several cameras may share one `tree`."""
        self._given_mount = base_from_mounted_camera(camera_mount) if camera_mount else None
        self._odom_frame = frame_name(odom_frame)
        self._tree = tree or TransformTree()
        self._odometry: OdometryTrack | None = None
        self._speeds = SpeedTrack()
        self._pose_timing, self._speed_timing = StreamTiming("odometry"), StreamTiming("the speed")
        self._mount: np.ndarray | None = None

    def add_odometry(self, message: Any) -> None:
        """Takes any of MOTION_TYPES."""
        stamp = stamp_seconds(message.header) if hasattr(message, "header") else None
        if stamp is None or not (hasattr(message, "pose") or hasattr(message, "transform")):
            self._speeds.add(stamp, _speed(message))
            return
        if hasattr(message, "transform"):
            position, orientation = xyz(message.transform.translation), xyzw(message.transform.rotation)
        else:
            pose = _innermost(message, "pose")
            position, orientation = xyz(pose.position), xyzw(pose.orientation)
        speed = _speed(message) if hasattr(message, "twist") else 0.0
        if speed and not any(position) and orientation in BLANK_QUATERNIONS:
            self._odometry = None  # wheel odometry often fills in the twist alone
            self._speeds.add(stamp, speed)
            return
        child, odometry = frame_name(getattr(message, "child_frame_id", "")), self._odometry
        if odometry is None or odometry.child != child:
            odometry = OdometryTrack(message.header.frame_id, child)
        odometry.add_fields(stamp, position, orientation, speed)
        self._odometry = odometry

    def add_transforms(self, message: Any, static: bool) -> None:
        self._tree.add(message, static)

    def state(self, stamp: float, frame_id: str, camera: Camera) -> EgoState:
        """For each image in turn, with the stamp and the frame of its header."""
        frame = frame_name(frame_id)
        pose, speed = self.at(stamp, frame)
        axes, rectification = self._axes(frame), self._rectification(camera)
        warnings = self._motion_warnings(stamp, frame, pose is not None, speed is not None)
        if axes.ambiguous:
            warnings.append(
                f"{frame} is taken as the optical frame of a camera that faces left: "
                "if it is the body frame of one on its side, give camera_mount"
            )
        return EgoState(
            None if pose is None else pose @ rectification,
            speed,
            self._steady_mount(frame, axes, rectification),
            self._frame_from_optical(frame, axes, camera),
            tuple(warnings),
            (self._vehicle(frame) if self._given_mount is None else None) or self._base(),
        )

    def at(self, stamp: float, frame: str) -> tuple[np.ndarray | None, float | None]:
        """odom_from_optical, before rectification, if the mounting is known. Or else the speed in m/s, or neither."""
        base, track = self._source(frame)
        if track is not None and (odom_from_base := track.at(stamp)) is not None:
            headless = track if isinstance(track, OdometryTrack) and not track.has_heading else None
            if headless is None and (mount := self._from_optical(base, frame, stamp)) is not None:
                return odom_from_base @ mount, None
            if headless is not None and headless.speed:
                return None, headless.speed
            if (before := track.at(stamp - _SPEED_SPAN_S)) is not None:
                travel = (invert(before) @ odom_from_base)[:3, 3]
                speed = float(np.linalg.norm(travel)) / _SPEED_SPAN_S
                return None, speed if headless else math.copysign(speed, travel[0])
        return None, self._speeds.at(stamp)

    def camera_from(self, sensor: str, frame_id: str, camera: Camera) -> np.ndarray | None:
        """The rectified optical frame from that of another sensor on the vehicle."""
        sensor, frame = frame_name(sensor), frame_name(frame_id)
        if self._given_mount is not None and (base_from_sensor := self._tree.lookup(self._base(), sensor)) is not None:
            return invert(self._given_mount @ self._rectification(camera)) @ base_from_sensor
        if (frame_from_sensor := self._tree.lookup(frame, sensor)) is None:
            return None
        return invert(self._frame_from_optical(frame, self._axes(frame), camera)) @ frame_from_sensor

    def camera_from_fixed(self, fixed: str, stamp: float, frame_id: str, camera: Camera) -> np.ndarray | None:
        """The rectified optical frame at that time, from a frame that stays behind, such as odom or map."""
        frame = frame_name(frame_id)
        track, pose = self._source(frame)[1], self.at(stamp, frame)[0]
        if track is None or pose is None:
            return None
        # The newest map to odom: it changes slowly, and is often stamped ahead.
        odom_from_fixed = self._tree.lookup(frame_name(track.parent), fixed)
        return None if odom_from_fixed is None else invert(pose @ self._rectification(camera)) @ odom_from_fixed

    def rides_along(self, other: str, frame_id: str) -> bool:
        """Whether that frame is fixed to the vehicle."""
        roots = {self._tree.static_root(name) for name in (frame_name(frame_id), self._base())}
        return self._tree.static_root(other) in roots

    def _base(self) -> str:
        """The frame that camera_mount is given in."""
        return (self._odometry.child if self._odometry else "") or "base_link"

    def _source(self, frame: str) -> tuple[str, PoseTrack | None]:
        """The frame that moves in odom, and its poses."""
        if self._odometry is not None:
            return self._odometry.child or self._vehicle(frame) or "base_link", self._odometry
        for name in (*self._tree.ancestors(frame), *_VEHICLE_FRAMES):
            if self._moves_in_odom(name):
                return name, self._tree.moving[name]
        return "", None

    def _vehicle(self, frame: str) -> str | None:
        """A frame above the camera's whose x points ahead and whose z up."""
        above = list(self._tree.ancestors(frame))[1:]
        candidates = [name for name in above if name.endswith(_VEHICLE_FRAMES)]
        candidates += [name for name in above if self._moves_in_odom(name)]
        candidates += [name for name in (self._base(), self._tree.static_root(frame)) if name in above]
        return next((name for name in candidates if "optical" not in name), None)

    def _moves_in_odom(self, name: str) -> bool:
        return name in self._tree.moving and self._tree.moving[name].parent == self._odom_frame

    def _vehicle_from(self, frame: str) -> np.ndarray | None:
        vehicle = self._vehicle(frame)
        return None if vehicle is None else self._tree.lookup(vehicle, frame)

    def _axes(self, frame: str) -> Axes:
        return camera_axes(frame, self._tree, self._vehicle_from(frame), self._given_mount)

    def _rectification(self, camera: Camera) -> np.ndarray:
        """What follows the mounting. camera_mount is the camera's own place, so it takes no offset from P."""
        pose = frame_from_rectified(camera)
        return pose if self._given_mount is None else compose(pose[:3, :3], (0, 0, 0))

    def _frame_from_optical(self, frame: str, axes: Axes, camera: Camera) -> np.ndarray:
        if self._given_mount is not None and frame == self._base():
            return self._given_mount @ self._rectification(camera)
        return axes.frame_from_optical @ frame_from_rectified(camera)

    def _from_optical(self, base: str, frame: str, stamp: float) -> np.ndarray | None:
        if self._given_mount is not None:
            return self._given_mount
        base_from_frame = self._tree.lookup(base, frame, stamp)
        return None if base_from_frame is None else base_from_frame @ self._axes(frame).frame_from_optical

    def _steady_mount(self, frame: str, axes: Axes, rectification: np.ndarray) -> np.ndarray | None:
        if self._given_mount is not None:
            return self._given_mount @ rectification
        if (vehicle_from_frame := self._vehicle_from(frame)) is None:
            return None
        mount = vehicle_from_frame @ axes.frame_from_optical @ rectification
        offset = mount - BODY_FROM_OPTICAL
        if np.abs(offset[:3, :3]).max() < _MOUNT_TOLERANCE and np.linalg.norm(offset[:3, 3]) < _AT_THE_CAMERA_M:
            return None  # only the camera's own housing, which says nothing of the vehicle
        # A new mount restarts the forecaster, so one that trembles in /tf is held.
        if self._mount is None or np.abs(mount - self._mount).max() > _MOUNT_TOLERANCE:
            self._mount = mount
        return self._mount

    def _motion_warnings(self, stamp: float, frame: str, has_pose: bool, has_speed: bool) -> list[str]:
        has_motion = has_pose or has_speed
        track, speeds = self._source(frame)[1], self._speeds
        streams = []
        if track is not None:
            self._pose_timing.check(stamp, track, usable=has_pose or track.at(stamp) is not None)
            streams.append(self._pose_timing)
        if speeds.stamps:
            self._speed_timing.check(stamp, speeds, usable=has_motion)
            streams.append(self._speed_timing)
        warnings = [stream.fault for stream in streams if stream.fault]
        if self._odometry is not None and not self._odometry.has_heading:
            warnings.append("odometry has positions but no orientation, so it gives only the speed")
        if has_motion:
            return warnings
        if not warnings and any(stream.stopped for stream in streams):
            warnings.append("odometry has stopped, so motion comes from the images")
        if track is None and (links := self._unused_links(frame)):
            warnings.append(
                f"tf does not move the camera in the frame {self._odom_frame}, but has {', '.join(links[:4])}: "
                "set odom_frame to the fixed one"
            )
        return warnings

    def _unused_links(self, frame: str) -> list[str]:
        """What moves in tf, other than the vehicle's own joints and the node's forecasts."""
        tree, links = self._tree, []
        for child, track in tree.moving.items():
            above = list(tree.ancestors(track.parent))
            if tree.static_root(frame) not in above and not any(name.endswith(_VEHICLE_FRAMES) for name in above):
                links.append(f"{track.parent} -> {child}")
        return sorted(links)


def _innermost(message: Any, field: str) -> Any:
    """Stamped and WithCovariance messages wrap a field in another of the same name."""
    while hasattr(message, field):
        message = getattr(message, field)
    return message


def _speed(message: Any) -> float:
    if hasattr(message, "data"):
        return float(message.data)
    if hasattr(message, "vector"):  # as GPS receivers give it, in axes that are not the vehicle's
        return math.hypot(*xyz(message.vector))
    velocity = xyz(_innermost(message, "twist").linear)
    return math.copysign(math.hypot(*velocity), velocity[0])
