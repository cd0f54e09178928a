"""Road users cut out of their pictures, to be pasted into others."""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import NamedTuple

import cv2
import numpy as np
import torch

from fdp_core.geometry.boxes import VEHICLE, Boxes, areas, shared_areas
from fdp_core.networks.hub import HubModel
from fdp_core.training.loop import mixed_precision
from fdp_core.training.road_users.pictures import SURE_SCORE

_TILE_PX, _TILES = 128, 8  # the segmenter's time goes by the picture, so it is given a mosaic
_MIN_HEIGHT_PX = 30
_CONTEXT = 1.25


class Cutout(NamedTuple):
    rgba: np.ndarray  # (h, w, 4) uint8, cropped to the outline
    kind: int


def whole_and_clear(boxes: Boxes, size: tuple[int, int]) -> Boxes:
    """Those that are sure, large, inside a picture of that width and height, and not behind another."""
    edges, (width, height) = boxes.edges, boxes.sizes.T
    in_front = edges[:, 3] > edges[:, None, 3]
    covered = (shared_areas(edges, edges) * in_front).sum(1) > 0.1 * areas(edges)
    inside = (edges[:, :2] > 2).all(1) & (edges[:, 2:] < np.subtract(size, 2)).all(1)
    upright = (boxes.kinds == VEHICLE) | (height > 0.9 * width)
    return boxes.where((boxes.scores >= SURE_SCORE) & (height >= _MIN_HEIGHT_PX) & inside & upright & ~covered)


def trimmed(rgba: np.ndarray, kind: int) -> Cutout:
    left, top, width, height = cv2.boundingRect((rgba[..., 3] > 127).view(np.uint8))
    return Cutout(np.ascontiguousarray(rgba[top : top + height, left : left + width]), kind)


class Segmenter(HubModel):
    """Segment Anything, prompted with boxes."""

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__("AutoModelForMaskGeneration", name)
        self.model.to(device)

    def __call__(self, boxed: Iterable[tuple[np.ndarray, np.ndarray, int]]) -> Iterator[Cutout]:
        """From each one's picture, edges and kind. An outline that does not fill its box is dropped."""
        for tiles in batched((_Tile(*each) for each in boxed), _TILES**2):
            mosaic, windows, prompts = np.zeros((_TILES * _TILE_PX, _TILES * _TILE_PX, 3), np.uint8), [], []
            for index, tile in enumerate(tiles):
                top, left = (_TILE_PX * part for part in divmod(index, _TILES))
                windows.append(np.s_[top : top + _TILE_PX, left : left + _TILE_PX])
                prompts.append(np.add(tile.edges, (left, top, left, top)))
                mosaic[windows[-1]] = tile.rgb
            for tile, at, logits in zip(tiles, windows, self._logits(mosaic, np.array(prompts)), strict=True):
                if (cutout := tile.cut(cv2.resize(logits, mosaic.shape[:2])[at])) is not None:
                    yield cutout

    @torch.no_grad()
    def _logits(self, mosaic: np.ndarray, edges: np.ndarray) -> np.ndarray:
        pixels = self.pixels(mosaic)
        prompts = torch.tensor(edges * pixels.shape[-1] / len(mosaic), dtype=torch.float32, device=pixels.device)
        with mixed_precision(pixels.device):
            output = self.model(pixels, input_boxes=prompts[None], multimask_output=False)
        return output.pred_masks[0, :, 0].float().cpu().numpy()


class _Tile:
    def __init__(self, rgb: np.ndarray, edges: np.ndarray, kind: int) -> None:
        self.kind, self._zoom = kind, _TILE_PX / (_CONTEXT * (edges[2:] - edges[:2]).max())
        shift = _TILE_PX / 2 - self._zoom * (edges[:2] + edges[2:]) / 2
        tile_from_picture = np.column_stack([self._zoom * np.eye(2), shift + (self._zoom - 1) / 2])
        self.rgb = cv2.warpAffine(rgb, tile_from_picture, (_TILE_PX, _TILE_PX), flags=cv2.INTER_CUBIC)
        self.edges = self._zoom * edges + np.tile(shift, 2)

    def cut(self, logits: np.ndarray) -> Cutout | None:
        _, _, width, height = cv2.boundingRect((logits > 0).view(np.uint8))
        box_width, box_height = self.edges[2:] - self.edges[:2]
        filled = np.count_nonzero(logits > 0) / (box_width * box_height)
        if not (0.85 < height / box_height < 1.1 and width < 1.15 * box_width and 0.25 < filled < 0.92):
            return None
        rgba = np.dstack([self.rgb, np.clip(128 + 96 * logits, 0, 255).astype(np.uint8)])
        shrink = min(1.0, 1.3 / self._zoom)  # back to about the detail that it has
        return trimmed(cv2.resize(rgba, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), self.kind)
