"""Putting each of a camera's scenes into the vehicle's frame, beside what is remembered of the earlier ones."""

import numpy as np

from fdp_core.forecasting.clouds import Clouds
from fdp_core.forecasting.ground import GroundView
from fdp_core.forecasting.memory import GroundMemory, Past
from fdp_core.forecasting.settings import CloudSettings, GroundSettings
from fdp_core.forecasting.vehicle import Vehicle, road_from_camera
from fdp_core.geometry.settings import RoadSettings
from fdp_core.perception.scene import Scene

_CLOUDS, _GROUND, _ROAD = CloudSettings(), GroundSettings(), RoadSettings()


class Grounding:
    """Holds the state of one unbroken run of frames."""

    def __init__(self, camera_height_m: float | None = None) -> None:
        self._camera_height_m, self._memory = camera_height_m, GroundMemory()
        self._plane: np.ndarray | None = None

    def step(
        self, scene: Scene, vehicle: Vehicle, mount: np.ndarray | None = None
    ) -> tuple[GroundView, tuple[Past, ...]]:
        """`mount` is base_from_scene."""
        if scene.road.plane is not None and not scene.health.fault:
            self._plane = scene.road.plane
        plane = self._assumed_plane(mount) if self._plane is None else self._plane
        vehicle_from_scene = road_from_camera(plane) if mount is None else mount
        vehicle = vehicle.with_camera_at(float(vehicle_from_scene[0, 3]))
        view = GroundView(Clouds(scene, plane, _CLOUDS), vehicle, vehicle_from_scene, _GROUND)
        return view, () if scene.health.fault else self._memory.add(view)

    def _assumed_plane(self, mount: np.ndarray | None) -> np.ndarray:
        mounted_m = mount[2, 3] if mount is not None and mount[2, 3] > _ROAD.min_drop_m else _GROUND.usual_height_m
        return np.array([self._camera_height_m or mounted_m, 0, 0])
