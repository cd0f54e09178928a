"""Finds of things, carried from frame to frame in 3D: confirmed by the next, and kept while they are out of view."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import transform
from fdp_core.perception.things.settings import ThingSettings

_USUAL_FRAME_S = 0.1


class Things(NamedTuple):
    pixels: np.ndarray  # flat, in the scene's images; the newest find first
    depth_m: np.ndarray  # of each
    remembered: np.ndarray  # (N, 3): out of view


class _Finds(NamedTuple):
    points: np.ndarray  # (N, 3) in the present frame
    support: np.ndarray  # from 1 on, it is confirmed
    unfound_m: np.ndarray  # driven since it was last found
    unfound_s: np.ndarray
    grey: np.ndarray  # at its place in the last frame

    def where(self, kept: np.ndarray) -> "_Finds":
        return _Finds(*(column[kept] for column in self))


class ThingMemory:
    def __init__(self, camera: Camera, settings: ThingSettings) -> None:
        self._camera, self._settings = camera, settings
        self._finds, self._frame_s, self._standing = _Finds(np.zeros((0, 3)), *np.zeros((4, 0))), _USUAL_FRAME_S, True

    def move_on(self, elapsed_s: float, now_from_previous: np.ndarray) -> None:
        settings, (points, support, unfound_m, unfound_s, grey) = self._settings, self._finds
        driven_m = float(np.linalg.norm(now_from_previous[:3, 3]))
        finds = _Finds(transform(now_from_previous, points), support, unfound_m + driven_m, unfound_s + elapsed_s, grey)
        patience_s = np.where(support >= 1, settings.kept_s, max(settings.unconfirmed_s, 1.5 * elapsed_s))
        self._finds = finds.where((finds.points[:, 2] > 0.1) & (finds.unfound_s < patience_s))
        self._frame_s, self._standing = elapsed_s, driven_m < settings.standing_mps * elapsed_s

    def add(self, points: np.ndarray, support: np.ndarray) -> None:
        """A new find takes the place of the old ones around it, and adds their support to its own."""
        settings, old = self._settings, self._finds
        support = support * min(self._frame_s / _USUAL_FRAME_S, 1) + 1e-3  # so that thirds add up
        if len(points) and len(old.points):
            new_at, old_at = (
                np.column_stack([each[:, :2] / settings.same_place_m, np.log(each[:, 2]) / settings.same_range])
                for each in (points, old.points)
            )
            nearest = KDTree(old_at).query(new_at, 3, p=np.inf, distance_upper_bound=1)[1]
            support += np.append(old.support, 0)[nearest].max(1)
            old = old.where(np.isinf(KDTree(new_at).query(old_at, p=np.inf, distance_upper_bound=1)[0]))
        new = _Finds(points, support, np.zeros(len(points)), np.zeros(len(points)), np.full(len(points), np.nan))
        self._finds = _Finds(*(np.concatenate(parts)[: settings.max_points] for parts in zip(new, old, strict=True)))

    def confirmed(self, grey: np.ndarray) -> Things:
        """Forgets what this frame, (h, w) in grey, should have shown."""
        settings, camera, finds = self._settings, self._camera, self._finds
        x, y, z = finds.points.T
        column, row = np.rint([camera.cx + camera.fx * x / z, camera.cy + camera.fy * y / z]).astype(np.intp)
        in_view = (column >= 0) & (column < camera.width) & (row >= 0) & (row < camera.height)
        pixels = (row * camera.width + column) * in_view
        seen = np.where(in_view, grey[row * in_view, column * in_view], np.nan)
        taken_away = self._standing & (np.abs(seen - finds.grey) > settings.changed_levels)
        findable = in_view & (z > settings.nearest_m) & (row < camera.height - 2)
        kept = ~taken_away & ~(
            (findable | (finds.support < settings.lasting_support)) & (finds.unfound_m > settings.forgotten_m)
        )
        self._finds, sure = finds._replace(grey=seen).where(kept), kept & (finds.support >= 1)
        return Things(pixels[sure & in_view], z[sure & in_view], finds.points[sure & ~in_view].astype(np.float32))
