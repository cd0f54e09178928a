"""A ray caster for synthetic scenes. Depth is exact; textures stick to surfaces, so that they can be tracked."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.drives.synthetic.world import Box, World
from fdp_core.geometry.poses import invert, transform

_NOISE = np.random.default_rng(0).uniform(-1, 1, (256, 256)).astype(np.float32)
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_MAX_DISTANCE_M = 250.0
_GLASS = (0.1, 0.13, 0.17)
ROAD, SCENERY = -2, -1  # in `shown`, where there is no box


class Canvas(NamedTuple):
    colour: np.ndarray  # (H, W, 3) float32, from 0 to 1
    depth_m: np.ndarray  # (H, W)
    shown: np.ndarray  # (H, W): the index of the box that each pixel shows

    def picture(self) -> np.ndarray:
        return cv2.GaussianBlur(np.clip(self.colour * 255, 0, 255).astype(np.uint8), (3, 3), 0.6)


def render(world: World, rays: np.ndarray, time_s: float) -> Canvas:
    """Along (H, W, 3) camera rays with Z = 1."""
    world_from_camera = world.world_from_camera(time_s)
    directions = rays @ world_from_camera[:3, :3].T.astype(np.float32)
    origin = world_from_camera[:3, 3].astype(np.float32)
    depth = origin[2] / np.maximum(-directions[..., 2], 1e-6)
    ground = origin[:2] + directions[..., :2] * np.minimum(depth, _MAX_DISTANCE_M)[..., None]
    colour, on_road = _paint_ground(world, ground, _pixel_angle(rays) * depth * np.sqrt(depth / origin[2]))
    sky = depth > _MAX_DISTANCE_M
    depth[sky] = np.inf
    colour[sky] = _paint_sky(world, directions)[sky]

    canvas = Canvas(colour, depth, np.where(on_road & ~sky, ROAD, SCENERY))
    poses = [box.pose(world.world_from_road, time_s) for box in world.boxes]
    draw_boxes(canvas, rays, world_from_camera, list(zip(poses, world.boxes, strict=True)), time_s, world.sun_azimuth)
    return canvas


def draw_boxes(
    canvas: Canvas,
    rays: np.ndarray,
    world_from_camera: np.ndarray,
    boxes: Sequence[tuple[np.ndarray, Box]],
    time_s: float,
    sun_azimuth: float,
) -> None:
    """Each box comes with its world_from_box."""
    bounds, pixel_angle, camera_from_world = ray_bounds(rays), _pixel_angle(rays), invert(world_from_camera)
    placed = [(camera_from_world @ pose, index, box) for index, (pose, box) in enumerate(boxes)]
    # Near boxes first, so that hidden faces are not painted.
    for camera_from_box, index, box in sorted(placed, key=lambda each: each[0][2, 3]):
        if (at := window(box, camera_from_box, bounds)) is None:
            continue
        depth, colour = canvas.depth_m[at], canvas.colour[at]
        if box.sprite is None:
            sun = boxes[index][0][:2, :2].T @ (np.cos(sun_azimuth), np.sin(sun_azimuth))
            hit = _draw_box(box, invert(camera_from_box), rays[at], depth, colour, pixel_angle, sun)
        else:
            hit = _draw_sprite(box.sprite(time_s), box, invert(camera_from_box), rays[at], depth, colour)
        canvas.shown[at][hit] = index


def ray_bounds(rays: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The least and the most X / Z of each column, and Y / Z of each row."""
    return [(rays[..., axis].min(axis), rays[..., axis].max(axis)) for axis in (0, 1)]


