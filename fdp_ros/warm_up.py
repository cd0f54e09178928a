"""Taking the slow first calls of the frame path before the first frame comes."""

import cv2

from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.forecaster import Forecaster
from fdp_core.geometry.camera import Camera

_RENDERED_WIDTH = 320
_FOCAL_PER_WIDTH = 0.58  # a view of about 80 degrees


def stand_in_camera(shape: tuple[int, ...] = (200, 640), width: int = 640) -> Camera:
    """For as long as the real one is unknown. It has the proportions of `shape`, which is rows and columns."""
    height, focal_px = max(16, round(width * shape[0] / shape[1])), _FOCAL_PER_WIDTH * width
    return Camera(width, height, focal_px, focal_px, width / 2, height / 2)


def warm_up(forecaster: Forecaster) -> None:
    """Drives down a synthetic street for a moment, and resets the forecaster.

    Listeners decide how many horizons are drawn, and on CUDA each number has a graph of its own, so each is drawn once.
    """
    camera, ahead = forecaster.camera, sorted(forecaster.horizons, reverse=True)
    small = stand_in_camera((camera.height, camera.width), _RENDERED_WIDTH)
    counts = range(max(1, sum(map(bool, ahead))) + 1)
    for count, frame in zip(counts, SyntheticDrive(camera=small), strict=False):
        rgb = cv2.resize(frame.rgb, (camera.width, camera.height))
        forecaster.step(rgb, frame.stamp or 0.0, images_for=ahead[:count])
    forecaster.reset()
