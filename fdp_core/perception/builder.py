"""Building a frame's Scene from the network's depth and the frames before."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.road import find_plane, is_road
from fdp_core.geometry.triangulation import Parallax
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import NEAREST_M, SKY_M, PresentDepth
from fdp_core.perception.ego_motion import EgoMotion
from fdp_core.perception.fusion import DepthFusion
from fdp_core.perception.health import Health
from fdp_core.perception.keyframes import Keyframes, Match
from fdp_core.perception.masking import MaskFinder
from fdp_core.perception.scene import Road, Scene, Surfaces, Traffic
from fdp_core.perception.settings import PerceptionSettings
from fdp_core.perception.traffic import TrafficEstimator

_HIDDEN = "part of the way ahead is hidden, and is unknown: look at the windscreen, the lens and the mask"


@dataclass(frozen=True)
class Evidence:
    """What a frame says about the network's errors, with no labels. Adaptation learns from it."""

    log_depth: np.ndarray  # (h, w), the network's
    road: Road  # by that depth
    match: Match | None  # None where the motion is not known
    parallax: Parallax | None  # without the corners on traffic and in the lane


class SceneBuilder:
    """Holds the state of one unbroken run of frames from one view."""

    def __init__(
        self, view: Camera, max_depth_m: float, settings: PerceptionSettings, camera_height_m: float | None = None
    ) -> None:
        self._settings, self._max_depth_m, self._camera = settings, max_depth_m, view.halved()
        self._rays = np.ascontiguousarray(self._camera.rays().transpose(2, 0, 1))
        self._keyframes = Keyframes(view, settings, camera_height_m)
        self._masks, self._last = MaskFinder(view, settings.mask), (0.0, 0.0)
        self._fusion, self._traffic = DepthFusion(self._camera, settings), TrafficEstimator(self._camera, settings)

    def step(self, frame: FrameInput, present: PresentDepth, health: Health) -> tuple[Scene, Evidence]:
        settings = self._settings
        log_depth = present.log_depth.clip(math.log(NEAREST_M), math.log(SKY_M))
        points, error = self._rays * np.exp(log_depth), np.exp(present.log_error.clip(-4, 1))
        if frame.hidden is not None:
            points[:, frame.hidden] = np.nan
        road = self._road(points)
        if health.fault:  # so that nothing is tracked in this picture, now or later
            frame = replace(frame, rgb=np.zeros_like(frame.rgb))
        elif (found := self._masks.step(frame, self._driven_m(frame), points[2], road.mask)) is not None:
            frame = replace(frame, hidden=found if frame.hidden is None else found | frame.hidden)
        if frame.hidden is not None:
            # Until the scene is whole, what is hidden stands in as sky, which nothing takes notice of.
            log_depth = np.where(frame.hidden, np.float32(math.log(SKY_M)), log_depth)
            points, road = self._rays * np.exp(log_depth), replace(road, mask=road.mask & ~frame.hidden)
        match = self._keyframes.add(frame, points[2], road)
        ego, parallax, velocity_mps = self._keyframes.ego, None, np.zeros_like(points)
        unmeasured: float | np.ndarray = 1.0
        if match is None:
            self._fusion.forget(math.inf, 0)
        else:
            span = self._keyframes.looking_back(settings.traffic.baseline_m)
            elapsed_s = frame.stamp - span[-2].stamp
            self._fusion.forget(ego.speed_mps * elapsed_s, elapsed_s)
            lane, scale = self._in_lane(points, ego) & ~road.mask, math.exp(self._fusion.log_scale)
            velocity_mps, moving = self._traffic.step(points, scale, ~road.mask, lane, span, match)
            standing = match.parallax.where(~match.parallax.at(moving))
            parallax = standing.where(~standing.at(lane))
            self._fusion.add(standing, log_depth, road.mask)
            correction, measured = self._fusion.correction(log_depth, error, road.mask)
            # A slower car ahead looks like a standing one further on. Parallax may bring it nearer, and only that.
            correction = np.where(lane | moving, np.minimum(correction, self._fusion.log_scale), correction)
            points, error = points * np.exp(correction), self._corrected_error(error, correction, measured)
            # Without odometry, parallax inherits the network's scale, so it cannot reduce the scale error.
            unmeasured = 1 - measured if match.is_metric else 1.0
        warnings = () if health.fault else self._keyframes.warnings
        if frame.hidden is not None:
            points[:, frame.hidden] = np.nan
            warnings += (_HIDDEN,) * self._masks.hides_the_way(frame.hidden)
        scene = Scene(
            frame.stamp,
            Surfaces(self._camera, points, self._interval_90(error, points[2], unmeasured), self._max_depth_m),
            self._road(points),  # again, since parallax finds things on it that the network took for road
            Traffic(velocity_mps),
            ego,
            replace(health, warnings=health.warnings + warnings),
        )
        self._last = frame.stamp, ego.speed_mps
        return scene, Evidence(log_depth, road, match, parallax)

    def _road(self, points: np.ndarray) -> Road:
        plane = find_plane(points, self._settings.road)
        return Road(is_road(points, plane, self._settings.road), plane)

    def _driven_m(self, frame: FrameInput) -> float:
        stamp, speed_mps = self._last
        return (frame.stamp - stamp) * speed_mps

    def _in_lane(self, points: np.ndarray, ego: EgoMotion) -> np.ndarray:
        settings, (x, y, z) = self._settings.traffic, points
        curvature = ego.yaw_rate_rad_s / max(ego.speed_mps, settings.lane_min_speed_mps)
        off_path_m = np.abs(x - curvature / 2 * z * z)
        return (off_path_m < settings.lane_half_width_m) & (y > -settings.lane_top_m) & (z < settings.lane_length_m)

    def _corrected_error(self, error: np.ndarray, correction: np.ndarray, measured: np.ndarray) -> np.ndarray:
        settings = self._settings.fusion
        error = error + settings.measured_trust * measured * (settings.measured_error - error)
        return np.hypot(error, settings.disagreement_error * correction)

    def _interval_90(self, error: np.ndarray, depth_m: np.ndarray, unmeasured: float | np.ndarray) -> np.ndarray:
        settings = self._settings.fusion
        scale_error = settings.error_per_m * unmeasured * np.minimum(depth_m, settings.error_grows_to_m)
        return settings.interval_90_per_error * np.hypot(error, scale_error)
