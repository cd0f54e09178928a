"""JPEG, PNG and their like to pixels, and 16-bit pixels to 8 bits. For messages and files alike."""

import io

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from fdp_core.errors import InputError, first_line
from fdp_core.geometry.camera import MAX_IMAGE_SIDE, MIN_IMAGE_SIDE

_SENSOR_BITS = (10, 12, 14, 16)
_AS_STORED = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
_OVER_LIMIT = f"over the limit of {MAX_IMAGE_SIDE} pixels a side"
_DAMAGE = (OSError, SyntaxError, ValueError)  # what Pillow raises


def require_within_limit(width: int, height: int) -> None:
    if not (0 < width <= MAX_IMAGE_SIDE and 0 < height <= MAX_IMAGE_SIDE):
        raise InputError(f"image size {width}x{height} is empty, or {_OVER_LIMIT}")


class Picture:
    """An encoded picture. Only its header is read until `pixels`, so that a huge one is refused at no cost."""

    def __init__(self, content: bytes, formats: tuple[str, ...]) -> None:
        self._content = content
        try:
            self._image = Image.open(io.BytesIO(content), formats=formats)
        except UnidentifiedImageError:
            raise InputError(f"the picture is neither {' nor '.join(formats)}") from None
        except Image.DecompressionBombError:
            raise InputError(f"the picture is {_OVER_LIMIT}") from None
        except _DAMAGE as error:
            raise InputError(f"the picture is damaged: {first_line(error)}") from None
        require_within_limit(*self.size)

    @property
    def size(self) -> tuple[int, int]:
        return self._image.size

    @property
    def orientation(self) -> int:
        """EXIF's tag: 1 is upright, and 5 to 8 swap the sides."""
        exif = Image.Exif()
        try:
            exif.load(self._image.info.get("exif", b""))
        except _DAMAGE:
            return 1
        tag = exif.get(ExifTags.Base.Orientation, 1)
        return int(tag) if tag in range(1, 9) else 1

    def shrink(self, factor: int) -> bool:
        """Asks for a half, a quarter or an eighth of the size, which only a JPEG grants."""
        return bool(self._image.draft(None, (self.size[0] // factor, self.size[1] // factor)))

    def pixels(self) -> np.ndarray:
        """(H, W) grey or (H, W, 3) RGB, uint8 or uint16."""
        if self._image.format in ("JPEG", "MPO"):  # OpenCV would pad a cut-off one with grey
            try:
                return np.asarray(self._image if self._image.mode in ("RGB", "L") else self._image.convert("RGB"))
            except _DAMAGE as error:
                raise InputError(f"the picture is damaged: {first_line(error)}") from None
        pixels = cv2.imdecode(np.frombuffer(self._content, np.uint8), _AS_STORED)  # Pillow has no 16-bit colour
        if pixels is None:
            raise InputError("the picture is damaged")
        if pixels.dtype not in (np.uint8, np.uint16):
            raise InputError(f"the picture holds {pixels.dtype} values, which do not say what is white")
        return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


class BitDepth:
    """How many of 16 bits one camera fills. Drivers put 10, 12 or 14 into the low ones, and do not say so.

    Keep one for a whole stream: it only ever rises, so that the brightness cannot flicker.
    """

    def __init__(self) -> None:
        self.bits: int | None = None  # until there is a picture to go by

    def observe(self, pixels: np.ndarray) -> None:
        if min(pixels.shape[:2]) >= MIN_IMAGE_SIDE:
            pixels = pixels[2:-2]  # some sensors keep their registers in the outer rows
            if self.bits is None and _is_noise(pixels):
                return
        needed = int(pixels.max()).bit_length()
        self.bits = next(bits for bits in _SENSOR_BITS if bits >= max(needed, self.bits or 0))

    def to_8_bits(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.itemsize == 1:
            return pixels
        self.observe(pixels)
        return np.minimum(pixels >> ((self.bits or 16) - 8), 255).astype(np.uint8)


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def _is_noise(pixels: np.ndarray) -> bool:
    """In a picture, nearby pixels are alike. In a dark frame, they differ as much as any two."""
    # Two apart, for the same colour of a mosaic. An odd stride visits all its colours.
    here, beside = pixels[:-2:3, :-2:3].astype(np.float32), pixels[2::3, 2::3]
    return bool(np.var(here - beside) >= np.var(here))
