"""The present scene: the network's depth corrected by parallax, its road, and what moves in it."""

import math
from dataclasses import dataclass

import numpy as np

from fdp_core.camera import Camera
from fdp_core.forecasting.fusion import DepthFusion
from fdp_core.forecasting.history import Comparison, History
from fdp_core.forecasting.road import find_plane, is_road
from fdp_core.forecasting.traffic import TrafficEstimator, detail
from fdp_core.parallax import Parallax
from fdp_core.poses import invert

NEAREST_M, SKY_M = 0.5, 1000.0
# In mean absolute errors: a Laplace distribution's, widened since unseen drives are harder than the training frames.
_INTERVAL_90 = 1.4 * math.log(10)
_MEASURED_ERROR, _DISAGREEMENT, _ERROR_PER_M = 0.06, 0.3, 0.008
_TRAFFIC_BASELINE_M = 3.5
_TRAFFIC_PACE = 0.4  # below it, an error in depth looks the same
_LANE_HALF_WIDTH_M, _LANE_TOP_M, _LANE_LENGTH_M = 1.6, 1.5, 40.0  # from the camera


@dataclass(frozen=True)
class Surfaces:
    """What one frame shows, on every second pixel of the forecast's grid."""

    points: np.ndarray  # (3, h, w) in the optical frame
    relative_doubt: np.ndarray  # (h, w): half the width of a 90% interval, over the depth
    road: np.ndarray  # (h, w) bool
    road_plane: np.ndarray | None  # y = a + b x + c z
    pace: np.ndarray  # (h, w): each point's speed as a share of the vehicle's
    velocity_mps: np.ndarray  # (2, h, w): its speed to the right and ahead, beside that
    max_depth_m: float


@dataclass(frozen=True)
class Evidence:
    """What a frame says about the network's errors, with no labels."""

    log_depth: np.ndarray  # (h, w), the network's
    road: np.ndarray  # (h, w) bool
    road_plane: np.ndarray | None  # by that depth
    comparison: Comparison | None
    parallax: Parallax | None  # without the corners on traffic


class PresentEstimator:
    """Holds the state of one unbroken run of frames from one view."""

    def __init__(self, camera: Camera, max_depth_m: float) -> None:
        self.history, self._max_depth_m = History(camera), max_depth_m
        self.half = camera.resized(camera.width // 2, camera.height // 2)
        self._rays = np.ascontiguousarray(self.half.rays().transpose(2, 0, 1))
        self._fusion, self._traffic = DepthFusion(self.half), TrafficEstimator(self.half)

    def step(
        self,
        stamp: float,
        grey: np.ndarray,
        log_depth: np.ndarray,
        log_error: np.ndarray,
        pose: np.ndarray | None,
        speed_mps: float | None,
    ) -> tuple[Surfaces, Evidence]:
        """Takes the network's (H / 2, W / 2) outputs."""
        log_depth, error = log_depth.clip(math.log(NEAREST_M), math.log(SKY_M)), np.exp(log_error.clip(-4, 1))
        points = self._rays * np.exp(log_depth)
        plane = find_plane(points)
        road = is_road(points, plane)
        comparison = self.history.add(stamp, grey, points[2], road, pose, speed_mps)
        unmeasured: float | np.ndarray = 1.0
        pace, velocity_mps = np.zeros_like(error), np.zeros_like(points[:2])
        parallax = None
        if comparison is None:
            self._fusion.forget(math.inf, 0)
        else:
            lane = self._in_lane(points) & ~road
            pace, velocity_mps = self._estimate_traffic(comparison, points, ~road, lane)
            moving = (pace > _TRAFFIC_PACE) | velocity_mps.any(0)
            parallax = comparison.parallax.where(~comparison.parallax.at(moving | lane))
            self._fusion.add(comparison.parallax.where(~comparison.parallax.at(moving)), log_depth, road)
            correction, measured = self._fusion.correction(log_depth, error, road)
            # A slower car ahead looks like a standing one further on. Parallax may bring it nearer, and only that.
            correction = np.where(lane | moving, np.minimum(correction, self._fusion.log_scale), correction)
            points = points * np.exp(correction)
            if comparison.is_metric:  # or the sizes that the network assumes are parallax's own yardstick
                unmeasured = 1 - measured
            error = np.hypot(error + 0.6 * measured * (_MEASURED_ERROR - error), _DISAGREEMENT * correction)
        # Far things are judged by their size, and a new place has other sizes, as the network cannot know.
        error = np.hypot(error, _ERROR_PER_M * unmeasured * np.minimum(points[2], 50))
        surfaces = Surfaces(
            points, _INTERVAL_90 * error, road, find_plane(points), pace, velocity_mps, self._max_depth_m
        )
        return surfaces, Evidence(log_depth, road, plane, comparison, parallax)

    def _in_lane(self, points: np.ndarray) -> np.ndarray:
        motion = self.history.motion
        curvature = float(motion.twist[4]) / max(motion.speed_mps, 3.0)
        x, y, z = points
        return (np.abs(x - curvature / 2 * z * z) < _LANE_HALF_WIDTH_M) & (y > -_LANE_TOP_M) & (z < _LANE_LENGTH_M)

    def _estimate_traffic(
        self, comparison: Comparison, points: np.ndarray, raised: np.ndarray, lane: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        span = self.history.looking_back(_TRAFFIC_BASELINE_M)
        earlier, previous, now = span[0], span[-2], span[-1]
        elapsed_s = now.stamp - previous.stamp
        self._fusion.forget(self.history.motion.speed_mps * elapsed_s, elapsed_s)
        cells = self._traffic.cells(points[2])
        scaled, details = points * math.exp(self._fusion.log_scale), (detail(now.grey), detail(earlier.grey))
        pace = self._traffic.pace(scaled, cells, raised, details, invert(earlier.pose) @ now.pose, elapsed_s)
        pace *= lane | (pace > _TRAFFIC_PACE)
        velocity_mps = self._traffic.velocity_mps(comparison, cells, raised, pace, elapsed_s)
        velocity_mps[1] *= lane
        return pace, velocity_mps
