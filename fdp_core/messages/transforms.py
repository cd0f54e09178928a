"""tf messages as a tree of frames."""

from collections import deque
from typing import Any

import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.poses import invert, pose_at, pose_from_quaternion
from fdp_core.messages.images import stamp_seconds

MAX_GAP_S = 0.6
MAX_EXTRAPOLATION_S = 0.25
_KEPT_S, _MAX_SAMPLES = 3.0, 2000
_MAX_FRAMES = 1000


class PoseTrack:
    """One frame's recent poses in its parent."""

    def __init__(self, parent: str) -> None:
        self.parent = parent
        self.received = 0
        self.stamps: deque[float] = deque(maxlen=_MAX_SAMPLES)
        self.poses: deque[np.ndarray] = deque(maxlen=_MAX_SAMPLES)

    def add(self, stamp: float, pose: np.ndarray) -> None:
        self.received += 1
        if self.stamps and stamp <= self.stamps[-1]:
            if stamp > self.stamps[-1] - MAX_EXTRAPOLATION_S:
                return
            self.stamps.clear()  # the clock went back
            self.poses.clear()
        self.stamps.append(stamp)
        self.poses.append(pose)
        while self.stamps[0] < stamp - _KEPT_S:
            self.stamps.popleft()
            self.poses.popleft()

    def at(self, stamp: float | None) -> np.ndarray | None:
        """With no `stamp`, the newest pose."""
        if stamp is None:
            return self.poses[-1]
        return pose_at(self.stamps, self.poses, stamp, MAX_GAP_S, MAX_EXTRAPOLATION_S)


class TransformTree:
    """`static` and `moving` are keyed by the child frame. With no `stamp`, a moving link is taken at its newest."""

    def __init__(self) -> None:
        self.static: dict[str, tuple[str, np.ndarray]] = {}
        self.moving: dict[str, PoseTrack] = {}

    def add(self, message: Any, static: bool) -> None:
        """Takes every valid transform, and then raises if there was another."""
        refusal = ""
        for stamped in message.transforms:
            try:
                self._add_link(stamped, static)
            except InputError as error:
                refusal = f"{stamped.child_frame_id}: {error}"
        if refusal:
            raise InputError(refusal)

    def lookup(self, target: str, source: str, stamp: float | None = None) -> np.ndarray | None:
        """target_from_source, if the two are linked."""
        above_target = self.ancestors(target, stamp)
        for name, ancestor_from_source in self.ancestors(source, stamp).items():
            if name in above_target:
                return invert(above_target[name]) @ ancestor_from_source
        return None

    def ancestors(self, frame: str, stamp: float | None = None) -> dict[str, np.ndarray]:
        """ancestor_from_frame for the frame itself and each one above it, nearest first."""
        chain = {frame: np.eye(4)}
        while True:
            track = self.moving.get(frame)
            parent, link = self.static.get(frame) or ((track.parent, track.at(stamp)) if track else ("", None))
            if link is None or parent in chain:
                return chain
            chain[parent], frame = link @ chain[frame], parent

    def static_root(self, frame: str) -> str:
        """The topmost frame that this one is fixed to."""
        return next((name for name in self.ancestors(frame) if name not in self.static), frame)

    def _add_link(self, stamped: Any, static: bool) -> None:
        parent, child = frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id)
        if child not in self.static and child not in self.moving and len(self.static) + len(self.moving) >= _MAX_FRAMES:
            raise InputError(f"tf has more than {_MAX_FRAMES} frames")
        position, rotation = stamped.transform.translation, stamped.transform.rotation
        pose = pose_from_quaternion(xyz(position), xyzw(rotation))
        if static:
            self.static[child] = parent, pose
            return
        if child not in self.moving or self.moving[child].parent != parent:
            self.moving[child] = PoseTrack(parent)
        self.moving[child].add(stamp_seconds(stamped.header), pose)


def frame_name(frame_id: str) -> str:
    return frame_id.lstrip("/")  # ROS 1 allowed the slash


def xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def xyzw(quaternion: Any) -> tuple[float, float, float, float]:
    return quaternion.x, quaternion.y, quaternion.z, quaternion.w
