"""Small and thin things on the road, which the depth network blurs away: found, confirmed over frames, and remembered.

There are two ways to find one. The network's mask knows the look of crates, posts and bars, even from a standstill.
Parallax finds whatever stands up, if it has any texture or outline.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import transform
from fdp_core.geometry.road import height_m
from fdp_core.networks.inputs import DETAIL_PX
from fdp_core.networks.recognition import Masks
from fdp_core.perception.details import Detail
from fdp_core.perception.settings import ThingSettings
from fdp_core.perception.sweep import Sweep, sweep

_USUAL_FRAME_S = 0.1
_UNCONFIRMED_S = 0.25  # that a find waits for the next
_STANDING_MPS = 0.2
_BAR_ASPECT = 6.0  # what is this much wider than high need not touch the road
_HOVERING = 0.8  # of the range of the road behind it: parallax that says less is believed
_MAX_REGIONS = 24


class Things(NamedTuple):
    pixels: np.ndarray  # flat, in the scene's images
    depth_m: np.ndarray  # of each
    remembered: np.ndarray  # (N, 3): out of view


class _Finds(NamedTuple):
    points: np.ndarray  # (N, 3) in the present frame
    support: np.ndarray  # from 1 on, it is confirmed
    unfound_m: np.ndarray  # driven since it was last found
    unfound_s: np.ndarray
    grey: np.ndarray  # at its place in the last frame

    def where(self, kept: np.ndarray) -> "_Finds":
        return _Finds(*(column[kept] for column in self))


class ThingFinder:
    def __init__(self, camera: Camera, settings: ThingSettings) -> None:
        """`camera` is the scene's."""
        self._camera, self._settings, self._rays = camera, settings, camera.rays()
        self._finds, self._frame_s, self._standing = _Finds(np.zeros((0, 3)), *np.zeros((4, 0))), _USUAL_FRAME_S, True

    def move_on(self, elapsed_s: float, now_from_previous: np.ndarray) -> None:
        points, support, unfound_m, unfound_s, grey = self._finds
        driven_m = float(np.linalg.norm(now_from_previous[:3, 3]))
        finds = _Finds(transform(now_from_previous, points), support, unfound_m + driven_m, unfound_s + elapsed_s, grey)
        patience_s = np.where(support >= 1, self._settings.kept_s, max(_UNCONFIRMED_S, 1.5 * elapsed_s))
        self._finds = finds.where((finds.points[:, 2] > 0.1) & (finds.unfound_s < patience_s))
        self._frame_s, self._standing = elapsed_s, driven_m < _STANDING_MPS * elapsed_s

    def step(
        self, detail: Detail, masks: Masks, depth_m: np.ndarray, plane: np.ndarray | None, free: np.ndarray
    ) -> Things:
        """The images are (h, w): the depth so far, and where there is no road user nor a mask."""
        settings, pixels, found_m, gain = self._settings, np.zeros(0, np.intp), np.zeros(0), np.zeros(0)
        if plane is not None:
            swept, image_m = sweep(detail, self._camera, plane, settings), np.full(depth_m.shape, np.nan)
            if swept is not None:
                image_m[swept.at] = self._measured_m(swept, depth_m[swept.at], masks.road[swept.at], plane)
            recognised_m = self._recognised_m((masks.thing > settings.min_probability) & free, swept, depth_m, plane)
            image_m = np.where(np.isnan(recognised_m), image_m, recognised_m)
            pixels = np.flatnonzero(np.isfinite(image_m) & free)[: settings.max_points]
            found_m = image_m.ravel()[pixels]
            gain = 1 / np.where(
                np.isnan(recognised_m.ravel()[pixels]), settings.measured_frames, settings.recognised_frames
            )
        self._add(self._rays.reshape(-1, 3)[pixels] * found_m[:, None], gain)
        return self._confirmed(detail.fine[DETAIL_PX // 2 :: DETAIL_PX, DETAIL_PX // 2 :: DETAIL_PX])

    def _measured_m(self, swept: Sweep, believed_m: np.ndarray, road: np.ndarray, plane: np.ndarray) -> np.ndarray:
        """The window's depths where a nearer plane above the road matches clearly best, and else NaN."""
        settings, depths_m, rays = (
            self._settings,
            swept.depths_m[:, None, None].astype(np.float32),
            self._rays[swept.at],
        )
        above_m = plane[0] + depths_m * (height_m(rays.transpose(2, 0, 1), plane) - plane[0])
        new = (above_m > settings.min_height_m) & (depths_m < settings.nearer_ratio * believed_m)
        # Planes next to the new ones are too like them to speak against them.
        old = (above_m > 0) & ((above_m < settings.flat_m) | (depths_m > believed_m))
        otherwise = np.minimum(np.where(old, swept.upright, np.inf).min(0), np.minimum(swept.road, swept.beyond))
        in_corridor = (above_m < settings.top_m) & (depths_m * np.abs(rays[..., 0]) < settings.half_width_m)
        new &= depths_m > settings.nearest_new_m
        least = np.where(new & in_corridor, swept.upright, np.inf).min(0)
        # Moving shadows and reflections also have a parallax that is not the road's.
        needed = (settings.cost_ratio * least + settings.cost_margin) * (
            1 + settings.road_doubt * cv2.erode(road, None)
        )
        clear = (otherwise > needed) & (least <= swept.upright.min(0))
        clear &= cv2.boxFilter(clear.view(np.uint8), -1, (3, 3), normalize=False) >= 3
        measured_m = np.full(clear.shape, np.nan)
        measured_m[clear] = swept.best_m(swept.upright[:, clear])
        return measured_m

    def _recognised_m(
        self, mask: np.ndarray, swept: Sweep | None, depth_m: np.ndarray, plane: np.ndarray
    ) -> np.ndarray:
        """(h, w): each region of the mask at the range of its foot, or of its parallax if it hangs. NaN elsewhere."""
        settings, camera, (level_m, roll, pitch) = self._settings, self._camera, plane
        count, labels, boxes, middles = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        ranges_m = np.full(count, np.nan)
        for label in 1 + np.argsort(-boxes[1:, cv2.CC_STAT_AREA])[:_MAX_REGIONS]:
            _, top, width, height, area = boxes[label]
            bearing, below = camera.lift(np.array([[middles[label, 0], top + height - 0.5]]))[0, :2]
            range_m, hangs = level_m / max(below - roll * bearing - pitch, 1e-3), width * width > _BAR_ASPECT * area
            if top + height == camera.height:  # its foot is out of view, so it is remembered or measured
                continue
            if swept is not None and (own := labels[swept.at] == label).sum() > area / 3:
                costs = swept.upright[:, own].mean(1)
                behind = min(swept.road[own].mean(), swept.beyond[own].mean())
                parallax_m = float(swept.best_m(costs[:, None])[0])
                if costs.min() < behind and (
                    hangs or (parallax_m < _HOVERING * range_m and 1.5 * costs.min() < behind)
                ):
                    range_m, hangs = min(parallax_m, range_m), False
                elif (
                    swept.road[own].mean() * settings.cost_ratio + settings.cost_margin
                    < costs[np.abs(np.log(swept.depths_m / range_m)).argmin()]
                ):
                    continue  # it lies flat
            if hangs:
                range_m = min(range_m, float(np.median(depth_m[labels == label])))
            if area > 1 and range_m < 1.5 * settings.farthest_m and abs(bearing) * range_m < 2 * settings.half_width_m:
                ranges_m[label] = range_m
        return ranges_m[labels]

    def _add(self, points: np.ndarray, gain: np.ndarray) -> None:
        """A new find takes the place of the old ones around it, and their support."""
        settings, old, support = self._settings, self._finds, gain * min(self._frame_s / _USUAL_FRAME_S, 1) + 1e-6
        if len(points) and len(old.points):
            new_at, old_at = (
                np.column_stack([each[:, :2] / settings.same_place_m, np.log(each[:, 2]) / settings.same_range])
                for each in (points, old.points)
            )
            nearest = KDTree(old_at).query(new_at, 3, p=np.inf, distance_upper_bound=1)[1]
            support += np.append(old.support, 0)[nearest].max(1)
            old = old.where(np.isinf(KDTree(new_at).query(old_at, p=np.inf, distance_upper_bound=1)[0]))
        new = _Finds(points, support, *np.zeros((2, len(points))), np.full(len(points), np.nan))
        self._finds = _Finds(*(np.concatenate(parts)[: settings.max_points] for parts in zip(new, old, strict=True)))

    def _confirmed(self, grey: np.ndarray) -> Things:
        settings, camera, finds = self._settings, self._camera, self._finds
        x, y, z = finds.points.T
        column, row = np.rint([camera.cx + camera.fx * x / z, camera.cy + camera.fy * y / z]).astype(np.intp)
        in_view = (column >= 0) & (column < camera.width) & (row >= 0) & (row < camera.height)
        pixels = (row * camera.width + column) * in_view
        seen = np.where(in_view, grey[row * in_view, column * in_view], np.nan)
        taken_away = self._standing & (np.abs(seen - finds.grey) > settings.changed_levels)
        findable = in_view & (z > settings.nearest_m) & (row < camera.height - 2)
        kept = ~taken_away & ~(findable & (finds.unfound_m > settings.forgotten_m))
        self._finds, sure = finds._replace(grey=seen).where(kept), kept & (finds.support >= 1)
        return Things(pixels[sure & in_view], z[sure & in_view], finds.points[sure & ~in_view].astype(np.float32))
