"""All that is known around the vehicle, from above and in its frame. Grids, scans and clearances come from this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from fdp_core.forecasting.vehicle import Vehicle
from fdp_core.perception.scene import TrackedObject, moving_time_s

UNSEEN, BLIND, CLEAR = range(3)  # blind: under a camera's picture, so that only something tall would show
_SUBPIXEL_BITS = 4
_SAME_PERSON_M, _SAME_VEHICLE_M, _SAME_SIGMAS = 0.7, 2.0, 1.0


class Mover(NamedTuple):
    places_m: np.ndarray  # (N, 2)
    velocity_mps: np.ndarray  # (2,)
    stops_s: float  # +Inf unless it brakes
    id: int  # of the object, or 0

    def at(self, time_s: float) -> np.ndarray:
        return self.places_m + self.velocity_mps * moving_time_s(time_s, self.stops_s)


class Sight(NamedTuple):
    """One camera's outlines on the ground."""

    clear: np.ndarray  # (N, 2)
    blind: np.ndarray
    clear_before: np.ndarray  # (M, N, 2), which count in the blind zone alone


class Raster(NamedTuple):
    """Square cells on the ground. Columns run along x, and rows along y."""

    origin_m: np.ndarray  # (2,): the outer corner of the first cell
    cell_m: float
    shape: tuple[int, int]

    @classmethod
    def around(cls, low_m: np.ndarray, high_m: np.ndarray, cell_m: float) -> Self:
        """On one lattice, so that no answer depends on the extent."""
        first, last = np.floor(np.array([low_m, high_m], np.float64) / cell_m)
        columns, rows = (last - first + 1).astype(int).tolist()
        return cls(first * cell_m, cell_m, (rows, columns))

    def pixels(self, places_m: np.ndarray) -> np.ndarray:
        """(..., 2) columns and rows, whole at the cells' centres."""
        return (places_m - self.origin_m) / self.cell_m - 0.5

    def mark[T: np.ndarray](self, image: T, places_m: np.ndarray, value: int) -> T:
        column, row = np.rint(self.pixels(places_m)).astype(np.intp).T
        inside = (column >= 0) & (column < self.shape[1]) & (row >= 0) & (row < self.shape[0])
        image[row[inside], column[inside]] = value
        return image

    def fill(self, outlines: Iterable[np.ndarray], value: int) -> np.ndarray:
        """Each of `outlines` is (M, N, 2)."""
        image = np.zeros(self.shape, np.uint8)
        for some in outlines:
            for corners in (self.pixels(some) * 2**_SUBPIXEL_BITS).astype(np.int32):
                cv2.fillPoly(image, [corners], value, shift=_SUBPIXEL_BITS)
        return image


@dataclass(frozen=True, eq=False)
class Surroundings:
    vehicle: Vehicle
    standing_m: np.ndarray  # (N, 2)
    standing_ids: np.ndarray  # (N,) of the objects, or 0
    movers: tuple[Mover, ...]
    sights: tuple[Sight, ...]
    objects: tuple[TrackedObject, ...]

    def obstacles_m(self, horizon_s: float) -> np.ndarray:
        """(N, 2)."""
        return np.vstack([self.standing_m, *(mover.at(horizon_s) for mover in self.movers)])

    def visibility(self, raster: Raster) -> np.ndarray:
        """`UNSEEN`, `BLIND` or `CLEAR` for each cell. The vehicle's own place is clear."""
        blind = raster.fill((sight.blind[None] for sight in self.sights), BLIND)
        blind += blind * raster.fill((sight.clear_before for sight in self.sights), 1)
        clear = self.vehicle.outline_m, *(sight.clear for sight in self.sights)
        return np.maximum(blind, raster.fill((outline[None] for outline in clear), CLEAR))

    def later(self, elapsed_s: float, now_from_then: np.ndarray) -> Self:
        """For a vehicle that has since moved by that 4x4."""
        turn, shift_m = now_from_then[:2, :2].T, now_from_then[:2, 3]
        movers = tuple(
            Mover(each.at(elapsed_s) @ turn + shift_m, each.velocity_mps @ turn, each.stops_s, each.id)
            for each in self.movers
        )
        sights = tuple(Sight(*(outline @ turn + shift_m for outline in sight)) for sight in self.sights)
        objects = tuple(each.after(elapsed_s).in_frame(now_from_then) for each in self.objects)
        return replace(self, standing_m=self.standing_m @ turn + shift_m, movers=movers, sights=sights, objects=objects)


def merged(parts: Sequence[Surroundings]) -> Surroundings:
    """Of several cameras at one time. An object that two of them see is listed once, under its older id."""
    found = sorted(
        ((each, camera) for camera, part in enumerate(parts) for each in part.objects), key=lambda x: x[0].id
    )
    objects: list[tuple[TrackedObject, set[int]]] = []
    same_as = {}
    for each, camera in found:
        twins = [(other, seen_by) for other, seen_by in objects if camera not in seen_by and _is_same(each, other)]
        if twins:
            twins[0][1].add(camera)
            same_as[each.id] = twins[0][0].id
        else:
            objects.append((each, {camera}))
    ids = np.concatenate([part.standing_ids for part in parts])
    for double, original in same_as.items():
        ids[ids == double] = original
    return Surroundings(
        parts[0].vehicle,
        np.vstack([part.standing_m for part in parts]),
        ids,
        tuple(mover._replace(id=same_as.get(mover.id, mover.id)) for part in parts for mover in part.movers),
        tuple(sight for part in parts for sight in part.sights),
        tuple(each for each, _ in objects),
    )


def _is_same(first: TrackedObject, second: TrackedObject) -> bool:
    if (is_vehicle := first.kind == "vehicle") != (second.kind == "vehicle"):
        return False
    slack_m = _SAME_SIGMAS * np.hypot(first.position_sigma_m, second.position_sigma_m)[:2]
    miss_m = np.maximum(np.abs(first.position_m - second.position_m)[:2] - slack_m, 0)
    return bool(np.hypot(*miss_m) < (_SAME_VEHICLE_M if is_vehicle else _SAME_PERSON_M))
