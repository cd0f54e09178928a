"""Labelled pictures for the heads: from street folders, from drives, and from synthetic streets."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fdp_core.drives import streets
from fdp_core.geometry.boxes import VEHICLE, Boxes
from fdp_core.geometry.camera import Camera

SURE_SCORE = 0.85  # of the detector; a box with less is neither taught nor taught away
_STREET_FOCAL = 0.85  # of the width, as dash cameras have
_BONNET_BELOW = 0.87  # of the height: a dash camera may show one from there down
_CAMERA_HEIGHT_M = 1.5  # about that of a car's roof, so the roofs mark the horizon


class Label(IntEnum):
    """What is known of a pixel."""

    UNKNOWN = 0
    SCENERY = 1  # road or not
    ROAD = 2
    OFF_ROAD = 3
    OWN_VEHICLE = 4
    VEHICLE = 5
    PERSON = 6
    THING = 7
    MAYBE_VEHICLE = 8
    MAYBE_PERSON = 9
    ROAD_USER = 10  # of either kind


@dataclass(frozen=True)
class Picture:
    rgb: np.ndarray  # (H, W, 3) uint8
    labels: np.ndarray  # (H, W) uint8, of `Label`
    boxes: Boxes
    camera: Camera  # whose principal row is the horizon
    camera_height_m: float = _CAMERA_HEIGHT_M


@dataclass(frozen=True)
class Source:
    """Pictures that are read when they are drawn."""

    read: Callable[[int], Picture]
    weights: np.ndarray  # how often each is drawn


def labelled(rgb: np.ndarray, boxes: Boxes, camera: Camera | None, mask: np.ndarray | None = None) -> Picture:
    """`mask` is a street folder's. Without a camera, one is guessed."""
    height, width = rgb.shape[:2]
    bonnet_row = height if camera else int(_BONNET_BELOW * height)
    if camera is None:
        focal = _STREET_FOCAL * width
        camera = Camera(width, height, focal, focal, (width - 1) / 2, _horizon(height, boxes, mask), cropped=True)
    if mask is None:
        return Picture(rgb, _from_boxes(boxes, camera, bonnet_row), boxes, camera)
    by_value = {
        streets.ROAD: Label.ROAD,
        streets.MARKING: Label.ROAD,
        streets.NOT_DRIVABLE: Label.OFF_ROAD,
        streets.ROAD_USER: Label.ROAD_USER,
        streets.OWN_VEHICLE: Label.OWN_VEHICLE,
    }
    labels = np.array([by_value.get(value, Label.UNKNOWN) for value in range(6)], np.uint8)[mask]
    on_users, scores = labels == Label.ROAD_USER, boxes.scores.copy()
    for index in np.argsort(boxes.kinds != VEHICLE, kind="stable"):  # people stand in front of vehicles
        at = _window(boxes.edges[index])
        # The mask confirms the detector, or not: it also boxes the own bonnet.
        share = on_users[at].mean() if on_users[at].size else 0.0
        scores[index] = 0 if share < 0.02 else 1 if share > 0.35 and scores[index] > 0.7 else scores[index]
        labels[at][on_users[at]] = Label.VEHICLE if boxes.kinds[index] == VEHICLE else Label.PERSON
    own = np.array([np.any(labels[_window(edges, 0.2)] == Label.OWN_VEHICLE) for edges in boxes.edges], bool)
    boxes = boxes._replace(scores=scores).where((scores > 0) & ~own)
    return Picture(rgb, labels, boxes, camera)


def _horizon(height: int, boxes: Boxes, mask: np.ndarray | None) -> float:
    distant = boxes.where((boxes.kinds == VEHICLE) & (boxes.sizes[:, 1] < height / 8))
    if len(distant.edges):
        return float(np.median(distant.edges[:, 1] + 0.15 * distant.sizes[:, 1]))
    if mask is not None and (rows := np.flatnonzero((mask == streets.ROAD).any(1))).size:
        return float(rows[0] - height / 100)
    return (height - 1) / 2


def _from_boxes(boxes: Boxes, camera: Camera, bonnet_row: int) -> np.ndarray:
    """The near lane is road, unless a road user is on it. The middle of a box is what it boxes."""
    rows, columns = np.ogrid[: camera.height, : camera.width]
    below, aside = (rows - camera.cy) / camera.fy, np.abs(columns - camera.cx) / camera.fx
    labels = np.full((camera.height, camera.width), Label.SCENERY, np.uint8)
    labels[below[:, 0] < 0] = Label.OFF_ROAD
    labels[(below > 0.13) & (aside < 0.7 * below)] = Label.ROAD
    labels[bonnet_row:] = Label.UNKNOWN
    for edges, kind, score in zip(*boxes.where(np.argsort(boxes.edges[:, 3])), strict=True):
        vehicle = kind == VEHICLE
        labels[_window(edges, 1.1)] = Label.MAYBE_VEHICLE if vehicle else Label.MAYBE_PERSON
        if score >= SURE_SCORE:
            labels[_window(edges, 0.6 if vehicle else 0.35)] = Label.VEHICLE if vehicle else Label.PERSON
    return labels


def _window(edges: np.ndarray, zoom: float = 1.0) -> tuple[slice, slice]:
    middle, reach = (edges[:2] + edges[2:]) / 2, zoom * (edges[2:] - edges[:2]) / 2
    left, top, right, bottom = np.rint([*(middle - reach), *(middle + reach)]).clip(min=0).astype(int)
    return slice(top, bottom), slice(left, right)
