"""Where a scene's points will be."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fdp_core.forecasting.settings import CloudSettings
from fdp_core.geometry.road import height_m
from fdp_core.perception.scene import Scene, Surfaces

_CELLS = 128  # to each side and ahead; what lies beyond shares the last
POINT = np.dtype(
    [*((name, "<f4") for name in ("x", "y", "z", "height", "vx", "vy", "vz", "uncertainty")), ("object_id", "<u4")]
)


@dataclass(frozen=True, eq=False)
class Clouds:
    """Of one scene: the confident points, and all that the vehicle may reach.

    What is in the path and not clearly leaving it is there twice: where it is going, and where it stands.
    """

    scene: Scene
    plane: np.ndarray  # of the road; with none in sight, the last one that was
    settings: CloudSettings

    def points(self, horizon_s: float, driven_m: float, with_road: bool) -> np.ndarray:
        """(N, 3) float32 in the scene's frame."""
        return self._points(horizon_s, *self._pixels(horizon_s, driven_m, with_road))

    def records(self, horizon_s: float, driven_m: float, with_road: bool) -> np.ndarray:
        """The same points as (N,) `POINT`s."""
        surfaces, (moved, unmoved) = self.scene.surfaces, self._pixels(horizon_s, driven_m, with_road)
        points, pixels = self._points(horizon_s, moved, unmoved).T, np.append(moved, unmoved)
        records = np.zeros(points.shape[1], POINT)
        records["x"], records["y"], records["z"] = points
        records["height"] = height_m(points, self.plane)
        for name, velocity_mps in zip(("vx", "vy", "vz"), self.scene.traffic.velocity_mps, strict=True):
            records[name][: len(moved)] = velocity_mps.ravel()[moved]
        seen_m = (surfaces.interval_90 * surfaces.depth_m).ravel()[pixels]
        records["uncertainty"] = np.append(seen_m, np.full(len(surfaces.remembered), self.settings.remembered_90_m))
        records["object_id"][: len(pixels)] = self.object_ids.ravel()[pixels]
        return records

    @cached_property
    def object_ids(self) -> np.ndarray:
        """(h, w): 0 where a pixel belongs to no tracked object."""
        ids, traffic = np.zeros(self.scene.road.mask.shape, np.uint32), self.scene.traffic
        for each, pixels in zip(traffic.objects, traffic.pixels, strict=True):
            ids.ravel()[pixels] = each.id
        return ids

    @cached_property
    def obstacles(self) -> np.ndarray:
        """(h, w) bool, without the tails that a network strings between an edge and what lies behind it."""
        surfaces, traffic, settings = self.scene.surfaces, self.scene.traffic, self.settings
        obstacles = (surfaces.depth_m <= surfaces.max_depth_m) & ~self.scene.road.mask
        sparse = _sparse(surfaces, obstacles, settings)
        # Only behind something solid, so that no obstacle loses its only points.
        solid_m = cv2.erode(
            np.where(obstacles & ~sparse, surfaces.depth_m, np.inf), np.ones((settings.tail_px,) * 2, np.uint8)
        )
        tails = sparse & (solid_m < surfaces.depth_m) & _on_ramps(surfaces, settings)
        # The roof of a queue's next car blurs into the one in front, which shields it.
        shielded = (solid_m < settings.shielded_ratio * surfaces.depth_m) & (
            surfaces.interval_90 > settings.blurred_interval_90
        )
        shielded &= np.abs(surfaces.points[0]) < settings.shielded_half_width_m
        for each, pixels in zip(traffic.objects, traffic.pixels, strict=True):
            tails.ravel()[pixels] |= shielded.ravel()[pixels] & (each.kind == "vehicle")
        return obstacles & ~tails

    def _pixels(self, horizon_s: float, driven_m: float, with_road: bool) -> tuple[np.ndarray, np.ndarray]:
        """Flat: those that go where they are going, and those that are also left where they stand."""
        surfaces, may_stand, kept = self.scene.surfaces, self.scene.traffic.may_stand, self.obstacles
        if with_road:
            kept = kept | (self.scene.road.mask & (surfaces.depth_m <= surfaces.max_depth_m))
        within_reach = surfaces.depth_m < driven_m + self.settings.reach_margin_m
        moved = np.flatnonzero(kept & ((surfaces.interval_90 < self.settings.max_interval_90) | within_reach))
        return moved, moved[may_stand.ravel()[moved]] if horizon_s and may_stand is not None else moved[:0]

    def _points(self, horizon_s: float, moved: np.ndarray, unmoved: np.ndarray) -> np.ndarray:
        surfaces, points = self.scene.surfaces, self.scene.surfaces.points.reshape(3, -1)
        future = points + self.scene.traffic.displacement_m(horizon_s).reshape(3, -1)
        return np.ascontiguousarray(np.hstack([future.take(moved, 1), points[:, unmoved], surfaces.remembered.T]).T)


def turned_records(records: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """In place: `POINT`s of frame b to frame a, for the pose a_from_b."""
    values, pose = records.view(np.float32).reshape(len(records), len(POINT)), pose.astype(np.float32)
    values[:, :3], values[:, 4:7] = values[:, :3] @ pose[:3, :3].T + pose[:3, 3], values[:, 4:7] @ pose[:3, :3].T
    return records


def _sparse(surfaces: Surfaces, obstacles: np.ndarray, settings: CloudSettings) -> np.ndarray:
    """(h, w) bool: where little else stands on the same patch of ground. An upright surface piles its points up."""
    x, _, z = surfaces.points[:, obstacles] / np.float32(settings.cell_m)
    cells = (
        np.floor(x).clip(-_CELLS, _CELLS - 1).astype(np.intp) + _CELLS + 2 * _CELLS * z.clip(max=_CELLS).astype(np.intp)
    )
    sparse = np.zeros_like(obstacles)
    sparse[obstacles] = (
        np.bincount(cells, (z * (settings.cell_m / surfaces.camera.focal)) ** 2)[cells] < settings.min_area_m2
    )
    return sparse


def _on_ramps(surfaces: Surfaces, settings: CloudSettings) -> np.ndarray:
    """(h, w) bool: on the ramp that a network draws from an edge to what lies behind it.

    Such a ramp runs along the line of sight, so it is a surface that would pass close by the camera. The ridge of a
    thin thing is nearer than both its neighbours, and so on no ramp.
    """
    inverse, camera, ramps = 1 / surfaces.depth_m, surfaces.camera, []
    for image, focal, passing_m in (
        (inverse.T, camera.fx, settings.passing_aside_m),
        (inverse, camera.fy, settings.passing_above_m),
    ):
        steps, ramp = np.diff(image, axis=0), np.zeros(image.shape, bool)
        before, after = steps[:-1], steps[1:]
        least = np.minimum(np.abs(before), np.abs(after))
        ramp[1:-1] = (
            (before * after > 0) & (least > 1 / (passing_m * focal)) & (least > settings.min_step * image[1:-1])
        )
        ramps.append(ramp)
    return ramps[0].T | ramps[1]
