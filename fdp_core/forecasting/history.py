"""The last few frames, and the camera's motion through them."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from fdp_core.camera import Camera
from fdp_core.motion import EgoMotion
from fdp_core.poses import exp_twist, invert, log_pose
from fdp_core.tracking import estimate_motion, lift, track

_KEPT_S = 0.65
_MAX_SPEED_MPS = 100.0
_MAX_SPEED_CHANGE_MPS = (3.0, 15.0)  # at once, and for each second


@dataclass(frozen=True)
class Sighting:
    stamp: float
    grey: np.ndarray
    pose: np.ndarray  # in a frame of our own, which survives odometry that comes and goes
    source: str  # of the motion since the frame before: odometry, speed, images or none


class History:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._sightings: deque[Sighting] = deque(maxlen=200)
        self._odometry: np.ndarray | None = None
        self._odometry_velocity: np.ndarray | None = None
        self.motion = EgoMotion()

    @property
    def newest(self) -> Sighting:
        return self._sightings[-1]

    def add(
        self, stamp: float, grey: np.ndarray, depth_m: np.ndarray, odometry: np.ndarray | None, speed_mps: float | None
    ) -> None:
        pose, source = np.eye(4), "none"
        if self._sightings:
            previous = self.newest
            elapsed_s = stamp - previous.stamp
            step, source = self._odometry_step(odometry, elapsed_s), "odometry"
            if step is None:
                step, source = self._visual_step(grey, depth_m, elapsed_s, speed_mps)
            if source == "none":
                self._forget_stale_motion(stamp)
            else:
                self.motion.add(
                    previous.stamp, stamp, step, 0.06 * self.motion.speed_mps + 0.2 if source == "images" else 0.05
                )
            pose = previous.pose @ step
        self._odometry = None if odometry is None else odometry.copy()
        self._sightings.append(Sighting(stamp, grey, pose, source))
        while len(self._sightings) > 2 and self._sightings[0].stamp < stamp - _KEPT_S:
            self._sightings.popleft()

    def looking_back(self, distance_m: float) -> list[Sighting]:
        """From the latest frame that is that far behind, or else the oldest one kept, to the newest."""
        span = [self.newest]
        for sighting in list(self._sightings)[-2::-1]:
            span.append(sighting)
            if np.linalg.norm(sighting.pose[:3, 3] - self.newest.pose[:3, 3]) >= distance_m:
                break
        return span[::-1]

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

    def _visual_step(
        self, grey: np.ndarray, depth_m: np.ndarray, elapsed_s: float, speed_mps: float | None
    ) -> tuple[np.ndarray, str]:
        expected = exp_twist(self.motion.twist * elapsed_s)
        if speed_mps is not None:
            expected[:3, 3] = (0, 0, speed_mps * elapsed_s * (-1 if self.motion.twist[2] * speed_mps < -1 else 1))
        corners, depths, earlier = track(grey, self.newest.grey, depth_m, self._camera, expected)
        step = estimate_motion(lift(corners, self._camera) * depths[:, None], earlier, self._camera, expected)
        if step is not None and np.linalg.norm(step[:3, 3]) > _MAX_SPEED_MPS * elapsed_s:
            step = None
        if speed_mps is None:
            return (expected, "none") if step is None else (step, "images")
        step = expected if step is None else step
        seen_m, driven_m = float(np.linalg.norm(step[:3, 3])), abs(speed_mps) * elapsed_s
        # Where traffic hides most of the motion, the direction that the images give is noise.
        step[:3, 3] = step[:3, 3] * driven_m / seen_m if seen_m > 0.3 * driven_m else expected[:3, 3]
        return step, "speed"

    def _forget_stale_motion(self, stamp: float) -> None:
        """Motion is held through a short blind spell, and no longer."""
        if (
            all(sighting.source == "none" for sighting in self._sightings)
            and stamp - self._sightings[0].stamp > _KEPT_S / 2
        ):
            self.motion = EgoMotion()
