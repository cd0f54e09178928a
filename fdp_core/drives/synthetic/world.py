"""Synthetic worlds: a road of constant curvature with boxes on it. The world has x forward, y left, z up."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fdp_core.drives.synthetic import figures
from fdp_core.geometry.poses import base_from_mounted_camera, exp_twist

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Braking:
    """From that time on, to a stop."""

    from_s: float = math.inf
    mps2: float = 6.0

    def travelled_m(self, speed_mps: float, time_s: float) -> float:
        if time_s <= self.from_s:
            return speed_mps * time_s
        braked_s = min(time_s - self.from_s, speed_mps / self.mps2)
        return speed_mps * (self.from_s + braked_s) - self.mps2 / 2 * braked_s**2


@dataclass(frozen=True)
class Box:
    """Placed by its centre at time 0: `along_m` down the road and `left_m` off the vehicle's path."""

    along_m: float
    left_m: float
    size_m: tuple[float, float, float]  # length, width, height
    colour: Colour = (0.6, 0.55, 0.5)
    # How it is painted: also building, car, cabin, lorry, foliage, striped, shadow, pedestrian or cyclist.
    kind: str = "plain"
    lift_m: float = 0.0
    along_mps: float = 0.0
    left_mps: float = 0.0
    sideways_s: tuple[float, float] = (0.0, math.inf)  # when `left_mps` starts and ends
    braking: Braking = Braking()
    # A figure: from the time to (h, w, 4) uint8 RGBA, which stands upright across the box's middle.
    sprite: Callable[[float], np.ndarray] | None = field(default=None, compare=False)

    def place_m(self, time_s: float) -> tuple[float, float]:
        """Of its centre: along the road, and to the left."""
        start_s, end_s = self.sideways_s
        left_m = self.left_m + self.left_mps * (min(max(time_s, start_s), end_s) - start_s)
        return self.along_m + self.braking.travelled_m(self.along_mps, time_s), left_m

    def pose(self, world_from_road: Callable[[float], np.ndarray], time_s: float) -> np.ndarray:
        """world_from_box, on the road that gives its own pose at each distance along it."""
        along_m, left_m = self.place_m(time_s)
        pose = world_from_road(along_m)
        pose[:3, 3] += pose[:3, :3] @ (0, left_m, self.lift_m + self.size_m[2] / 2)
        return pose


@dataclass(frozen=True)
class World:
    boxes: tuple[Box, ...] = ()
    speed_mps: float = 8.0
    curvature: float = 0.0  # 1/m, positive to the left
    camera_height_m: float = 1.65
    camera_pitch: float = 0.0  # radians, positive down
    road_edges_m: tuple[float, float] = (-3.5, 5.5)
    road_colour: Colour = (0.42, 0.42, 0.44)
    verge_colour: Colour = (0.35, 0.42, 0.25)
    sky_colour: Colour = (0.45, 0.65, 0.95)
    sun_azimuth: float = 2.2
    braking: Braking = Braking()
    camera_yaw: float = 0.0  # radians, positive to the left
    camera_place_m: tuple[float, float] = (0.0, 0.0)  # x and y on the vehicle

    @property
    def mount(self) -> np.ndarray:
        return base_from_mounted_camera(
            [*self.camera_place_m, self.camera_height_m, 0, self.camera_pitch, self.camera_yaw]
        )

    def world_from_road(self, along_m: float) -> np.ndarray:
        return exp_twist(along_m * np.array([1, 0, 0, 0, 0, self.curvature]))

    def world_from_camera(self, time_s: float) -> np.ndarray:
        return self.world_from_road(self.braking.travelled_m(self.speed_mps, time_s)) @ self.mount


def car(along_m: float, left_m: float, colour: Colour, along_mps: float = 0.0, left_mps: float = 0.0) -> list[Box]:
    """A body and then its cabin. The body is 4.2 m long, and lies across the road if the car crosses it."""
    boxes = []
    for length, width, height, lift, kind in ((4.2, 1.8, 0.95, 0.0, "car"), (2.5, 1.6, 0.6, 0.95, "cabin")):
        size = (width, length, height) if abs(left_mps) > abs(along_mps) else (length, width, height)
        boxes.append(Box(along_m, left_m, size, colour, kind, lift, along_mps, left_mps))
    return boxes


def lorry(along_m: float, left_m: float, colour: Colour, along_mps: float = 0.0) -> Box:
    return Box(along_m, left_m, (8.0, 2.5, 3.4), colour, "lorry", along_mps=along_mps)


def pedestrian(along_m: float, left_m: float, seed: int, left_mps: float = 0.0, height_m: float = 1.75) -> Box:
    sprite = partial(figures.pedestrian, seed, -left_mps / height_m)
    size = 0.3, figures.PEDESTRIAN_ASPECT * height_m, height_m
    return Box(along_m, left_m, size, kind="pedestrian", left_mps=left_mps, sprite=sprite)


