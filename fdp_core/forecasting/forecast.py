"""What the forecaster returns."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from fdp_core.errors import InputError, UnusableFrameError
from fdp_core.forecasting.clearance import Clearance, check_plans
from fdp_core.forecasting.clouds import turned_records
from fdp_core.forecasting.depth_images import DepthImages
from fdp_core.forecasting.grids import Grid, Scan, laser_scan, occupancy_grid
from fdp_core.forecasting.ground import GroundView
from fdp_core.forecasting.memory import Past, surroundings
from fdp_core.forecasting.neighbours import Neighbour
from fdp_core.forecasting.plans import Plan, planar
from fdp_core.forecasting.surroundings import Surroundings
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.levelling import Levelling
from fdp_core.geometry.poses import compose, invert
from fdp_core.horizons import MAX_HORIZON_S, ByHorizon, check_horizons
from fdp_core.perception.ego_motion import MotionSource
from fdp_core.perception.health import Health
from fdp_core.perception.scene import Scene, TrackedObject

_EXPECTED_TIMES_S = np.linspace(0, MAX_HORIZON_S, 9)
_CREEPING_MPS = 1.0


@dataclass(frozen=True, eq=False)
class Basis:
    """What a frame's forecasts are made from, whichever path they follow."""

    ground: GroundView
    pasts: tuple[Past, ...]
    draw: DepthImages
    levelling: Levelling | None  # from the scene's frame, if that is a levelled one
    neighbours: tuple[Neighbour, ...] = ()  # what other cameras see

    @cached_property
    def surroundings(self) -> Surroundings:
        return surroundings(self.ground, self.pasts)

    @cached_property
    def camera_from_scene(self) -> np.ndarray:
        return np.eye(4) if self.levelling is None else compose(self.levelling.camera_from_level, (0, 0, 0))

    @cached_property
    def expected_plan(self) -> Plan:
        ego, vehicle_from_scene = self.ground.scene.ego, self.ground.vehicle_from_scene
        poses = np.array([ego.present_from_future(time_s) for time_s in _EXPECTED_TIMES_S.tolist()])
        return Plan(_EXPECTED_TIMES_S, planar(vehicle_from_scene @ poses @ invert(vehicle_from_scene)))

    def motion(self, horizon_s: float, plan: Plan | None) -> np.ndarray:
        """The scene's present_from_future."""
        if plan is None:
            return self.ground.scene.ego.present_from_future(horizon_s)
        if not horizon_s:  # a plan may start a little off the vehicle, and the present is where it is
            return np.eye(4)
        vehicle_from_scene, pose = self.ground.vehicle_from_scene, plan.present_from_future(horizon_s)
        # The travel so far tells the slope of the way better than a fitted plane or a mount does.
        ahead_mps, _, up_mps = vehicle_from_scene[:3, :3] @ self.ground.scene.ego.velocity_mps
        pose[2, 3] = pose[0, 3] * up_mps * ahead_mps / (ahead_mps**2 + _CREEPING_MPS**2)
        return invert(vehicle_from_scene) @ pose @ vehicle_from_scene


