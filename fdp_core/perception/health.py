"""Noticing frames that cannot be used: a clock that jumps, and a picture that is black, blank or frozen."""

from dataclasses import dataclass

import cv2
import numpy as np

from fdp_core.errors import StaleFrameError
from fdp_core.networks.inputs import FrameInput
from fdp_core.perception.settings import HealthSettings


@dataclass(frozen=True)
class Health:
    fault: str = ""  # why the picture is unusable
    clock_jump_s: float = 0.0  # by how much the stamp jumped, if that cleared the history
    odometry_jumped: bool = False


class ClockMonitor:
    def __init__(self, settings: HealthSettings) -> None:
        self._settings = settings
        self._stamp: float | None = None
        self._stale_stamp: float | None = None

    def jump_s(self, stamp: float) -> float:
        """0 for a frame that follows on from the last. A late or repeated one raises `StaleFrameError`."""
        last = self._stamp
        if last is not None and stamp <= last:
            # One old frame is late. A second that follows on from it means that time has started again.
            restarted = self._stale_stamp is not None and self._stale_stamp < stamp < last
            if last - stamp <= self._settings.max_lateness_s and not restarted:
                self._stale_stamp = stamp
                raise StaleFrameError(f"a frame stamped {stamp:.3f} s is no newer than the one at {last:.3f} s")
        self._stamp, self._stale_stamp = stamp, None
        return 0.0 if last is None or 0 < stamp - last <= self._settings.max_gap_s else stamp - last


class PictureMonitor:
    def __init__(self, settings: HealthSettings) -> None:
        self._settings = settings
        self._rgb = np.zeros(0, np.uint8)
        self._since_s, self._position = 0.0, np.zeros(3)

    def fault(self, frame: FrameInput) -> str:
        """What is wrong with this frame, or nothing."""
        settings = self._settings
        position = np.full(3, np.nan) if frame.pose is None else frame.pose[:3, 3]
        # Sensor noise never lets a working camera give the same bytes twice.
        if not np.array_equal(frame.rgb, self._rgb):
            self._rgb, self._since_s, self._position = frame.rgb, frame.stamp, position
        levels = cv2.resize(frame.grey, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        levels = np.sort(levels, axis=None, kind="stable")
        darkest, brightest = int(levels[len(levels) // 50]), int(levels[-1 - len(levels) // 50])
        if brightest - darkest < settings.min_contrast:
            if brightest < settings.black_below:
                return "the picture is black"
            return "the picture is blank: the camera is blinded or covered"
        unchanged_s = frame.stamp - self._since_s
        driven_m = np.fmax(np.linalg.norm(position - self._position), abs(frame.speed_mps or 0) * unchanged_s)
        # A simulator's camera does repeat itself while the vehicle stands, so odometry has the last word.
        has_odometry = frame.pose is not None or frame.speed_mps is not None
        frozen = driven_m > settings.frozen_m if has_odometry else unchanged_s > settings.frozen_s
        return "the camera is frozen on one picture" if frozen else ""
