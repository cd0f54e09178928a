"""Finding, while driving, where the picture shows no world: mud, glare, a mirror or a wiper.

They hold still in the picture as the vehicle drives, but so does a vehicle ahead, which must never be masked. That one
is in focus or boxy, and reaches down to the road. What is on the glass is a blurred blob, and a mirror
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
        cell_m, cell_road = depth_m[::2, ::2], road[::2, ::2]
        sky = self._above & (cell_m > settings.sky_beyond_m) & (colour[..., 2] > 0.9 * colour[..., 0])
        self._attached &= still & ~sky
        if grey.mean() > settings.night_levels:
            self._attached |= self._find_attached(frame, colour, ~sky & ~np.isnan(cell_m), cell_road)
        if not (found := self._attached | self._wiper(grey)).any():
            return None
        # The network draws it as an obstacle, on down to the road.
        phantom = ~cell_road & (cell_m < settings.phantom_depth_ratio * np.median(np.nan_to_num(cell_m[found])))
        hidden = _grown(found | (phantom & _grown(found, settings.phantom_cells)), settings.halo_cells)
        return hidden.repeat(2, 0).repeat(2, 1)

    def _find_attached(
        self, frame: FrameInput, colour: np.ndarray, possible: np.ndarray, road: np.ndarray
    ) -> np.ndarray:
        settings, found = self._settings, np.zeros_like(road)
        held = (self._still_m > settings.still_m) & possible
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
                patch, own_colour = labels == label, np.median(colour[labels == label], 0)
                difference = _largest(np.abs(colour - own_colour))
                patch &= difference < settings.own_levels  # far things beside it hold still too
                if np.count_nonzero(patch) >= min_cells and self._stands_out(patch, difference):
                    found |= patch & (
                        self._hangs(patch, colour, held & ~road) or self._is_blurred(patch, frame.rgb, own_colour)
                    )
        return found

    def _stands_out(self, patch: np.ndarray, difference: np.ndarray) -> bool:
        """A shadow or a plain wall holds still for a while too, but its outline is faint, or moves."""
        settings, near = self._settings, _grown(patch, self._settings.halo_cells + 1)
        moved = np.count_nonzero(near & (self._since_moved_m < settings.still_m)) / np.count_nonzero(patch)
        unlike = difference[_grown(near, 1) & ~near] > settings.contrast_levels
        return moved <= settings.max_moved_share and unlike.sum() > settings.min_contrast_share * unlike.size

    def _hangs(self, patch: np.ndarray, colour: np.ndarray, held: np.ndarray) -> bool:
        """Dark, from the picture's upper edge. So does the top of a lorry, but the rest of that is underneath."""
        left, top, width, height = cv2.boundingRect(patch.view(np.uint8))
        if (
            top > 0
            or not self._above[height - 1, 0]
            or colour[patch].mean() > self._settings.dark_share * colour.mean()
        ):
            return False
        return np.count_nonzero(held[height + 1 :, left : left + width]) < width

    def _is_blurred(self, patch: np.ndarray, rgb: np.ndarray, own_colour: np.ndarray) -> bool:
        """A blob whose colour fades out gradually. That is judged on this frame's pixels, whichever hold still."""
        settings, (_, _, width, height) = self._settings, cv2.boundingRect(patch.view(np.uint8))
        if np.count_nonzero(patch) > settings.max_box_share * width * height:
            return False
        difference = _largest(cv2.absdiff(rgb, (*own_colour.tolist(), 0)))
        alike = difference < settings.own_levels
        own = alike & _grown(patch, settings.halo_cells).repeat(_CELL_PX, 0).repeat(_CELL_PX, 1)
        rim = _grown(own, settings.rim_px) & ~_grown(own, settings.rim_px - 1) & ~alike
        reached, contrast = difference[rim], cv2.dilate(difference, _AROUND, iterations=settings.beyond_px)[rim]
        telling = contrast > 2 * settings.contrast_levels
        sharp = reached[telling] > contrast[telling] / 2
        return bool(sharp.sum() < settings.max_sharp_share * sharp.size)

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
