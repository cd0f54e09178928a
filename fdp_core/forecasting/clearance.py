"""Sweeping the vehicle's footprint along plans, in time, against what stands and what moves.

All the plans' samples lie in one array, so no step loops over plans. The footprint is a set of circles, each looked up
in an image of the distance to the nearest standing obstacle. The few things that move are tested one by one.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.errors import InputError
from fdp_core.forecasting.plans import Plan
from fdp_core.forecasting.surroundings import CLEAR, UNSEEN, Mover, Raster, Surroundings
from fdp_core.forecasting.vehicle import Vehicle
from fdp_core.perception.scene import TrackedObject, moving_time_s

_PLANS_AT_ONCE = 250  # OpenCV looks up at most 32,766 samples in a call
_CELLS_ACROSS, _CELL_M = 12, (0.05, 0.15)  # of the vehicle
_REACH_M = 90.0  # nothing is known further off
_NEAR_M = 0.5  # from the footprint: a gap is exact up to here, for timing a contact between two samples
_REAR_INSET = 0.35  # of the half width: the tail swings out a little in any bend


class Clearance(NamedTuple):
    """Distances are driven along the plan."""

    contact_s: float  # +Inf if the plan touches nothing that is known
    free_m: float  # up to a contact, or to the first ground that is not seen to be clear
    seen_m: float  # up to where the path leaves the view, or is hidden
    object: TrackedObject | None  # what is hit, if that is tracked
    contact_m: float
    blind_m: float  # how much of the seen path lies under the picture, and was not seen earlier either


class _Samples:
    """Of several plans, end to end."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        counts = np.array([len(plan.samples) for plan in plans])
        self.ends = np.cumsum(counts)
        self.starts = self.ends - counts
        self.time_s, self.driven_m, x, y, yaw = np.concatenate([plan.samples for plan in plans]).T.copy()
        self.poses = np.stack([x, y, np.cos(yaw), np.sin(yaw), np.ones_like(x)])
        self.step_m = np.diff(self.driven_m, prepend=np.float32(0)).clip(0)

    def first(self, marked: np.ndarray) -> np.ndarray:
        """Each plan's first marked sample, or else the one past its end."""
        indices = np.append(np.flatnonzero(marked), len(marked))
        return np.minimum(indices[np.searchsorted(indices, self.starts)], self.ends)

    def before(self, indices: np.ndarray) -> np.ndarray:
        return np.maximum(indices - 1, self.starts)

    def look_up(self, image: np.ndarray, raster: Raster, offsets_m: np.ndarray, outside: float) -> np.ndarray:
        """(M, samples): the image's values under those (M, 2) places on the vehicle."""
        (ahead, left), one = offsets_m.T / raster.cell_m, np.ones(len(offsets_m))
        (column, row), scale = raster.pixels(np.zeros(2)), one / raster.cell_m
        weights = np.array([[scale, 0 * one, ahead, -left, column * one], [0 * one, scale, left, ahead, row * one]])
        columns, rows = weights.astype(np.float32).mT @ self.poses
        return cv2.remap(image, columns, rows, cv2.INTER_NEAREST, None, cv2.BORDER_CONSTANT, outside)

    def gaps_m(
        self, vehicle: Vehicle, at: np.ndarray, places_m: np.ndarray, moved_m: np.ndarray | float = 0
    ) -> np.ndarray:
        """(N, samples): from the footprint to (N, 2) places, which at each sample have moved by (2, samples)."""
        (x, y), (cos, sin) = moved_m - self.poses[:2].take(at, 1), self.poses[2:4].take(at, 1)
        places_m = np.column_stack([places_m, np.ones(len(places_m))]).astype(np.float32)
        rows = np.array([[cos, sin, cos * x + sin * y], [-sin, cos, cos * y - sin * x]], np.float32)
        return vehicle.gap_m(*places_m @ rows)


def check_plans(surroundings: Surroundings, plans: Iterable[Plan], objects: Iterable[TrackedObject]) -> list[Clearance]:
    """`objects` are the surroundings' own, in the frame that the caller's user knows them in."""
    given = list(plans) if isinstance(plans, Iterable) else [None]
    if not all(isinstance(plan, Plan) for plan in given):
        raise InputError("check takes a list of plans, such as [Plan.arc(speed_mps, curvature)]")
    by_id = {each.id: each for each in objects}
    return [found for some in batched(given, _PLANS_AT_ONCE) for found in _check(surroundings, _Samples(some), by_id)]


