"""Frames to time with, and the timing itself."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
import torch

from fdp_core.drives import Frame
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import street
from fdp_core.geometry.camera import Camera

_RENDERED_WIDTH = 480


@lru_cache(maxsize=1)
def street_frames(width: int, height: int, count: int, rate_hz: float = 10.0) -> list[Frame]:
    """A synthetic street, rendered small and enlarged."""
    camera = Camera(width, height, 0.58 * width, 0.58 * width, width / 2, height / 2)
    small = camera.resized(_RENDERED_WIDTH, _RENDERED_WIDTH * height // width)
    drive = SyntheticDrive(street(5, count / rate_hz), small, count, rate_hz)
    return [replace(frame, rgb=cv2.resize(frame.rgb, (width, height)), camera=camera) for frame in drive]


def time_ms(calls: Iterable[Callable[[], object]], warm_up: int, period_s: float = 0.0) -> np.ndarray:
    """Each call's time, but for the first few. With a period, they are spaced as a camera's frames are."""
    times_s = []
    for call in calls:
        start = time.perf_counter()
        with torch.no_grad():
            call()
        times_s.append(time.perf_counter() - start)
        time.sleep(max(0, period_s - times_s[-1]))
    return 1e3 * np.array(times_s[warm_up:])
