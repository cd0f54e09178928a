"""Keeping in a depth image what the vehicle would have hit. It would leave the view, under the camera or behind it."""

from typing import NamedTuple

import cv2
import numpy as np

from fdp_core.forecasting.settings import ImageSettings
from fdp_core.geometry.drawing import CONTACT_DEPTH_M
from fdp_core.perception.scene import Scene


class Bumper(NamedTuple):
    """The edge of the vehicle that the camera looks over: its Z, and X of its ends."""

    ahead_m: float
    left_m: float
    right_m: float


def contact_columns(
    scene: Scene, horizon_s: float, pose: np.ndarray, bumper: Bumper, settings: ImageSettings
) -> np.ndarray | None:
    """(w,): the depth of what blocks each column of the future view, or +Inf. None if nothing would be hit.

    `pose` is present_from_future. A thing keeps the width that it has in the picture now.
    """
    camera, (aside_m, _, driven_m) = scene.surfaces.camera, pose[:3, 3].tolist()
    moved_m = scene.traffic.cautious_displacement_m(horizon_s)
    closing_m = driven_m - moved_m[2]
    reached = (scene.surfaces.depth_m - closing_m < bumper.ahead_m) & (closing_m > CONTACT_DEPTH_M)
    chosen = np.flatnonzero(reached & ~scene.road.mask)
    if not len(chosen):
        return None
    (x, y, z), closing_m = scene.surfaces.points.reshape(3, -1)[:, chosen], closing_m.ravel()[chosen]
    # At this share of the horizon the vehicle draws level with a point, and is that far round its bend.
    share = z / np.maximum(closing_m, z - bumper.ahead_m)
    off_path_m = x + share * moved_m[0].ravel()[chosen] - aside_m * share**2
    hit = (off_path_m > bumper.left_m) & (off_path_m < bumper.right_m) & (y > -settings.path_top_m)
    if np.square(z[hit]).sum() / (camera.fx * camera.fy) < settings.min_contact_m2:
        return None
    columns = np.rint(camera.fx * off_path_m[hit] / z[hit] + camera.cx).clip(0, camera.width - 1).astype(np.intp)
    depth_m = np.full(camera.width, np.inf, np.float32)
    np.minimum.at(depth_m, columns, np.maximum(z - closing_m, CONTACT_DEPTH_M)[hit])
    return cv2.morphologyEx(depth_m[None], cv2.MORPH_OPEN, np.ones((1, 3), np.uint8))[0]  # closes the cracks
