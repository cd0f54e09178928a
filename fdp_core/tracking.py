"""Corners followed from one frame to another, and the camera motion that explains them."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.camera import Camera
from fdp_core.poses import exp_twist, transform

CELL_PX = 8
_MIN_TRACKS = 15
_FARTHEST_M = 200.0
_MAX_MISMATCH = 0.55  # of the contrast around a corner
_WINDOW_PX = 8
_BONNET_MAY_START, _BONNET_LIKELY = 0.18, 0.31  # tangents of the angle below the optical axis


class Tracks(NamedTuple):
    pixels: np.ndarray  # (N, 2) whole x, y in the present frame
    rays: np.ndarray  # (N, 3) of those pixels, with Z = 1
    seen: np.ndarray  # (N, 2) X / Z and Y / Z in the earlier frame
    guess_m: np.ndarray  # (N,) the depth that they were sought by


def find_corners(grey: np.ndarray, cell_px: int) -> tuple[np.ndarray, np.ndarray]:
    """The best corner of each cell that has one, so that the road counts as much as a tree: x, y, and contrast."""
    rows, columns = grey.shape[0] // cell_px, grey.shape[1] // cell_px
    strength = cv2.cornerMinEigenVal(grey, 5)
    strength[:3] = strength[-3:] = strength[:, :3] = strength[:, -3:] = 0
    cells = strength[: rows * cell_px, : columns * cell_px].reshape(rows, cell_px, columns, cell_px)
    best = cells.transpose(0, 2, 1, 3).reshape(rows * columns, -1).argmax(1)
    row, column = np.divmod(np.arange(rows * columns), columns)
    y, x = row * cell_px + best // cell_px, column * cell_px + best % cell_px
    kept = strength[y, x] > 3e-5
    return np.stack([x, y], 1)[kept], 255 * np.sqrt(strength[y, x][kept])


def lift(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """(N, 2) pixels to (N, 3) rays with Z = 1."""
    return np.column_stack([(pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(len(pixels))])


def track(
    grey: np.ndarray,
    earlier: np.ndarray,
    depth_m: np.ndarray,
    camera: Camera,
    earlier_from_now: np.ndarray,
    cell_px: int = CELL_PX,
) -> Tracks:
    """Corners of `grey`, and where they were in `earlier`. `depth_m`, at half the size, and the pose are guesses.

    The earlier frame is first warped by them: the road and nearby walls change shape too much to be tracked.
    """
    pixels, contrast = find_corners(grey, cell_px)
    below, (x, y) = (pixels[:, 1] - camera.cy) / camera.fy, pixels.T
    unchanged = cv2.blur(cv2.absdiff(grey, earlier), (7, 7))[y, x] < 2 + _MAX_MISMATCH * contrast
    # The vehicle's own bonnet would say that it stands still, and the reflections in it say anything.
    outside = below < np.where(unchanged, _BONNET_MAY_START, _BONNET_LIKELY)
    pixels, contrast = pixels[outside], contrast[outside]
    matches = np.zeros((0, 2))
    if len(pixels):
        lookup = _lookup(depth_m, camera, earlier_from_now)
        warped = cv2.remap(earlier, lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        there, found, mismatch = cv2.calcOpticalFlowPyrLK(
            grey,
            warped,
            pixels.astype(np.float32),
            None,
            winSize=(_WINDOW_PX, _WINDOW_PX),
            maxLevel=2,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.03),
        )
        matches = cv2.remap(lookup, there[None], None, cv2.INTER_LINEAR, borderValue=(-1e3, -1e3))[0]
        inside = ((matches > 3) & (matches < (camera.width - 4, camera.height - 4))).all(1)
        kept = (found.ravel() == 1) & (mismatch.ravel() < 4 + _MAX_MISMATCH * contrast) & inside
        pixels, matches = pixels[kept], matches[kept]
    guess_m = np.minimum(depth_m[pixels[:, 1] // 2, pixels[:, 0] // 2], _FARTHEST_M)
    return Tracks(pixels, lift(pixels, camera), lift(matches, camera)[:, :2], guess_m)


def _lookup(depth_m: np.ndarray, camera: Camera, earlier_from_now: np.ndarray) -> np.ndarray:
    """(H, W, 2): where each pixel was, if it stands still."""
    points = _half_rays(camera).copy()
    points[3] = cv2.blur(1 / depth_m, (5, 5)).ravel()
    then = ((camera.matrix @ earlier_from_now[:3]).astype(np.float32) @ points).reshape(3, *depth_m.shape)
    return cv2.resize(cv2.merge(list(then[:2] / np.maximum(then[2], 0.05))), (camera.width, camera.height))


@lru_cache(maxsize=4)
def _half_rays(camera: Camera) -> np.ndarray:
    rays = camera.resized(camera.width // 2, camera.height // 2).rays().reshape(-1, 3).T
    return np.vstack([rays, np.zeros_like(rays[0])])


def estimate_motion(tracks: Tracks, weights: np.ndarray, focal_px: float, guess: np.ndarray) -> np.ndarray | None:
    """The earlier_from_now that explains most tracks at their guessed depths, or None if too few agree on one."""
    if len(tracks.rays) < _MIN_TRACKS:
        return None
    points, pose = tracks.rays * tracks.guess_m[:, None], guess
    # A Cauchy loss that narrows: wide enough to find the motion, then tight enough to ignore traffic.
    for width_px in (6, 3, 1.5, 1, 0.7):
        moved = transform(pose, points)
        inverse = 1 / np.maximum(moved[:, 2], 0.3)
        x, y, zero = moved[:, 0] * inverse, moved[:, 1] * inverse, np.zeros(len(points))
        residual = tracks.seen.T - (x, y)
        jacobian = np.array(
            [
                (inverse, zero),
                (zero, inverse),
                (-x * inverse, -y * inverse),
                (-x * y, -1 - y * y),
                (1 + x * x, x * y),
                (-y, x),
            ]
        )
        miss_px = np.hypot(*residual) * focal_px
        weighted = (jacobian * (weights / (1 + (miss_px / width_px) ** 2))).reshape(6, -1)
        normal = weighted @ jacobian.reshape(6, -1).T + 1e-6 * np.eye(6)
        pose = exp_twist(np.linalg.solve(normal, weighted @ residual.ravel())) @ pose
    return pose if (miss_px < 2).sum() >= max(_MIN_TRACKS, 0.25 * len(points)) else None
