"""The planner's newest path, and the Plan that it makes for each frame."""

from dataclasses import dataclass

import numpy as np
from nav_msgs.msg import Path

from fdp_core.errors import InputError
from fdp_core.forecasting.forecast import Forecast
from fdp_core.forecasting.plans import Plan
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import exp_twist, invert
from fdp_core.messages.odometry import EgoSensors, EgoState
from fdp_core.messages.paths import GivenPath
from fdp_core.outputs.topics import ground_frame
from fdp_ros.status import Status

DROPPED = "the plan is dropped, and the expected path is used"


@dataclass(frozen=True)
class PlacedPath:
    path: GivenPath
    camera_from_path: np.ndarray | None  # None where the path is in the vehicle's frame
    ridden_s: float  # how long its frame has ridden along with the vehicle since

    def plan(self, forecast: Forecast, lead: Forecast) -> Plan:
        """For the stamp of `forecast`, whose camera this was placed for."""
        assert lead.basis is not None
        ground, ego = lead.basis.ground, lead.basis.ground.scene.ego
        now_from_then = (
            ground.vehicle_from_scene @ exp_twist(-self.ridden_s * ego.twist) @ invert(ground.vehicle_from_scene)
        )
        then_from_path = (
            np.eye(4) if self.camera_from_path is None else forecast.vehicle_from_camera @ self.camera_from_path
        )
        return Plan(
            *self.path.ahead(forecast.stamp, now_from_then @ then_from_path, ego.speed_mps if ego.known else None)
        )


class PlanFeed:
    def __init__(self, timeout_s: float, status: Status) -> None:
        self._timeout_s, self._status = timeout_s, status
        self._path: GivenPath | None = None

    def add(self, message: Path) -> None:
        """An empty one withdraws the plan, and so does one that is refused."""
        self._path = None
        self._path = GivenPath(message) if message.poses else None

    def placed(self, sensors: EgoSensors, ego: EgoState, stamp: float, frame: str, camera: Camera) -> PlacedPath | None:
        if (path := self._path) is None:
            return None
        try:
            return self._placed(path, sensors, ego, stamp, frame, camera)
        except InputError as error:
            self._status.fault("plan", f"{DROPPED}: {error}")
            return None

    def _placed(
        self, path: GivenPath, sensors: EgoSensors, ego: EgoState, stamp: float, frame: str, camera: Camera
    ) -> PlacedPath:
        path.stamp = stamp if path.stamp is None else path.stamp
        if abs(age_s := stamp - path.stamp) > self._timeout_s:
            self._path = None
            raise InputError(f"it is stale, with a stamp {-age_s:+.1f} s from the image's")
        if path.frame in ("", ego.base, ground_frame(frame)):
            return PlacedPath(path, None, age_s)
        rides = sensors.rides_along(path.frame, frame)
        camera_from_path = (
            sensors.camera_from(path.frame, frame, camera)
            if rides
            else sensors.camera_from_fixed(path.frame, stamp, frame, camera)
        )
        if camera_from_path is None:
            raise InputError(f"neither tf nor odometry links its frame {path.frame} to the camera")
        return PlacedPath(path, camera_from_path, age_s if rides else 0.0)
