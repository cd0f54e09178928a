"""Image files, and depth as 16-bit PNG: metres x 256, 0 unknown, 65535 beyond range."""

from pathlib import Path

import cv2
import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera

_UNITS_PER_METRE = 256
_BEYOND_RANGE = 65535


def read_image(path: Path, flags: int) -> np.ndarray:
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, flags) if content.size else None
    if image is None:
        raise InputError(f"{path} is not a readable image")
    return image


def require_size(name: str | Path, image: np.ndarray, camera: Camera) -> np.ndarray:
    if image.shape[:2] != (camera.height, camera.width):
        raise InputError(
            f"{name} is {image.shape[1]}x{image.shape[0]}, but the calibration is for {camera.width}x{camera.height}"
        )
    return image


def read_rgb(path: Path, camera: Camera) -> np.ndarray:
    bgr = require_size(path, read_image(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION), camera)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def read_depth(path: Path) -> np.ndarray:
    """Metres, with NaN where unknown and +Inf beyond range."""
    stored = read_image(path, cv2.IMREAD_UNCHANGED)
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
    path.write_bytes(encode_depth(depth_m))
