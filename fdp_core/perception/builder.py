"""Building a frame's Scene from the network's depth and the frames before."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import invert
from fdp_core.geometry.road import find_plane, is_road
from fdp_core.geometry.triangulation import NO_PARALLAX, Parallax
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import NEAREST_M, SKY_M, PresentDepth
from fdp_core.perception.dense.depth import DenseDepth
from fdp_core.perception.details import Detail, Details
from fdp_core.perception.ego_motion import EgoMotion
from fdp_core.perception.fusion import DepthFusion
from fdp_core.perception.health import Health
from fdp_core.perception.keyframes import Keyframes, Match
from fdp_core.perception.masking import MaskFinder
from fdp_core.perception.movers import MoverFinder
from fdp_core.perception.objects.from_boxes import car_heights_m
from fdp_core.perception.obstacles import ObstacleFinder, Sighted
from fdp_core.perception.scene import Road, Scene, Surfaces, Traffic
from fdp_core.perception.settings import PerceptionSettings

_HIDDEN = "part of the way ahead is hidden, and is unknown: look at the windscreen, the lens and the mask"


@dataclass(frozen=True)
class Evidence:
    """What a frame says about the network's errors, with no labels. Adaptation learns from it."""

    log_depth: np.ndarray  # (h, w), the network's
    road: Road  # by that depth
    match: Match | None  # None where the motion is not known
    parallax: Parallax | None  # without the corners on road users and in the lane
    measured_m: np.ndarray  # (h, w): the depth as parallax has corrected it
    weight: np.ndarray  # (h, w): the share of that which is fit to learn from
    car_heights_m: dict[int, float]  # by track, at the network's scale


class _Fused(NamedTuple):
    """The network's depth as parallax corrects it. Images are (h, w)."""

    depth_m: np.ndarray
    error: np.ndarray
    unmeasured: float | np.ndarray  # the share that is still the network's guess
    velocity_mps: np.ndarray  # (3, h, w), of what moves and is not tracked
    parallax: Parallax | None
    lesson: np.ndarray  # as `Evidence.weight`


