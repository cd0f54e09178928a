"""Finding, while driving, where the picture shows no world: mud, glare, a mirror or a wiper.

They hold still in the picture as the vehicle drives, but so does a vehicle ahead, which must never be masked. That one
is in focus, is boxy or has detail, and reaches down to the road. What is on the glass is a blurred blob, and a mirror
hangs above the horizon. In doubt nothing is masked: a phantom costs less than a vehicle that is dropped.
"""

import math

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.networks.inputs import FrameInput
from fdp_core.perception.settings import MaskSettings

_CELL_PX = 4
_AROUND = np.ones((3, 3), np.uint8)


class MaskFinder:
    def __init__(self, view: Camera, settings: MaskSettings) -> None:
        self._settings = settings
        self._size = view.width // _CELL_PX, view.height // _CELL_PX
        right, down, _ = view.resized(2 * self._size[0], 2 * self._size[1]).rays().transpose(2, 0, 1)
        self._ahead = (np.abs(right) < settings.ahead_half_width) & (down > 0) & (down < settings.ahead_below)
        self._above = down[::2, ::2] < 0
        self._colour = np.zeros((*self._above.shape, 3), np.float32)  # that each cell has held
        self._still_m = np.zeros(self._above.shape, np.float32)  # for so far
        self._since_moved_m = np.full(self._above.shape, np.inf, np.float32)  # since it last stopped holding still
        self._attached = np.zeros(self._above.shape, bool)
        self._was_dark = np.ones(self._above.shape, bool)

    def hides_the_way(self, hidden: np.ndarray) -> bool:
        return bool((hidden & self._ahead).sum() > self._settings.ahead_share * self._ahead.sum())

    def step(self, frame: FrameInput, driven_m: float, depth_m: np.ndarray, road: np.ndarray) -> np.ndarray | None:
        """(h, w) bool as the network's `depth_m` and `road` are, or None with nothing found."""
        settings = self._settings
        colour = cv2.resize(frame.rgb, self._size, interpolation=cv2.INTER_AREA).astype(np.float32)
        grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
        still = _largest(cv2.absdiff(colour, self._colour)) < settings.still_levels + settings.still_share * grey
        self._since_moved_m = np.where(
            ~still & (self._still_m > settings.still_m / 2), 0, self._since_moved_m + driven_m
        )
        self._still_m = (self._still_m + driven_m) * still
        # A cell that holds still follows slow changes of the light.
        follow = np.where(still, np.float32(1 - math.exp(-driven_m / settings.still_m)), np.float32(1))
        self._colour = cv2.blendLinear(colour, self._colour, follow, 1 - follow)
        self._attached &= still
        if grey.mean() > settings.night_levels:
            self._attached |= self._find_attached(frame, colour, depth_m[::2, ::2], road[::2, ::2])
        if not (found := self._attached | self._wiper(grey)).any():
            return None
        grown = _grown(found, settings.halo_cells).view(np.uint8)
        return cv2.resize(grown, depth_m.shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)

    def _find_attached(
        self, frame: FrameInput, colour: np.ndarray, depth_m: np.ndarray, road: np.ndarray
    ) -> np.ndarray:
        settings, found = self._settings, np.zeros_like(road)
        sky = self._above & (depth_m > settings.sky_beyond_m) & (colour[..., 2] > 0.9 * colour[..., 0])
        held = (self._still_m > settings.still_m) & ~sky & ~np.isnan(depth_m)
        if (held & road).any():
            asphalt = np.sort(colour[road][::5], 0)[np.count_nonzero(road) // 10]  # about the median
            held &= ~road | (_largest(np.abs(colour - asphalt)) > settings.contrast_levels)
        # Apart, or mud would merge with the bright sky beside it.
        bright = colour[..., 1] > settings.bright_levels
        for part in (held & bright, held & ~bright):
            if np.count_nonzero(part) < (min_cells := settings.min_area_share * road.size):
                continue
            _, labels, boxes, _ = cv2.connectedComponentsWithStats(part.view(np.uint8), connectivity=4)
            for label in 1 + np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= min_cells):
                if self._is_attached(patch := labels == label, boxes[label], frame, colour, held & ~road):
                    found |= patch
        return found

    def _is_attached(
        self, patch: np.ndarray, box: np.ndarray, frame: FrameInput, colour: np.ndarray, held: np.ndarray
    ) -> bool:
        settings, (left, top, width, height, area) = self._settings, box
        # A shadow or a plain wall holds still for a while too, but its outline moves through the picture.
        near = _grown(patch, settings.halo_cells + 1)
        if np.count_nonzero(near & (self._since_moved_m < settings.still_m)) > settings.max_moved_share * area:
            return False
        difference = _largest(np.abs(colour - colour[patch].mean(0)))
        around = difference[_grown(near, 1) & ~near]
        if np.count_nonzero(around > settings.contrast_levels) <= settings.min_contrast_share * around.size:
            return False
        steps = cv2.morphologyEx(frame.grey, cv2.MORPH_GRADIENT, _AROUND)
        steps = cv2.dilate(steps, np.ones((_CELL_PX, _CELL_PX), np.uint8))[2::_CELL_PX, 2::_CELL_PX]
        inside = steps[~_grown(~patch, 1)]
        if np.count_nonzero(inside > settings.edge_levels) >= settings.max_detail_share * inside.size:
            return False
        if top == 0 and self._above[height - 1, 0] and colour[patch].mean() < settings.dark_share * colour.mean():
            # The top of a lorry hangs there too, but the rest of it is underneath.
            return np.count_nonzero(held[height:, left : left + width]) < width
        soft = difference[_grown(patch, 1) & ~patch].mean() < settings.max_rim_share * around.mean()
        return bool(soft and area < settings.max_box_share * width * height)

    def _wiper(self, grey: np.ndarray) -> np.ndarray:
        """A dark, slanted bar from the picture's lower edge to above the horizon, where there was none a frame ago."""
        settings, (rows, _) = self._settings, grey.shape
        dark = grey < settings.dark_share * grey.mean()
        new, self._was_dark = dark & ~self._was_dark, dark
        found = np.zeros_like(new)
        if not new[-1].any():
            return found
        # Where it passes over something dark, it is not new.
        joined = cv2.morphologyEx(new.view(np.uint8), cv2.MORPH_CLOSE, _AROUND)
        _, labels, boxes, _ = cv2.connectedComponentsWithStats(joined)
        top, height = boxes[:, cv2.CC_STAT_TOP], boxes[:, cv2.CC_STAT_HEIGHT]
        for label in 1 + np.flatnonzero(
            ((top + height == rows) & self._above[top, 0] & (height > settings.wiper_length_share * rows))[1:]
        ):
            patch = labels == label
            (across, along), axes = np.linalg.eigh(np.cov(np.nonzero(patch)))
            if along > settings.wiper_slenderness**2 * across and abs(axes[1, 1]) > math.sin(settings.wiper_slant_rad):
                found |= patch
        return found


def _largest(channels: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2])


def _grown(cells: np.ndarray, steps: int) -> np.ndarray:
    return cv2.dilate(cells.view(np.uint8), _AROUND, iterations=steps).view(bool)
