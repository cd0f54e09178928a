"""What the forecaster returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fdp_core.errors import InputError
from fdp_core.forecasting.clouds import future_cloud
from fdp_core.forecasting.depth_images import DepthImages, Images
from fdp_core.forecasting.settings import CloudSettings
from fdp_core.geometry.camera import Camera
from fdp_core.perception.ego_motion import MotionSource
from fdp_core.perception.health import Health
from fdp_core.perception.scene import Scene

_CLOUDS = CloudSettings()


@dataclass(frozen=True)
class Forecast:
    """Images are (H, W) float32 on the grid of `camera`, and every dictionary is keyed by the horizon in seconds.

    A model that gives depth alone has no scene, and so no uncertainty, motion or clouds.
    """

    stamp: float
    camera: Camera
    health: Health
    depth: Images  # metres along Z of the future camera; +Inf beyond range
    uncertainty: Images = field(default_factory=dict)  # metres: half the width of a 90% interval
    motion: dict[float, np.ndarray] = field(default_factory=dict)  # 4x4: the future camera in the present one's frame
    scene: Scene | None = field(default=None, repr=False)

    @classmethod
    def of(cls, scene: Scene, draw: DepthImages, horizons: Sequence[float], images_for: Collection[float]) -> Self:
        """Along the path that the vehicle is expected to take."""
        motion = {horizon: scene.ego.present_from_future(horizon) for horizon in horizons}
        depth, uncertainty = draw(scene, {horizon: motion[horizon] for horizon in images_for})
        if scene.health.fault:
            uncertainty = {horizon: np.full_like(image, np.inf) for horizon, image in uncertainty.items()}
        return cls(scene.stamp, draw.view, scene.health, depth, uncertainty, motion, scene)

    @property
    def fault(self) -> str:
        """Why the picture is unusable, if it is. The uncertainty is then infinite, and the clouds are empty."""
        return self.health.fault

    @property
    def motion_source(self) -> MotionSource:
        return "none" if self.scene is None else self.scene.ego.source

    def known_depth(self, horizon_s: float) -> np.ndarray:
        """For readers of depth alone: NaN, which is unknown, if the picture is unusable."""
        return np.full_like(self.depth[horizon_s], np.nan) if self.fault else self.depth[horizon_s]

    def points(self, horizon_s: float) -> np.ndarray:
        """Where the confident points will be, in the present camera's frame: (N, 3) float32."""
        return self._cloud(horizon_s, with_road=True)

    def obstacles(self, horizon_s: float) -> np.ndarray:
        """The same without the road."""
        return self._cloud(horizon_s, with_road=False)

    def _cloud(self, horizon_s: float, with_road: bool) -> np.ndarray:
        if self.scene is None:
            raise InputError("this model gives depth alone, and no clouds")
        driven_m = float(np.linalg.norm(self.motion[horizon_s][:3, 3]))
        return future_cloud(self.scene, float(horizon_s), driven_m, with_road, _CLOUDS)
