"""Camera calibration."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import yaml

from fdp_core.errors import InputError
from fdp_core.settings import read_yaml

MIN_IMAGE_SIDE = 16
MAX_IMAGE_SIDE = 8192
_COEFFICIENT_COUNTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_YAML_KEYS = frozenset(
    {
        "image_width",
        "image_height",
        "camera_name",
        "camera_matrix",
        "projection_matrix",
        "rectification_matrix",
        "distortion_model",
        "distortion_coefficients",
    }
)
_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Lens:
    """What a raw image went through: ROS's K, distortion model, D and R."""

    matrix: tuple[float, ...]
    model: str
    coefficients: tuple[float, ...]
    rotation: tuple[float, ...] = _IDENTITY

    def __post_init__(self) -> None:
        if self.model not in _COEFFICIENT_COUNTS:
            raise InputError(f"unknown distortion model {self.model!r}: use one of {', '.join(_COEFFICIENT_COUNTS)}")
        if len(self.coefficients) not in _COEFFICIENT_COUNTS[self.model]:
            raise InputError(f"distortion model {self.model} cannot have {len(self.coefficients)} coefficients")
        if not np.isfinite(self.matrix + self.coefficients + self.rotation).all():
            raise InputError("the calibration's K, D or R holds a value that is not finite")

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.reshape(self.matrix, (3, 3)), np.array(self.coefficients), np.reshape(self.rotation, (3, 3))