@dataclass(frozen=True)
class Forecast:
    """Images are (H, W) float32 on the grid of `camera`, and every dictionary is keyed by the horizon in seconds.

    A model that gives depth alone has no scene, and so nothing but depth.
    """

    stamp: float
    camera: Camera
    health: Health
    depth: ByHorizon[np.ndarray]  # metres along Z of the future camera; +Inf beyond range, NaN where unknown
    uncertainty: ByHorizon[np.ndarray] = field(default_factory=ByHorizon)  # metres: half the width of a 90% interval
    motion: ByHorizon[np.ndarray] = field(default_factory=ByHorizon)  # 4x4: the future camera in the present one
    basis: Basis | None = field(default=None, repr=False)
    given_plan: Plan | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, basis: Basis, horizons: Sequence[float], images_for: Collection[float], plan: Plan | None = None
    ) -> Self:
        """Along that plan, or else the path that the vehicle is expected to take."""
        scene, view, levelling = basis.ground.scene, basis.draw.view, basis.levelling
        motion = {horizon: basis.motion(horizon, plan) for horizon in horizons}
        if scene.health.fault:
            depth, uncertainty = (dict(filled(view, images_for, value)) for value in (np.nan, np.inf))
        else:
            poses = {horizon: motion[horizon] for horizon in images_for}
            depth, uncertainty = basis.draw(scene, poses, basis.ground.bumper, basis.neighbours)
        if levelling is not None:
            view, turn = levelling.view, basis.camera_from_scene
            depth = {horizon: levelling(image) for horizon, image in depth.items()}
            uncertainty = {horizon: np.fmin(levelling(image), np.inf) for horizon, image in uncertainty.items()}
            motion = {horizon: turn @ pose @ turn.T for horizon, pose in motion.items()}
        return cls(
            scene.stamp, view, scene.health, ByHorizon(depth), ByHorizon(uncertainty), ByHorizon(motion), basis, plan
        )

    @property
    def fault(self) -> str:
        """Why the picture is unusable, if it is. Depth is then NaN, the uncertainty infinite, and the rest raises."""
        return self.health.fault

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is degraded, and why. Empty on a healthy drive."""
        return self.health.warnings

    @property
    def scene(self) -> Scene | None:
        return None if self.basis is None else self.basis.ground.scene

    @property
    def levelling(self) -> Levelling | None:
        return None if self.basis is None else self.basis.levelling

    @property
    def motion_source(self) -> MotionSource:
        return "none" if self.scene is None else self.scene.ego.source

    @property
    def vehicle_from_camera(self) -> np.ndarray:
        """4x4: from the camera's optical frame to the one that plans, grids and scans are in."""
        basis = self._basis("vehicle frame")
        return basis.ground.vehicle_from_scene @ basis.camera_from_scene.T

    @property
    def plan(self) -> Plan:
        """The path that this forecast follows: the one given to `along`, or else the expected one."""
        return self.given_plan or self._basis("path").expected_plan

    @property
    def objects(self) -> tuple[TrackedObject, ...]:
        """The road users now, in the present camera's frame. None are known to a model that has no heads."""
        basis = self._usable("objects")
        objects = basis.ground.scene.traffic.objects
        return objects if basis.levelling is None else tuple(each.in_frame(basis.camera_from_scene) for each in objects)

    @property
    def surroundings(self) -> Surroundings:
        return self._usable("surroundings").surroundings

    def along(self, plan: Plan | None, images_for: Collection[float] | None = None) -> Self:
        """The same forecast for a vehicle that follows that plan, or the expected path for None.

        By default it has the images that this one has.
        """
        if not isinstance(plan, Plan | None):
            raise InputError(f"along takes a Plan, not {type(plan).__name__}")
        drawn = self.depth if images_for is None else [horizon for horizon in self.motion if horizon in images_for]
        return self.of(self._basis("forecast for a plan"), list(self.motion), drawn, plan)

    def check(self, plans: Iterable[Plan]) -> list[Clearance]:
        """For each plan: when the vehicle would first touch something, and how far the way is seen to be free."""
        return check_plans(self._usable("clearances").surroundings, plans, self.objects)

    def grid(self, horizon_s: float) -> Grid:
        """From above, in the vehicle's present frame: what will be occupied, what is free, and what is unknown."""
        return occupancy_grid(self._usable("grids").surroundings, *check_horizons([horizon_s]))

    def scan(self, horizon_s: float) -> Scan:
        """The range to the first obstacle on each bearing, from where the vehicle is now."""
        return laser_scan(self._usable("scans").surroundings, *check_horizons([horizon_s]))

    def known_depth(self, horizon_s: float) -> np.ndarray:
        """The same as `depth[horizon_s]`."""
        return self.depth[horizon_s]

    def points(self, horizon_s: float) -> np.ndarray:
        """Where the confident points will be, in the present camera's frame: (N, 3) float32."""
        return self._points(horizon_s, with_road=True)

    def obstacles(self, horizon_s: float) -> np.ndarray:
        """The same without the road."""
        return self._points(horizon_s, with_road=False)

    def cloud(self, horizon_s: float, road: bool = False) -> np.ndarray:
        """Either of them as (N,) records: x, y, z, height, vx, vy, vz, uncertainty and object_id."""
        basis = self._usable("clouds")
        records = basis.ground.clouds.records(float(horizon_s), self._driven_m(horizon_s), road)
        return records if basis.levelling is None else turned_records(records, basis.camera_from_scene)

    def _points(self, horizon_s: float, with_road: bool) -> np.ndarray:
        basis = self._usable("clouds")
        points = basis.ground.clouds.points(float(horizon_s), self._driven_m(horizon_s), with_road)
        return points if basis.levelling is None else points @ basis.camera_from_scene[:3, :3].T.astype(np.float32)

    def _driven_m(self, horizon_s: float) -> float:
        return float(np.linalg.norm(self.motion[horizon_s][:3, 3]))

    def _basis(self, wanted: str) -> Basis:
        if self.basis is None:
            raise InputError(f"this model gives depth alone, and no {wanted}")
        return self.basis

    def _usable(self, wanted: str) -> Basis:
        basis = self._basis(wanted)
        if self.fault:
            raise UnusableFrameError(f"{self.fault}, so there are no {wanted}")
        return basis


def filled(view: Camera, horizons: Collection[float], value: float) -> ByHorizon[np.ndarray]:
    return ByHorizon({horizon: np.full((view.height, view.width), value, np.float32) for horizon in horizons})
