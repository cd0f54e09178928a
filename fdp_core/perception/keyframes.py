"""The last few frames, and the camera's motion through them."""

from collections import deque
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import exp_twist, invert, log_pose
from fdp_core.geometry.triangulation import NO_PARALLAX, Parallax, Tracks, refine_pose, triangulate
from fdp_core.networks.inputs import FrameInput
from fdp_core.perception.ego_motion import EgoMotion, MotionFilter, MotionSource
from fdp_core.perception.odometry_check import OdometryCheck
from fdp_core.perception.scene import Road
from fdp_core.perception.settings import PerceptionSettings
from fdp_core.perception.tracking import estimate_motion, track

_MAX_KEYFRAMES = 200


@dataclass(frozen=True)
class Keyframe:
    stamp: float
    grey: np.ndarray
    pose: np.ndarray  # in a frame of our own, which survives odometry that comes and goes
    source: MotionSource  # of the motion since the frame before


@dataclass(frozen=True)
class Match:
    """The newest frame against one a little way back."""

    tracks: Tracks
    earlier_from_now: np.ndarray
    elapsed_s: float
    parallax: Parallax  # empty while standing
    is_metric: bool  # the distance came from odometry or a speed, and not from the network's depth

    @property
    def baseline_m(self) -> float:
        return float(np.linalg.norm(self.earlier_from_now[:3, 3]))


class _Step(NamedTuple):
    previous_from_now: np.ndarray
    source: MotionSource
    match: Match


