"""True depths of a few hundred corners, from how they shift between two frames a known distance apart."""

from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.camera import Camera
from fdp_core.poses import exp_twist
from fdp_core.tracking import find_corners, lift

_MIN_SHIFT_PX = 1.5
_MAX_OFF_EPIPOLAR_PX = 0.5
_POSE_DOUBT = np.array([0.01, 0.01, 0.003, 0.003, 0.003])  # radians: the direction of travel, then the rotation
_TRACK_DOUBT_PX = 0.3


class Parallax(NamedTuple):
    pixels: np.ndarray  # (N, 2) whole x, y in the present frame
    depth_m: np.ndarray  # (N,) right for what stands still; too far for what drives along with the camera


def measure_parallax(
    grey: np.ndarray,
    earlier: np.ndarray,
    depth_m: np.ndarray,
    camera: Camera,
    earlier_from_now: np.ndarray,
    cell_px: int = 8,
) -> Parallax:
    """`depth_m` is a first guess, (H, W) and finite. At most one corner is taken from each cell."""
    pixels, matches = _match(grey, earlier, depth_m, camera, earlier_from_now, cell_px)
    rays, seen = lift(pixels, camera), lift(matches, camera)[:, :2]
    pose = _refine(rays, seen, earlier_from_now, _TRACK_DOUBT_PX / camera.focal)
    inverse_depth, off_line, leverage = _triangulate(rays, seen, pose)
    # Judged by the guess or by the measurement alone, the corners kept would be those that it puts too near.
    guess_m = depth_m[pixels[:, 1], pixels[:, 0]]
    shift_px = leverage * camera.focal * np.sqrt(np.maximum(inverse_depth, 0) / guess_m)
    kept = (np.abs(off_line) * camera.focal < _MAX_OFF_EPIPOLAR_PX) & (shift_px > _MIN_SHIFT_PX)
    return Parallax(pixels[kept], 1 / inverse_depth[kept])


def _match(
    grey: np.ndarray,
    earlier: np.ndarray,
    depth_m: np.ndarray,
    camera: Camera,
    earlier_from_now: np.ndarray,
    cell_px: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Corners, and where they were. The earlier frame is first warped by the predicted depth, since the road and
    nearby walls change shape too much between frames to be tracked as they are."""
    homography = camera.matrix @ earlier_from_now[:3, :3]
    smooth_inverse = cv2.blur(1 / depth_m, (9, 9))[..., None]
    then = camera.rays() @ homography.T + smooth_inverse * (camera.matrix @ earlier_from_now[:3, 3])
    lookup = (then[..., :2] / np.maximum(then[..., 2:], 0.05)).astype(np.float32)
    warped = cv2.remap(earlier, lookup[..., 0], lookup[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    corners = find_corners(grey, cell_px)
    if not len(corners):
        return corners.astype(int), corners
    there, found, _ = cv2.calcOpticalFlowPyrLK(grey, warped, corners, corners.copy(), winSize=(9, 9), maxLevel=2)
    back, returned, _ = cv2.calcOpticalFlowPyrLK(warped, grey, there, there.copy(), winSize=(9, 9), maxLevel=2)
    matches = cv2.remap(lookup, there[None, :, 0], there[None, :, 1], cv2.INTER_LINEAR, borderValue=(-1e3, -1e3))[0]
    inside = ((matches > 3) & (matches < (camera.width - 4, camera.height - 4))).all(1)
    kept = (found & returned).ravel().astype(bool) & (np.linalg.norm(back - corners, axis=1) < 0.5) & inside
    return corners[kept].astype(int), matches[kept]


def _triangulate(rays: np.ndarray, seen: np.ndarray, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inverse depth, the distance from the epipolar line, and the shift along it for each 1/m."""
    turned = rays @ pose[:3, :3].T
    shift, line = turned[:, :2] - seen * turned[:, 2:], seen * pose[2, 3] - pose[:2, 3]
    length = np.linalg.norm(line, axis=1) + 1e-9
    return (shift * line).sum(1) / length**2, (shift[:, 0] * line[:, 1] - shift[:, 1] * line[:, 0]) / length, length


def _refine(rays: np.ndarray, seen: np.ndarray, pose: np.ndarray, track_doubt: float) -> np.ndarray:
    """Odometry knows the distance well, but a tenth of a degree in its rotation outweighs a far point's parallax."""

    def nudged(amounts: np.ndarray) -> np.ndarray:
        angles = amounts * _POSE_DOUBT
        result = exp_twist(np.array([0, 0, 0, *angles[2:]])) @ pose
        result[:3, 3] = exp_twist(np.array([0, 0, 0, *angles[:2], 0]))[:3, :3] @ pose[:3, 3]
        return result

    def misses(amounts: np.ndarray) -> np.ndarray:
        return _triangulate(rays, seen, nudged(amounts))[1] / track_doubt

    amounts = np.zeros(5)
    jacobian = np.column_stack([(misses(step) - misses(amounts)) / 0.01 for step in 0.01 * np.eye(5)])
    for width in (5, 2, 1, 1):
        miss = misses(amounts)
        # Neighbouring tracks share their errors, so each counts as a tenth of a measurement.
        weighted = 0.1 * jacobian.T / (1 + (miss / width) ** 2)
        amounts = amounts - np.linalg.solve(weighted @ jacobian + np.eye(5), weighted @ miss + amounts)
    return nudged(amounts)