def _check(surroundings: Surroundings, samples: _Samples, objects: dict[int, TrackedObject]) -> list[Clearance]:
    vehicle = surroundings.vehicle
    middles_m, reach_m = samples.poses[:2] + sum(vehicle.ends_m) / 2 * samples.poses[2:4], _radius_m(vehicle)
    low_m, high_m = np.clip([middles_m.min(1) - reach_m, middles_m.max(1) + reach_m], -_REACH_M, _REACH_M)
    raster = Raster.around(low_m, high_m, float(np.clip(vehicle.width_m / _CELLS_ACROSS, *_CELL_M)))
    gap_m, ids = _standing_gap_m(surroundings, samples, raster), np.full(len(samples.time_s), -1)
    for mover, near in _near_samples(surroundings, samples, middles_m):
        moved_m = np.outer(mover.velocity_mps, moving_time_s(samples.time_s[near], mover.stops_s))
        own_m = samples.gaps_m(vehicle, near, mover.places_m, moved_m).min(0)
        ids[near[own_m < gap_m[near]]] = mover.id
        gap_m[near] = np.minimum(gap_m[near], own_m)
    # A short, fast vehicle could otherwise be on either side of a wall in two samples.
    gap_m -= (samples.step_m - vehicle.length_m).clip(0)

    first = samples.first(gap_m <= 0)
    hits, at, before = first < samples.ends, np.minimum(first, samples.ends - 1), samples.before(first)
    share = (gap_m[before] / np.maximum(gap_m[before] - gap_m[at], samples.step_m[at] + 1e-6)).clip(0, 1)
    contact_s, contact_m = (
        np.where(hits, values[before] + share * (values[at] - values[before]), np.inf)
        for values in (samples.time_s, samples.driven_m)
    )
    ids = np.where(hits, ids[at], 0)
    if (standing := np.flatnonzero(ids < 0)).size:
        ids[standing] = _nearest_standing_ids(surroundings, samples, at[standing])

    visibility = samples.look_up(surroundings.visibility(raster), raster, _edges_m(vehicle), UNSEEN).min(0)
    unseen, unclear = samples.first(visibility == UNSEEN), samples.first(visibility != CLEAR)
    # The view ends at an obstacle, which is somewhere between two samples.
    seen_m, clear_m = (
        np.where(hits & (index >= before) & (index <= at), contact_m, samples.driven_m[samples.before(index)])
        for index in (unseen, unclear)
    )
    blind_m = np.append(0, np.cumsum(samples.step_m * (visibility != CLEAR), dtype=np.float64))
    blind_m = blind_m[unseen] - blind_m[samples.starts]
    columns = [values.tolist() for values in (contact_s, np.minimum(contact_m, clear_m), seen_m, contact_m, blind_m)]
    return list(map(Clearance, *columns[:3], map(objects.get, ids.tolist()), *columns[3:]))


def _standing_gap_m(surroundings: Surroundings, samples: _Samples, raster: Raster) -> np.ndarray:
    empty = raster.mark(np.ones(raster.shape, np.uint8), surroundings.standing_m, 0)
    circles = _circles_m(surroundings.vehicle)
    cells = samples.look_up(cv2.distanceTransform(empty, cv2.DIST_L2, 3), raster, circles[:, :2], _REACH_M)
    return (np.minimum(cells, 1e4) * np.float32(raster.cell_m) - circles[:, 2:]).min(0)


def _radius_m(vehicle: Vehicle) -> float:
    return math.hypot(vehicle.length_m, vehicle.width_m) / 2 + _NEAR_M


def _near_samples(
    surroundings: Surroundings, samples: _Samples, middles_m: np.ndarray
) -> Iterator[tuple[Mover, np.ndarray]]:
    """Each mover that ever comes near the vehicle's middle, and the samples at which it does."""
    (x, y), last_s = middles_m, float(samples.time_s.max())
    for mover in surroundings.movers:
        ((x_m, y_m), radius_m), (x_mps, y_mps) = (
            cv2.minEnclosingCircle(mover.places_m.astype(np.float32)),
            mover.velocity_mps.tolist(),
        )
        # Braking holds it back by no more than it does in the end.
        lag_m = math.hypot(x_mps, y_mps) * (last_s - moving_time_s(last_s, mover.stops_s))
        reach_m = float(_radius_m(surroundings.vehicle) + radius_m + lag_m)
        apart_m = cv2.magnitude(x - x_mps * samples.time_s - x_m, y - y_mps * samples.time_s - y_m)
        if (near := np.flatnonzero(apart_m < reach_m)).size:
            yield mover, near


def _nearest_standing_ids(surroundings: Surroundings, samples: _Samples, at: np.ndarray) -> np.ndarray:
    """Of the tracked object that touches the footprint at each of those samples, or 0."""
    tracked = np.flatnonzero(surroundings.standing_ids)
    if not tracked.size:
        return np.zeros(len(at))
    gap_m = samples.gaps_m(surroundings.vehicle, at, surroundings.standing_m[tracked])
    return surroundings.standing_ids[tracked[gap_m.argmin(0)]] * (gap_m.min(0) < 2 * _CELL_M[1])


@lru_cache(maxsize=8)
def _circles_m(vehicle: Vehicle) -> np.ndarray:
    """(M, 3): x, y and radius of circles that fill the footprint: a row of large ones, and two in each corner."""
    half_m = np.array([vehicle.length_m, vehicle.width_m]) / 2
    radius_m = half_m.min()
    count = math.ceil(3 * (half_m.max() - radius_m) / radius_m) + 1
    circles = [(*place, radius_m) for place in np.linspace(radius_m - half_m, half_m - radius_m, count)]
    for small_m in (0.4 * radius_m, 0.12 * radius_m):
        circles += [(*(half_m - small_m) * (x, y), small_m) for x in (-1, 1) for y in (-1, 1)]
    return np.add(circles, (sum(vehicle.ends_m) / 2, 0, 0)).astype(np.float32)


@lru_cache(maxsize=8)
def _edges_m(vehicle: Vehicle) -> np.ndarray:
    """(M, 2) places on the front and the rear, which are the first to reach new ground."""
    (rear_m, front_m), side_m = vehicle.ends_m, vehicle.width_m / 2 - _CELL_M[0]
    front = [(front_m - _CELL_M[0], share * side_m) for share in (-1, -0.5, 0, 0.5, 1)]
    return np.array([*front, *((rear_m + _CELL_M[0], side * side_m * (1 - _REAR_INSET)) for side in (-1, 1))])
