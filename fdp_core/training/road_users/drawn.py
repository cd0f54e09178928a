"""Synthetic pictures and cut-outs, whose labels are exact."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from fdp_core.drives.synthetic import figures
from fdp_core.drives.synthetic.overlay import draw_overlay
from fdp_core.drives.synthetic.render import ROAD, render
from fdp_core.drives.synthetic.world import World, car, cyclist, lorry, pedestrian, varied_street
from fdp_core.geometry.boxes import CYCLIST, PEDESTRIAN, VEHICLE, Boxes
from fdp_core.geometry.camera import Camera
from fdp_core.training.road_users.cutouts import Cutout, trimmed
from fdp_core.training.road_users.pictures import Label, Picture

_CAMERA = Camera(544, 272, 290.0, 290.0, 271.5, 135.5)
_KINDS = {"car": VEHICLE, "lorry": VEHICLE, "pedestrian": PEDESTRIAN, "cyclist": CYCLIST}
_FIRST_SEED = 10_000  # lower ones are left to the demo, the scenarios and the tests


@lru_cache(maxsize=1500)
def drawn_picture(number: int) -> Picture:
    seed = _FIRST_SEED + number
    rng, world = np.random.default_rng([seed, 2]), varied_street(seed)
    colour, extra = tuple(rng.uniform(0.05, 0.9, 3).tolist()), []
    if rng.random() < 0.6:
        along_m, left_m = 3.5 + rng.exponential(7), rng.normal(0, 1.8)
        across = rng.random() < 0.25
        extra += (
            car(along_m, left_m, colour, 0, 1e-3 * across)
            if rng.random() < 0.7
            else [lorry(along_m + 2, left_m, colour)]
        )
    for index in range(rng.integers(4)):
        place = rng.uniform(3, 28), rng.normal(0, 2.5), 4 * seed + index
        sideways = rng.choice([-1.4, 0, 1.4])
        walking = pedestrian(*place, sideways, rng.uniform(1.05, 1.9))
        extra.append(walking if rng.random() < 0.7 else cyclist(*place, left_mps=sideways))
    world = replace(world, boxes=(*world.boxes, *extra))
    canvas = render(world, _CAMERA.rays(), 0.0)
    labels = np.where(canvas.shown == ROAD, Label.ROAD, Label.OFF_ROAD).astype(np.uint8)
    found = []
    for index in np.unique(canvas.shown[canvas.shown >= 0]):
        index -= world.boxes[index].kind == "cabin"
        if (kind := _KINDS.get(world.boxes[index].kind)) is not None:
            own = (canvas.shown == index) | (canvas.shown == index + (world.boxes[index].kind == "car"))
            labels[own] = Label.VEHICLE if kind == VEHICLE else Label.PERSON
            left, top, width, height = cv2.boundingRect(own.view(np.uint8))
            sliver = width < (0.6 if kind == VEHICLE else 0.15) * height and left > 0 and left + width < _CAMERA.width
            found.append([left, top, left + width, top + height, kind, 0.5 if sliver or own.sum() < 20 else 1.0])
    table = np.unique(np.reshape(found, (-1, 6)), axis=0)
    camera = replace(_CAMERA, cy=_CAMERA.cy - _CAMERA.fy * world.camera_pitch)
    return Picture(
        canvas.picture(),
        labels,
        Boxes(table[:, :4], table[:, 4].astype(int), table[:, 5]),
        camera,
        world.camera_height_m,
    )


@lru_cache(maxsize=1500)
def drawn_cutout(number: int) -> Cutout:
    seed = _FIRST_SEED + number
    rng = np.random.default_rng([seed, 3])
    sideways, chance = rng.choice([-1.0, 0.0, 1.0]), rng.random()
    if chance < 0.4:
        return trimmed(figures.pedestrian(seed, sideways, rng.random()), PEDESTRIAN)
    if chance < 0.6:
        return trimmed(figures.cyclist(seed, sideways, rng.random()), CYCLIST)
    colour = tuple(np.clip(rng.uniform(0.1, 0.8) + rng.normal(0, 0.2, 3), 0.02, 1).tolist())
    world, along_m = World(), rng.uniform(8, 16)
    boxes = car(along_m, rng.uniform(-3.5, 3.5), colour, 0, 1e-3 * (rng.random() < 0.25))
    placed = [(box.pose(world.world_from_road, 0), box) for box in boxes]
    overlay = draw_overlay(_CAMERA.rays(), world.world_from_camera(0), placed, 0)
    assert overlay is not None
    rgba = np.dstack([overlay.colour / np.maximum(overlay.opacity[..., None], 0.01), 255 * overlay.opacity])
    return trimmed(rgba.clip(0, 255).astype(np.uint8), VEHICLE)
