"""Batches for the heads: pictures seen through a random camera, pasted into, and their targets."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from fdp_core.geometry.boxes import CYCLIST, VEHICLE, Boxes, areas
from fdp_core.geometry.camera import Camera
from fdp_core.networks.default.decoder import view_geometry
from fdp_core.networks.recognition import CELL_PX
from fdp_core.training.default.augmentation import Labelled, relit, with_bonnet
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.processes import own_share
from fdp_core.training.road_users.cutouts import Cutout
from fdp_core.training.road_users.drawn import drawn_cutout, drawn_picture
from fdp_core.training.road_users.labelling import Material
from fdp_core.training.road_users.pasting import Collage
from fdp_core.training.road_users.pictures import SURE_SCORE, Label, Picture

_MIN_HEIGHT_PX = 7  # a smaller road user is neither taught nor taught away
_FILLING_SHARE = 0.7
_PASTED_SHARE, _DRAWN_CUTOUT_SHARE, _MAGNIFIED_SHARE = 0.75, 0.2, 0.12


class Batch(NamedTuple):
    """Targets for boxes are on the cells, and a pair is for vehicles and for people."""

    rgb: Tensor  # (B, H, W, 3) uint8
    plain: Tensor  # the same before pasting and relighting, for the starting model
    foot: Tensor  # (B, H / 2, W / 2): the flat index of the pixel of `plain` whose depth is the target, or -1
    labels: Tensor  # (B, H, W) uint8
    centres: Tensor  # (B, 2, h, w): 1 at a centre, falling off around it, and -1 where it is not known
    owners: Tensor  # (B, 2, h, w, 6): left, top, right, bottom, whether it rides, and the cell's weight
    geometry: Tensor  # (B, 2)


class Batches(torch.utils.data.Dataset[Batch | None]):
    def __init__(self, material: Material, recipe: DefaultRecipe) -> None:
        self._cutouts, self._recipe = material.cutouts, recipe
        self._pictures = [(source, number) for source in material.sources for number in range(len(source.weights))]
        self._cumulative = np.cumsum([source.weights[number] for source, number in self._pictures])

    def __getitem__(self, step: int) -> Batch | None:
        rng, crops = np.random.default_rng([self._recipe.seed, 5, step]), self._recipe.samples.crops
        size = crops[rng.integers(len(crops))]
        if not (samples := [self._sample(size, own) for own in own_share(rng.spawn(self._recipe.batch_size))]):
            return None
        *images, cameras = zip(*samples, strict=True)
        return Batch._make([*(torch.from_numpy(np.stack(part)) for part in images), view_geometry(list(cameras))])

    def _sample(self, size: tuple[int, int], rng: np.random.Generator) -> tuple:
        settings = self._recipe.samples
        if rng.random() < settings.synthetic_share or not self._pictures:
            picture = drawn_picture(int(rng.integers(settings.synthetic_frames)))
        else:
            source, number = self._pictures[np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1])]
            picture = source.read(number)
        picture = self._cropped(picture, size, rng)
        if rng.random() < settings.bonnet_share:
            picture = _with_bonnet(picture, rng)
        collage = Collage(picture, rng)
        if rng.random() < _PASTED_SHARE:
            collage.fill(lambda: self._cutout(rng))
        rgb = relit(collage.rgb, rng) if rng.random() < 0.7 else collage.rgb
        if rng.random() < 0.2:
            rgb = cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, rng.integers(50, 95)])[1], 1)
        camera = replace(
            picture.camera, cy=picture.camera.cy + picture.camera.fy * np.radians(rng.normal(0, settings.pitch_deg))
        )
        # Of the four pixels of an output, a pasted one decides.
        own = np.arange(collage.foot.size).reshape(collage.foot.shape)
        foot = np.where(collage.foot[::2, ::2] == own[::2, ::2], collage.foot[1::2, 1::2], collage.foot[::2, ::2])
        return rgb, picture.rgb, foot, collage.labels, *box_targets(collage.boxes, collage.labels), camera

    def _cutout(self, rng: np.random.Generator) -> Cutout:
        if rng.random() < _DRAWN_CUTOUT_SHARE or not self._cutouts:
            return drawn_cutout(int(rng.integers(self._recipe.samples.synthetic_frames)))
        return self._cutouts[rng.integers(len(self._cutouts))]

    def _cropped(self, picture: Picture, size: tuple[int, int], rng: np.random.Generator) -> Picture:
        settings, source = self._recipe.samples, picture.camera
        low, high = np.log(settings.focal_px)
        focal = np.exp(rng.triangular(low, (low + high) / 2, high))
        if rng.random() < _FILLING_SHARE:  # what lies outside the picture teaches the heads nothing
            focal = np.clip(
                max(size[0] * source.fx / source.width, size[1] * source.fy / source.height), focal, np.exp(high)
            )
        # Magnified with no longer a lens, things are nearer: the pictures have few near lorries.
        magnified = rng.uniform(1.3, 3) if rng.random() < _MAGNIFIED_SHARE else 1.0
        stretch = np.exp(rng.normal(0, 0.04) * np.array([1, -1]))
        zoomed_size = np.rint(magnified * focal * stretch / (source.fx, source.fy) * (source.width, source.height))
        zoom, spare = zoomed_size / (source.width, source.height), zoomed_size - size
        horizon = (source.cy + 0.5) * zoom[1]
        left = rng.uniform(min(0, spare[0]), max(0, spare[0]))
        top = np.clip(horizon - rng.uniform(0.25, 0.6) * size[1], min(0, spare[1]), max(0, spare[1]))
        crop_from_zoomed = cv2.getRotationMatrix2D(tuple(zoomed_size / 2), rng.normal(0, settings.roll_deg), 1)
        crop_from_zoomed[:, 2] -= left, top
        if rng.random() < 0.5:
            crop_from_zoomed[0] = (0, 0, size[0] - 1) - crop_from_zoomed[0]
        crop_from_source = crop_from_zoomed @ np.array(
            [[zoom[0], 0, (zoom[0] - 1) / 2], [0, zoom[1], (zoom[1] - 1) / 2], [0, 0, 1]]
        )
        rgb, crop_from_rgb = picture.rgb, crop_from_source
        if zoom[0] < 0.8 and rng.random() < 0.6:  # cameras differ in how sharp they are at this size
            rgb, crop_from_rgb = (
                cv2.resize(rgb, zoomed_size.astype(int), interpolation=cv2.INTER_AREA),
                crop_from_zoomed,
            )
        # A levelled picture's empty corners repeat its edge, and the depth must stay right beside them.
        border = cv2.BORDER_REPLICATE if rng.random() < 0.7 else cv2.BORDER_REFLECT
        rgb = cv2.warpAffine(rgb, crop_from_rgb, size, borderMode=border)
        labels = cv2.warpAffine(picture.labels, crop_from_source, size, flags=cv2.INTER_NEAREST)
        edges, linear, shift = picture.boxes.edges, crop_from_source[:, :2], crop_from_source[:, 2]
        middles, reach = (
            ((edges[:, :2] + edges[:, 2:]) / 2 - 0.5) @ linear.T + shift + 0.5,
            picture.boxes.sizes * zoom / 2,
        )
        boxes = picture.boxes._replace(edges=np.hstack([middles - reach, middles + reach]))
        cx, cy = crop_from_source @ (source.cx, source.cy, 1)
        camera = Camera(*size, focal, focal, cx, cy, cropped=True)
        return Picture(rgb, labels, boxes, camera, picture.camera_height_m)


def _with_bonnet(picture: Picture, rng: np.random.Generator) -> Picture:
    camera = picture.camera
    below = np.maximum(np.indices(picture.labels.shape, np.float32)[0] - camera.cy, 1) / camera.fy
    rgb = with_bonnet(Labelled(picture.rgb, picture.camera_height_m / below, camera), rng).rgb
    return replace(
        picture, rgb=rgb, labels=np.where((rgb != picture.rgb).any(2), np.uint8(Label.OWN_VEHICLE), picture.labels)
    )


def box_targets(boxes: Boxes, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Batch.centres` and `.owners` for one picture. A box is cut at the picture's edge."""
    height, width = labels.shape
    cells = labels[CELL_PX // 2 :: CELL_PX, CELL_PX // 2 :: CELL_PX]
    centres, owners = np.zeros((2, *cells.shape), np.float32), np.zeros((2, *cells.shape, 6), np.float32)
    unknown = np.tile((cells == Label.UNKNOWN) | (cells == Label.ROAD_USER), (2, 1, 1))
    cut = boxes._replace(edges=boxes.edges.clip(0, (width, height) * 2))
    sure = (boxes.scores >= SURE_SCORE) & (cut.sizes[:, 1] >= _MIN_HEIGHT_PX) & (cut.sizes[:, 0] >= 2)
    sure &= (areas(cut.edges) > 0.3 * areas(boxes.edges)) | (cut.sizes.min(1) > 24)
    for index in np.argsort(-areas(cut.edges))[: np.count_nonzero(areas(cut.edges))]:  # small ones win a cell
        edges, group = cut.edges[index] / CELL_PX, int(cut.kinds[index] != VEHICLE)
        left, top, right, bottom = (
            np.floor(edges + np.array([-0.5, -0.5, 1.5, 1.5])).clip(0, cells.shape[::-1] * 2).astype(int)
        )
        at = group, slice(top, bottom), slice(left, right)
        if not sure[index]:
            unknown[at] = True
            continue
        (x, y), sigma = (edges[:2] + edges[2:]) / 2, np.maximum(0.11 * (edges[2:] - edges[:2]), 0.55)
        rows, columns = np.ogrid[top:bottom, left:right]
        bump = np.exp(-0.5 * (((columns + 0.5 - x) / sigma[0]) ** 2 + ((rows + 0.5 - y) / sigma[1]) ** 2))
        bump /= bump.max()
        centres[at], owned = np.maximum(centres[at], bump), bump > 0.15
        owners[at][owned, :5] = *cut.edges[index], cut.kinds[index] == CYCLIST
        owners[at][owned, 5] = bump[owned] / bump[owned].sum()
    centres[unknown & (centres < 1)] = -1
    return centres, owners
