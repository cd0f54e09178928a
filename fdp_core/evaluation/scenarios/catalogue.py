"""The scenarios, after Euro NCAP's emergency-braking tests. Nobody brakes for them: each ends just short of contact."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fdp_core.drives.synthetic.world import Box, Braking, Colour, car, cyclist, lorry, pedestrian

DURATION_S = 3.0
NEAR_M = 1.0  # where the vehicle ends up in front of a wall or a lorry
_HALF_CAR_M = 2.1


@dataclass(frozen=True)
class Approach:
    """What a scenario is built around."""

    driven_m: float  # by the end
    rng: np.random.Generator

    @property
    def speed_mps(self) -> float:
        return self.driven_m / DURATION_S

    def ending(self, gap_m: float, speed_mps: float = 0.0) -> float:
        """Where something at that speed starts, to be that far ahead at the end."""
        return self.driven_m + gap_m - speed_mps * DURATION_S

    def crossing(self, gap_m: float, speed_mps: float) -> tuple[float, float]:
        """Its place and speed to the left, to be in front of the vehicle when that has closed the last gap."""
        left_mps = speed_mps * self.rng.choice([-1, 1])
        return -left_mps * (DURATION_S + gap_m / self.speed_mps) + self.rng.uniform(-0.3, 0.3), left_mps

    def colour(self) -> Colour:
        red, green, blue = np.clip(self.rng.uniform(0.15, 0.75) + self.rng.normal(0, 0.18, 3), 0.02, 1).tolist()
        return red, green, blue

    def offset_m(self) -> float:
        return self.rng.uniform(-0.5, 0.5)

    def seed(self) -> int:
        return int(self.rng.integers(10_000))


@dataclass(frozen=True)
class Scenario:
    """The first box is what is scored, with its cabin if it is a car."""

    name: str
    sort: Literal["vehicle", "person", "thing", "near", "harmless"]
    boxes: Callable[[Approach], list[Box]]
    curvature: float = 0.0  # of the synthetic street

    @property
    def scored_m(self) -> tuple[float, float]:
        """The ranges at which it is scored."""
        return {"person": (8.0, 18.0), "thing": (7.0, 10.5)}.get(self.sort, (0.0, 30.0))


def _lead(gap_m: float, speed_share: float, approach: Approach) -> list[Box]:
    speed_mps = speed_share * approach.speed_mps
    return car(approach.ending(gap_m + _HALF_CAR_M, speed_mps), approach.offset_m(), approach.colour(), speed_mps)


def _braking_car(approach: Approach) -> list[Box]:
    braking, speed_mps = Braking(1.2, 6.0), approach.speed_mps
    along_m = approach.ending(4 + _HALF_CAR_M) - braking.travelled_m(speed_mps, DURATION_S)
    return [replace(box, braking=braking) for box in car(along_m, approach.offset_m(), approach.colour(), speed_mps)]


def _cut_in(approach: Approach) -> list[Box]:
    side, speed_mps = approach.rng.choice([-1, 1]), 0.7 * approach.speed_mps
    boxes = car(approach.ending(5 + _HALF_CAR_M, speed_mps), 3.0 * side, approach.colour(), speed_mps)
    return [replace(box, left_mps=-1.5 * side, sideways_s=(0.8, 2.8)) for box in boxes]


def _crossing_car(approach: Approach) -> list[Box]:
    left_m, left_mps = approach.crossing(6, min(5.5, 0.5 * approach.speed_mps))
    return car(approach.ending(6.9), left_m, approach.colour(), left_mps=left_mps)


def _oncoming_car(approach: Approach) -> list[Box]:
    return car(approach.ending(4 + _HALF_CAR_M, -8.0), approach.rng.uniform(0, 1.5), approach.colour(), -8.0)


def _crossing_adult(approach: Approach) -> list[Box]:
    left_m, left_mps = approach.crossing(6, 1.4)
    return [pedestrian(approach.ending(6), left_m, approach.seed(), left_mps, approach.rng.uniform(1.6, 1.9))]


def _hidden_child(approach: Approach) -> list[Box]:
    left_m, left_mps = approach.crossing(4, 1.4)
    child = pedestrian(approach.ending(4), left_m, approach.seed(), left_mps, 1.15)
    return [child, *car(child.along_m - 1 - _HALF_CAR_M, -3.4 * np.sign(left_mps), approach.colour())]


def _cyclist_ahead(approach: Approach) -> list[Box]:
    speed_mps = min(4.2, 0.4 * approach.speed_mps)
    return [cyclist(approach.ending(6, speed_mps), approach.offset_m(), approach.seed(), speed_mps)]


def _crossing_cyclist(approach: Approach) -> list[Box]:
    left_m, left_mps = approach.crossing(6, min(4.2, 0.5 * approach.speed_mps))
    return [cyclist(approach.ending(6), left_m, approach.seed(), left_mps=left_mps)]


def _thing(size_m: tuple[float, float, float], kind: str = "plain", lift_m: float = 0.0) -> Callable:
    return lambda approach: [Box(approach.ending(5), approach.offset_m(), size_m, approach.colour(), kind, lift_m)]


def _near_wall(approach: Approach) -> list[Box]:
    return [Box(approach.ending(NEAR_M + 0.25), 0, (0.5, 14, 4), approach.colour(), "building")]


def _near_lorry(approach: Approach) -> list[Box]:
    return [lorry(approach.ending(NEAR_M + 4), approach.offset_m() / 2, approach.colour())]


def _parked_cars(approach: Approach) -> list[Box]:
    side = approach.rng.choice([-1, 1])
    places = np.arange(approach.ending(18), 6, -6.5).tolist()
    return [box for along_m in places for box in car(along_m, 2.8 * side, approach.colour())]


def _waiting_person(approach: Approach) -> list[Box]:
    return [pedestrian(approach.ending(5), 2.2 * approach.rng.choice([-1, 1]), approach.seed())]


def _shadows_and_markings(approach: Approach) -> list[Box]:
    rng, white = approach.rng, (0.88, 0.88, 0.85)
    zebra = [Box(approach.ending(5), left_m, (3, 0.5, 0.002), white) for left_m in np.arange(-3.0, 3.1).tolist()]
    shadows = [
        Box(along_m, rng.uniform(-1, 1), (rng.uniform(0.3, 2), rng.uniform(0.5, 4), 0.004), (0, 0, 0), "shadow")
        for along_m in np.arange(approach.ending(-2), 6, -5.0).tolist()
    ]
    return [Box(approach.ending(1), 0, (0.5, 3.5, 0.002), white), *zebra, *shadows]


SCENARIOS = (
    Scenario("standing-car", "vehicle", lambda approach: _lead(5, 0, approach)),
    Scenario("slower-car", "vehicle", lambda approach: _lead(5, 0.4, approach)),
    Scenario("braking-car", "vehicle", _braking_car),
    Scenario("cut-in", "vehicle", _cut_in),
    Scenario("crossing-car", "vehicle", _crossing_car),
    Scenario("oncoming-car", "vehicle", _oncoming_car),
    Scenario("crossing-adult", "person", _crossing_adult),
    Scenario("hidden-child", "person", _hidden_child),
    Scenario("cyclist-ahead", "person", _cyclist_ahead),
    Scenario("crossing-cyclist", "person", _crossing_cyclist),
    Scenario("crate", "thing", _thing((0.5, 0.6, 0.4))),
    Scenario("bollard", "thing", _thing((0.16, 0.16, 0.9))),
    Scenario("bar", "thing", _thing((0.14, 5.0, 0.14), "striped", 0.9)),
    Scenario("near-wall", "near", _near_wall),
    Scenario("near-lorry", "near", _near_lorry),
    Scenario("parked-in-bend", "harmless", _parked_cars, curvature=0.015),
    Scenario("person-at-kerb", "harmless", _waiting_person),
    Scenario("steady-lead", "harmless", lambda approach: _lead(4 + approach.speed_mps, 1, approach)),
    Scenario("shadows", "harmless", _shadows_and_markings),
)
