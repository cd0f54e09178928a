"""Finding things in one frame, in two ways.

The network's mask knows the look of crates, posts and bars, even from a standstill. Parallax finds whatever stands up,
if it has any texture or outline.
"""

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.road import height_m
from fdp_core.networks.inputs import DETAIL_PX
from fdp_core.networks.recognition import Masks
from fdp_core.perception.details import Detail
from fdp_core.perception.things.memory import ThingMemory, Things
from fdp_core.perception.things.settings import ThingSettings
from fdp_core.perception.things.sweep import Sweep, sweep

_MAX_REGIONS = 24
_MIN_NEIGHBOURS = 3  # in 3 x 3 pixels: fewer match by chance


class ThingFinder:
    def __init__(self, camera: Camera, settings: ThingSettings) -> None:
        """`camera` is the scene's."""
        self._camera, self._settings, self._rays = camera, settings, camera.rays()
        self._memory = ThingMemory(camera, settings)

    def move_on(self, elapsed_s: float, now_from_previous: np.ndarray) -> None:
        self._memory.move_on(elapsed_s, now_from_previous)

    def step(
        self, detail: Detail, masks: Masks, depth_m: np.ndarray, plane: np.ndarray | None, free: np.ndarray
    ) -> Things:
        """The images are (h, w): the depth so far, and where there is no road user nor a mask."""
        settings = self._settings
        if plane is not None:
            swept, found_m = sweep(detail, self._camera, plane, settings), np.full(depth_m.shape, np.nan)
            if swept is not None and swept.turned_rad < settings.max_turn_rad and swept.aside < settings.max_aside:
                found_m[swept.at] = self._measured_m(swept, depth_m[swept.at], masks.road[swept.at], plane)
            recognised_m = self._recognised_m(masks.thing * free, swept, depth_m, plane)
            recognised = np.isfinite(recognised_m)
            found_m = np.where(recognised, recognised_m, found_m)
            found = np.isfinite(found_m) & free
            frames = np.where(recognised[found], settings.recognised_frames, settings.measured_frames)
            self._memory.add(self._rays[found] * found_m[found, None], 1 / frames)
        return self._memory.confirmed(detail.fine[DETAIL_PX // 2 :: DETAIL_PX, DETAIL_PX // 2 :: DETAIL_PX])

    def _measured_m(self, swept: Sweep, believed_m: np.ndarray, road: np.ndarray, plane: np.ndarray) -> np.ndarray:
        """The window's depths where a nearer plane above the road matches clearly best, and else NaN."""
        settings, rays = self._settings, self._rays[swept.at].transpose(2, 0, 1)
        depths_m, level_m = swept.depths_m[:, None, None].astype(np.float32), float(plane[0])
        above_m = level_m + depths_m * (height_m(rays, plane) - level_m)
        new = (above_m > settings.min_height_m) & (depths_m < settings.nearer_ratio * believed_m)
        new &= (above_m < settings.top_m) & (depths_m * np.abs(rays[0]) < settings.half_width_m)
        new &= depths_m > settings.nearest_new_m
        # Planes next to the new ones are too like them to speak against them.
        old = (above_m > 0) & ((above_m < settings.flat_m) | (depths_m > believed_m))
        behind = np.minimum(np.where(old, swept.upright, np.inf).min(0), np.minimum(swept.road, swept.beyond))
        doubt, measured_m = 1 + settings.road_doubt * cv2.erode(road, None), np.full(behind.shape, np.nan)
        for window, ratio in settings.windows:
            upright = np.array([cv2.blur(costs, window) for costs in swept.upright])
            least = np.where(new, upright, np.inf).min(0)
            clear = cv2.blur(behind, window) > (1 + doubt * (ratio - 1)) * least + doubt * settings.cost_margin
            clear &= (least <= upright.min(0)) & (behind > least)
            clear &= cv2.boxFilter(clear.view(np.uint8), -1, (3, 3), normalize=False) >= _MIN_NEIGHBOURS
            measured_m[clear] = swept.best_m(upright[:, clear])
        return measured_m

    def _recognised_m(
        self, probability: np.ndarray, swept: Sweep | None, depth_m: np.ndarray, plane: np.ndarray
    ) -> np.ndarray:
        """(h, w): each region of the mask at the range of its foot, or of its parallax if it hangs. NaN elsewhere."""
        settings, camera, (level_m, roll, pitch) = self._settings, self._camera, plane
        count, labels, boxes, middles = cv2.connectedComponentsWithStats(
            (probability > settings.min_probability).view(np.uint8)
        )
        ranges_m = np.full(count, np.nan)
        for label in 1 + np.argsort(-boxes[1:, cv2.CC_STAT_AREA])[:_MAX_REGIONS]:
            _, top, width, height, area = boxes[label]
            if area < 2 or top + height == camera.height:  # with its foot out of view, it is remembered or measured
                continue
            bearing, below = camera.lift(np.array([[middles[label, 0], top + height - 0.5]]))[0, :2]
            foot_m, is_bar = level_m / max(below - roll * bearing - pitch, 1e-3), width**2 > settings.bar_aspect * area
            range_m = min(foot_m, float(np.median(depth_m[labels == label]))) if is_bar else foot_m
            if swept is not None and (own := labels[swept.at] == label).sum() > area / 3:
                range_m = self._by_parallax_m(swept, own, foot_m, is_bar, probability[swept.at][own].mean()) or range_m
            if range_m < settings.recognised_m and abs(bearing) * range_m < 2 * settings.half_width_m:
                ranges_m[label] = range_m
        return ranges_m[labels]

    def _by_parallax_m(
        self, swept: Sweep, own: np.ndarray, foot_m: float, is_bar: bool, probability: float
    ) -> float | None:
        """A region's range if it hangs above the road, +Inf if it lies flat, and None if parallax says neither."""
        settings, costs, road = self._settings, swept.upright[:, own].mean(1), swept.road[own].mean()
        range_m, behind = float(swept.best_m(costs[:, None])[0]), min(road, swept.beyond[own].mean())
        cost_ratio = settings.bar_cost_ratio if is_bar else settings.hanging_cost_ratio
        if range_m < settings.hanging_ratio * foot_m and cost_ratio * costs.min() < behind:
            return range_m
        standing = costs[np.abs(np.log(swept.depths_m / foot_m)).argmin()]
        flatter = np.log((standing + settings.cost_floor) / (road + settings.cost_floor))
        return np.inf if probability - settings.flatness_weight * flatter < settings.min_belief else None
