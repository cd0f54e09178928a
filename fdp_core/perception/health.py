"""Noticing frames that cannot be used: a clock that jumps, and a picture that shows nothing or is frozen."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import cv2
import numpy as np

from fdp_core.errors import StaleFrameError
from fdp_core.networks.inputs import FrameInput
from fdp_core.perception.settings import HealthSettings

_TOP_SHARE = 0.02  # of the picture: more than a clock or a lamp covers
if TYPE_CHECKING:
    from fdp_core.perception.scene import Scene, TrackedObject

_BLACK = "the picture is black"
_FROZEN = "the camera is frozen on one picture"


@dataclass(frozen=True)
class Health:
    fault: str = ""  # why the picture is unusable
    warnings: tuple[str, ...] = ()  # what is degraded, and why, in the same words from frame to frame
    clock_jump_s: float = 0.0  # by how much the stamp jumped, if that cleared the history


@dataclass
class _Still:
    """The last picture that differed from the one before it."""

    frame: FrameInput
    half: np.ndarray  # its grey levels at half the size, which averages the noise out
    speed_mps: float  # at that time
    driven_m: float = 0.0  # since then, by odometry
    checked_s: float = field(init=False)

    def __post_init__(self) -> None:
        self.checked_s = self.frame.stamp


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
        self._still: _Still | None = None

    def fault(self, frame: FrameInput, last: "Scene | None") -> str:
        """Why the picture is unusable, or nothing. `last` is the scene of the frame before."""
        half = cv2.pyrDown(frame.grey.astype(np.float32))
        edges = np.abs(cv2.Laplacian(half, -1))
        frozen = self._frozen(frame, half, edges, last.ego.speed_mps if last else 0.0)
        blind = self._blind(frame, half, edges)
        if blind and blind != _BLACK and last and any(map(self._fills_the_view, last.traffic.objects)):
            return frozen  # a plain wall has no detail either
        return blind or frozen

    def _fills_the_view(self, found: "TrackedObject") -> bool:
        return found.near_m < self._settings.filled_within_m and found.is_ahead

    def _blind(self, frame: FrameInput, half: np.ndarray, edges: np.ndarray) -> str:
        settings, eighth = self._settings, cv2.pyrDown(quarter := cv2.pyrDown(half))
        if (hidden := frame.hidden) is None or hidden.all():
            hidden = np.zeros(half.shape, bool)
        levels = quarter[~hidden[::2, ::2]]
        darkest, brightest = -_top(-levels), _top(levels)
        if brightest - darkest < settings.min_contrast:
            if brightest < settings.black_below:
                return _BLACK
            return "the picture is blank: the camera is blinded or covered"
        # The same edges take four times the share of the smaller picture.
        fine, coarse = _top(edges[~hidden]), _top(np.abs(cv2.Laplacian(eighth, -1))[~hidden[::4, ::4]], 4 * _TOP_SHARE)
        noise = _top(np.abs(cv2.Laplacian(frame.grey, cv2.CV_32F)[::2, ::2][~hidden]))
        if fine < max(settings.min_detail + settings.noise_share * noise, settings.min_sharpness * coarse):
            return "the picture has no detail: the lens is covered or out of focus"
        return ""

    def _frozen(self, frame: FrameInput, half: np.ndarray, edges: np.ndarray, seen_speed_mps: float) -> str:
        settings, still = self._settings, self._still
        if still is None or self._has_changed(half, still.half, edges):
            self._still = _Still(frame, half, seen_speed_mps)
            return ""
        first, unchanged_s = still.frame, frame.stamp - still.frame.stamp
        if frame.pose is not None or frame.speed_mps is not None:
            # A simulator's camera does repeat itself while the vehicle stands, so odometry has the last word.
            driven_m = abs(frame.speed_mps or 0) * (frame.stamp - still.checked_s)
            if frame.pose is not None and first.pose is not None:
                still.driven_m = float(np.linalg.norm(frame.pose[:3, 3] - first.pose[:3, 3]))
            still.driven_m, still.checked_s = still.driven_m + driven_m, frame.stamp
            return (
                _FROZEN + ", or odometry moves while the vehicle stands" if still.driven_m > settings.frozen_m else ""
            )
        braking_m = still.speed_mps**2 / (2 * settings.max_braking_mps2)
        too_sudden = min(braking_m, still.speed_mps * unchanged_s / 2) > settings.frozen_m
        # Sensor noise never lets a working camera give the same bytes twice.
        repeated = unchanged_s > settings.frozen_s and (frame.grey == first.grey).mean() > settings.repeated_share
        return _FROZEN if repeated or (too_sudden and unchanged_s > settings.min_frozen_s) else ""

    def _has_changed(self, half: np.ndarray, before: np.ndarray, edges: np.ndarray) -> bool:
        """By more than noise, or a clock in a corner, can change it."""
        settings = self._settings
        changed = np.count_nonzero(cv2.absdiff(half, before) > settings.changed_levels)
        return changed > min(
            settings.changed_share * half.size, settings.changed_edge_share * (edges > settings.edge_levels).sum()
        )


def _top(values: np.ndarray, share: float = _TOP_SHARE) -> float:
    """What that share of the values reach."""
    index = values.size - 1 - int(share * values.size)
    return float(np.partition(values, index)[index]) if values.size else 0.0
