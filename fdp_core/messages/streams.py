"""A topic's recent poses or speeds, and why they may be of no use at an image's time."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.poses import pose_from_quaternion
from fdp_core.messages.transforms import MAX_EXTRAPOLATION_S, MAX_GAP_S, PoseTrack

BLANK_QUATERNIONS = ((0, 0, 0, 1), (1, 0, 0, 0), (0, 0, 0, 0))  # what drivers with no heading leave in the field
_MAX_SPEED_MPS = 100.0  # a faster step is a jump, and says nothing of the heading
_MAX_SIDESLIP = 0.02  # metres aside for each metre ahead, while the heading stays exactly zero
_LEAST_STEP_M = 1e-3
_STEPS_TO_TRUST = 5  # exactly along x, as no receiver's are
_STOPPED_AFTER_S = 1.5  # longer than the period of a GPS receiver


class OdometryTrack(PoseTrack):
    """Poses from a topic. GPS receivers leave the orientation blank, which reads as heading along x."""

    def __init__(self, parent: str, child: str) -> None:
        super().__init__(parent)
        self.child = child  # empty if the messages name none
        self.has_heading, self.speed = True, 0.0
        self._was_blank, self._steps_along_x = False, 0

    def add_fields(self, stamp: float, position: Sequence[float], orientation: Sequence[float], speed: float) -> None:
        pose = pose_from_quaternion(position, orientation if any(orientation) else (0, 0, 0, 1))
        blank = orientation in BLANK_QUATERNIONS
        if not blank or not any(orientation):
            self.has_heading = not blank
        elif self._was_blank:
            self._check_course(pose[:2, 3] - self.poses[-1][:2, 3], stamp - self.stamps[-1])
        self._was_blank, self.speed = blank, abs(speed) if math.isfinite(speed) else 0.0
        self.add(stamp, pose)

    def _check_course(self, step_m: np.ndarray, step_s: float) -> None:
        ahead_m, aside_m = np.abs(step_m)
        if step_s > MAX_GAP_S or not _LEAST_STEP_M < math.hypot(ahead_m, aside_m) < _MAX_SPEED_MPS * step_s:
            return
        self._steps_along_x = self._steps_along_x + 1 if aside_m < 1e-6 * ahead_m else 0
        if aside_m > _MAX_SIDESLIP * ahead_m:
            self.has_heading = False
        elif self._steps_along_x >= _STEPS_TO_TRUST:
            self.has_heading = True


class SpeedTrack:
    """The newest speed. One that has no stamp takes the next image's."""

    def __init__(self) -> None:
        self.received = 0
        self.stamps: deque[float] = deque(maxlen=1)
        self._speed: float | None = None

    def add(self, stamp: float | None, speed: float) -> None:
        if not math.isfinite(speed):
            raise InputError("a twist needs a finite velocity")
        self.received, self._speed = self.received + 1, speed
        self.stamps = deque([] if stamp is None else [stamp], maxlen=1)

    def at(self, stamp: float) -> float | None:
        if self._speed is None:
            return None
        if not self.stamps:
            self.stamps.append(stamp)
        return self._speed if abs(stamp - self.stamps[-1]) <= MAX_GAP_S else None


class StreamTiming:
    """Why a stream has no value at the images' times: it has stopped, or its stamps do not fit theirs."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self.fault, self.stopped = "", False
        self._received, self._heard_at, self._newest, self._offset_s = 0, 0.0, math.nan, math.inf

    def check(self, stamp: float, stream: PoseTrack | SpeedTrack, usable: bool) -> None:
        heard, newest = stream.received != self._received, stream.stamps[-1]
        if usable or (not heard and abs(stamp - self._heard_at) > _STOPPED_AFTER_S):
            self.fault = ""
        elif heard or _is_sparse(stream.stamps):
            cause = self._cause(stamp, stream.stamps)
            self.fault = cause and f"{self._subject} is not used: {cause}"
        if heard:
            self._received, self._heard_at, self._newest = stream.received, stamp, newest
        self.stopped = not usable and abs(stamp - newest) > MAX_EXTRAPOLATION_S

    def _cause(self, stamp: float, stamps: deque[float]) -> str:
        if _is_sparse(stamps):
            return f"its messages are more than {MAX_GAP_S:g} s apart"
        offset_s = stamp - stamps[-1]
        if stamps[-1] == self._newest or (stamps[-1] == 0 and offset_s > MAX_GAP_S):
            return "its stamps do not advance"
        if abs(offset_s) <= MAX_EXTRAPOLATION_S:
            return ""  # it has only just begun
        if abs(offset_s - self._offset_s) > MAX_GAP_S:  # jitter must not change the words
            self._offset_s = offset_s
        side = "behind" if self._offset_s > 0 else "ahead of"
        return f"its stamps are {abs(self._offset_s):.1f} s {side} the images'; are both on one clock?"


def _is_sparse(stamps: deque[float]) -> bool:
    return len(stamps) > 1 and stamps[-1] - stamps[-2] > MAX_GAP_S