@dataclass(frozen=True)
class Camera:
    """A pinhole view in pixels, with pixel centres on integers. Images are raw if there is a `lens`."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    lens: Lens | None = None

    def __post_init__(self) -> None:
        if not all(MIN_IMAGE_SIDE <= side <= MAX_IMAGE_SIDE for side in (self.width, self.height)):
            raise InputError(
                f"image size {self.width}x{self.height}: each side must be {MIN_IMAGE_SIDE} to {MAX_IMAGE_SIDE} pixels"
            )
        if not _is_calibrated(self.matrix):
            raise InputError(f"bad intrinsics fx={self.fx}, fy={self.fy}, cx={self.cx}, cy={self.cy}")

    @classmethod
    def from_calibration(
        cls,
        width: int,
        height: int,
        k: Iterable[float],
        p: Iterable[float] = (),
        distortion_model: str = "plumb_bob",
        d: Iterable[float] = (),
        r: Iterable[float] = (),
        rectified: bool = False,
    ) -> Camera:
        """From the fields of a ROS calibration. `rectified` says that the images are undistorted already."""
        raw, projection, rotation = _matrix("K", k, 3), _matrix("P", p, 4)[:, :3], _matrix("R", r, 3)
        if not (_is_calibrated(raw) or _is_calibrated(projection)):
            raise InputError("the camera is not calibrated: both K and P are zero or not finite")
        view = projection if _is_calibrated(projection) else raw
        raw = raw if _is_calibrated(raw) else view
        rotation = rotation if rotation.any() else np.eye(3)
        coefficients = tuple(float(value) for value in d)
        # An equidistant lens bends rays even when every coefficient is zero.
        bends = any(coefficients) or distortion_model == "equidistant"
        lens = None
        if not rectified and (bends or not np.allclose(raw, view) or not np.allclose(rotation, np.eye(3))):
            model, coefficients = (distortion_model, coefficients) if bends else ("plumb_bob", (0.0,) * 5)
            lens = Lens(tuple(raw.ravel().tolist()), model, coefficients, tuple(rotation.ravel().tolist()))
        return cls(int(width), int(height), *view[(0, 1, 0, 1), (0, 1, 2, 2)].tolist(), lens=lens)  # type: ignore[misc]

    @classmethod
    def from_yaml(cls, path: str | Path, rectified: bool = False) -> Camera:
        """From a file of ROS's camera_calibration."""
        content = {str(key).lower(): value for key, value in read_yaml(Path(path)).items()}
        for key in content.keys() - _YAML_KEYS:  # or a misspelt distortion would pass for none
            if like := difflib.get_close_matches(key, _YAML_KEYS - content.keys(), 1, 0.8):
                raise InputError(f"{path}: unknown key {key}: did you mean {like[0]}?")

        def data(key: str) -> list[float]:
            return content[key]["data"] if key in content else []

        try:
            return cls.from_calibration(
                content["image_width"],
                content["image_height"],
                data("camera_matrix"),
                data("projection_matrix"),
                str(content.get("distortion_model", "plumb_bob")).lower(),
                data("distortion_coefficients"),
                data("rectification_matrix"),
                rectified,
            )
        except KeyError as error:
            raise InputError(f"{path}: the key {error} is missing") from None
        except (TypeError, ValueError) as error:
            raise InputError(f"{path}: {error}") from None

    def to_yaml(self, path: str | Path) -> None:
        def block(values: np.ndarray) -> dict[str, object]:
            rows, cols = np.atleast_2d(values).shape
            return {"rows": rows, "cols": cols, "data": values.ravel().tolist()}

        lens = self.lens_or_ideal
        raw, coefficients, rotation = lens.arrays()
        content = {
            "image_width": self.width,
            "image_height": self.height,
            "camera_name": "camera",
            "camera_matrix": block(raw),
            "distortion_model": lens.model,
            "distortion_coefficients": block(coefficients),
            "rectification_matrix": block(rotation),
            "projection_matrix": block(self.projection),
        }
        Path(path).write_text(yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=200))

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    @property
    def projection(self) -> np.ndarray:
        return self.matrix @ np.eye(3, 4)

    @property
    def focal(self) -> float:
        return math.sqrt(self.fx * self.fy)

    @property
    def lens_or_ideal(self) -> Lens:
        return self.lens or Lens(tuple(self.matrix.ravel().tolist()), "plumb_bob", (0.0,) * 5)

    def resized(self, width: int, height: int) -> Camera:
        """The same rectified view on another grid of pixels."""
        sx, sy = width / self.width, height / self.height
        return Camera(width, height, self.fx * sx, self.fy * sy, (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5)

    def halved(self) -> Camera:
        """The grid that the network's outputs and the scene are on."""
        return self.resized(self.width // 2, self.height // 2)

    def binned(self, factor: int) -> Camera:
        """The same camera, lens and all, with its images shrunk by a factor that divides both sides."""
        view = self.resized(self.width // factor, self.height // factor)
        if self.lens is None:
            return view
        return replace(
            view, lens=replace(self.lens, matrix=tuple(binned_matrix(self.lens.arrays()[0], factor).ravel().tolist()))
        )

    def lift(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) pixels of the rectified view to (N, 3) rays with Z = 1."""
        return np.column_stack([(pixels - (self.cx, self.cy)) / (self.fx, self.fy), np.ones(len(pixels))])

    def rays(self) -> np.ndarray:
        """The ray of each pixel of the stored image, in the rectified frame, with Z = 1. (H, W, 3) float32."""
        pixels = np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), -1).astype(np.float64)
        if self.lens is None:
            plane = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        else:
            raw, coefficients, rotation = self.lens.arrays()
            undistort = cv2.fisheye.undistortPoints if self.lens.model == "equidistant" else cv2.undistortPoints
            plane = undistort(pixels.reshape(-1, 1, 2), raw, coefficients, R=rotation).reshape(pixels.shape)
        return np.dstack([plane, np.ones(plane.shape[:2])]).astype(np.float32)


def binned_matrix(matrix: np.ndarray, factor: int) -> np.ndarray:
    """A 3x3 camera matrix, for images that are shrunk by that factor."""
    offset = (1 / factor - 1) / 2
    return np.array([[1 / factor, 0, offset], [0, 1 / factor, offset], [0, 0, 1]]) @ matrix


def _matrix(name: str, values: Iterable[float], cols: int) -> np.ndarray:
    flat = np.array([float(value) for value in values])
    if flat.size not in (0, 3 * cols):
        raise InputError(f"the calibration's {name} has {flat.size} values, not {3 * cols}")
    return flat.reshape(3, cols) if flat.size else np.zeros((3, cols))


def _is_calibrated(matrix: np.ndarray) -> bool:
    return bool(np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0)
