"""Several cameras on one vehicle, with one network, one motion, and one answer for the planner."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fdp_core.errors import InputError, UnusableFrameError
from fdp_core.forecaster import Forecaster, Mask
from fdp_core.forecasting.clearance import Clearance, check_plans
from fdp_core.forecasting.clouds import Clouds
from fdp_core.forecasting.forecast import Basis, Forecast
from fdp_core.forecasting.grids import Grid, Scan, laser_scan, occupancy_grid
from fdp_core.forecasting.neighbours import Neighbour
from fdp_core.forecasting.plans import Plan
from fdp_core.forecasting.surroundings import Surroundings, merged
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, exp_twist, invert, is_rigid
from fdp_core.horizons import check_horizons
from fdp_core.perception.scene import TrackedObject
from fdp_core.perception.viewpoint import Mount

MAX_CAMERAS = 8
_LOOKING_BACK_M = 6.0


@dataclass
class _Latest:
    """Of one camera."""

    forecast: Forecast
    others_s: dict[str, float]  # each camera's stamp when this frame came
    steady_since: int  # the rig's step at which its clock last jumped
    reckoned: np.ndarray  # the base's pose, where there is no odometry

    @property
    def basis(self) -> Basis:
        assert self.forecast.basis is not None
        return self.forecast.basis


class Rig:
    """Takes each camera's frames as they come, and answers for all of them together, in the base frame.

    `cameras` gives each name its camera and its mount, and `masks` some of them a mask. The other options are the
    `Forecaster`'s. A camera that has a fault, or falls behind by `timeout_s`, leaves its sector unknown.
    """

    def __init__(
        self,
        cameras: Mapping[str, tuple[Camera, Mount | None]],
        *,
        masks: Mapping[str, Mask] | None = None,
        timeout_s: float = 0.5,
        **options: Any,
    ) -> None:
        masks = masks or {}
        if not (isinstance(cameras, Mapping) and 1 <= len(cameras) <= MAX_CAMERAS):
            raise InputError(f"a rig needs 1 to {MAX_CAMERAS} cameras, as {{name: (camera, mount)}}")
        if unknown := masks.keys() - cameras.keys():
            raise InputError(f"there is a mask for {unknown.pop()!r}, but no such camera")
        if not timeout_s > 0:
            raise InputError(f"timeout_s must be above 0, not {timeout_s}")
        (name, (camera, mount)), *others = cameras.items()
        first = Forecaster(camera, mount=mount, mask=masks.get(name), **options)
        self.forecasters = {name: first}
        for name, (camera, mount) in others:
            self.forecasters[name] = first.for_another_camera(camera, mount, masks.get(name))
        self.horizons, self.outputs, self.device = first.horizons, first.outputs, first.device
        self._vehicle, self._timeout_s = first.vehicle, timeout_s
        self._steps = 0
        self._latest: dict[str, _Latest] = {}
        self._surroundings: Surroundings | None = None

    def step(
        self,
        name: str,
        rgb: np.ndarray,
        stamp: float,
        pose: np.ndarray | None = None,
        *,
        speed: float | None = None,
        images_for: Collection[float] | None = None,
    ) -> Forecast:
        """As `Forecaster.step` for that camera, except that `pose` is the 4x4 **base** frame in odom."""
        if (forecaster := self.forecasters.get(name)) is None:
            raise InputError(f"there is no camera {name!r}, but {', '.join(self.forecasters)}")
        if forecaster.mount is None and len(self.forecasters) > 1:
            raise InputError(f"the camera {name} has no mount, and so no place among the others")
        if pose is not None and not is_rigid(pose := np.array(pose, np.float64)):
            raise InputError("the pose must be a finite, rigid 4x4 transform")
        ranked, reckoned = self._ranked(), np.eye(4)
        if pose is None and (lead := self._lead(ranked[: ranked.index(name)], stamp)) and name in self._latest:
            last = self._latest[name]
            pose = reckoned = last.reckoned @ _travel(lead, stamp - last.forecast.stamp)
        forecaster.vehicle = self._vehicle.with_camera_at(float(self.mount(ranked[0])[0, 3]))
        optical = None if pose is None else pose @ self.mount(name)
        alone = len(self.forecasters) == 1
        forecast = forecaster.step(rgb, stamp, optical, speed=speed, images_for=images_for if alone else ())
        for other in self._latest.values():
            other.others_s.setdefault(name, stamp)
        stamps = {other: latest.forecast.stamp for other, latest in self._latest.items()} | {name: stamp}
        self._steps, steady_since = self._steps + 1, self._latest[name].steady_since if name in self._latest else 0
        steady_since = self._steps if forecast.health.clock_jump_s else steady_since
        self._latest[name], self._surroundings = _Latest(forecast, stamps, steady_since, reckoned), None
        return forecast if alone else self._among_the_others(name, images_for)

    def mount(self, name: str) -> np.ndarray:
        """4x4 base_from_optical. A lone camera may have none: the base is then at the camera."""
        mount = self.forecasters[name].mount
        return BODY_FROM_OPTICAL if mount is None else mount

    def reset(self) -> None:
        """Starts a new drive, from the model's own weights."""
        for forecaster in self.forecasters.values():
            forecaster.reset()
        self._latest, self._surroundings = {}, None

    def close(self) -> None:
        for forecaster in self.forecasters.values():
            forecaster.close()

    @property
    def faults(self) -> dict[str, str]:
        """Each camera whose sector is unknown, and why."""
        latest, faults = self._latest, dict.fromkeys(self.forecasters, "no frame has come")
        heard = [name for name in self._ranked() if name in latest and not self._is_silent(latest[name])]
        heard.sort(key=lambda name: latest[name].steady_since)
        faults |= dict.fromkeys(latest, "its frames have stopped")
        for name in heard:
            apart_s = latest[name].forecast.stamp - latest[heard[0]].forecast.stamp
            in_step = abs(apart_s) <= self._timeout_s
            faults[name] = latest[name].forecast.fault if in_step else f"its stamps are far from those of {heard[0]}"
        return {name: fault for name, fault in faults.items() if fault}

    @property
    def stamp(self) -> float:
        """The time that the answers are for: that of the newest usable frame."""
        return max(latest.forecast.stamp for latest in self._usable().values())

    @property
    def lead(self) -> Forecast:
        """The latest forecast of the camera that the vehicle's motion comes from. Its `plan` is the expected path."""
        usable = self._usable()
        return (self._lead(usable, self.stamp) or next(iter(usable.values()))).forecast

    @property
    def surroundings(self) -> Surroundings:
        if self._surroundings is None:
            self._surroundings = self.surroundings_at(self.stamp)
        return self._surroundings

    def surroundings_at(self, stamp: float) -> Surroundings:
        """For a time near the latest frames'."""
        usable, parts = self._usable(), []
        lead = self._lead(usable, stamp)
        for latest in usable.values():
            part, age_s = latest.forecast.surroundings, stamp - latest.forecast.stamp
            parts.append(part.later(age_s, invert(_travel(lead, age_s))) if age_s else part)
        return merged(parts)

    @property
    def objects(self) -> tuple[TrackedObject, ...]:
        """Each road user once, in the base frame."""
        return self.surroundings.objects

    def check(self, plans: Iterable[Plan]) -> list[Clearance]:
        return check_plans(self.surroundings, plans, self.objects)

    def grid(self, horizon_s: float) -> Grid:
        return occupancy_grid(self.surroundings, *check_horizons([horizon_s]))

    def scan(self, horizon_s: float) -> Scan:
        return laser_scan(self.surroundings, *check_horizons([horizon_s]))

    def _among_the_others(self, name: str, images_for: Collection[float] | None) -> Forecast:
        """What a camera will see is often what another sees now."""
        own, drawn = self._latest[name], [each for each in self.horizons if images_for is None or each in images_for]
        usable = {} if name in self.faults else self._usable()
        if (lead := self._lead(usable, own.forecast.stamp)) is None:
            return Forecast.of(own.basis, self.horizons, drawn)
        scene_from_vehicle, neighbours = invert(own.basis.ground.vehicle_from_scene), []
        for other in (each for each in usable.values() if each is not own):
            age_s, ground = own.forecast.stamp - other.forecast.stamp, other.basis.ground
            own_from_other = scene_from_vehicle @ _travel(lead, -age_s) @ ground.vehicle_from_scene
            neighbours.append(Neighbour(ground.clouds, own_from_other, age_s))
            if other is lead and (earlier := _before_the_gap(other.basis)) is not None:
                other_from_earlier = invert(ground.scene.pose) @ earlier.scene.pose
                neighbours.append(
                    Neighbour(earlier, own_from_other @ other_from_earlier, own.forecast.stamp - earlier.scene.stamp)
                )
        basis = replace(own.basis, neighbours=tuple(neighbours))
        return Forecast.of(basis, self.horizons, drawn, None if lead is own else lead.forecast.plan)

    def _ranked(self) -> list[str]:
        """The cameras, from the one that faces ahead. Those that face aside tell the motion worst."""
        known = {name: each.mount for name, each in self.forecasters.items() if each.mount is not None}
        ahead = {name: abs(mount[0, 2]) + 0.5 * mount[0, 2] for name, mount in known.items()}
        return sorted(self.forecasters, key=lambda name: -ahead.get(name, -1))

    def _usable(self) -> dict[str, _Latest]:
        faults = self.faults
        if len(faults) == len(self.forecasters):
            raise UnusableFrameError("; ".join(f"{name}: {fault}" for name, fault in faults.items()))
        return {name: self._latest[name] for name in self._ranked() if name not in faults}

    def _lead(self, names: Iterable[str], stamp: float) -> _Latest | None:
        """The first of those that knows the motion at about that time."""
        for latest in filter(None, map(self._latest.get, names)):
            forecast, scene = latest.forecast, latest.forecast.scene
            if scene and scene.ego.known and not forecast.fault and abs(stamp - forecast.stamp) <= self._timeout_s:
                return latest
        return None

    def _is_silent(self, latest: _Latest) -> bool:
        """By the others' own clocks, so that one which is set wrong silences nobody."""
        passed_s = (abs(other.forecast.stamp - latest.others_s[name]) for name, other in self._latest.items())
        return max(passed_s) > self._timeout_s


def _travel(lead: _Latest | None, time_s: float) -> np.ndarray:
    """The base frame's start_from_end over that time, which may be negative."""
    if lead is None:
        return np.eye(4)
    ground = lead.basis.ground
    return ground.vehicle_from_scene @ exp_twist(time_s * ground.scene.ego.twist) @ invert(ground.vehicle_from_scene)


def _before_the_gap(basis: Basis) -> Clouds | None:
    """A scene from far enough back to hold what now lies between two cameras' views."""
    here, scenes = basis.ground.scene.pose[:3, 3], [past.view.clouds for past in basis.pasts]
    return next(
        (each for each in scenes[::-1] if np.linalg.norm(each.scene.pose[:3, 3] - here) > _LOOKING_BACK_M), None
    )
