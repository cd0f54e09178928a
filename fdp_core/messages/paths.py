"""Path messages to times and poses in the vehicle's frame."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from fdp_core.errors import InputError
from fdp_core.horizons import MAX_HORIZON_S
from fdp_core.messages.images import stamp_seconds
from fdp_core.messages.transforms import frame_name, xyz, xyzw

_MAX_POSES = 20_000
_TIMED_FROM_S = 0.02  # poses that are stamped closer together have the time at which they were made
_MAX_OFF_PATH_M = 2.0
_HEADING_SPAN_M = 0.5  # a grid planner's path zigzags within less
_TIMES_S = np.linspace(0, MAX_HORIZON_S, 41)


class GivenPath:
    def __init__(self, message: Any) -> None:
        poses = message.poses
        if not 0 < len(poses) <= _MAX_POSES:
            raise InputError(f"a plan needs 1 to {_MAX_POSES} poses, not {len(poses)}")
        self.frame = frame_name(message.header.frame_id or poses[0].header.frame_id)
        self.stamp: float | None = stamp_seconds(message.header) or None
        values = np.array(
            [(stamp_seconds(each.header), *xyz(each.pose.position), *xyzw(each.pose.orientation)) for each in poses]
        )
        if not np.isfinite(values).all():
            raise InputError("a plan's poses must be finite: this one has NaN or infinity")
        stamps, self._places, quaternions = values[:, 0], values[:, 1:4], values[:, 4:]
        self._stamps = stamps if np.ptp(stamps) > _TIMED_FROM_S else None
        if self._stamps is not None and (np.diff(stamps) <= 0).any():
            raise InputError("the stamps of a plan's poses must rise, or else all be the same")
        # Planners such as NavFn give no orientations, or only the goal's.
        oriented = np.linalg.norm(quaternions, axis=1).min() > 0.5 and quaternions[: max(1, len(poses) - 1), :3].any()
        self._headings = Rotation.from_quat(quaternions).apply((1, 0, 0)) if oriented else None

    def ahead(
        self, stamp: float, vehicle_from_path: np.ndarray, speed_mps: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Seconds from that stamp, and x, y and yaw at each."""
        places = self._places @ vehicle_from_path[:2, :3].T + vehicle_from_path[:2, 3]
        along_m = np.append(0, np.cumsum(np.hypot(*np.diff(places, axis=0).T)))
        poses = np.column_stack([places, self._yaws(places, along_m, vehicle_from_path)])
        if self._stamps is not None:
            return _TIMES_S, _by_stamps(self._stamps - stamp, poses)
        if speed_mps is None:
            raise InputError("its poses have no times, and the vehicle's speed is not known")
        return _TIMES_S, _interpolated(_nearest_m(places, along_m) + speed_mps * _TIMES_S, along_m, poses)

    def _yaws(self, places: np.ndarray, along_m: np.ndarray, vehicle_from_path: np.ndarray) -> np.ndarray:
        if self._headings is not None:
            x, y = vehicle_from_path[:2, :3] @ self._headings.T
            return np.unwrap(np.arctan2(y, x))
        before, after = (
            _interpolated(along_m + step_m, along_m, places) for step_m in (-_HEADING_SPAN_M, _HEADING_SPAN_M)
        )
        x, y = (after - before).T
        yaws = np.unwrap(np.arctan2(y, x))
        return yaws + np.pi * (np.cos(yaws[np.hypot(*places.T).argmin()]) < 0)  # a path that leads back is reversed


def _by_stamps(times_s: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Past its end the vehicle goes on as it last moved: a short plan must not hide what lies just beyond it."""
    if times_s[-1] <= 0 or times_s[0] > MAX_HORIZON_S:
        raise InputError(f"its poses are for {times_s[0]:+.1f} to {times_s[-1]:+.1f} s from now")
    if times_s[0] > 0:
        here = (0, 0, 2 * np.pi * np.rint(poses[0, 2] / (2 * np.pi)))
        times_s, poses = np.append(0, times_s), np.vstack([here, poses])
    rates = (poses[-1] - poses[-2]) / (times_s[-1] - times_s[-2]) * (1, 1, 0)
    return _interpolated(_TIMES_S, times_s, poses) + np.outer((_TIMES_S - times_s[-1]).clip(0), rates)


def _nearest_m(places: np.ndarray, along_m: np.ndarray) -> float:
    """How far along the path the vehicle is, where that first comes near it."""
    steps = np.diff(places, axis=0, append=places[-1:])
    lengths_m = np.hypot(*steps.T)
    shares = (-(places * steps).sum(1) / np.maximum(lengths_m, 1e-9) ** 2).clip(0, 1)
    off_m = np.hypot(*(places + shares[:, None] * steps).T)
    if off_m.min() > _MAX_OFF_PATH_M:
        raise InputError(f"it passes more than {_MAX_OFF_PATH_M:g} m from the vehicle")
    first = np.argmax(off_m <= _MAX_OFF_PATH_M)
    nearest = np.where(along_m <= along_m[first] + lengths_m[first] + 2 * _MAX_OFF_PATH_M, off_m, np.inf).argmin()
    return float(along_m[nearest] + shares[nearest] * lengths_m[nearest])


def _interpolated(at: np.ndarray, known_at: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(at, known_at, column) for column in rows.T])
