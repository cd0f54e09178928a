"""What earlier frames showed of the ground that the camera no longer sees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdp_core.forecasting.ground import Cells, GroundView
from fdp_core.forecasting.surroundings import Sight, Surroundings
from fdp_core.geometry.poses import invert, transform


@dataclass(frozen=True, eq=False)
class Past:
    """A view, and the one that took over from it. Results are in the fixed frame of the scenes' poses."""

    view: GroundView
    following: GroundView

    @cached_property
    def left_behind(self) -> Cells:
        """The standing obstacles that the following view no longer has in its picture."""
        view, (points, ids) = self.view, self.view.standing
        points = transform(self._fixed_from_vehicle, points)
        x, _, z = (ahead := transform(invert(self.following.scene.pose), points)).T
        # A road user's lower part drops under the picture as we close up, and must not stay when it drives off.
        beside = view.scene.surfaces.camera.past_sides(x, z) > 0
        moving = [each.id for each in view.objects if each.velocity_mps.any()]
        kept = ~self.following.shows(ahead) & ((ids == 0) | beside) & ~np.isin(ids, moving)
        return Cells(points[kept], ids[kept])

    @cached_property
    def clear_road(self) -> np.ndarray:
        return transform(self._fixed_from_vehicle, self.view.clear_road(self.view.settings.remembered_columns))

    @cached_property
    def _fixed_from_vehicle(self) -> np.ndarray:
        return self.view.scene.pose @ invert(self.view.vehicle_from_scene)


class GroundMemory:
    """Keeps a few views for each second. They cost nothing until somebody asks for the surroundings."""

    def __init__(self) -> None:
        self._kept: tuple[Past, ...] = ()
        self._last: GroundView | None = None

    def add(self, view: GroundView) -> tuple[Past, ...]:
        """Returns those before it, oldest first."""
        settings, stamp = view.settings, view.scene.stamp
        if self._last is None or not view.scene.ego.known or stamp - self._last.scene.stamp > settings.obstacles_kept_s:
            self._kept, self._last = (), view
            return ()
        pasts = (*self._kept, Past(self._last, view))
        pasts = tuple(past for past in pasts if past.view.scene.stamp > stamp - settings.obstacles_kept_s)
        if stamp - self._last.scene.stamp > settings.kept_every_s:
            self._kept, self._last = pasts, view
        return pasts


def surroundings(view: GroundView, pasts: tuple[Past, ...]) -> Surroundings:
    (points, ids), scene_from_fixed = view.standing, invert(view.scene.pose)
    if pasts:
        earlier, earlier_ids = map(np.concatenate, zip(*(past.left_behind for past in pasts), strict=True))
        earlier = transform(scene_from_fixed, earlier)
        placed = transform(view.vehicle_from_scene, earlier)
        # Where the vehicle itself now is, there was nothing.
        kept = ~view.shows(earlier) & (view.vehicle.gap_m(placed[:, 0], placed[:, 1]) > view.settings.cell_m)
        points, ids = np.vstack([points, placed[kept]]), np.append(ids, earlier_ids[kept])
    since, columns = view.scene.stamp - view.settings.road_kept_s, view.settings.outline_columns
    roads = [past.clear_road for past in pasts if past.view.scene.stamp > since]
    before = transform(view.vehicle_from_scene @ scene_from_fixed, np.array(roads or np.zeros((0, 0, 3))))
    sight = Sight(view.clear_road(columns)[:, :2], view.blind_zone(columns)[:, :2], before[..., :2])
    return Surroundings(view.vehicle, points[:, :2], ids, view.movers, (sight,), view.objects)
