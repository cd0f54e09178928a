"""The last few frames, and the camera's motion through them."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from fdp_core.camera import Camera
from fdp_core.motion import EgoMotion
from fdp_core.parallax import NO_PARALLAX, Parallax, refine_pose, triangulate
from fdp_core.poses import exp_twist, invert, log_pose
from fdp_core.tracking import Tracks, estimate_motion, track

_KEPT_S = 0.65
_BASELINE_M = 0.6
_MAX_TRACKED_S, _STANDING_TRACKED_S = 0.45, 0.15
_MIN_BASELINE_M = 0.15
_ROAD_WEIGHT = 6.0  # the road never drives along
_MAX_SPEED_MPS = 100.0
_MAX_SPEED_CHANGE_MPS = (3.0, 15.0)  # at once, and for each second


@dataclass(frozen=True)
class Sighting:
    stamp: float
    grey: np.ndarray
    pose: np.ndarray  # in a frame of our own, which survives odometry that comes and goes
    source: str  # of the motion since the frame before: odometry, speed, images or none


@dataclass(frozen=True)
class Comparison:
    """The newest frame against one a little way back."""

    tracks: Tracks
    earlier_from_now: np.ndarray
    elapsed_s: float
    parallax: Parallax  # empty while standing
    is_metric: bool  # odometry or a speed gave the distance, and not the depth that parallax is to check

    @property
    def baseline_m(self) -> float:
        return float(np.linalg.norm(self.earlier_from_now[:3, 3]))


class History:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._sightings: deque[Sighting] = deque(maxlen=200)
        self._odometry: np.ndarray | None = None
        self._odometry_velocity: np.ndarray | None = None
        self.motion, self.odometry_jumped = EgoMotion(), False

    @property
    def newest(self) -> Sighting:
        return self._sightings[-1]

    def add(
        self,
        stamp: float,
        grey: np.ndarray,
        depth_m: np.ndarray,
        road: np.ndarray,
        odometry: np.ndarray | None,
        speed_mps: float | None,
    ) -> Comparison | None:
        """`depth_m` and `road` are half the size of `grey`. None where the motion is not known."""
        pose, source, comparison = np.eye(4), "none", None
        if self._sightings:
            previous, focal_px = self.newest, self._camera.focal
            elapsed_s = stamp - previous.stamp
            measured = self._odometry_step(odometry, elapsed_s)
            self.odometry_jumped = measured is None and odometry is not None and self._odometry is not None
            step = self._expected_step(elapsed_s, speed_mps) if measured is None else measured
            step_m = float(np.linalg.norm(step[:3, 3]))
            # Waiting gives a standing vehicle no baseline, and only lets traffic get away.
            tracked_s = (
                _MAX_TRACKED_S if step_m / elapsed_s * _MAX_TRACKED_S > 2 * _MIN_BASELINE_M else _STANDING_TRACKED_S
            )
            earlier, *between = self.looking_back(_BASELINE_M - step_m, stamp - tracked_s)
            earlier_from_previous = invert(earlier.pose) @ previous.pose
            tracks, source = track(grey, earlier.grey, depth_m, self._camera, earlier_from_previous @ step), "odometry"
            if measured is None:
                weights = np.where(road[tracks.pixels[:, 1] // 2, tracks.pixels[:, 0] // 2], _ROAD_WEIGHT, 1.0)
                found = estimate_motion(tracks, weights, focal_px, earlier_from_previous @ step)
                # Made rigid again, or each frame would multiply the last one's rounding.
                seen = None if found is None else exp_twist(log_pose(invert(earlier_from_previous) @ found))
                step, source = _visual_step(seen, step, elapsed_s, speed_mps)
            if source == "none":
                self._forget_stale_motion(stamp)
            else:
                noise_mps = 0.06 * self.motion.speed_mps + 0.2 if source == "images" else 0.05
                self.motion.add(previous.stamp, stamp, step, noise_mps)
                is_metric = {source, *(sighting.source for sighting in between)} <= {"odometry", "speed"}
                comparison = self._compare(tracks, earlier_from_previous @ step, stamp - earlier.stamp, is_metric)
            pose = previous.pose @ step
        self._odometry = None if odometry is None else odometry.copy()
        self._sightings.append(Sighting(stamp, grey, pose, source))
        while len(self._sightings) > 2 and self._sightings[0].stamp < stamp - _KEPT_S:
            self._sightings.popleft()
        return comparison

    def looking_back(self, distance_m: float, since_s: float = -np.inf) -> list[Sighting]:
        """From the latest frame that is that far behind, or else the oldest one since then, to the newest."""
        span = [self.newest]
        for sighting in list(self._sightings)[-2::-1]:
            if np.linalg.norm(span[-1].pose[:3, 3] - self.newest.pose[:3, 3]) >= distance_m or sighting.stamp < since_s:
                break
            span.append(sighting)
        return span[::-1]

    def _compare(self, tracks: Tracks, earlier_from_now: np.ndarray, elapsed_s: float, is_metric: bool) -> Comparison:
        focal_px = self._camera.focal
        if np.linalg.norm(earlier_from_now[:3, 3]) < _MIN_BASELINE_M:
            return Comparison(tracks, earlier_from_now, elapsed_s, NO_PARALLAX, is_metric)
        refined = refine_pose(tracks, earlier_from_now, focal_px)
        return Comparison(tracks, refined, elapsed_s, triangulate(tracks, refined, focal_px), is_metric)

    def _odometry_step(self, odometry: np.ndarray | None, elapsed_s: float) -> np.ndarray | None:
        """previous_from_now, unless odometry is missing or has jumped in a way that no vehicle can."""
        before, self._odometry_velocity = self._odometry_velocity, None
        if odometry is None or self._odometry is None:
            return None
        step = invert(self._odometry) @ odometry
        twist = log_pose(step) / elapsed_s
        at_once, per_second = _MAX_SPEED_CHANGE_MPS
        if np.linalg.norm(twist[:3]) > _MAX_SPEED_MPS:
            return None
        if before is not None and np.linalg.norm(twist[:3] - before) > at_once + per_second * elapsed_s:
            return None
        self._odometry_velocity = twist[:3]
        return exp_twist(twist * elapsed_s)  # exactly rigid, whatever rounding the poses came with

    def _expected_step(self, elapsed_s: float, speed_mps: float | None) -> np.ndarray:
        expected = exp_twist(self.motion.twist * elapsed_s)
        if speed_mps is not None:
            expected[:3, 3] = (0, 0, speed_mps * elapsed_s * (-1 if self.motion.twist[2] * speed_mps < -1 else 1))
        return expected

    def _forget_stale_motion(self, stamp: float) -> None:
        """Motion is held through a short blind spell, and no longer."""
        if (
            all(sighting.source == "none" for sighting in self._sightings)
            and stamp - self._sightings[0].stamp > _KEPT_S / 2
        ):
            self.motion = EgoMotion()


def _visual_step(
    seen: np.ndarray | None, expected: np.ndarray, elapsed_s: float, speed_mps: float | None
) -> tuple[np.ndarray, str]:
    """previous_from_now and its source, from what the images show and the speed, as far as there are any."""
    if seen is not None and np.linalg.norm(seen[:3, 3]) > _MAX_SPEED_MPS * elapsed_s:
        seen = None
    if speed_mps is None:
        return (expected, "none") if seen is None else (seen, "images")
    step = expected if seen is None else seen
    seen_m, driven_m = float(np.linalg.norm(step[:3, 3])), abs(speed_mps) * elapsed_s
    # Where traffic hides most of the motion, the direction that the images give is noise.
    step[:3, 3] = step[:3, 3] * driven_m / seen_m if seen_m > 0.3 * driven_m else expected[:3, 3]
    return step, "speed"
