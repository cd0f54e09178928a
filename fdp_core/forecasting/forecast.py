"""What the forecaster returns."""

from dataclasses import dataclass, field, replace

import numpy as np

from fdp_core.camera import Camera
from fdp_core.errors import InputError
from fdp_core.forecasting.present import Surfaces

_MAX_RELATIVE_DOUBT = 1.0
_REACH_MARGIN_M = 15.0


@dataclass(frozen=True)
class Forecast:
    """Images are (H, W) float32 on the grid of `camera`, and every dictionary is keyed by the horizon in seconds.

    A model that gives depth alone leaves the uncertainty and the motion empty, and has no clouds.
    """

    stamp: float
    camera: Camera
    depth: dict[float, np.ndarray]  # metres along Z of the future camera; +Inf beyond range
    uncertainty: dict[float, np.ndarray] = field(default_factory=dict)  # metres: half the width of a 90% interval
    motion: dict[float, np.ndarray] = field(default_factory=dict)  # 4x4: the future camera in the present one's frame
    motion_source: str = "none"  # odometry, speed, images, or none
    fault: str = ""  # why the frame is no ground for a forecast; the uncertainty is then infinite and the clouds empty
    odometry_jumped: bool = False
    surfaces: Surfaces | None = field(default=None, repr=False)
    last_twist: np.ndarray = field(default_factory=lambda: np.zeros(6), repr=False)  # a second, since the frame before

    def doubted(self, fault: str) -> "Forecast":
        uncertainty = {horizon: np.full_like(image, np.inf) for horizon, image in self.uncertainty.items()}
        return replace(self, uncertainty=uncertainty, fault=fault)

    def known_depth(self, horizon_s: float) -> np.ndarray:
        """For readers of depth alone: NaN, which is unknown, where the frame was no ground for a forecast."""
        return np.full_like(self.depth[horizon_s], np.nan) if self.fault else self.depth[horizon_s]

    def points(self, horizon_s: float) -> np.ndarray:
        """Where the confident points will be, in the present camera's frame: (N, 3) float32."""
        return self._cloud(horizon_s, with_road=True)

    def obstacles(self, horizon_s: float) -> np.ndarray:
        """The same without the road."""
        return self._cloud(horizon_s, with_road=False)

    def _cloud(self, horizon_s: float, with_road: bool) -> np.ndarray:
        if self.surfaces is None:
            raise InputError("this model gives depth alone, and no clouds")
        surfaces, travel = self.surfaces, self.motion[horizon_s][:3, 3]
        depth_m = surfaces.points[2]
        # Doubt is no reason to drop what is near: the network is least sure of cyclists, posts and lorries.
        within_reach = depth_m < float(np.linalg.norm(travel)) + _REACH_MARGIN_M
        kept = ((surfaces.relative_doubt < _MAX_RELATIVE_DOUBT) | within_reach) & (depth_m <= surfaces.max_depth_m)
        kept &= not self.fault
        chosen = np.flatnonzero(kept if with_road else kept & ~surfaces.road)
        points, pace, velocity_mps = (
            part.reshape(-1, depth_m.size).take(chosen, 1)
            for part in (surfaces.points, surfaces.pace, surfaces.velocity_mps)
        )
        points += travel.astype(np.float32)[:, None] * pace
        points[::2] += horizon_s * velocity_mps
        return np.ascontiguousarray(points.T)
