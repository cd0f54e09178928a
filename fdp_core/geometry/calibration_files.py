"""Calibration files: ROS's YAML and INI, OpenCV's FileStorage, and Kalibr's camchain."""

import difflib
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from fdp_core.errors import InputError
from fdp_core.files import writing
from fdp_core.settings import read_bytes, read_yaml

# ROS's YAML keys, and what its INI files, CameraInfo and users of OpenCV call them.
_KEYS = {
    "image_width": ("width",),
    "image_height": ("height",),
    "camera_matrix": ("cameramatrix", "k"),
    "distortion_coefficients": ("distortion", "distcoeffs", "dist_coeffs", "d"),
    "rectification_matrix": ("rectification", "r"),
    "projection_matrix": ("projection", "p"),
    "distortion_model": (),
    "camera_name": (),
    "binning_x": (),
    "binning_y": (),
    "roi": (),
    "cropped": (),
}
_MODELS = {"radtan": "plumb_bob", "none": "plumb_bob", "equi": "equidistant", "fisheye": "equidistant"}


def read_calibration(path: Path) -> dict[str, Any]:
    """The arguments of `Camera.from_calibration`."""
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    if re.search(r"^\[image\]", text, re.MULTILINE):
        content = _read_ini(path, text)
    elif re.search(r"^%YAML:|opencv[-_](matrix|storage)", text):
        content = _read_opencv(path, text)
    else:
        content = read_yaml(path)
    try:
        return _arguments(_from_kalibr(content) or content)
    except KeyError as error:
        raise InputError(f"{path}: the key {error} is missing") from None
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None


def write_calibration(
    path: Path,
    size: tuple[int, int],
    k: np.ndarray,
    model: str,
    d: np.ndarray,
    r: np.ndarray,
    p: np.ndarray,
    cropped: bool,
) -> None:
    """As ROS's YAML."""

    def block(values: np.ndarray) -> dict[str, object]:
        rows, cols = np.atleast_2d(values).shape
        return {"rows": rows, "cols": cols, "data": values.ravel().tolist()}

    content = {
        "image_width": size[0],
        "image_height": size[1],
        "camera_name": "camera",
        "camera_matrix": block(k),
        "distortion_model": model,
        "distortion_coefficients": block(d),
        "rectification_matrix": block(r),
        "projection_matrix": block(p),
        **({"cropped": True} if cropped else {}),
    }
    with writing(path):
        path.write_text(yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=200))


def _arguments(content: dict[str, Any]) -> dict[str, Any]:
    ros_names = {other: key for key, others in _KEYS.items() for other in others}
    content = {str(key).strip().lower(): value for key, value in content.items()}
    content = {ros_names.get(key, key): value for key, value in content.items() if key in ros_names} | content
    for key in content.keys() - _KEYS.keys() - ros_names.keys():  # or a misspelt distortion would pass for none
        if like := difflib.get_close_matches(key, _KEYS.keys() - content.keys(), 1, 0.8):
            raise InputError(f"unknown key {key}: did you mean {like[0]}?")

    def numbers(key: str) -> list[float]:
        values = content.get(key, [])
        try:
            return np.array(values["data"] if isinstance(values, dict) else values, float).ravel().tolist()
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{key} must hold `data`, a list of numbers with decimal points") from None

    def whole(key: str, value: Any) -> int:
        if not re.fullmatch(r"\+?\d+(\.0*)?", str(value).strip()):
            raise InputError(f"{key} must be a whole number, not {value!r}")
        return int(float(value))

    d, roi = numbers("distortion_coefficients"), content.get("roi") or {}
    model = str(content.get("distortion_model") or "").strip().lower()
    if not model and "fisheye_model" in content:  # written by OpenCV's calibration tutorial
        model = "equidistant" if content["fisheye_model"] else "plumb_bob"
    if not model and len(d) == 4 and any(d):
        raise InputError("four coefficients may be a fisheye's: add `distortion_model: equidistant`, or `plumb_bob`")
    return {
        "width": whole("image_width", content["image_width"]),
        "height": whole("image_height", content["image_height"]),
        "k": numbers("camera_matrix"),
        "p": numbers("projection_matrix"),
        "distortion_model": _MODELS.get(model, model or "plumb_bob"),
        "d": d,
        "r": numbers("rectification_matrix"),
        "binning": tuple(whole(key, content.get(key, 1)) for key in ("binning_x", "binning_y")),
        "roi": tuple(whole(key, roi.get(key, 0)) for key in ("x_offset", "y_offset", "width", "height")),
        "cropped": content.get("cropped") in (True, "true"),
    }


def _read_ini(path: Path, text: str) -> dict[str, Any]:
    """camera_calibration's ost.txt: names on lines of their own, each followed by its numbers."""
    if text.count("[image]") > 1:
        raise InputError(f"{path} is ROS's INI file of a stereo pair: give left.yaml or right.yaml from beside it")
    entries = re.findall(
        r"^([a-z][a-z ]*[a-z])\s+([^a-z\[]+(?:e[-+\d][^a-z\[]*)*)", re.sub("#.*", "", text), re.MULTILINE
    )
    return {
        name.replace(" ", "_"): values if name in ("width", "height") else values.split() for name, values in entries
    }


def _read_opencv(path: Path, text: str) -> dict[str, Any]:
    def value(node: cv2.FileNode) -> Any:
        if node.isMap():
            return {key: value(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
        if node.isSeq():
            return [value(node.at(index)) for index in range(node.size())]
        return node.real() if node.isReal() or node.isInt() else node.string()

    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        content = value(storage.root()) or {}
    except (cv2.error, SystemError):  # the constructor wraps its error in a SystemError
        raise InputError(f"{path} looks like a file of OpenCV's FileStorage, but OpenCV cannot read it") from None
    names = {"distortion_coefficients", "distortion_coeffs", *_KEYS["distortion_coefficients"]}
    if not any(key.lower() in names or re.fullmatch(r"cam\d+", key) for key in content):
        raise InputError(
            f"{path} is a file of OpenCV's FileStorage: it needs the keys image_width, image_height, camera_matrix "
            "and distortion_coefficients"
        )
    return content


def _from_kalibr(content: dict[str, Any]) -> dict[str, Any] | None:
    """A camchain's camera under ROS's keys. None if the file is no camchain."""
    names = [key for key in content if re.fullmatch(r"cam\d+", str(key))]
    if not names:
        return None
    if len(names) > 1:
        raise InputError(f"this Kalibr camchain has {', '.join(names)}: give a copy with only the images' camera in it")
    camera = content[names[0]]
    if camera["camera_model"] != "pinhole":
        raise InputError(
            f"Kalibr's {camera['camera_model']} model is not read: calibrate as pinhole-radtan or pinhole-equi"
        )
    (width, height), (fx, fy, cx, cy) = camera["resolution"], camera["intrinsics"]
    return {
        "image_width": width,
        "image_height": height,
        "camera_matrix": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
        "distortion_model": camera["distortion_model"],
        "distortion_coefficients": camera["distortion_coeffs"],
        "cropped": content.get("cropped"),
    }