class SceneBuilder:
    """Holds the state of one unbroken run of frames from one view."""

    def __init__(
        self, view: Camera, max_depth_m: float, settings: PerceptionSettings, camera_height_m: float | None = None
    ) -> None:
        self._settings, self._max_depth_m, self._camera = settings, max_depth_m, view.halved()
        self._rays = np.ascontiguousarray(self._camera.rays().transpose(2, 0, 1))
        self._keyframes = Keyframes(view, settings, camera_height_m)
        self._masks, self._last = MaskFinder(view, settings.mask), (0.0, 0.0)
        self._fusion, self._movers = DepthFusion(self._camera, settings), MoverFinder(self._camera, settings)
        self._obstacles = ObstacleFinder(view, settings)
        self._details, self._dense = Details(), DenseDepth(self._camera, settings.dense)

    def step(self, frame: FrameInput, present: PresentDepth, health: Health) -> tuple[Scene, Evidence]:
        frame, log_depth, road = self._without_hidden(frame, present, health)
        depth_m, error = np.exp(log_depth), np.exp(present.log_error.clip(-4, 1))
        match = self._keyframes.add(frame, depth_m, road)
        ego, sighted, detail = self._keyframes.ego, None, self._details.add(frame, match)
        if step := self._keyframes.last_step:
            elapsed_s, now_from_previous = step
            self._fusion.forget(math.inf if match is None else ego.speed_mps * elapsed_s, elapsed_s)
            if match is not None and math.isclose(match.elapsed_s, elapsed_s):
                now_from_previous = invert(match.earlier_from_now)  # which also has the suspension's part
            self._dense.move_on(None if match is None or health.fault else now_from_previous)
            self._obstacles.move_on(elapsed_s, now_from_previous)
        if present.recognition is not None and not health.fault:
            sighted = self._obstacles.sight(present.recognition, depth_m * math.exp(self._fusion.log_scale), road)
        fused = _Fused(depth_m, error, 1.0, np.zeros_like(self._rays), None, np.zeros_like(error))
        if match is not None:
            unusable = (
                np.full(depth_m.shape, bool(health.fault))
                if frame.hidden is None
                else frame.hidden | bool(health.fault)
            )
            if present.recognition is not None:
                unusable |= present.recognition.masks.own_vehicle > 0.5
            fused = self._fuse(log_depth, error, road, match, sighted, detail, unusable)
        points = self._rays * fused.depth_m
        if frame.hidden is not None:
            points[:, frame.hidden] = np.nan
        # Again, since parallax finds things on the road that the network took for part of it.
        plane, interval_90 = find_plane(points, self._settings.road), self._interval_90(fused)
        surfaces, traffic = (
            Surfaces(self._camera, points, interval_90, self._max_depth_m, depth_m),
            Traffic(fused.velocity_mps),
        )
        if present.recognition is not None and sighted is not None:
            found = self._obstacles.place(
                frame, present.recognition, sighted, points[2], plane, fused.velocity_mps, detail, ego
            )
            points = self._rays * np.where(np.isnan(points[2]), points[2], found.depth_m)
            own_interval = self._settings.fusion.interval_90_per_error * found.error
            interval_90 = np.where(np.isnan(own_interval), interval_90, own_interval)
            surfaces = Surfaces(
                self._camera, points, interval_90, self._max_depth_m, depth_m, found.remembered, found.upright
            )
            traffic = found.traffic
            looks_like_road = present.recognition.masks.road > self._settings.road.sure_probability
            on_road = is_road(points, plane, self._settings.road, looks_like_road) & ~found.upright
        else:
            on_road = is_road(points, plane, self._settings.road)
        warnings = () if health.fault else self._keyframes.warnings
        if frame.hidden is not None and self._masks.hides_the_way(frame.hidden):
            warnings += (_HIDDEN,)
        scene = Scene(
            frame.stamp,
            surfaces,
            Road(on_road, plane),
            traffic,
            ego,
            replace(health, warnings=health.warnings + warnings),
            self._keyframes.pose,
        )
        cars = (
            {}
            if sighted is None or road.plane is None
            else car_heights_m(sighted.sightings, frame.view, road.plane, self._settings.objects)
        )
        self._last = frame.stamp, ego.speed_mps
        return scene, Evidence(log_depth, road, match, fused.parallax, fused.depth_m, fused.lesson, cars)

    def _without_hidden(
        self, frame: FrameInput, present: PresentDepth, health: Health
    ) -> tuple[FrameInput, np.ndarray, Road]:
        """The frame with all that it hides, the network's log depth, and the road by that."""
        log_depth = present.log_depth.clip(math.log(NEAREST_M), math.log(SKY_M))
        points = self._rays * np.exp(log_depth)
        if frame.hidden is not None:
            points[:, frame.hidden] = np.nan
        road = self._road(points)
        if health.fault:  # so that nothing is tracked in this picture, now or later
            frame = replace(frame, rgb=np.zeros_like(frame.rgb))
        elif (found := self._masks.step(frame, self._driven_m(frame), points[2], road.mask)) is not None:
            frame = replace(frame, hidden=found if frame.hidden is None else found | frame.hidden)
        if frame.hidden is None:
            return frame, log_depth, road
        # Until the scene is whole, what is hidden stands in as sky, which nothing takes notice of.
        log_depth = np.where(frame.hidden, np.float32(math.log(SKY_M)), log_depth)
        return frame, log_depth, replace(road, mask=road.mask & ~frame.hidden)

    def _fuse(
        self,
        log_depth: np.ndarray,
        error: np.ndarray,
        road: Road,
        match: Match,
        sighted: Sighted | None,
        detail: Detail,
        unusable: np.ndarray,
    ) -> _Fused:
        points, span = self._rays * np.exp(log_depth), self._keyframes.looking_back(self._settings.traffic.baseline_m)
        lane, scale = self._in_lane(points, self._keyframes.ego) & ~road.mask, math.exp(self._fusion.log_scale)
        untracked = ~road.mask if sighted is None else ~road.mask & ~sighted.owned
        velocity_mps, moving = self._movers.step(points, scale, untracked, lane, span, match)
        if sighted is not None:
            moving |= sighted.unsteady
        standing = match.parallax.where(~match.parallax.at(moving))
        self._fusion.add(standing, log_depth, road.mask)
        correction, measured = self._fusion.correction(log_depth, error, road.mask)
        # A slower car ahead looks like a standing one further on. Parallax may bring it nearer, and only that.
        correction = np.where(lane | moving, np.minimum(correction, self._fusion.log_scale), correction)
        if match.is_metric:  # otherwise it gains 1%, which is not worth its time
            finer, share = self._dense.correction(detail, points[2] * np.exp(correction), error, ~moving & ~unusable)
            correction += np.where(lane, np.minimum(finer, 0), finer)
            measured = np.maximum(measured, share)
        # Without odometry, parallax inherits the network's scale, so it cannot reduce the scale error.
        unmeasured = 1 - measured if match.is_metric else 1.0
        error = self._corrected_error(error, correction, measured)
        # A vehicle that only seems to stand would teach adaptation an error that lasts.
        doubtful = lane if sighted is None else lane | sighted.owned
        corners = standing.where(~standing.at(doubtful))
        if sighted is not None and sighted.owned.mean() > self._settings.traffic.jam_share:
            corners = NO_PARALLAX
        return _Fused(
            points[2] * np.exp(correction),
            error,
            unmeasured,
            velocity_mps,
            corners,
            measured * ~(doubtful | moving | unusable),
        )

    def _road(self, points: np.ndarray) -> Road:
        plane = find_plane(points, self._settings.road)
        return Road(is_road(points, plane, self._settings.road), plane)

    def _driven_m(self, frame: FrameInput) -> float:
        stamp, speed_mps = self._last
        return (frame.stamp - stamp) * speed_mps

    def _in_lane(self, points: np.ndarray, ego: EgoMotion) -> np.ndarray:
        settings, (x, y, z) = self._settings.traffic, points
        off_path_m = np.abs(ego.off_path_m(x, z))
        return (off_path_m < settings.lane_half_width_m) & (y > -settings.lane_top_m) & (z < settings.lane_length_m)

    def _corrected_error(self, error: np.ndarray, correction: np.ndarray, measured: np.ndarray) -> np.ndarray:
        settings = self._settings.fusion
        error = error + settings.measured_trust * measured * (settings.measured_error - error)
        return np.hypot(error, settings.disagreement_error * correction)

    def _interval_90(self, fused: _Fused) -> np.ndarray:
        settings = self._settings.fusion
        scale_error = settings.error_per_m * fused.unmeasured * np.minimum(fused.depth_m, settings.error_grows_to_m)
        return settings.interval_90_per_error * np.hypot(fused.error, scale_error)