class Keyframes:
    def __init__(self, camera: Camera, settings: PerceptionSettings, camera_height_m: float | None) -> None:
        self._check = OdometryCheck(camera.focal, camera_height_m, settings.odometry)
        self._camera, self._settings, self._tracking = camera, settings.motion, settings.tracking
        self._frames: deque[Keyframe] = deque(maxlen=_MAX_KEYFRAMES)
        self._filter = MotionFilter(settings.motion)
        self._odometry: np.ndarray | None = None
        self._odometry_velocity: np.ndarray | None = None
        self._had_odometry, self._odometry_fault, self._failures = False, "", 0

    @property
    def ego(self) -> EgoMotion:
        return replace(self._filter.motion, source=self._frames[-1].source)

    @property
    def pose(self) -> np.ndarray:
        return self._frames[-1].pose

    @property
    def last_step(self) -> tuple[float, np.ndarray] | None:
        """The time since the frame before, and now_from_previous."""
        if len(self._frames) < 2:
            return None
        previous, now = self._frames[-2], self._frames[-1]
        return now.stamp - previous.stamp, invert(now.pose) @ previous.pose

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is wrong with the newest frame's motion."""
        conflict = self._check.conflict or self._odometry_fault
        found = [f"{conflict}, so motion comes from the images"] if conflict else []
        if len(self._frames) > 1 and not self._filter.motion.known:  # the first frame never has any
            found.append("motion is unknown: there is no odometry, and too little to track")
        return tuple(found)

    def add(self, frame: FrameInput, depth_m: np.ndarray, road: Road) -> Match | None:
        """`depth_m` and `road` are half the frame's size. None where the motion is not known."""
        keyframe, match = Keyframe(frame.stamp, frame.grey, np.eye(4), "none"), None
        if self._frames:
            keyframe, match = self._locate(frame, depth_m, road)
        self._odometry = frame.pose
        self._had_odometry |= frame.pose is not None or frame.speed_mps is not None
        self._frames.append(keyframe)
        while len(self._frames) > 2 and self._frames[0].stamp < frame.stamp - self._settings.kept_s:
            self._frames.popleft()
        return match

    def looking_back(self, distance_m: float, since_s: float = -np.inf) -> list[Keyframe]:
        """From the latest frame that is that far behind, or else the oldest one since then, to the newest."""
        span = [newest := self._frames[-1]]
        for keyframe in list(self._frames)[-2::-1]:
            far_enough = np.linalg.norm(span[-1].pose[:3, 3] - newest.pose[:3, 3]) >= distance_m
            if far_enough or keyframe.stamp < since_s or span[-1].source == "none":  # whose step was only a guess
                break
            span.append(keyframe)
        return span[::-1]

    def _locate(self, frame: FrameInput, depth_m: np.ndarray, road: Road) -> tuple[Keyframe, Match | None]:
        previous, check = self._frames[-1], self._check
        elapsed_s = frame.stamp - previous.stamp
        measured = self._odometry_step(frame.pose, elapsed_s)
        self._odometry_fault = ""
        check.see_road(road.plane)
        if measured is None and frame.speed_mps is None:
            check.conflict = ""
            if frame.pose is None and self._had_odometry:
                self._odometry_fault = "odometry has stopped"
            elif frame.pose is not None and self._odometry is not None:
                self._odometry_fault = "odometry jumped as no vehicle can"
            step = self._from_images(frame, depth_m, road.mask, self._expected_step(elapsed_s, None))
        else:
            step = self._checked(frame, depth_m, road.mask, measured)
        keyframe = Keyframe(frame.stamp, frame.grey, previous.pose @ step.previous_from_now, step.source)
        self._failures = self._failures + 1 if step.source == "none" else 0
        if step.source == "none":
            self._forget_stale_motion(frame.stamp)
            return keyframe, None
        self._filter.add(previous.stamp, frame.stamp, step.previous_from_now, step.source)
        return keyframe, step.match

    def _checked(self, frame: FrameInput, depth_m: np.ndarray, road: np.ndarray, measured: np.ndarray | None) -> _Step:
        """By odometry or the speed, unless the pictures contradict it."""
        check, elapsed_s, believed = self._check, frame.stamp - self._frames[-1].stamp, not self._check.conflict
        given = self._from_odometry(frame, depth_m, road, measured) if believed else None
        if given and check.fits(given.match.tracks, given.match.earlier_from_now):
            return given
        seen = self._from_images(frame, depth_m, road, self._expected_step(elapsed_s, None))
        if believed and self._contradiction(frame, seen, measured):
            # That search began at the motion so far, which was odometry's. This one owes it nothing.
            seen = self._from_images(frame, depth_m, road, seen.previous_from_now)
        if seen.source != "none":
            check.note(frame.stamp, self._contradiction(frame, seen, measured))
        if believed == bool(check.conflict):
            self._filter = MotionFilter(self._settings)
        if check.conflict:
            return seen
        return given or self._from_odometry(frame, depth_m, road, measured)

    def _contradiction(self, frame: FrameInput, seen: _Step, measured: np.ndarray | None) -> str:
        if seen.source == "none":
            return ""
        match, shown = seen.match, log_pose(seen.match.earlier_from_now)
        if measured is None:  # a speed has no direction to be wrong about
            driven_m = abs(frame.speed_mps or 0.0) * match.elapsed_s
            claimed = np.concatenate([shown[:3] * driven_m / max(float(np.linalg.norm(shown[:3])), 1e-9), shown[3:]])
        else:  # the last step stands for the whole span, whose other steps may have come from the pictures
            claimed = log_pose(measured) * match.elapsed_s / (frame.stamp - self._frames[-1].stamp)
        return self._check.contradiction(match.tracks, match.earlier_from_now, exp_twist(claimed), match.elapsed_s)

    def _from_odometry(
        self, frame: FrameInput, depth_m: np.ndarray, road: np.ndarray, measured: np.ndarray | None
    ) -> _Step:
        """With a speed alone, the direction and the turn come from the pictures."""
        elapsed_s = frame.stamp - self._frames[-1].stamp
        step = self._expected_step(elapsed_s, frame.speed_mps) if measured is None else measured
        span, tracks = self._track(frame, depth_m, step)
        if measured is not None:
            return self._step(frame, span, tracks, measured, "odometry")
        seen = self._seen_step(tracks, road, span, step, elapsed_s)
        return self._step(frame, span, tracks, self._with_speed(seen, step, elapsed_s, frame.speed_mps or 0.0), "speed")

    def _from_images(self, frame: FrameInput, depth_m: np.ndarray, road: np.ndarray, guess: np.ndarray) -> _Step:
        span, tracks = self._track(frame, depth_m, guess)
        seen = self._seen_step(tracks, road, span, guess, frame.stamp - self._frames[-1].stamp)
        return self._step(frame, span, tracks, *((guess, "none") if seen is None else (seen, "images")))

    def _track(self, frame: FrameInput, depth_m: np.ndarray, step: np.ndarray) -> tuple[list[Keyframe], Tracks]:
        span = self._span_to_track(frame.stamp, step, frame.stamp - self._frames[-1].stamp)
        return span, track(frame, span[0].grey, depth_m, _across(span) @ step, self._tracking)

    def _step(
        self, frame: FrameInput, span: list[Keyframe], tracks: Tracks, step: np.ndarray, source: MotionSource
    ) -> _Step:
        is_metric = {source, *(keyframe.source for keyframe in span[1:])} <= {"odometry", "speed"}
        return _Step(step, source, self._match(tracks, _across(span) @ step, frame.stamp - span[0].stamp, is_metric))

    def _span_to_track(self, stamp: float, step: np.ndarray, elapsed_s: float) -> list[Keyframe]:
        settings, step_m = self._settings, float(np.linalg.norm(step[:3, 3]))
        moving = step_m / elapsed_s > settings.walking_mps
        tracked_s = settings.max_tracked_s if moving else settings.standing_tracked_s
        return self.looking_back(settings.baseline_m - step_m, stamp - tracked_s)

    def _match(self, tracks: Tracks, earlier_from_now: np.ndarray, elapsed_s: float, is_metric: bool) -> Match:
        if np.linalg.norm(earlier_from_now[:3, 3]) < self._settings.min_baseline_m:
            return Match(tracks, earlier_from_now, elapsed_s, NO_PARALLAX, is_metric)
        refined = refine_pose(tracks, earlier_from_now, self._camera.focal, self._tracking)
        parallax = triangulate(tracks, refined, self._camera.focal, self._tracking)
        return Match(tracks, refined, elapsed_s, parallax, is_metric)

    def _odometry_step(self, odometry: np.ndarray | None, elapsed_s: float) -> np.ndarray | None:
        """previous_from_now, unless odometry is missing or has jumped in a way that no vehicle can."""
        settings, before, self._odometry_velocity = self._settings, self._odometry_velocity, None
        if odometry is None or self._odometry is None:
            return None
        twist = log_pose(invert(self._odometry) @ odometry) / elapsed_s
        if np.linalg.norm(twist[:3]) > settings.max_speed_mps:
            return None
        allowed_mps = settings.max_speed_step_mps + settings.max_speed_change_mps2 * elapsed_s
        if before is not None and np.linalg.norm(twist[:3] - before) > allowed_mps:
            return None
        self._odometry_velocity = twist[:3]
        return exp_twist(twist * elapsed_s)  # exactly rigid, whatever rounding the poses came with

    def _expected_step(self, elapsed_s: float, speed_mps: float | None) -> np.ndarray:
        motion = self._filter.motion
        expected = exp_twist(motion.twist * elapsed_s)
        if speed_mps is None and not motion.known:
            # Tracking finds no motion that is far from its guess, so each failure brings another.
            guesses_mps = self._settings.first_guesses_mps
            expected[2, 3] = guesses_mps[self._failures % len(guesses_mps)] * elapsed_s
        elif speed_mps is not None:
            backwards = motion.velocity_mps[2] * speed_mps < -1  # the camera looks the other way
            expected[:3, 3] = (0, 0, speed_mps * elapsed_s * (-1 if backwards else 1))
        return expected

    def _seen_step(
        self, tracks: Tracks, road: np.ndarray, span: list[Keyframe], guess: np.ndarray, elapsed_s: float
    ) -> np.ndarray | None:
        """previous_from_now as the images show it, at the scale of the network's depth."""
        earlier_from_previous = _across(span)
        weights = np.where(road[tracks.pixels[:, 1] // 2, tracks.pixels[:, 0] // 2], self._settings.road_weight, 1.0)
        found = estimate_motion(tracks, weights, self._camera.focal, earlier_from_previous @ guess, self._tracking)
        if found is None:
            return None
        # Made rigid again, or each frame would multiply the last one's rounding.
        seen = exp_twist(log_pose(invert(earlier_from_previous) @ found))
        return seen if np.linalg.norm(seen[:3, 3]) <= self._settings.max_speed_mps * elapsed_s else None

    def _with_speed(
        self, seen: np.ndarray | None, expected: np.ndarray, elapsed_s: float, speed_mps: float
    ) -> np.ndarray:
        """previous_from_now as the images show it, if they do, but as far as the speed says."""
        step = (expected if seen is None else seen).copy()
        seen_m, driven_m = float(np.linalg.norm(step[:3, 3])), abs(speed_mps) * elapsed_s
        has_direction = seen_m > self._settings.min_seen_share * driven_m
        step[:3, 3] = (
            step[:3, 3] * driven_m / seen_m if has_direction else self._expected_step(elapsed_s, speed_mps)[:3, 3]
        )
        return step

    def _forget_stale_motion(self, stamp: float) -> None:
        """Motion is held through a short blind spell, and no longer."""
        blind = all(keyframe.source == "none" for keyframe in self._frames)
        if blind and stamp - self._frames[0].stamp > self._settings.kept_s / 2:
            self._filter = MotionFilter(self._settings)


def _across(span: list[Keyframe]) -> np.ndarray:
    """first_from_last."""
    return invert(span[0].pose) @ span[-1].pose
