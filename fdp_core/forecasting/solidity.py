"""Which obstacle points are worth braking for. The others still end the free road, so that they count as unknown."""

import cv2
import numpy as np

from fdp_core.forecasting.settings import GroundSettings
from fdp_core.perception.scene import Scene


def is_solid(scene: Scene, pixels: np.ndarray, settings: GroundSettings) -> np.ndarray:
    """Of those flat pixels: what was found as a person or a thing, or is part of an upright surface."""
    depth_m, found = scene.surfaces.depth_m, scene.surfaces.found
    solid = ~_halos(scene, settings).ravel()[pixels]
    solid[solid] = _is_upright(scene, pixels[solid], settings)
    if found is None:
        return solid
    around = cv2.boxFilter(found.view(np.uint8), cv2.CV_32F, (settings.found_px,) * 2, normalize=False).ravel()[pixels]
    area_m2 = around * (depth_m.ravel()[pixels] / scene.surfaces.camera.focal) ** 2
    return solid | (found.ravel()[pixels] & (area_m2 >= settings.min_found_m2))


def _halos(scene: Scene, settings: GroundSettings) -> np.ndarray:
    """(h, w) bool: the background that a network draws as near as the moving object beside it. It would stay behind."""
    depth_m, halos = scene.surfaces.depth_m, np.zeros(scene.road.mask.shape, bool)
    still, reach = ~scene.traffic.velocity_mps.any(0), settings.halo_px
    for each, pixels in zip(scene.traffic.objects, scene.traffic.pixels, strict=True):
        if len(pixels) and each.velocity_mps.any():
            rows, columns = np.divmod(pixels, depth_m.shape[1])
            at = tuple(slice(max(part.min() - reach, 0), part.max() + reach + 1) for part in (rows, columns))
            halos[at] |= still[at] & (np.abs(np.log(depth_m[at] / each.near_m)) < settings.halo_range)
    return halos


def _is_upright(scene: Scene, pixels: np.ndarray, settings: GroundSettings) -> np.ndarray:
    """An upright surface piles its points up at one bearing and range. A smear spreads them along the line of sight."""
    camera, depth_m = scene.surfaces.camera, np.fmin(scene.surfaces.depth_m, scene.surfaces.max_depth_m)
    bins = (np.log1p(depth_m / settings.pile_from_m) / settings.pile_range).astype(np.intp)
    cells, rows = (bins * camera.width + np.arange(camera.width)).ravel(), bins.max() + 1

    def piled(chosen: np.ndarray) -> np.ndarray:
        piles = np.bincount(cells[chosen], minlength=rows * camera.width).reshape(rows, -1).astype(np.float32)
        return cv2.boxFilter(piles, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT).ravel()[cells[pixels]]

    count, foot = piled(pixels), piled(scene.road.mask.ravel())
    height_m = count / 3 * depth_m.ravel()[pixels] / camera.fy
    enough = (count >= settings.min_pile) & (count + foot >= settings.min_pile_with_foot)
    return (enough & (height_m >= settings.min_pile_m)) | (height_m >= settings.tall_pile_m)
