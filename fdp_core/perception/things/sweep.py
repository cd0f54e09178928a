"""Dense parallax in the corridor ahead: how well each pixel matches an earlier frame, for each of several depths."""

from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.networks.inputs import DETAIL_PX
from fdp_core.perception.details import Detail
from fdp_core.perception.things.settings import ThingSettings

_WIDEST_AT_M = 7.0  # nearer, the corridor's sides are not searched
_BEYOND_M = (20.0, 28.0, 60.0)  # planes that stand for the background
_MAX_COST = 3.0  # so that an occlusion is one vote and no more


class Sweep(NamedTuple):
    """Images are of a window of the scene's."""

    at: tuple[slice, slice]
    depths_m: np.ndarray  # (K,) of upright planes, from near to far
    upright: np.ndarray  # (K, h, w) costs
    road: np.ndarray  # (h, w): the least cost of being road
    beyond: np.ndarray  # (h, w): the least cost of being further than all the planes
    turned_rad: float  # over the baseline
    aside: float  # the share of the baseline that lies across the view

    def best_m(self, costs: np.ndarray) -> np.ndarray:
        """The depth at the least of (K, N) costs, between the planes."""
        best = costs.argmin(0).clip(1, len(costs) - 2)
        near, least, far = np.take_along_axis(costs, best + np.arange(-1, 2)[:, None], 0)
        offset = ((near - far) / (2 * np.maximum(np.maximum(near, far) - least, 1e-6))).clip(-1, 1)
        return self.depths_m[best] * (self.depths_m[1] / self.depths_m[0]) ** offset


def sweep(now: Detail, camera: Camera, plane: np.ndarray, settings: ThingSettings) -> Sweep | None:
    """`camera` is the scene's. None without a baseline, or if the corridor is out of view."""
    earlier, pose = now.looking_back(settings.baseline_m)
    level_m, roll, pitch = plane
    across = camera.fx * settings.half_width_m / _WIDEST_AT_M
    horizon, per_m = camera.cy + camera.fy * pitch, camera.fy / _WIDEST_AT_M
    edges = (
        camera.cx - across,
        horizon - per_m * max(settings.top_m - level_m, 0.3),
        camera.cx + across,
        horizon + 1.15 * per_m * level_m,
    )
    left, top, right, bottom = np.clip(edges, 0, (camera.width, camera.height) * 2).astype(int).tolist()
    if np.linalg.norm(pose[:3, 3]) < settings.min_baseline_m or min(right - left, bottom - top) < 4:
        return None
    matrix = camera.resized(DETAIL_PX * camera.width, DETAIL_PX * camera.height).matrix
    rays_from_window = np.linalg.inv(matrix) @ np.array([[1, 0, DETAIL_PX * left], [0, 1, DETAIL_PX * top], [0, 0, 1]])
    seen = now.normalised[DETAIL_PX * top : DETAIL_PX * bottom, DETAIL_PX * left : DETAIL_PX * right]

    seen = cv2.GaussianBlur(seen, (3, 3), settings.softening_px)

    def cost(normal: tuple[float, float, float], distance_m: float) -> np.ndarray:
        homography = matrix @ (pose[:3, :3] + np.outer(pose[:3, 3], normal) / distance_m) @ rays_from_window
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpPerspective(
            earlier.normalised, homography, seen.shape[::-1], None, flags, cv2.BORDER_REPLICATE
        )
        mismatch = cv2.min(cv2.absdiff(warped, seen), _MAX_COST)
        return cv2.blur(mismatch, (5, 5))[DETAIL_PX // 2 :: DETAIL_PX, DETAIL_PX // 2 :: DETAIL_PX]

    depths_m = np.geomspace(settings.nearest_m, settings.farthest_m, settings.planes)
    slack_m = settings.road_slack_m * min(level_m / 1.5, 1)
    return Sweep(
        np.s_[top:bottom, left:right],
        depths_m,
        np.array([cost((0, 0, 1), depth_m) for depth_m in depths_m]),
        np.min(
            [cost((-roll, 1, -pitch), level_m + side * slack_m) for side in np.linspace(-1, 1, settings.road_planes)],
            0,
        ),
        np.min([cost((0, 0, 1), depth_m) for depth_m in _BEYOND_M], 0),
        abs(pose[0, 2]),
        abs(pose[0, 3]) / float(np.linalg.norm(pose[:3, 3])),
    )
