"""Where scenarios are played: a few seconds of a drive, and the road along its path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np

from fdp_core.drives.base import Excerpt, Frame, IndexedDrive
from fdp_core.drives.synthetic import DEFAULT_CAMERA, SyntheticDrive
from fdp_core.drives.synthetic.world import Braking, street
from fdp_core.errors import InputError
from fdp_core.evaluation.metrics import Truth
from fdp_core.evaluation.planner import measured_road
from fdp_core.evaluation.scenarios.catalogue import DURATION_S
from fdp_core.geometry.poses import compose, invert, pose_at, transform
from fdp_core.geometry.road import height_m

RATE_HZ = 10
_MIN_SPEED_MPS = 3.0
_MAX_TURN_RAD = 0.35  # in a sharper bend, what is staged ahead is out of view
_CLEAR_HALF_WIDTH_M, _CLEAR_LENGTH_M = 1.0, 12.0


@dataclass(frozen=True)
class Stage:
    """Its world is the drive's odometry frame. A road's frame has x forward, y left and z up."""

    name: str
    frames: list[Frame]
    roads: list[np.ndarray]  # world_from_road under the camera, from the first frame to well past the last
    frame_at: Callable[[int], Frame] | None = None  # on a synthetic street, which goes on beyond those

    @cached_property
    def along_m(self) -> np.ndarray:
        steps = np.linalg.norm(np.diff([road[:3, 3] for road in self.roads], axis=0), axis=1)
        return np.concatenate([[0], np.cumsum(steps + 1e-6)])

    @cached_property
    def times_s(self) -> np.ndarray:
        stamps = np.array([frame.stamp for frame in self.frames])
        return stamps - stamps[0]

    @cached_property
    def rays(self) -> np.ndarray:
        return self.frames[0].camera.rays()

    def speed_mps(self, index: int) -> float:
        return float(np.diff(self.along_m)[index - 1] / np.diff(self.times_s)[index - 1])

    def world_from_road(self, along_m: float) -> np.ndarray:
        """Straight on, beyond either end."""
        within_m = float(np.clip(along_m, 0, self.along_m[-1]))
        pose = pose_at(self.along_m, self.roads, within_m, np.inf)
        assert pose is not None
        return pose @ compose(np.eye(3), (along_m - within_m, 0, 0))


@lru_cache(maxsize=16)
def synthetic_stage(speed_kmh: float, seed: int, curvature: float, stopping: bool) -> Stage:
    """An empty road between buildings. `stopping` brakes to a stop just before the end."""
    speed_mps, world = speed_kmh / 3.6, street(seed, duration_s=8)
    braking_s = min(speed_mps / 3, DURATION_S - 0.5)
    braking = Braking(DURATION_S - 0.3 - braking_s, speed_mps / braking_s) if stopping else Braking()
    scenery = [
        replace(box, left_m=box.left_m + 2 * np.sign(box.left_m))
        for box in world.boxes
        if box.kind not in ("car", "cabin")
    ]
    world = replace(world, boxes=tuple(scenery), speed_mps=speed_mps, curvature=curvature, braking=braking)
    frame_at = cache(SyntheticDrive(world, DEFAULT_CAMERA, rate_hz=RATE_HZ).frame)
    frames = [frame_at(index) for index in range(round(DURATION_S * RATE_HZ) + 1)]
    along_m = [braking.travelled_m(speed_mps, index / RATE_HZ) for index in range(len(frames))]
    return Stage(f"{speed_kmh:g} km/h", frames, [*map(world.world_from_road, [*along_m, along_m[-1] + 60])], frame_at)


def recorded_stages(drive: IndexedDrive, camera_height_m: float | None, most: int) -> list[Stage]:
    """Stretches that are driven briskly and fairly straight, with a clear lane where depth maps tell."""
    poses = [] if drive.stamps is None else [frame.pose for frame in drive]
    if drive.stamps is None or len(poses) < len(drive) or any(pose is None for pose in poses):
        raise InputError(f"{drive.name} needs times, and a picture and a pose for every frame, to be drawn into")
    if camera_height_m is None and not drive.has_any_depth():
        raise InputError(f"{drive.name} has no depth maps to find the road in: give --camera-height")
    stages: list[Stage] = []
    start = 0
    while len(stages) < most and drive.stamps[start] + DURATION_S <= drive.stamps[-1]:
        count = int(np.abs(drive.stamps - drive.stamps[start] - DURATION_S).argmin()) - start + 1
        stage = _stage(Excerpt(drive, start, count), poses[start:], camera_height_m)
        stages += [] if stage is None else [replace(stage, name=f"{drive.name} from frame {start}")]
        start += max(1, count - 1 if stage else count // 6)
    if not stages:
        raise InputError(f"{drive.name} has no {DURATION_S:g} s of a clear, fairly straight lane at over 10 km/h")
    return stages


def _stage(excerpt: Excerpt, poses: list[np.ndarray], camera_height_m: float | None) -> Stage | None:
    count = len(excerpt)
    whole = invert(poses[0]) @ poses[count - 1]
    if whole[2, 3] < _MIN_SPEED_MPS * DURATION_S or np.arccos(min(whole[2, 2], 1)) > _MAX_TURN_RAD:
        return None
    heights_m = []
    for index in filter(excerpt.has_depth, range(0, count, 3)):
        points = Truth(excerpt.depth(index), excerpt.camera).points()
        if (plane := measured_road(points)) is not None:
            above_m, (x, _, z) = height_m(points.T, plane), points.T
            if np.sum((np.abs(x) < _CLEAR_HALF_WIDTH_M) & (z < _CLEAR_LENGTH_M) & (above_m > 0.4) & (above_m < 2)) > 10:
                return None
            heights_m.append(plane[0])
    if not (heights_m or camera_height_m):
        return None
    ahead = np.sum([transform(invert(poses[index]), poses[index + 1][None, :3, 3])[0] for index in range(count - 1)], 0)
    ahead /= np.linalg.norm(ahead)
    left = np.cross(ahead, (0, 1, 0)) / np.hypot(ahead[0], ahead[2])
    up = np.cross(ahead, left)
    camera_from_road = compose(np.column_stack([ahead, left, up]), -up * (camera_height_m or np.median(heights_m)))
    return Stage(excerpt.name, list(excerpt), [pose @ camera_from_road for pose in poses[: 4 * count]])
