"""Noticing pictures that are no ground for a forecast."""

import cv2
import numpy as np

_LEAST_CONTRAST = 10  # grey levels between the darkest and the brightest 2% of the picture
_FROZEN_S, _FROZEN_M = 1.0, 0.3


class PictureWatch:
    def __init__(self) -> None:
        self._rgb = np.zeros(0, np.uint8)
        self._since_s, self._position = 0.0, np.zeros(3)

    def fault(self, rgb: np.ndarray, stamp: float, pose: np.ndarray | None, speed_mps: float | None) -> str:
        """What is wrong with this frame, or nothing."""
        position = np.full(3, np.nan) if pose is None else pose[:3, 3].copy()
        # Sensor noise never lets a working camera give the same bytes twice.
        if not np.array_equal(rgb, self._rgb):
            self._rgb, self._since_s, self._position = rgb, stamp, position
        levels = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        levels = np.sort(levels, axis=None, kind="stable")
        darkest, brightest = int(levels[len(levels) // 50]), int(levels[-1 - len(levels) // 50])
        if brightest - darkest < _LEAST_CONTRAST:
            return (
                "the picture is black" if brightest < 40 else "the picture is blank: the camera is blinded or covered"
            )
        unchanged_s = stamp - self._since_s
        driven_m = np.fmax(np.linalg.norm(position - self._position), abs(speed_mps or 0) * unchanged_s)
        # A simulator's camera does repeat itself while the vehicle stands, so odometry has the last word.
        frozen = unchanged_s > _FROZEN_S if pose is None and speed_mps is None else driven_m > _FROZEN_M
        return "the camera is frozen on one picture" if frozen else ""
