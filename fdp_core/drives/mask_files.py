"""A user's mask: a picture that is black where the camera shows no world."""

from pathlib import Path

import numpy as np
from PIL import Image

from fdp_core.errors import InputError, first_line
from fdp_core.geometry.camera import MAX_IMAGE_SIDE

_MIN_WORLD_SHARE = 0.2


def read_mask(mask: str | Path | np.ndarray) -> np.ndarray:
    """(H, W) bool, True for the world, from an image file or an array of any depth of grey."""
    name, levels = ("the mask", mask) if isinstance(mask, np.ndarray) else (f"the mask {mask}", _levels(Path(mask)))
    if levels.ndim != 2 or not levels.size:
        raise InputError(f"{name} must have rows and columns, and not the shape {levels.shape}")
    world = levels > levels.max() / 2
    if world.mean() < _MIN_WORLD_SHARE:
        raise InputError(f"{name} hides {1 - world.mean():.0%} of the picture: it must be white where the world shows")
    return world


def _levels(path: Path) -> np.ndarray:
    try:
        with Image.open(path.expanduser()) as image:
            if max(image.size) > MAX_IMAGE_SIDE:
                raise OSError(f"a side is over {MAX_IMAGE_SIDE} pixels")
            grey, alpha = np.moveaxis(np.asarray(image.convert("RGBA").convert("LA")), 2, 0)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the mask {path}: {first_line(error)}") from None
    # Black may have been painted on an empty layer.
    return np.where(alpha > 127, grey, np.uint8(255))
