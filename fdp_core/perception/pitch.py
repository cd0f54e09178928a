"""Finding the pitch of a camera whose mounting is not known. A vehicle travels along the road."""

import math
from collections import deque

import numpy as np

from fdp_core.perception.scene import Scene
from fdp_core.perception.settings import PitchSettings


class PitchFinder:
    def __init__(self, settings: PitchSettings) -> None:
        self._settings = settings
        self._pitches: deque[float] = deque(maxlen=settings.frames)

    def down(self, scene: Scene) -> np.ndarray | None:
        """The unit vector that points down in the scene's frame, once a few frames in a row agree on it."""
        settings, (x, y, z) = self._settings, scene.ego.last_twist[:3]
        usable = scene.ego.source != "none" and not scene.health.fault and abs(z) > settings.min_speed_mps
        if not usable or abs(x) > settings.max_sideways_share * abs(z):
            self._pitches.clear()
            return None
        self._pitches.append(math.atan(-y / z))
        if len(self._pitches) < settings.frames or max(self._pitches) - min(self._pitches) > settings.spread_rad:
            return None
        pitch = sum(self._pitches) / settings.frames
        return np.array([0, math.cos(pitch), math.sin(pitch)])
