"""One scene from above: what stands, what moves, and where the road is seen to be clear."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fdp_core.forecasting.clouds import Clouds
from fdp_core.forecasting.contact import Bumper
from fdp_core.forecasting.settings import GroundSettings
from fdp_core.forecasting.solidity import is_solid
from fdp_core.forecasting.surroundings import Mover
from fdp_core.forecasting.vehicle import Vehicle
from fdp_core.geometry.poses import invert, transform
from fdp_core.geometry.road import height_m
from fdp_core.perception.scene import Scene, TrackedObject

_KEY_SPAN = 1 << 15  # more cells than lie in any range


class Cells(NamedTuple):
    """The highest point over each small patch of ground that holds an obstacle."""

    points: np.ndarray  # (N, 3)
    ids: np.ndarray  # (N,) of the objects, or 0


@dataclass(frozen=True, eq=False)
class GroundView:
    """Results are in the vehicle's frame at the scene's stamp. Nothing is worked out until it is asked for."""

    clouds: Clouds
    vehicle: Vehicle
    vehicle_from_scene: np.ndarray
    settings: GroundSettings

    @property
    def scene(self) -> Scene:
        return self.clouds.scene

    @property
    def bumper(self) -> Bumper:
        outline_m = np.column_stack([self.vehicle.outline_m, np.full(4, self.vehicle_from_scene[2, 3])])
        x, _, z = transform(invert(self.vehicle_from_scene), outline_m).T
        return Bumper(float(z.max()), float(x.min()), float(x.max()))

    @cached_property
    def objects(self) -> tuple[TrackedObject, ...]:
        return tuple(each.in_frame(self.vehicle_from_scene) for each in self.scene.traffic.objects)

    @cached_property
    def standing(self) -> Cells:
        """With what is not clearly leaving the path."""
        scene, pixels = self.scene, self._solid
        stands = ~scene.traffic.velocity_mps.reshape(3, -1)[:, pixels].any(0)
        if scene.traffic.may_stand is not None:
            stands |= scene.traffic.may_stand.ravel()[pixels]
        remembered = scene.surfaces.remembered[self._is_in_the_way(scene.surfaces.remembered.T)]
        points = np.vstack([self._points(pixels[stands]), transform(self.vehicle_from_scene, remembered)])
        ids = np.append(self.clouds.object_ids.ravel()[pixels[stands]], np.zeros(len(remembered), np.uint32))
        kept = _highest(points, self.settings.cell_m)
        return Cells(points[kept], ids[kept])

    @cached_property
    def movers(self) -> tuple[Mover, ...]:
        velocity_mps, ids = self.scene.traffic.velocity_mps.reshape(3, -1), self.clouds.object_ids.ravel()
        pixels = self._solid[velocity_mps[:, self._solid].any(0)]
        movers, shown = [], set(ids[self._solid].tolist())
        for each in self.objects:
            own = self._points(pixels[ids[pixels] == each.id])
            if each.kind in ("pedestrian", "cyclist") and each.id not in shown:  # hidden for a moment
                own = each.position_m + np.outer(np.linspace(-0.5, 0.5, 5), each.axes[:, 0] * each.size_m[0])
            if len(own):
                movers.append(Mover(self._places(own), each.velocity_mps[:2], each.stops_s, each.id))
                if (across_mps := self._only_crossing_mps(each)) is not None:
                    movers.append(movers[-1]._replace(velocity_mps=across_mps, stops_s=math.inf))
        untracked, focal_px = pixels[ids[pixels] == 0], self.scene.surfaces.camera.focal
        ground_mps = (self.vehicle_from_scene[:2, :3] @ velocity_mps[:, untracked]).T
        groups = _keys(ground_mps + self.settings.speed_step_mps / 2, self.settings.speed_step_mps)
        for alike in (groups == group for group in np.unique(groups)):
            area_m2 = np.square(self.scene.surfaces.depth_m.ravel()[untracked[alike]]).sum() / focal_px**2
            own_mps = ground_mps[alike].mean(0) * (area_m2 > self.settings.min_mover_m2)
            movers.append(Mover(self._places(self._points(untracked[alike])), own_mps, math.inf, 0))
        return tuple(movers)

    def clear_road(self, columns: int) -> np.ndarray:
        """(N, 3): the outline of the road that shows, up to the first obstacle in each group of so many columns."""
        near_m, far_m, _ = self._ranges_m
        near_m, far_m = _of_groups(np.maximum, near_m, columns), _of_groups(np.minimum, far_m, columns)
        return np.vstack([self._on_road(near_m), self._on_road(np.maximum(far_m, near_m))[::-1]])

    def blind_zone(self, columns: int) -> np.ndarray:
        """(N, 3): the outline of the ground that the camera looks over, and that lies under its picture."""
        near_m, _, obstacle_m = self._ranges_m
        # It overlaps the clear road, so that rounding leaves no gap between them.
        end_m = np.minimum(
            _of_groups(np.maximum, near_m, columns) + self.settings.blind_margin_m,
            _of_groups(np.minimum, obstacle_m, columns),
        )
        side_m = self.vehicle.width_m / 2 + self.settings.blind_margin_m
        beside = np.array([(x_m, self.clouds.plane[0], 0) for x_m in (side_m, -side_m)])
        return np.vstack([self._on_road(end_m), transform(self.vehicle_from_scene, beside)])

    def shows(self, points: np.ndarray) -> np.ndarray:
        """Whether (N, 3) points of the scene's frame lie in the picture, and under no mask."""
        surfaces, (x, y, z) = self.scene.surfaces, points.T
        camera, ahead_m = surfaces.camera, np.maximum(z, 1e-3)
        column, row = np.rint([camera.cx + camera.fx * x / ahead_m, camera.cy + camera.fy * y / ahead_m]).astype(int)
        inside = (z > 0) & (column >= 0) & (column < camera.width) & (row < camera.height)
        return inside & np.isfinite(surfaces.depth_m[row.clip(0) * inside, column * inside])

    @cached_property
    def _in_the_way(self) -> np.ndarray:
        """The flat pixels of what the vehicle could neither drive over nor pass under."""
        pixels = np.flatnonzero(self.clouds.obstacles)
        return pixels[self._is_in_the_way(self.scene.surfaces.points.reshape(3, -1)[:, pixels])]

    @cached_property
    def _solid(self) -> np.ndarray:
        return self._in_the_way[is_solid(self.scene, self._in_the_way, self.settings)]

    def _only_crossing_mps(self, found: TrackedObject) -> np.ndarray | None:
        """For somebody who crosses and seems to go away too. That is measured far less surely, and delays a contact."""
        across_mps, _, away_mps = found.velocity_mps @ found.axes
        sigma_mps = np.linalg.norm(found.velocity_sigma_mps * found.axes[:, 2])
        unsure = found.kind != "vehicle" and across_mps and 0 < away_mps < self.settings.going_away_sigmas * sigma_mps
        return across_mps * found.axes[:2, 0] if unsure else None

    def _is_in_the_way(self, points: np.ndarray) -> np.ndarray:
        above_m = height_m(points, self.clouds.plane)
        return (above_m > self.vehicle.lowest_obstacle_m) & (above_m < self.vehicle.height_m)

    def _points(self, pixels: np.ndarray) -> np.ndarray:
        return transform(self.vehicle_from_scene, self.scene.surfaces.points.reshape(3, -1)[:, pixels].T)

    def _places(self, points: np.ndarray) -> np.ndarray:
        return points[_highest(points, self.settings.mover_cell_m), :2].astype(np.float32)

    @cached_property
    def _ranges_m(self) -> np.ndarray:
        """(3, bearings) of Z: where the clear road begins and ends, and the first obstacle."""
        scene, (level_m, roll, pitch) = self.scene, self.clouds.plane
        depth_m, camera = scene.surfaces.depth_m, scene.surfaces.camera
        obstacles_m = np.full(depth_m.size, self.settings.farthest_m, np.float32)
        obstacles_m[self._in_the_way] = depth_m.ravel()[self._in_the_way]
        obstacle_m = obstacles_m.reshape(depth_m.shape).min(0).clip(max=self.settings.farthest_m)
        far_m, lowest = np.where(scene.road.mask, depth_m, 0).max(0), np.full(camera.width, camera.height - 1)

        def road_m(rows: np.ndarray) -> np.ndarray:
            slope = (rows - camera.cy) / camera.fy - roll * self._bearings - pitch
            return level_m / np.maximum(slope, level_m / self.settings.farthest_m)

        if (hidden := np.isnan(depth_m)).any():
            lowest = lowest - hidden[::-1].argmin(0)
            hidden &= np.arange(camera.height)[:, None] <= lowest
            masked_m = np.where(hidden.any(0), road_m(camera.height - 1 - hidden[::-1].argmax(0)), np.inf)
            obstacle_m = np.minimum(obstacle_m, np.where(hidden.all(0), 0, masked_m))
        return np.stack([road_m(lowest), np.minimum(far_m, obstacle_m), obstacle_m])

    @cached_property
    def _bearings(self) -> np.ndarray:
        """X / Z of each column."""
        camera = self.scene.surfaces.camera
        return (np.arange(camera.width) - camera.cx) / camera.fx

    def _on_road(self, depth_m: np.ndarray) -> np.ndarray:
        """At bearings that are spread evenly across the picture."""
        (level_m, roll, pitch), x_m = self.clouds.plane, np.linspace(*self._bearings[[0, -1]], len(depth_m)) * depth_m
        return transform(
            self.vehicle_from_scene, np.column_stack([x_m, level_m + roll * x_m + pitch * depth_m, depth_m])
        )


def _of_groups(combine: np.ufunc, values: np.ndarray, size: int) -> np.ndarray:
    return combine.reduceat(values, np.arange(0, len(values), size))


def _keys(places: np.ndarray, cell: float) -> np.ndarray:
    x, y = np.floor(places[:, :2] / cell).astype(np.int64).T
    return x * _KEY_SPAN + y


def _highest(points: np.ndarray, cell_m: float) -> np.ndarray:
    """The first point over each cell, which is the highest: they come row by row from the top of the picture."""
    return np.unique(_keys(points, cell_m), return_index=True)[1]
