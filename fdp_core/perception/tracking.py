"""Corners followed from one frame to another, and the camera motion that explains them."""

from functools import lru_cache

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import exp_twist, transform
from fdp_core.geometry.settings import TrackingSettings
from fdp_core.geometry.triangulation import Tracks
from fdp_core.networks.inputs import FrameInput


def find_corners(grey: np.ndarray, settings: TrackingSettings) -> tuple[np.ndarray, np.ndarray]:
    """The best corner of each cell that has one: (N, 2) x and y, and (N,) contrast in grey levels."""
    cell_px = settings.cell_px
    rows, columns = grey.shape[0] // cell_px, grey.shape[1] // cell_px
    strength = cv2.cornerMinEigenVal(grey, 5)
    strength[:3] = strength[-3:] = strength[:, :3] = strength[:, -3:] = 0
    cells = strength[: rows * cell_px, : columns * cell_px].reshape(rows, cell_px, columns, cell_px)
    best = cells.transpose(0, 2, 1, 3).reshape(rows * columns, -1).argmax(1)
    row, column = np.divmod(np.arange(rows * columns), columns)
    y, x = row * cell_px + best // cell_px, column * cell_px + best % cell_px
    kept = strength[y, x] > settings.min_corner_strength
    return np.stack([x, y], 1)[kept], 255 * np.sqrt(strength[y, x][kept])


def track(
    frame: FrameInput,
    earlier: np.ndarray,
    depth_m: np.ndarray,
    earlier_from_now: np.ndarray,
    settings: TrackingSettings,
) -> Tracks:
    """The frame's corners, and where they were in the grey `earlier`.

    `depth_m`, at half the size, and the pose are guesses. The earlier frame is first warped by them: the road
    and nearby walls change shape too much to be tracked.
    """
    grey, camera = frame.grey, frame.view
    pixels, contrast = find_corners(grey, settings)
    below, (x, y) = (pixels[:, 1] - camera.cy) / camera.fy - frame.axis_down, pixels.T
    unchanged = cv2.blur(cv2.absdiff(grey, earlier), (7, 7))[y, x] < 2 + settings.max_mismatch * contrast
    # The vehicle's own bonnet would say that it stands still, and the reflections in it say anything.
    # A camera that is pitched down is there to see the near road, on which the network needs the most help.
    likely = np.inf if frame.axis_down > settings.bonnet_possible else settings.bonnet_likely
    outside = below < np.where(unchanged, settings.bonnet_possible, likely)
    if frame.hidden is not None:
        outside &= ~frame.hidden[y // 2, x // 2]
    pixels, contrast = pixels[outside], contrast[outside]
    matches = np.zeros((0, 2))
    if len(pixels):
        lookup = earlier_pixels(cv2.blur(1 / depth_m, (5, 5)), camera.halved(), camera, earlier_from_now)
        lookup = cv2.resize(lookup, (camera.width, camera.height))
        warped = cv2.remap(earlier, lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        there, found, mismatch = cv2.calcOpticalFlowPyrLK(
            grey,
            warped,
            pixels.astype(np.float32),
            None,
            winSize=(settings.window_px, settings.window_px),
            maxLevel=2,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.03),
        )
        matches = cv2.remap(lookup, there[None], None, cv2.INTER_LINEAR, borderValue=(-1e3, -1e3))[0]
        inside = ((matches > 3) & (matches < (camera.width - 4, camera.height - 4))).all(1)
        kept = (found.ravel() == 1) & (mismatch.ravel() < 4 + settings.max_mismatch * contrast) & inside
        pixels, matches = pixels[kept], matches[kept]
    guess_m = np.minimum(depth_m[pixels[:, 1] // 2, pixels[:, 0] // 2], settings.max_guess_m)
    return Tracks(pixels, camera.lift(pixels), camera.lift(matches)[:, :2], guess_m)


def earlier_pixels(
    inverse_depth: np.ndarray, camera: Camera, earlier: Camera, earlier_from_now: np.ndarray
) -> np.ndarray:
    """(h, w, 2): where each of the camera's pixels was in the `earlier` view, if it stands still."""
    points = _rays(camera).copy()
    points[3] = inverse_depth.ravel()
    then = ((earlier.matrix @ earlier_from_now[:3]).astype(np.float32) @ points).reshape(3, *inverse_depth.shape)
    return cv2.merge(list(then[:2] / np.maximum(then[2], 0.05)))


@lru_cache(maxsize=8)
def _rays(camera: Camera) -> np.ndarray:
    rays = camera.rays().reshape(-1, 3).T
    return np.vstack([rays, np.zeros_like(rays[0])])


def estimate_motion(
    tracks: Tracks, weights: np.ndarray, focal_px: float, guess: np.ndarray, settings: TrackingSettings
) -> np.ndarray | None:
    """The earlier_from_now that explains most tracks at their guessed depths, or None if too few agree on one."""
    if len(tracks.rays) < settings.min_tracks:
        return None
    points, pose = tracks.rays * tracks.guess_m[:, None], guess
    for width_px in settings.cauchy_widths_px:
        moved = transform(pose, points)
        inverse = 1 / np.maximum(moved[:, 2], 0.3)
        x, y, zero = moved[:, 0] * inverse, moved[:, 1] * inverse, np.zeros(len(points))
        residual = tracks.earlier.T - (x, y)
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
    return (
        pose
        if (miss_px < settings.inlier_px).sum() >= max(settings.min_tracks, settings.min_inlier_share * len(points))
        else None
    )
