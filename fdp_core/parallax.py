"""True depths of a few hundred corners, from how they shift between two frames a known distance apart."""

from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.poses import exp_twist
from fdp_core.tracking import CELL_PX, Tracks

_MIN_SHIFT_PX = 1.5
_MAX_OFF_EPIPOLAR_PX = 0.5
_POSE_DOUBT = np.array([0.01, 0.01, 0.003, 0.003, 0.003])  # radians: the direction of travel, then the rotation
_TRACK_DOUBT_PX = 0.3


class Parallax(NamedTuple):
    """Right for what stands still, and too far for what drives along with the camera."""

    pixels: np.ndarray  # (N, 2) whole x, y in the present frame
    depth_m: np.ndarray  # (N,)
    shift_px: np.ndarray  # (N,): the larger, the more exact
    support: np.ndarray  # (N,): the share of the corners around it that could be standing still

    def where(self, kept: np.ndarray) -> "Parallax":
        return Parallax(*(column[kept] for column in self))

    def at(self, half_image: np.ndarray) -> np.ndarray:
        """Each corner's value in an image of half the size."""
        return half_image[self.pixels[:, 1] // 2, self.pixels[:, 0] // 2]

    def precise(self) -> "Parallax":
        return self.where(self.shift_px > _MIN_SHIFT_PX)


NO_PARALLAX = Parallax(np.zeros((0, 2), int), np.zeros(0), np.zeros(0), np.zeros(0))


def triangulate(tracks: Tracks, earlier_from_now: np.ndarray, focal_px: float) -> Parallax:
    inverse_depth, off_line, leverage = _along_epipolar_lines(tracks, earlier_from_now)
    kept = (np.abs(off_line) * focal_px < _MAX_OFF_EPIPOLAR_PX) & (inverse_depth > 1e-3)
    # Judged by the guess or by the measurement alone, the corners that count would be those that it puts too near.
    shift_px = leverage[kept] * focal_px * np.sqrt(inverse_depth[kept] / tracks.guess_m[kept])
    return Parallax(tracks.pixels[kept], 1 / inverse_depth[kept], shift_px, _share_around(tracks.pixels, kept)[kept])


def _share_around(pixels: np.ndarray, marked: np.ndarray) -> np.ndarray:
    column, row = pixels.T // CELL_PX
    counts = np.zeros((row.max(initial=0) + 1, column.max(initial=0) + 1, 2), np.float32)
    counts[row, column] = np.column_stack([marked, np.ones(len(marked))])
    marked_around, around = cv2.blur(counts, (5, 5))[row, column].T
    return marked_around / around


def refine_pose(tracks: Tracks, pose: np.ndarray, focal_px: float) -> np.ndarray:
    """Odometry knows the distance well, but a tenth of a degree in its rotation outweighs a far point's parallax."""
    _, misses, leverage = _along_epipolar_lines(tracks, pose)
    travel, turned = pose[:3, 3], tracks.rays @ pose[:3, :3].T
    seen = np.column_stack([tracks.seen, np.ones(len(turned))])
    # A miss is the triple product of the travel, the turned ray and the seen ray, over the leverage.
    by_turn = (turned @ travel)[:, None] * seen - (turned * seen).sum(1, keepdims=True) * travel
    by_direction = (seen @ travel)[:, None] * turned - (turned @ travel)[:, None] * seen
    per_doubt = focal_px / _TRACK_DOUBT_PX
    jacobian = np.hstack([by_direction[:, :2], by_turn]) * _POSE_DOUBT * (per_doubt / leverage)[:, None]
    amounts = np.zeros(5)
    for width in (5, 2, 1, 1):
        miss = misses * per_doubt + jacobian @ amounts
        # Neighbouring tracks share their errors, so each counts as a tenth of a measurement.
        weighted = 0.1 * jacobian.T / (1 + (miss / width) ** 2)
        amounts = amounts - np.linalg.solve(weighted @ jacobian + np.eye(5), weighted @ miss + amounts)
    angles = amounts * _POSE_DOUBT
    refined = exp_twist(np.array([0, 0, 0, *angles[2:]])) @ pose
    refined[:3, 3] = exp_twist(np.array([0, 0, 0, *angles[:2], 0]))[:3, :3] @ travel
    return refined


def _along_epipolar_lines(tracks: Tracks, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inverse depth, the distance from the epipolar line, and the shift along it for each 1/m."""
    turned = pose[:3, :3] @ tracks.rays.T
    shift, line = turned[:2] - tracks.seen.T * turned[2], tracks.seen.T * pose[2, 3] - pose[:2, 3:]
    length = np.hypot(*line) + 1e-9
    return (shift * line).sum(0) / length**2, (shift[0] * line[1] - shift[1] * line[0]) / length, length
