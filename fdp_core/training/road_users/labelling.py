"""Gathering what the heads learn from. A teacher's work is kept on disk, under a hash of what it was given."""

import hashlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from fdp_core.drives.base import IndexedDrive
from fdp_core.drives.streets import ROAD_USER, StreetFolder, read_boxes, write_boxes
from fdp_core.files import cache_folder, write_atomically
from fdp_core.geometry.boxes import NO_BOXES, VEHICLE, Boxes
from fdp_core.geometry.camera import Camera
from fdp_core.training.default.recipe import RoadUserSettings
from fdp_core.training.processes import is_first, wait_for_all
from fdp_core.training.road_users.cutouts import Cutout, Segmenter, whole_and_clear
from fdp_core.training.road_users.detector import Detector
from fdp_core.training.road_users.pictures import Picture, Source, labelled

_PEOPLE_SHARE = 0.8  # of the cut-outs, if there are that many


@dataclass(frozen=True)
class Material:
    sources: list[Source]
    cutouts: list[Cutout]


@dataclass(frozen=True)
class _Pictures:
    """A street folder, or some frames of a drive."""

    name: str
    origin: StreetFolder | IndexedDrive
    indices: Sequence[int]

    def rgb(self, number: int) -> np.ndarray:
        index = self.indices[number]
        return self.origin.rgb(index) if isinstance(self.origin, StreetFolder) else self.origin.frame(index).rgb

    def detected(self, detector: Detector, number: int) -> Boxes:
        """A mask says in which rows to look, which saves most of the time."""
        if not isinstance(self.origin, StreetFolder) or (mask := self.origin.mask(number)) is None:
            return detector(self.rgb(number))
        if not (rows := np.flatnonzero((mask == ROAD_USER).any(1))).size:
            return NO_BOXES
        margin = len(mask) // 8
        return detector(self.rgb(number), max(rows[0] - margin, 0), rows[-1] + margin)

    def picture(self, boxes: list[Boxes], number: int) -> Picture:
        camera: Camera | None = None if isinstance(self.origin, StreetFolder) else self.origin.camera
        mask = self.origin.mask(number) if isinstance(self.origin, StreetFolder) else None
        return labelled(self.rgb(number), boxes[number], camera, mask)


type _Boxed = tuple[_Pictures, int, np.ndarray, int]  # the picture's number, the edges and the kind


def gather(
    drives: list[IndexedDrive], streets: list[StreetFolder], settings: RoadUserSettings, device: torch.device
) -> Material:
    """Labels whatever has no boxes of its own, and cuts road users out."""
    groups = [_Pictures(folder.name, folder, range(len(folder))) for folder in streets]
    for drive in drives:
        if drive.camera.lens is None:
            groups.append(
                _Pictures(drive.name, drive, range(0, len(drive), 1 if drive.stamps is None else settings.every))
            )
    if not is_first():
        wait_for_all()
    detector = cache(partial(Detector, settings.detector, device))
    boxes = [_boxes(group, settings.detector, detector) for group in groups]
    cutouts = _cutouts(groups, boxes, settings, device)
    if is_first():
        wait_for_all()
    sources = []
    for group, own in zip(groups, boxes, strict=True):
        people = np.array([np.count_nonzero(each.kinds != VEHICLE) for each in own])
        sources.append(Source(partial(group.picture, own), 1 + np.minimum(people, 4) / 3))  # people are rare
    return Material(sources, cutouts)


def _boxes(group: _Pictures, teacher: str, detector: Callable[[], Detector]) -> list[Boxes]:
    numbers = range(len(group.indices))
    if isinstance(group.origin, StreetFolder) and group.origin.boxes is not None:
        return [group.origin.labelled_boxes(number) for number in numbers]
    if not (file := _file(teacher, [group.rgb(number)[::8, ::8].tobytes() for number in numbers], ".csv")).exists():
        progress = tqdm(numbers, f"finding road users in {group.name}", unit="picture", disable=None)
        write_boxes(file, {str(number): group.detected(detector(), number) for number in progress})
    found = read_boxes(file)
    return [found.get(str(number), NO_BOXES) for number in numbers]


def _cutouts(
    groups: list[_Pictures], boxes: list[list[Boxes]], settings: RoadUserSettings, device: torch.device
) -> list[Cutout]:
    people: list[_Boxed] = []
    vehicles: list[_Boxed] = []
    for group, own in zip(groups, boxes, strict=True):
        size = group.rgb(0).shape[1::-1]
        for number, each in enumerate(own):
            for edges, kind, _ in zip(*whole_and_clear(each, size), strict=True):
                (vehicles if kind == VEHICLE else people).append((group, number, edges, int(kind)))
    people = sorted(people, key=lambda each: each[2][1] - each[2][3])[: int(_PEOPLE_SHARE * settings.cutouts)]
    spaced = np.linspace(0, len(vehicles) - 1, min(len(vehicles), int((1 - _PEOPLE_SHARE) * settings.cutouts)))
    if not (chosen := people + [vehicles[int(index)] for index in spaced]):
        return []
    if not (file := _file(settings.segmenter, [edges.tobytes() for _, _, edges, _ in chosen], ".npz")).exists():
        progress = tqdm(chosen, "cutting road users out", disable=None)
        boxed = ((group.rgb(number), edges, kind) for group, number, edges, kind in progress)
        found = Segmenter(settings.segmenter, device)(boxed)
        np.savez(data := io.BytesIO(), **{f"{each.kind}-{index}": each.rgba for index, each in enumerate(found)})
        write_atomically(file, data.getvalue())
    with np.load(file) as stored:
        return [Cutout(rgba, int(name.partition("-")[0])) for name, rgba in stored.items()]


def _file(teacher: str, given: list[bytes], suffix: str) -> Path:
    return cache_folder("road_users") / (hashlib.sha256(b"".join([teacher.encode(), *given])).hexdigest() + suffix)
