"""Camera calibration."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from fdp_core.errors import InputError
from fdp_core.geometry.calibration_files import read_calibration, write_calibration
from fdp_core.geometry.plausibility import require_centred, require_possible_focal

MIN_IMAGE_SIDE = 16
MAX_IMAGE_SIDE = 8192
# As in ROS's image_geometry, two of the names mean OpenCV's one model, whose form follows from the count.
_OPENCV_COUNTS = (4, 5, 8, 12, 14)
_COEFFICIENT_COUNTS = {"plumb_bob": _OPENCV_COUNTS, "rational_polynomial": _OPENCV_COUNTS, "equidistant": (4,)}
_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Lens:
    """What a raw image went through: ROS's K, distortion model, D and R."""

    matrix: tuple[float, ...]
    model: str
    coefficients: tuple[float, ...]
    rotation: tuple[float, ...] = _IDENTITY

    def __post_init__(self) -> None:
        for name in ("matrix", "coefficients", "rotation"):
            object.__setattr__(self, name, _floats(getattr(self, name)))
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
    position_m: tuple[float, ...] = (0.0, 0.0, 0.0)
    """In the optical frame that P projects from: a stereo pair's right camera is at x = -Tx / fx."""
    cropped: bool = field(default=False, compare=False)
    """The images are known to be cut from larger ones, so the principal point may lie anywhere."""

    def __post_init__(self) -> None:
        # NumPy's scalars would turn float32 images into float64, and YAML cannot write them.
        for name in ("fx", "fy", "cx", "cy"):
            object.__setattr__(self, name, float(getattr(self, name)))
        object.__setattr__(self, "position_m", _floats(self.position_m))
        if self.width % 1 or self.height % 1:
            raise InputError(f"image size {self.width}x{self.height}: each side must be a whole number of pixels")
        for name in ("width", "height"):
            object.__setattr__(self, name, int(getattr(self, name)))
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
        *,
        binning: tuple[int, int] = (1, 1),
        roi: tuple[int, int, int, int] = (0, 0, 0, 0),
        cropped: bool = False,
    ) -> Camera:
        """From the fields of a ROS calibration. `rectified` says that the images are undistorted already.

        The result is for the images after the region of interest (x, y, width, height) and the binning (x, y).
        """
        raw, projection, rotation = _matrix("K", k, 3), _matrix("P", p, 4), _matrix("R", r, 3)
        if not (_is_calibrated(raw) or _is_calibrated(projection)):
            raise InputError("the camera is not calibrated: both K and P are zero or not finite")
        projection = projection if _is_calibrated(projection) else raw @ np.eye(3, 4)
        view = projection[:, :3]
        raw = raw if _is_calibrated(raw) else view
        position_m = 0.0 - projection[:2, 3] / view.diagonal()[:2]
        rotation = rotation if rotation.any() else np.eye(3)

        x, y, *size = roi
        size = [size[0] or width, size[1] or height]
        is_region = bool(x or y or size != [width, height])
        if is_region and not cropped and x + size[0] <= width and y + size[1] <= height:
            require_centred(raw, width, height)  # only the whole sensor can show a calibration of another size
        bin_x, bin_y = max(binning[0], 1), max(binning[1], 1)
        published_from_sensor = np.array(
            [[1 / bin_x, 0, (0.5 - x) / bin_x - 0.5], [0, 1 / bin_y, (0.5 - y) / bin_y - 0.5], [0, 0, 1]]
        )
        raw, view = (published_from_sensor @ np.vstack([each[:2], (0, 0, 1)]) for each in (raw, view))

        coefficients = _floats(list(d))
        # An equidistant lens bends rays even when every coefficient is zero.
        bends = any(coefficients) or distortion_model == "equidistant"
        if distortion_model == "equidistant" and not any(coefficients[4:]):  # drivers pad D to five
            coefficients = coefficients[:4]
        lens = None
        if not rectified and (bends or not np.allclose(raw, view) or not np.allclose(rotation, np.eye(3))):
            model, coefficients = (distortion_model, coefficients) if bends else ("plumb_bob", (0.0,) * 5)
            lens = Lens(_floats(raw), model, coefficients, _floats(rotation))
        fx, fy, cx, cy = view[(0, 1, 0, 1), (0, 1, 2, 2)]
        return cls(size[0] // bin_x, size[1] // bin_y, fx, fy, cx, cy, lens, (*position_m, 0.0), cropped or is_region)

    @classmethod
    def from_yaml(cls, path: str | Path, rectified: bool = False) -> Camera:
        """From a calibration file of ROS (YAML or INI), OpenCV or Kalibr."""
        fields = read_calibration(Path(path))
        try:
            camera = cls.from_calibration(**fields, rectified=rectified)
            camera.require_plausible()
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return camera

    def to_yaml(self, path: str | Path) -> None:
        lens = self.lens_or_ideal
        k, d, r = lens.arrays()
        write_calibration(Path(path), (self.width, self.height), k, lens.model, d, r, self.projection, self.cropped)

    def require_plausible(self) -> None:
        """Refuses a user's calibration that cannot be this picture's. Views that we derive need not pass."""
        for matrix in (self.matrix, self.lens_or_ideal.arrays()[0]):
            require_possible_focal(matrix, self.width)
            if not self.cropped:
                require_centred(matrix, self.width, self.height)

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])

    @property
    def projection(self) -> np.ndarray:
        return self.matrix @ np.column_stack([np.eye(3), np.negative(self.position_m)])

    @property
    def focal(self) -> float:
        return math.sqrt(self.fx * self.fy)

    def past_sides(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Positive for points to the left or right of the picture, or behind it; negative for those between."""
        return np.abs(self.fx * x + (self.cx - self.width / 2) * z) - self.width / 2 * z

    @property
    def lens_or_ideal(self) -> Lens:
        return self.lens or Lens(_floats(self.matrix), "plumb_bob", (0.0,) * 5)

    def resized(self, width: int, height: int) -> Camera:
        """The same rectified view on another grid of pixels."""
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return replace(self, width=width, height=height, fx=self.fx * sx, fy=self.fy * sy, cx=cx, cy=cy, lens=None)

    def halved(self) -> Camera:
        """The grid that the network's outputs and the scene are on."""
        return self.resized(self.width // 2, self.height // 2)

    def binned(self, factor: int) -> Camera:
        """The same camera, lens and all, with its images shrunk by a factor that divides both sides."""
        view = self.resized(self.width // factor, self.height // factor)
        if self.lens is None:
            return view
        return replace(view, lens=replace(self.lens, matrix=_floats(binned_matrix(self.lens.arrays()[0], factor))))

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


def _floats(values: object) -> tuple[float, ...]:
    return tuple(np.asarray(values, float).ravel().tolist())


def _matrix(name: str, values: Iterable[float], cols: int) -> np.ndarray:
    flat = np.array(list(values), float)
    if flat.size not in (0, 3 * cols):
        raise InputError(f"the calibration's {name} has {flat.size} values, not {3 * cols}")
    return flat.reshape(3, cols) if flat.size else np.zeros((3, cols))


def _is_calibrated(matrix: np.ndarray) -> bool:
    return bool(np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0)
