"""Image, CompressedImage and CameraInfo messages to arrays and cameras."""

import re
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from rosbags.image import image_to_cvimage

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.messages.pictures import BitDepth, Picture, as_rgb, require_within_limit

# OpenCV's type names say nothing of colour; drivers that use them follow OpenCV's own order.
_ALIASES = {
    "8UC1": "mono8",
    "8UC3": "bgr8",
    "8UC4": "bgra8",
    "16UC1": "mono16",
    "16UC3": "bgr16",
    "16UC4": "bgra16",
    "uyvy": "yuv422",
    "yuyv": "yuv422_yuy2",
}
_PACKED_YUV = {"yuv422": cv2.COLOR_YUV2RGB_UYVY, "yuv422_yuy2": cv2.COLOR_YUV2RGB_YUY2}
_PLANAR_YUV = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21, "nv24": None}
_BAYER = r"bayer_(?:rggb|bggr|gbrg|grbg)"
_COMPRESSIONS = ("JPEG", "PNG", "TIFF")
_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}


def stamp_seconds(header: Any) -> float:
    return header.stamp.sec + header.stamp.nanosec * 1e-9


def is_rectified_topic(topic: str) -> bool:
    """By ROS's naming: image_rect and image_rect_color, but not `unrectified` or `direct`."""
    return re.search(r"(?<![a-z])rect", topic.lower()) is not None


def decode_image(message: Any, bit_depth: BitDepth | None = None) -> np.ndarray:
    """An Image or a CompressedImage to (H, W, 3) uint8 RGB. Give one `bit_depth` for all of a camera's frames."""
    bit_depth = bit_depth or BitDepth()
    if hasattr(message, "encoding"):
        return _decode_raw(message, bit_depth)
    pixels = bit_depth.to_8_bits(Picture(bytes(message.data), _COMPRESSIONS).pixels())
    pattern = _mosaic_pattern(message.format)
    return _to_rgb(pixels, f"{pattern}8") if pattern and pixels.ndim == 2 else as_rgb(pixels)


def decode_for(
    message: Any, camera: Camera, least_width: int, bit_depth: BitDepth | None = None
) -> tuple[np.ndarray, Camera]:
    """The same and its camera, but a JPEG is decoded at a half to an eighth of its size while it stays that wide."""
    factors = [each for each in (2, 4, 8) if not (camera.width % each or camera.height % each)]
    factor = max([1, *(each for each in factors if camera.width // each >= least_width)])
    if factor > 1 and not hasattr(message, "encoding") and not _mosaic_pattern(message.format):
        picture = Picture(bytes(message.data), _COMPRESSIONS)
        if picture.size == (camera.width, camera.height) and picture.shrink(factor):
            return as_rgb(picture.pixels()), camera.binned(factor)
    return decode_image(message, bit_depth), camera


def camera_from_info(info: Any, rectified: bool) -> Camera:
    """The camera of the images as they are published, after any region of interest and binning."""
    k, p, d, r = (getattr(info, name) for name in ("kpdr" if hasattr(info, "k") else "KPDR"))  # ROS 1
    binning, roi = (
        (info.binning_x, info.binning_y),
        (info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height),
    )
    camera = Camera.from_calibration(
        info.width, info.height, k, p, info.distortion_model, d, r, rectified, binning=binning, roi=roi
    )
    camera.require_plausible()
    return camera


def _mosaic_pattern(compression: str) -> str | None:
    """The Bayer pattern of a CompressedImage that still holds the mosaic.

    image_transport writes "SOURCE; CODEC compressed TARGET", with a target only if it converted. ROS 2 turns a mosaic
    into true grey for JPEG ("compressed mono8"). Its PNG and TIFF, and all of ROS 1, keep the mosaic.
    """
    match = re.match(_BAYER, compression)
    return match[0] if match and not re.search(r"compressed\s+(mono|bgr|rgb)", compression) else None


def _decode_raw(message: Any, bit_depth: BitDepth) -> np.ndarray:
    data = np.frombuffer(message.data, np.uint8)
    name, width, height = message.encoding.lower(), message.width, message.height
    encoding = _ALIASES.get(name) or _ALIASES.get(name.upper(), name)
    require_within_limit(width, height)
    if encoding in _PLANAR_YUV:
        return _decode_planar(encoding, width, height, message.step, data)
    if match := re.fullmatch(rf"(mono|rgba?|bgra?|{_BAYER})(8|16)", encoding):
        row_bytes = width * _CHANNELS.get(match[1], 1) * int(match[2]) // 8
    elif encoding in _PACKED_YUV:
        row_bytes = width * 2
    else:
        why = ": it says neither what its channels are nor what is white" if re.match(r"\d+[usf]c", name) else ""
        raise InputError(f"unsupported image encoding {message.encoding!r}{why}")
    if message.step < row_bytes:
        raise InputError(f"image step {message.step} is too short for {width} pixels of {encoding}")
    if data.size < message.step * height:
        raise InputError(f"image data has {data.size} bytes, too short for {height} rows of {message.step}")
    # rosbags-image ignores row padding.
    rows = np.ascontiguousarray(data[: message.step * height].reshape(height, -1)[:, :row_bytes])
    if match and match[2] == "16":
        levels = rows.view(">u2" if message.is_bigendian else "<u2").reshape(height, width, -1)
        # An opaque alpha of 65535 says nothing of the sensor.
        rows, encoding = bit_depth.to_8_bits(levels[..., :3]), f"{match[1].removesuffix('a')}8"
    return _to_rgb(rows.reshape(height, width, -1), encoding)


def _to_rgb(pixels: np.ndarray, encoding: str) -> np.ndarray:
    """From (H, W) or (H, W, channels) uint8."""
    height, width = pixels.shape[:2]
    packed = SimpleNamespace(encoding=encoding, width=width, height=height, is_bigendian=0, data=pixels.ravel())
    try:
        if encoding in _PACKED_YUV:
            return cv2.cvtColor(pixels, _PACKED_YUV[encoding])
        return image_to_cvimage(packed, "rgb8")  # type: ignore[arg-type]
    except cv2.error:
        raise InputError(f"a {width}x{height} image cannot be {encoding}") from None


def _decode_planar(encoding: str, width: int, height: int, step: int, data: np.ndarray) -> np.ndarray:
    """Rows of brightness, then rows of colour pairs: half as many for NV12 and NV21, and twice as long for NV24."""
    code = _PLANAR_YUV[encoding]
    rows = 3 * height if code is None else 3 * height // 2
    if data.size == rows * width:  # with no padding, drivers differ on what the step counts
        step = width
    if step < width or data.size < rows * step:
        raise InputError(f"{data.size} bytes with a step of {step} are too short for {width}x{height} of {encoding}")
    planes = data[: rows * step].reshape(rows, step)
    if code is None:
        colour = planes[height:].reshape(height, step, 2)[:, :width]
        # OpenCV has the matrix for video levels only on packed pixels, so each is doubled.
        packed = np.stack([planes[:height, :width], colour[..., 0], planes[:height, :width], colour[..., 1]], 2)
        return np.ascontiguousarray(cv2.cvtColor(packed.reshape(height, -1, 2), cv2.COLOR_YUV2RGB_YUY2)[:, ::2])
    if width % 2 or height % 2:
        raise InputError(f"a {width}x{height} image cannot be {encoding}")
    return cv2.cvtColor(np.ascontiguousarray(planes[:, :width]), code)