def cyclist(along_m: float, left_m: float, seed: int, along_mps: float = 0.0, left_mps: float = 0.0) -> Box:
    size = 0.3, 1.75 * (1.0 if left_mps else figures.REAR_ASPECT), 1.75
    sprite = partial(figures.cyclist, seed, -np.sign(left_mps))
    return Box(along_m, left_m, size, kind="cyclist", along_mps=along_mps, left_mps=left_mps, sprite=sprite)


def wall(distance_m: float) -> Box:
    """A wall across the road, with its face at that distance from the start."""
    return Box(distance_m + 0.25, 0.0, (0.5, 14.0, 4.0), kind="building")


def street(seed: int = 0, duration_s: float = 15.0) -> World:
    """A street with buildings, trees, poles, parked cars, a lead car and crossing traffic."""
    rng = np.random.default_rng(seed)

    def colour(low: float, high: float, tint: float) -> Colour:
        red, green, blue = np.clip(rng.uniform(low, high) + rng.normal(0, tint, 3), 0.02, 1).tolist()
        return red, green, blue

    speed = rng.uniform(5, 11)
    edges = (-rng.uniform(3.8, 5.5), rng.uniform(4, 8))
    length = speed * duration_s + 90
    crossings = np.arange(rng.uniform(25, 60), length, 60)
    boxes = car(
        rng.uniform(9, 24), rng.uniform(-0.4, 0.4), colour(0.1, 0.8, 0.2), along_mps=speed * rng.uniform(1, 1.05)
    )
    for crossing in crossings.tolist():
        # It clears the lane a second or two before the lead car gets there.
        left_mps = rng.choice([-1, 1]) * rng.uniform(4, 7)
        boxes += car(crossing, -left_mps * ((crossing - 24) / speed - 1), colour(0.1, 0.8, 0.2), left_mps=left_mps)

    def places(spacing_m: float) -> list[float]:
        spots = np.cumsum(rng.uniform(0.8, 1.6, int(length / spacing_m)) * spacing_m) - spacing_m
        return [spot for spot in spots.tolist() if np.abs(crossings - spot).min() > 4 + min(spacing_m, 14) / 2]

    for edge in edges:
        side, setback, built = np.sign(edge), rng.uniform(1.5, 8), rng.uniform(0.3, 1.2)
        for along in places(13):
            if rng.random() < built:
                size = (rng.uniform(9, 15), 8.0, rng.uniform(4, 14))
                left = edge + side * (4 + setback + rng.uniform(0, 2))
                boxes.append(Box(along, left, size, colour(0.35, 0.85, 0.07), "building"))
        for along in places(rng.uniform(7, 20)):
            boxes += car(along, edge - side * rng.uniform(0.6, 1.2), colour(0.1, 0.8, 0.15))
        for along in places(rng.uniform(10, 25)):
            left, height, crown = edge + side * rng.uniform(0.5, 2), rng.uniform(2.5, 4.5), rng.uniform(2, 4)
            boxes.append(Box(along, left, (0.25, 0.25, height), colour(0.15, 0.5, 0.03)))
            if rng.random() < 0.6:
                boxes.append(
                    Box(along, left, (crown, crown, crown), (0.2, rng.uniform(0.3, 0.45), 0.12), "foliage", height)
                )
    haze = rng.uniform(0, 1)
    return World(
        tuple(boxes),
        speed,
        curvature=rng.uniform(-1, 1) * min(0.008, 2 / length),
        camera_height_m=rng.uniform(1.5, 1.8),
        road_edges_m=edges,
        road_colour=colour(0.25, 0.6, 0.015),
        verge_colour=colour(0.3, 0.6, 0.06),
        sky_colour=(0.35 + 0.6 * haze, 0.6 + 0.35 * haze, 0.97),
        sun_azimuth=rng.uniform(0, 2 * np.pi),
    )


def varied_street(seed: int) -> World:
    """A street for training: the camera is mounted anyhow, and the lead car may be a wall, or absent."""
    rng = np.random.default_rng([seed, 1])
    world = street(seed, duration_s=3)
    lead, rest = list(world.boxes[:2]), world.boxes[2:]
    blocker = replace(wall(rng.uniform(12, 40)), colour=lead[0].colour if rng.random() < 0.3 else world.verge_colour)
    ahead = [lead, lead, lead, [], [blocker]][rng.integers(5)]
    return replace(world, boxes=(*ahead, *rest), camera_height_m=rng.uniform(1.3, 2), camera_pitch=rng.normal(0, 0.03))


def crossing_street() -> World:
    """A person steps out between parked cars, 7 s into the drive. The vehicle brakes late, and stops short of him."""
    world, speed_mps, meeting_s = street(), 8.0, 7.0
    standing = [box for box in world.boxes if not (box.along_mps or box.left_mps)]
    along_m = speed_mps * meeting_s + 1.7
    clear = [box for box in standing if box.kind == "building" or not -7 < box.along_m - along_m < 4]
    person = pedestrian(along_m, -1.3 * meeting_s - 0.4, seed=5, left_mps=1.3)
    return replace(world, boxes=(person, *clear), speed_mps=speed_mps, braking=Braking(meeting_s - 0.75, 8.0))
