"""Pasting road users and things onto the road, at their true size for the row that they stand in."""

from collections.abc import Callable

import cv2
import numpy as np

from fdp_core.geometry.boxes import CYCLIST, VEHICLE, Boxes, areas, shared_areas
from fdp_core.training.road_users.cutouts import Cutout
from fdp_core.training.road_users.pictures import Label, Picture

NO_FOOT = -1
_GROUND = (Label.ROAD, Label.SCENERY)


class Collage:
    """A picture being pasted into. `foot` holds the flat index of the pixel whose depth each pixel has."""

    def __init__(self, picture: Picture, rng: np.random.Generator) -> None:
        self.rgb, self.labels, self.boxes = picture.rgb.copy(), picture.labels.copy(), picture.boxes
        self.foot = np.arange(self.labels.size, dtype=np.int32).reshape(self.labels.shape)
        # The starting model puts people too far, so its depth is no target on them.
        self.foot[np.isin(self.labels, (Label.PERSON, Label.MAYBE_PERSON))] = NO_FOOT
        self._picture, self._rng, self._light = picture, rng, min(1.0, 0.15 + cv2.mean(picture.rgb)[1] / 95)

    def fill(self, cutout: Callable[[], Cutout]) -> None:
        """With a few of each sort, far ones first."""
        rng = self._rng
        for _ in range(rng.poisson(1.0)):
            self._mark_road()
        places = [place for _ in range(rng.poisson(4.0)) if (place := self._place()) is not None]
        for row, column in sorted(places):
            if rng.random() < 0.48:
                self._paste_road_user(cutout(), row, column)
            else:
                self._paste_thing(row, column)

    def _place(self) -> tuple[float, float] | None:
        """On the ground, mostly near the lane."""
        rng, camera, (height, width) = self._rng, self._picture.camera, self.labels.shape
        distance_m = np.exp(rng.normal(2.45, 0.5))
        row = camera.cy + camera.fy * self._picture.camera_height_m / distance_m
        column = camera.cx + camera.fx * rng.normal(0, 2.8) / distance_m
        if not (0 <= column < width and 4 < row < 1.4 * height):
            return None
        ground = self._picture.labels[min(int(row), height - 1), int(column)]
        on_pavement = ground == Label.OFF_ROAD and rng.random() < 0.5
        return (row, column) if ground in _GROUND or on_pavement else None

    def _px_per_m(self, row: float) -> float:
        return (row - self._picture.camera.cy) / self._picture.camera_height_m

    def _paste_road_user(self, cutout: Cutout, row: float, column: float) -> None:
        rng, (rgba, kind) = self._rng, cutout
        aspect = rgba.shape[1] / rgba.shape[0] * np.exp(rng.normal(0, 0.08))
        if kind == VEHICLE:
            height_m = rng.uniform(1.35, 1.9) if aspect > 1.05 else rng.uniform(1.8, 3.6)
        else:
            height_m = rng.uniform(0.95, 1.5) if kind != CYCLIST and rng.random() < 0.3 else rng.normal(1.73, 0.1)
        height_px = height_m * self._px_per_m(row)
        mixing = np.eye(4, dtype=np.float32)
        mixing[:3, :3] = np.eye(3)[rng.permutation(3) if rng.random() < 0.3 else slice(None)]
        mixing[:3] *= self._light * np.exp(rng.normal(0.1, 0.3) + rng.normal(0, 0.08, (3, 1)))
        rgba = cv2.transform(cv2.flip(rgba, 1) if rng.random() < 0.5 else rgba, mixing)
        edges = np.array([column - aspect * height_px / 2, row - height_px, column + aspect * height_px / 2, row])
        flat = kind != VEHICLE or aspect < 1.5
        self._paste(rgba, edges, Label.VEHICLE if kind == VEHICLE else Label.PERSON, (row, column) if flat else None)
        own = Boxes(edges[None], np.array([kind]), np.ones(1))
        self.boxes = self.boxes.joined(own)

    def _paste_thing(self, row: float, column: float) -> None:
        """A crate, a post, or a bar that may have posts."""
        rng, chance, lift_m = self._rng, self._rng.random(), 0.0
        if chance < 0.4:
            width_m, height_m = rng.uniform(0.25, 1.1), rng.triangular(0.25, 0.35, 1.0)
        elif chance < 0.78:
            width_m, height_m = rng.uniform(0.08, 0.3), rng.uniform(0.55, 1.5)
        else:
            width_m, height_m, lift_m = rng.uniform(2, 7), rng.uniform(0.08, 0.28), rng.uniform(0.5, 1.3)
        rgba, scale = self._texture(), self._px_per_m(row)
        if not lift_m and (chance := rng.random()) < 0.35:  # a cone, or a rounded lump
            y, x = np.abs(np.mgrid[0:1:48j, -1:1:48j])
            rgba[..., 3] *= x < (0.2 + 0.8 * y if chance < 0.15 else (0.05 + y) ** rng.uniform(0.1, 0.5))
        elif not lift_m and chance < 0.8:  # a lid in the light
            rgba[: rng.integers(3, 14), :, :3] = np.clip(rgba[0, 0, :3] * rng.uniform(1, 1.6), 0, 255)
        parts = [(-width_m / 2, -lift_m - height_m, width_m / 2, -lift_m)]
        posts = [side * width_m / 2 for side in (-1, 1) if lift_m and rng.random() < 0.5]
        for part in [*((post - 0.07, -lift_m, post + 0.07, 0) for post in posts), *parts]:
            edges = np.array([column, row, column, row]) + scale * np.array(part)
            self._paste(rgba, edges, Label.THING, (row, column) if posts or not lift_m else None)

    def _mark_road(self) -> None:
        """A shadow, a patch or paint, so that not all that is pasted stands up."""
        rng, camera = self._rng, self._picture.camera
        if (place := self._place()) is None:
            return
        distance_m = camera.fy / self._px_per_m(place[0])
        middle = (place[1] - camera.cx) / camera.fx * distance_m, distance_m
        size = np.exp(rng.normal((0, 0.2), (1.0, 0.7)))
        painted, turn_deg, stripes = rng.random() < 0.5, rng.normal(0, 25) * (rng.random() < 0.5), [0]
        if painted and rng.random() < 0.4:  # a zebra crossing
            size, stripes = np.array([rng.uniform(0.3, 0.6), rng.uniform(2, 4)]), list(range(-3, 4))
        cover = np.zeros_like(self.labels)
        for stripe in stripes:
            corners = cv2.boxPoints(((middle[0] + 2 * stripe * size[0], middle[1]), tuple(size), turn_deg))
            x, z = corners.clip((-99, 2), 99).T
            pixels = np.column_stack([camera.fx * x / z, camera.fy * self._picture.camera_height_m / z])
            cv2.fillConvexPoly(
                cover, np.rint(16 * np.add(pixels, (camera.cx, camera.cy))).astype(np.int32), 255, cv2.LINE_AA, 4
            )
        left, top, width, height = cv2.boundingRect(cover)
        at = np.s_[top : top + height, left : left + width]
        opacity = (
            cover[at]
            * np.isin(self.labels[at], _GROUND)
            * rng.uniform(0.35 + 0.3 * painted, 0.75 + 0.25 * painted)
            / 255
        )[..., None]
        self.rgb[at] = self.rgb[at] * (1 - opacity) + opacity * painted * self._light * rng.uniform(170, 255)

    def _texture(self) -> np.ndarray:
        """(48, 48, 4): a piece of the picture, noise or stripes, in some colour."""
        rng, chance = self._rng, self._rng.random()
        colour = np.clip(rng.uniform(20, 220) + rng.normal(0, rng.uniform(5, 70), 3), 0, 255)
        if chance < 0.35:
            top, left = (rng.integers(side - 24) for side in self.labels.shape)
            texture = cv2.resize(self._picture.rgb[top : top + 24, left : left + 24], (48, 48)) * 0.7 + 0.4 * colour
        else:
            grain = rng.normal(1, rng.uniform(0, 0.3), rng.integers(2, 16, 2))
            texture = colour * cv2.resize(grain, (48, 48), interpolation=rng.integers(2))[..., None]
        if chance > 0.7:
            rates = rng.uniform(2, 14, 2) * [(1, 0), (0, 0.4), (1, 0.2)][rng.integers(3)]
            y, x = np.mgrid[0:1:48j, 0:1:48j]
            texture[(rates[0] * x + rates[1] * y) % 1 < 0.5] = rng.choice([25, 235, 235])
        return np.dstack([np.clip(texture * self._light, 0, 255), np.full((48, 48), 255)]).astype(np.uint8)

    def _paste(self, rgba: np.ndarray, edges: np.ndarray, label: Label, foot: tuple[float, float] | None) -> None:
        height, width = self.labels.shape
        left, top, right, bottom = np.clip(np.floor(edges + np.array([-1, -1, 2, 2])), 0, (width, height) * 2).astype(
            int
        )
        if right <= left or bottom <= top:
            return
        size = edges[2:] - edges[:2]
        # Shrunk by averaging, and then moved by a part of a pixel.
        small = cv2.resize(rgba, np.ceil(size).astype(int), interpolation=cv2.INTER_AREA).astype(np.float32)
        small[..., :3] *= small[..., 3:] / 255
        zoom = size / small.shape[1::-1]
        placing = np.column_stack([np.diag(zoom), edges[:2] - (left, top) + (zoom - 1) / 2])
        placed, at = cv2.warpAffine(small, placing, (right - left, bottom - top)), np.s_[top:bottom, left:right]
        self.rgb[at] = np.minimum(self.rgb[at] * (1 - placed[..., 3:] / 255) + placed[..., :3], 255)
        solid = placed[..., 3] > 110
        self.labels[at][solid] = label
        in_view = foot is not None and foot[0] < height
        self.foot[at][solid] = int(foot[0]) * width + int(foot[1]) if foot and in_view else NO_FOOT
        hidden = shared_areas(self.boxes.edges, edges[None])[:, 0] * solid.mean() > 0.5 * areas(self.boxes.edges)
        self.boxes = self.boxes._replace(scores=np.where(hidden, 0.5, self.boxes.scores))
