"""True depths of a few hundred corners, from how they shift between two frames a known distance apart."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from fdp_core.geometry.poses import compose
from fdp_core.geometry.settings import TrackingSettings


class Tracks(NamedTuple):
    """Corners of the present frame, and where they were in an earlier one."""

    pixels: np.ndarray  # (N, 2) whole x, y in the present frame
    rays: np.ndarray  # (N, 3) of those pixels, with Z = 1
    earlier: np.ndarray  # (N, 2) X / Z and Y / Z in the earlier frame
    guess_m: np.ndarray  # (N,) the depth that they were sought by


class Parallax(NamedTuple):
    """Right for what stands still, and too far for what drives along with the camera."""

    pixels: np.ndarray  # (N, 2) whole x, y in the present frame
    depth_m: np.ndarray  # (N,)
    disparity_px: np.ndarray  # (N,): the larger, the more exact
    support: np.ndarray  # (N,): the share of the corners around it that could be standing still

    def where(self, kept: np.ndarray) -> "Parallax":
        return Parallax(*(column[kept] for column in self))

    def at(self, half_image: np.ndarray) -> np.ndarray:
        """Each corner's value in an image of half the size."""
        return half_image[self.pixels[:, 1] // 2, self.pixels[:, 0] // 2]

    def precise(self, settings: TrackingSettings) -> "Parallax":
        return self.where(self.disparity_px > settings.precise_disparity_px)


NO_PARALLAX = Parallax(np.zeros((0, 2), int), np.zeros(0), np.zeros(0), np.zeros(0))


def triangulate(tracks: Tracks, earlier_from_now: np.ndarray, focal_px: float, settings: TrackingSettings) -> Parallax:
    inverse_depth, off_line, disparity_per_inverse_m, _ = along_epipolar_lines(tracks, earlier_from_now)
    kept = (np.abs(off_line) * focal_px < settings.max_off_epipolar_px) & (inverse_depth > 1e-3)
    # The mean of the guess and the measurement: either alone would favour the corners that it puts too near.
    disparity_px = disparity_per_inverse_m[kept] * focal_px * np.sqrt(inverse_depth[kept] / tracks.guess_m[kept])
    support = _share_around(tracks.pixels // settings.cell_px, kept)
    return Parallax(tracks.pixels[kept], 1 / inverse_depth[kept], disparity_px, support[kept])


def _share_around(cells: np.ndarray, marked: np.ndarray) -> np.ndarray:
    column, row = cells.T
    counts = np.zeros((row.max(initial=0) + 1, column.max(initial=0) + 1, 2), np.float32)
    counts[row, column] = np.column_stack([marked, np.ones(len(marked))])
    marked_around, around = cv2.blur(counts, (5, 5))[row, column].T
    return marked_around / around


def refine_pose(tracks: Tracks, pose: np.ndarray, focal_px: float, settings: TrackingSettings) -> np.ndarray:
    """Fits the rotation and the direction of travel to the tracks, and keeps the distance.

    Odometry knows the distance well, but a tenth of a degree in its rotation outweighs a far point's parallax.
    """
    _, off_line, disparity_per_inverse_m, _ = along_epipolar_lines(tracks, pose)
    travel, turned = pose[:3, 3], tracks.rays @ pose[:3, :3].T
    earlier = np.column_stack([tracks.earlier, np.ones(len(turned))])
    # The distance from the epipolar line is the triple product of the travel and the two rays, over the disparity.
    by_turn = (turned @ travel)[:, None] * earlier - (turned * earlier).sum(1, keepdims=True) * travel
    by_direction = (earlier @ travel)[:, None] * turned - (turned @ travel)[:, None] * earlier
    prior_sigma = np.repeat([settings.direction_sigma_rad, settings.rotation_sigma_rad], [2, 3])
    in_sigmas = focal_px / settings.sigma_px
    jacobian = np.hstack([by_direction[:, :2], by_turn]) * prior_sigma * (in_sigmas / disparity_per_inverse_m)[:, None]
    change = np.zeros(5)  # in units of the prior's sigma
    for cauchy_width in (5, 2, 1, 1):
        residual = off_line * in_sigmas + jacobian @ change
        weighted = settings.independent_share * jacobian.T / (1 + (residual / cauchy_width) ** 2)
        change = change - np.linalg.solve(weighted @ jacobian + np.eye(5), weighted @ residual + change)
    angles = change * prior_sigma
    turn, redirect = Rotation.from_rotvec([angles[2:], [*angles[:2], 0]]).as_matrix()
    return compose(turn @ pose[:3, :3], redirect @ travel)


def explain(tracks: Tracks, pose: np.ndarray, scales: tuple[float, float]) -> tuple[np.ndarray, ...]:
    """How well earlier_from_now explains each track, at the best depth between those multiples of its guess.

    In X / Z, and without the rotation: what is left over, how far it shifted, and the least that it should have.
    """
    shift, line = _shifts(tracks, pose)
    length = np.hypot(*line) + 1e-9
    inverse_depth = ((shift * line).sum(0) / length**2).clip(*(1 / (scale * tracks.guess_m) for scale in scales[::-1]))
    return np.hypot(*(shift - inverse_depth * line)), np.hypot(*shift), length / (scales[1] * tracks.guess_m)


def _shifts(tracks: Tracks, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(2, N) each: the shift that the rotation leaves, and the shift that the travel gives for each 1/m."""
    turned = pose[:3, :3] @ tracks.rays.T
    return turned[:2] - tracks.earlier.T * turned[2], tracks.earlier.T * pose[2, 3] - pose[:2, 3:]


def along_epipolar_lines(tracks: Tracks, pose: np.ndarray) -> tuple[np.ndarray, ...]:
    """Inverse depth, the distance from the epipolar line, the disparity along it for each 1/m, and its direction."""
    (right, down), line = _shifts(tracks, pose)
    length = np.sqrt(line[0] ** 2 + line[1] ** 2) + 1e-9
    x, y = direction = line / length
    return (right * x + down * y) / length, right * y - down * x, length, direction
