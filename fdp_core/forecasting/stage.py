"""The forecast stage: moves the present depth by the motion of the vehicle and of traffic."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.camera import Camera
from fdp_core.forecasting.forecast import Forecast, Surfaces
from fdp_core.forecasting.history import History
from fdp_core.forecasting.projection import draw_points
from fdp_core.forecasting.road import find_road
from fdp_core.forecasting.traffic import TrafficEstimator
from fdp_core.poses import invert

# In mean absolute errors: a Laplace distribution's, widened since unseen drives are harder than the training frames.
_INTERVAL_90 = 1.6 * math.log(10)
_SKY_M = 1000.0
_TRAFFIC_BASELINE_M = 3.5
_DOUBT_PER_S = 0.15  # of the depth: things move, and the path is not known exactly
_DOUBT_PER_M_DRIVEN = 0.15
_UNKNOWN_SPEED_MPS = 15.0


class ForecastStage:
    """Holds the state of one unbroken run of frames from one view."""

    def __init__(self, camera: Camera, max_depth_m: float, device: torch.device) -> None:
        self.camera = camera
        self.history = History(camera)
        self._max_depth_m = max_depth_m
        self._device = device
        half = camera.resized(camera.width // 2, camera.height // 2)
        self._rays, self._half_rays = (self._tensor(view.rays().transpose(2, 0, 1)) for view in (camera, half))
        self._traffic = TrafficEstimator(half, device)

    def step(
        self,
        stamp: float,
        grey: np.ndarray,
        log_depth: Tensor,
        log_error: Tensor,
        pose: np.ndarray | None,
        speed_mps: float | None,
        horizons: Sequence[float],
        drawn: Sequence[float],
    ) -> Forecast:
        """Takes the network's (H / 2, W / 2) outputs. Images are made for the `drawn` ones of the `horizons`."""
        log_depth = log_depth.clamp(math.log(0.5), math.log(_SKY_M))
        half = torch.stack([log_depth, log_error.clamp(-4, 1)])
        depth_m, error = functional.interpolate(half[None], scale_factor=2.0, mode="bilinear")[0].exp()
        doubt_m = _INTERVAL_90 * error * depth_m
        present = torch.stack([depth_m, doubt_m]).cpu().numpy()
        self.history.add(stamp, grey, present[0], pose, speed_mps)
        motion = {horizon: self.history.motion.present_from_future(horizon) for horizon in horizons}

        points = self._half_rays * log_depth.exp()
        road = find_road(points)
        pace = self._estimate_pace(points, road)
        surfaces = Surfaces(points, _INTERVAL_90 * half[1].exp(), road, pace, self._max_depth_m)

        images = {0.0: present} if 0 in drawn else {}
        if ahead := [horizon for horizon in drawn if horizon > 0]:
            # The road ahead will look as it does now. Moving it would only add the errors of its slope and of the path.
            future = self._move(
                depth_m, doubt_m, torch.where(road, 1.0, pace), ahead, [motion[horizon] for horizon in ahead]
            )
            images.update(zip(ahead, future.cpu().numpy(), strict=True))
        for image in images.values():
            image[:, image[0] > self._max_depth_m] = np.inf
        depth, uncertainty = ({horizon: images[horizon][part] for horizon in drawn} for part in (0, 1))
        return Forecast(stamp, self.camera, depth, uncertainty, motion, self.history.newest.source, surfaces)

    def _estimate_pace(self, points: Tensor, road: Tensor) -> Tensor:
        span = self.history.looking_back(_TRAFFIC_BASELINE_M)
        if len(span) == 1:
            return torch.zeros_like(points[2])
        earlier, now = span[0], span[-1]
        pictures = [self._tensor(_detail(sighting.grey)) for sighting in (now, earlier)]
        earlier_from_now = self._tensor(invert(earlier.pose) @ now.pose)
        return self._traffic.update(
            points, road, pictures[0], pictures[1], earlier_from_now, now.stamp - span[-2].stamp
        )

    def _move(
        self, depth_m: Tensor, doubt_m: Tensor, pace: Tensor, horizons: list[float], poses: list[np.ndarray]
    ) -> Tensor:
        """(T, 2, H, W): depth and uncertainty."""
        future_from_present = self._tensor(np.stack([invert(pose)[:3] for pose in poses]))
        pace = functional.interpolate(pace[None, None], scale_factor=2.0)[0]
        # A point that keeps pace is spared that share of the translation.
        homogeneous = torch.cat([self._rays * depth_m, 1 - pace])
        points = torch.tensordot(future_from_present, homogeneous, 1)
        seconds = self._tensor(np.array(horizons)).view(-1, 1, 1)
        motion = self.history.motion
        path_doubt_mps = _DOUBT_PER_M_DRIVEN * motion.speed_mps if motion.known else _UNKNOWN_SPEED_MPS
        doubt_m = torch.hypot(doubt_m, seconds * (_DOUBT_PER_S * depth_m + path_doubt_mps))
        return torch.stack(draw_points(points, depth_m, doubt_m, self.camera), 1)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(self._device)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Less the local brightness, which changes with the exposure, and smooth, so that no shift samples it better."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 1.0)
    return smooth - cv2.blur(smooth, (41, 41))