def _pixel_angle(rays: np.ndarray) -> float:
    return float(np.ptp(rays[rays.shape[0] // 2, :, 0])) / max(rays.shape[1] - 1, 1)


def window(
    box: Box, camera_from_box: np.ndarray, bounds: list[tuple[np.ndarray, np.ndarray]]
) -> tuple[slice, slice] | None:
    """The rows and columns that the box may cover."""
    corners = transform(camera_from_box, _CORNERS * box.size_m)
    if corners[:, 2].max() < 0.1 or corners[:, 2].min() > _MAX_DISTANCE_M:
        return None
    plane = corners[:, :2] / np.maximum(corners[:, 2:], 1e-3)
    columns, rows = (
        np.flatnonzero((high >= plane[:, axis].min()) & (low <= plane[:, axis].max()))
        for axis, (low, high) in enumerate(bounds)
    )
    return (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)) if rows.size and columns.size else None


def _draw_sprite(
    rgba: np.ndarray, box: Box, box_from_camera: np.ndarray, rays: np.ndarray, depth: np.ndarray, colour: np.ndarray
) -> np.ndarray:
    origin, directions = box_from_camera[:3, 3], rays @ box_from_camera[:3, :3].T
    distance = -origin[0] / np.where(directions[..., 0] == 0, 1e-9, directions[..., 0])
    shares = 0.5 - (origin[1:] + directions[..., 1:] * distance[..., None]) / box.size_m[1:]
    pixels = (shares * rgba.shape[1::-1] - 0.5).astype(np.float32)
    sampled = cv2.remap(rgba, pixels, None, cv2.INTER_NEAREST)
    hit = (sampled[..., 3] > 127) & (distance > 0.1) & (distance < depth)
    depth[hit], colour[hit] = distance[hit], sampled[hit, :3] / 255
    return hit


def _draw_box(
    box: Box,
    box_from_camera: np.ndarray,
    rays: np.ndarray,
    depth: np.ndarray,
    colour: np.ndarray,
    pixel_angle: float,
    sun: np.ndarray,
) -> np.ndarray:
    origin, half = box_from_camera[:3, 3].astype(np.float32), np.array(box.size_m, np.float32) / 2
    directions = np.tensordot(box_from_camera[:3, :3].astype(np.float32), rays, (1, 2))
    directions[directions == 0] = 1e-9
    middle, reach = -origin[:, None, None] / directions, half[:, None, None] / np.abs(directions)
    entries = middle - reach
    entry = entries.max(0)
    hit = (entry > 0.1) & (entry < (middle + reach).min(0)) & (entry < depth)
    if not hit.any():
        return hit
    distance, face = entry[hit], entries[:, hit].argmax(0)
    point = origin[:, None] + directions[:, hit] * distance
    across = np.where(face == 0, point[1], point[0])
    up = np.where(face == 2, point[1], point[2] + half[2])
    paint = np.tile(np.array(box.colour, np.float32), (len(distance), 1))
    upright = face != 2
    if box.kind == "building":
        pitch = 2.2 + 1.5 * box.colour[0]
        paint[upright & (across % pitch < 1.1) & (np.abs(up % 3 - 1.7) < 0.65)] = _GLASS
    elif box.kind == "cabin":
        paint[upright & (np.abs(across) < np.where(face == 0, half[1], half[0]) - 0.12) & (up < 0.5)] = _GLASS
    elif box.kind == "car":
        paint[upright & (up < 0.3)] = 0.05
        paint[(face == 0) & (np.abs(np.abs(across) - 0.68) < 0.16) & (np.abs(up - 0.78) < 0.08)] = (0.8, 0.08, 0.05)
        paint[(face == 0) & (np.abs(across) < 0.26) & (np.abs(up - 0.52) < 0.06)] = 0.9
    elif box.kind == "lorry":
        paint[upright & (up < 0.9)] = 0.07
        paint[(face == 0) & (up > 0.9) & (np.abs(np.abs(across) - 0.3) < 0.03)] = 0.25
        paint[(face == 0) & (np.abs(np.abs(across) - 1.0) < 0.15) & (np.abs(up - 0.7) < 0.08)] = (0.8, 0.08, 0.05)
    elif box.kind == "striped":
        paint[(across + up) % 0.6 < 0.3] = 0.92
    light = np.array([*(0.8 + 0.25 * sun * np.sign(origin[:2])), 1.05], np.float32)[face]
    grain = _grain(across + np.float32(box.along_m), up, pixel_angle * distance)
    depth[hit] = distance
    colour[hit] = paint * (light * (1 + (0.45 if box.kind == "foliage" else 0.1) * grain))[:, None]
    return hit


def _paint_ground(world: World, ground: np.ndarray, footprint_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its colour, and where it is road."""
    along, left = ground[..., 0], ground[..., 1]
    if abs(bend := world.curvature) > 1e-5:
        along, left = (
            np.arctan2(bend * along, 1 - bend * left) / bend,
            (1 - np.hypot(bend * along, 1 - bend * left)) / bend,
        )
    on_road = (left > world.road_edges_m[0]) & (left < world.road_edges_m[1])
    colour = np.array([world.verge_colour, world.road_colour], np.float32)[on_road.astype(np.uint8)]
    colour[(np.abs(left - 1.75) < 0.07) & (along % 9 < 3)] = 0.9
    grain = _grain(ground[..., 0], ground[..., 1], footprint_m)
    return colour * (1 + np.where(on_road, np.float32(0.09), np.float32(0.18)) * grain)[..., None], on_road


def _paint_sky(world: World, directions: np.ndarray) -> np.ndarray:
    elevation = directions[..., 2] / np.hypot(directions[..., 0], directions[..., 1])
    clouds = _noise(4 * np.arctan2(directions[..., 1], directions[..., 0]) + world.sun_azimuth * 20, 12 * elevation)
    whiteness = np.clip(0.7 - 2 * elevation + 0.4 * clouds, 0, 1)[..., None]
    return (1 - whiteness) * np.array(world.sky_colour, np.float32) + whiteness * 0.97


def _grain(u_m: np.ndarray, v_m: np.ndarray, footprint_m: np.ndarray) -> np.ndarray:
    """Noise of several sizes. Those finer than a pixel fade out instead of flickering."""
    grain = np.zeros_like(u_m)
    for cell_m in (0.09, 0.3, 1.1):
        grain += _noise(u_m / cell_m, v_m / cell_m) * np.clip(cell_m / footprint_m - 0.7, 0, 1)
    return grain


def _noise(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    # cv2.remap takes maps of under 32768 columns, so any shape is folded into rows.
    shape = (-(-u.size // 1024), 1024)
    maps = [np.resize((axis % 256).astype(np.float32), shape) for axis in (u, v)]
    noise = cv2.remap(_NOISE, maps[0], maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return noise.ravel()[: u.size].reshape(u.shape)
