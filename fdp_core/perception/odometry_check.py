"""Checking odometry against the motion that the pictures show: its direction, its speed and its turn.

One camera cannot see its speed, only the speed over its height above the road. So odometry is wrong if no possible
height makes it explain the tracked corners, and some other motion does.
"""

import math
from collections import deque

import numpy as np

from fdp_core.geometry.poses import compose
from fdp_core.geometry.triangulation import Tracks, explain
from fdp_core.perception.settings import OdometrySettings

STANDING = "odometry says that the vehicle stands, and the pictures show it moving"
DIRECTION = "odometry goes in another direction than the pictures show (check the camera's mounting)"
TOO_FAST = "odometry is too fast for the pictures at the camera's height (check its unit: m/s)"
TOO_SLOW = "odometry is too slow for the pictures at the camera's height"
TURN = "odometry turns otherwise than the pictures show (check its orientation, and the focal length)"


class OdometryCheck:
    """`conflict` is why odometry is not believed now, or nothing. Poses here are earlier_from_now."""

    def __init__(self, focal_px: float, camera_height_m: float | None, settings: OdometrySettings) -> None:
        self._focal_px, self._settings = focal_px, settings
        self._heights_m = settings.min_height_m, settings.max_height_m
        if camera_height_m:
            self._heights_m = camera_height_m / settings.height_slack, camera_height_m * settings.height_slack
        self._seen_heights_m: deque[float] = deque([settings.usual_height_m], settings.height_frames)
        self.conflict, self._contradicted_s = "", -math.inf

    def see_road(self, plane: np.ndarray | None) -> None:
        """The plane by the network's depth, whose scale the corners' guessed depths share."""
        if plane is not None and plane[0] > 0:
            self._seen_heights_m.append(float(plane[0]))

    def fits(self, tracks: Tracks, odometry: np.ndarray) -> bool:
        """The quick test, on corners that were sought where odometry puts them."""
        explained, telling = self._explain(tracks, odometry, self._scales())
        if telling.sum() < self._settings.min_corners:
            return len(telling) >= self._settings.min_corners * 3
        return bool(
            (explained & telling).sum() >= max(self._settings.fitting_share * telling.sum(), self._settings.min_corners)
        )

    def contradiction(self, tracks: Tracks, seen: np.ndarray, odometry: np.ndarray, span_s: float) -> str:
        """The full test, on corners that were sought without odometry. `seen` is the motion that they show."""
        settings = self._settings
        if not (mismatch := self._mismatch(seen, odometry, span_s)):
            return ""
        by_pictures, telling = self._explain(tracks, seen, (1 / settings.depth_slack, settings.depth_slack))
        # Odometry often misses the suspension, so its travel is judged with the pictures' rotation.
        claimed = odometry if mismatch == TURN else compose(seen[:3, :3], odometry[:3, 3])
        by_odometry, also_telling = self._explain(tracks, claimed, self._scales())
        telling |= also_telling
        against, in_favour = telling & by_pictures & ~by_odometry, telling & by_odometry & ~by_pictures
        if self.conflict:  # it takes less to stay out than to be put out
            return mismatch if against.sum() > in_favour.sum() else ""
        # Traffic that passes fills one side of the picture. Our own motion shows on both.
        left = tracks.rays[:, 0] < np.median(tracks.rays[:, 0])
        both_sides = min((against & left).sum(), (against & ~left).sum()) >= settings.min_corners / 2
        clear = against.sum() >= settings.outnumbered * in_favour.sum() and by_pictures.mean() >= settings.fitting_share
        return mismatch if both_sides and clear else ""

    def note(self, stamp: float, contradiction: str) -> None:
        if contradiction:
            self.conflict, self._contradicted_s = self.conflict or contradiction, stamp
        elif stamp - self._contradicted_s > self._settings.recovery_s:
            self.conflict = ""

    def _mismatch(self, seen: np.ndarray, odometry: np.ndarray, span_s: float) -> str:
        """How the two motions differ, if they do by enough to matter."""
        settings, (lowest, highest) = self._settings, self._scales()
        yaws = [math.atan2(pose[0, 2], pose[2, 2]) / span_s for pose in (seen, odometry)]
        seen_mps, claimed_mps = (float(np.linalg.norm(pose[:3, 3])) / span_s for pose in (seen, odometry))
        # The direction first: a wrong mount also turns the pictures, and that spoils their scale.
        cosine = seen[:3, 3] @ odometry[:3, 3] / max(seen_mps * claimed_mps * span_s**2, 1e-12)
        if cosine < math.cos(settings.max_angle_rad) and min(seen_mps, claimed_mps) > settings.moving_mps:
            return DIRECTION
        if claimed_mps > max(highest * seen_mps, settings.standing_mps):
            return TOO_FAST
        if claimed_mps < lowest * seen_mps and seen_mps > settings.moving_mps:
            return STANDING if claimed_mps < settings.standing_mps else TOO_SLOW
        allowed_rad_s = settings.yaw_slack_rad_s + settings.yaw_slack_share * max(map(abs, yaws))
        return TURN if abs(yaws[0] - yaws[1]) > allowed_rad_s else ""

    def _scales(self) -> tuple[float, float]:
        """The least and the most that true depths can be, over the guessed ones."""
        seen_m = sorted(self._seen_heights_m)[len(self._seen_heights_m) // 2]
        return self._heights_m[0] / seen_m, self._heights_m[1] / seen_m

    def _explain(self, tracks: Tracks, pose: np.ndarray, scales: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
        """Which corners that motion explains, and which shift enough, or should, to tell motions apart."""
        settings = self._settings
        residual, shift, expected = (self._focal_px * part for part in explain(tracks, pose, scales))
        return residual < settings.tolerance_px + settings.tolerance_share * shift, np.maximum(
            shift, expected
        ) > settings.telling_px
