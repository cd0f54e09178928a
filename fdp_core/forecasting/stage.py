"""The forecast stage: from one frame's present depth to the forecast for every horizon."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from fdp_core.camera import Camera
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.future import FutureDrawer, Refine
from fdp_core.forecasting.present import Evidence, PresentEstimator


class ForecastStage:
    """Holds the state of one unbroken run of frames from one view."""

    def __init__(self, camera: Camera, max_depth_m: float, device: torch.device, refine: Refine | None = None) -> None:
        self._camera, self._max_depth_m = camera, max_depth_m
        self._present = PresentEstimator(camera, max_depth_m)
        self._draw = FutureDrawer(self._present.half, device, refine)

    def step(
        self,
        stamp: float,
        grey: np.ndarray,
        log_depth: np.ndarray,
        log_error: np.ndarray,
        pose: np.ndarray | None,
        speed_mps: float | None,
        horizons: Sequence[float],
        drawn: Sequence[float],
    ) -> tuple[Forecast, Evidence]:
        """Takes the network's (H / 2, W / 2) outputs. Images are made for the `drawn` ones of the `horizons`."""
        surfaces, evidence = self._present.step(stamp, grey, log_depth, log_error, pose, speed_mps)
        history = self._present.history
        motion = {horizon: history.motion.present_from_future(horizon) for horizon in horizons}
        halves = {0.0: (surfaces.points[2], surfaces.relative_doubt)}
        if ahead := {horizon: motion[horizon] for horizon in drawn if horizon > 0}:
            halves.update(zip(ahead, self._draw(surfaces, history.motion, ahead), strict=True))
        depth, uncertainty = {}, {}
        for horizon in drawn:
            depth[horizon], uncertainty[horizon] = self._full_size(*halves[horizon])
        source, twist = history.newest.source, history.motion.last_twist
        return Forecast(
            stamp, self._camera, depth, uncertainty, motion, source, "", history.odometry_jumped, surfaces, twist
        ), evidence

    def _full_size(self, depth_m: np.ndarray, relative_doubt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Inverse depth is linear across a plane, and at an edge it leans towards the nearer side.
        size = self._camera.width, self._camera.height
        depth_m = 1 / cv2.resize(1 / depth_m, size)
        np.copyto(depth_m, np.inf, where=depth_m > self._max_depth_m)
        return depth_m, depth_m * cv2.resize(relative_doubt, size)
