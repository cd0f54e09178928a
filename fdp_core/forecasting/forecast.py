"""What the forecaster returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fdp_core.errors import InputError, UnusableFrameError
from fdp_core.forecasting.clouds import future_cloud
from fdp_core.forecasting.depth_images import DepthImages
from fdp_core.forecasting.settings import CloudSettings
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.levelling import Levelling
from fdp_core.geometry.poses import compose
from fdp_core.horizons import ByHorizon
from fdp_core.perception.ego_motion import MotionSource
from fdp_core.perception.health import Health
from fdp_core.perception.scene import Scene, TrackedObject

_CLOUDS = CloudSettings()


@dataclass(frozen=True)
class Forecast:
    """Images are (H, W) float32 on the grid of `camera`, and every dictionary is keyed by the horizon in seconds.

    A model that gives depth alone has no scene, and so no uncertainty, motion or clouds.
    """

    stamp: float
    camera: Camera
    health: Health
    depth: ByHorizon[np.ndarray]  # metres along Z of the future camera; +Inf beyond range, NaN where unknown
    uncertainty: ByHorizon[np.ndarray] = field(default_factory=ByHorizon)  # metres: half the width of a 90% interval
    motion: ByHorizon[np.ndarray] = field(
        default_factory=ByHorizon
    )  # 4x4: the future camera in the present one's frame
    scene: Scene | None = field(default=None, repr=False)
    levelling: Levelling | None = field(default=None, repr=False)  # from the scene's frame, if that is a levelled one

    @classmethod
    def of(cls, scene: Scene, draw: DepthImages, horizons: Sequence[float], images_for: Collection[float]) -> Self:
        """Along the path that the vehicle is expected to take."""
        motion = ByHorizon({horizon: scene.ego.present_from_future(horizon) for horizon in horizons})
        if scene.health.fault:
            depth, uncertainty = (filled(draw.view, images_for, value) for value in (np.nan, np.inf))
        else:
            depth, uncertainty = map(ByHorizon, draw(scene, {horizon: motion[horizon] for horizon in images_for}))
        return cls(scene.stamp, draw.view, scene.health, depth, uncertainty, motion, scene)

    def in_camera(self, levelling: Levelling) -> Self:
        """A forecast for the level view, as one for the real camera."""
        turn = compose(levelling.camera_from_level, (0, 0, 0))
        return replace(
            self,
            camera=levelling.view,
            depth=ByHorizon({horizon: levelling(image) for horizon, image in self.depth.items()}),
            uncertainty=ByHorizon(
                {horizon: np.fmin(levelling(image), np.inf) for horizon, image in self.uncertainty.items()}
            ),
            motion=ByHorizon({horizon: turn @ pose @ turn.T for horizon, pose in self.motion.items()}),
            levelling=levelling,
        )

    @property
    def fault(self) -> str:
        """Why the picture is unusable, if it is. Depth is then NaN, the uncertainty infinite, and the clouds raise."""
        return self.health.fault

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is degraded, and why. Empty on a healthy drive."""
        return self.health.warnings

    @property
    def motion_source(self) -> MotionSource:
        return "none" if self.scene is None else self.scene.ego.source

    @property
    def objects(self) -> tuple[TrackedObject, ...]:
        """The road users now, in the present camera's frame. None are known to a model that has no heads."""
        objects = self._usable_scene("objects").traffic.objects
        if self.levelling is None:
            return objects
        turn = self.levelling.camera_from_level
        return tuple(
            replace(
                each,
                position_m=turn @ each.position_m,
                velocity_mps=turn @ each.velocity_mps,
                position_sigma_m=np.sqrt(turn**2 @ each.position_sigma_m**2),
                velocity_sigma_mps=np.sqrt(turn**2 @ each.velocity_sigma_mps**2),
            )
            for each in objects
        )

    def known_depth(self, horizon_s: float) -> np.ndarray:
        """The same as `depth[horizon_s]`."""
        return self.depth[horizon_s]

    def points(self, horizon_s: float) -> np.ndarray:
        """Where the confident points will be, in the present camera's frame: (N, 3) float32."""
        return self._cloud(horizon_s, with_road=True)

    def obstacles(self, horizon_s: float) -> np.ndarray:
        """The same without the road."""
        return self._cloud(horizon_s, with_road=False)

    def _usable_scene(self, wanted: str) -> Scene:
        if self.scene is None:
            raise InputError(f"this model gives depth alone, and no {wanted}")
        if self.fault:
            raise UnusableFrameError(f"{self.fault}, so there are no {wanted}")
        return self.scene

    def _cloud(self, horizon_s: float, with_road: bool) -> np.ndarray:
        scene, driven_m = self._usable_scene("clouds"), float(np.linalg.norm(self.motion[horizon_s][:3, 3]))
        cloud = future_cloud(scene, float(horizon_s), driven_m, with_road, _CLOUDS)
        return cloud if self.levelling is None else cloud @ self.levelling.camera_from_level.T.astype(np.float32)


def filled(view: Camera, horizons: Collection[float], value: float) -> ByHorizon[np.ndarray]:
    return ByHorizon({horizon: np.full((view.height, view.width), value, np.float32) for horizon in horizons})
