"""Image files, and depth as 16-bit PNG: metres x 256, 0 unknown, 65535 beyond range."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fdp_core.errors import InputError
from fdp_core.files import writing
from fdp_core.geometry.camera import Camera
from fdp_core.messages.pictures import BitDepth, Picture, as_rgb
from fdp_core.settings import read_bytes

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM")
_UNITS_PER_METRE = 256
_BEYOND_RANGE = 65535
_BIT_DEPTH_SAMPLES = 16


class ImageFiles:
    """One camera's pictures. With `upright`, each is turned as its EXIF tag says."""

    def __init__(self, paths: Sequence[Path], camera: Camera, upright: bool = False) -> None:
        self._paths, self._camera, self._upright = paths, camera, upright
        self._bit_depth: BitDepth | None = None

    def rgb(self, index: int) -> np.ndarray:
        pixels = self._pixels(self._paths[index])
        if pixels.dtype == np.uint16:
            self._bit_depth = self._bit_depth or self._sampled_bit_depth()
            pixels = self._bit_depth.to_8_bits(pixels)
        return as_rgb(pixels)

    def _pixels(self, path: Path) -> np.ndarray:
        with _opened(path) as picture:
            pixels, orientation = picture.pixels(), picture.orientation if self._upright else 1
        if orientation > 4:
            pixels = pixels.swapaxes(0, 1)
        flipped_axes = ((), (1,), (0, 1), (0,))[(orientation - 1) % 4]
        return require_size(path, np.array(np.flip(pixels, flipped_axes), order="C"), self._camera)

    def _sampled_bit_depth(self) -> BitDepth:
        """From all along the drive, so that a frame's brightness does not depend on which was read first."""
        bit_depth = BitDepth()
        for path in self._paths[:: max(1, len(self._paths) // _BIT_DEPTH_SAMPLES)]:
            with suppress(InputError):
                bit_depth.observe(self._pixels(path))
        return bit_depth


def picture_sizes(paths: Sequence[Path]) -> tuple[tuple[int, int], tuple[int, int]]:
    """The first readable picture's width and height: as stored, and upright."""
    errors = []
    for path in paths:
        try:
            with _opened(path) as picture:
                return picture.size, picture.size[::-1] if picture.orientation > 4 else picture.size
        except InputError as error:
            errors.append(error)
    raise errors[0]


def read_image(path: Path) -> np.ndarray:
    """(H, W) grey or (H, W, 3) RGB, in the file's own 8 or 16 bits."""
    with _opened(path) as picture:
        return picture.pixels()


def require_size(name: str | Path, image: np.ndarray, camera: Camera) -> np.ndarray:
    if image.shape[:2] != (camera.height, camera.width):
        raise InputError(
            f"{name} is {image.shape[1]}x{image.shape[0]}, but the calibration is for {camera.width}x{camera.height}"
        )
    return image


def read_depth(path: Path) -> np.ndarray:
    """Metres, with NaN where unknown and +Inf beyond range."""
    stored = read_image(path)
    if stored.dtype != np.uint16 or stored.ndim != 2:
        raise InputError(f"{path} must be a 16-bit PNG with one channel (metres x 256)")
    depth_m = stored.astype(np.float32) / _UNITS_PER_METRE
    depth_m[stored == 0] = np.nan
    depth_m[stored == _BEYOND_RANGE] = np.inf
    return depth_m


def encode_depth(depth_m: np.ndarray) -> bytes:
    stored = np.nan_to_num(np.clip(np.rint(depth_m * _UNITS_PER_METRE), 1, _BEYOND_RANGE), nan=0)
    return cv2.imencode(".png", stored.astype(np.uint16))[1].tobytes()


def write_depth(path: Path, depth_m: np.ndarray) -> None:
    with writing(path):
        path.write_bytes(encode_depth(depth_m))


@contextmanager
def _opened(path: Path) -> Iterator[Picture]:
    content = read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):  # our limit is lower
            picture = Picture(content, _FORMATS)
        yield picture
    except InputError as error:
        raise InputError(f"{path} is not a readable image: {error}") from None
