"""What boxes measure of objects: the bearing, the width and the height, and the range from the road and the network."""

from collections.abc import Callable

import numpy as np

from fdp_core.geometry.boxes import VEHICLE
from fdp_core.geometry.camera import Camera
from fdp_core.perception.objects import filter as kalman
from fdp_core.perception.objects.filter import (
    AZ,
    CONTACT_BIAS,
    LOG_HEIGHT,
    LOG_WIDTH,
    NEAREST_M,
    NETWORK_BIAS,
    STATES,
    UNMEASURED,
    VX,
    VZ,
    X,
    Z,
)
from fdp_core.perception.objects.settings import ObjectSettings
from fdp_core.perception.objects.tracks import BOTTOM, LEFT, RIGHT, TOP, UNKNOWN, Sighting, Track, correct

_CAR_WIDTH_M, _CAR_SIDE_M = 1.7, 3.0  # to start from


def measure_boxes(
    sightings: list[Sighting], view: Camera, plane: np.ndarray | None, frame_s: float, settings: ObjectSettings
) -> None:
    """Starts the filters of new tracks, and corrects all."""
    if not sightings:
        return
    boxes = _Boxes(sightings, view, plane, settings)
    for index, each in enumerate(sightings):
        if not each.track.mean.size:
            boxes.start(index, each.track)
        elif boxes.leaving[index]:
            each.track.covariance[Z, Z] += settings.leaving_sigma_m**2
        each.track.covariance[LOG_HEIGHT, LOG_HEIGHT] += (
            frame_s * (settings.size_drift_px / (each.edges[BOTTOM] - each.edges[TOP])) ** 2
        )
    tracks = [each.track for each in sightings]
    sigmas = boxes.sigmas(np.array([track.mean[Z] if track.age_s else np.inf for track in tracks]))
    correct(tracks, boxes.expected(), boxes.measured(), sigmas[..., None] ** 2 * np.eye(sigmas.shape[1]), settings)
    for index, track in enumerate(tracks):
        if track.misfit > settings.lost_misfit:  # it has followed something else, or its box has jumped
            track.covariance[Z, Z] += (settings.lost_range_sigma * track.mean[Z]) ** 2
        x, z = track.mean[:2]
        track.partial = bool(boxes.lost[index].any())
        track.foot_m = boxes.bottom[index] * z
        if boxes.lost[index, BOTTOM] and plane is not None:
            track.foot_m = max(track.foot_m, plane @ (1, x, z))


def car_heights_m(
    sightings: list[Sighting], view: Camera, plane: np.ndarray, settings: ObjectSettings
) -> dict[int, float]:
    """Of each vehicle that shows whole and clearly, if it stands on that road."""
    heights_m, (level_m, roll, pitch) = {}, plane
    for each in sightings:
        left, top, right, bottom = each.edges
        below = (bottom - 0.5 - view.cy) / view.fy - roll * ((left + right) / 2 - view.cx) / view.fx - pitch
        clear = each.score > settings.clear_score and bottom - top > 2 * settings.min_height_px
        if each.track.kind == VEHICLE and clear and below > 0 and not (each.cut.any() or each.hidden.any()):
            heights_m[each.track.id] = float(level_m * (bottom - top) / view.fy / below)
    return heights_m


class _Boxes:
    """A frame's boxes side by side, with their edges as X / Z and Y / Z."""

    def __init__(
        self, sightings: list[Sighting], view: Camera, plane: np.ndarray | None, settings: ObjectSettings
    ) -> None:
        self._settings, self._px = settings, 1 / view.focal
        columns = zip(
            *((each.edges, each.cut, each.hidden, each.network_m, each.score, each.track.kind) for each in sightings),
            strict=True,
        )
        edges, self._cut, hidden, self._network_m, self._scores, self._kinds = map(np.array, columns)
        self._left, self._top, self._right, self.bottom = (
            (edges - 0.5 - (view.cx, view.cy) * 2) / ((view.fx, view.fy) * 2)
        ).T
        self.lost = self._cut | hidden
        self._footprint_m2 = np.array([settings.of(kind).footprint_m2 for kind in self._kinds])
        # With one edge out of sight, the other is measured in the place of the middle.
        self._right_share = np.where(self.lost[:, LEFT] == self.lost[:, RIGHT], 0.5, self.lost[:, LEFT])
        # As a vehicle leaves the picture, the nearest that shows of it is ever another part.
        beside = (self._cut[:, LEFT] & (self._right < 0)) | (self._cut[:, RIGHT] & (self._left > 0))
        self.leaving = beside & (self._kinds == VEHICLE)

        level_m, roll, pitch = (0.0, 0.0, 0.0) if plane is None else plane
        self._below = np.maximum(self.bottom - roll * (self._left + self._right) / 2 - pitch, 1e-3)
        self._contact_m = np.maximum(level_m / self._below, NEAREST_M)
        agrees = np.abs(np.log(self._contact_m / self._network_m)) < np.log(settings.max_contact_ratio)
        self._on_road = agrees & ~self.lost[:, BOTTOM] & ~self.leaving & (plane is not None)

    def measured(self) -> np.ndarray:
        width = self._right - self._left
        logs = np.log([self.bottom - self._top, self._contact_m, self._network_m])
        return np.column_stack([self._left + self._right_share * width, width, *logs])

    def expected(self) -> Callable[[np.ndarray], np.ndarray]:
        def of(states: np.ndarray) -> np.ndarray:
            left, right = kalman.bearings(states, self._footprint_m2)
            log_range = np.log(np.maximum(states[..., Z], NEAREST_M / 2))
            logs = (
                states[..., LOG_HEIGHT] - log_range,
                log_range + states[..., CONTACT_BIAS],
                log_range + states[..., NETWORK_BIAS],
            )
            return np.stack([left + self._right_share * (right - left), right - left, *logs], -1)

        return of

    def sigmas(self, tracked_m: np.ndarray) -> np.ndarray:
        settings, lost, height = self._settings, self.lost, self.bottom - self._top
        faint = np.maximum(settings.clear_score / self._scores, 1)
        faint *= np.where(lost.any(1) & (self._kinds == VEHICLE), settings.partial_factor, 1)
        across, down = faint * (
            settings.edge_sigma_px * self._px + settings.edge_sigma_share * np.array([self._right - self._left, height])
        )
        far_corner = settings.far_corner_share * np.abs(self._left + self._right) / 2 * (self._footprint_m2 > 0)
        lost_sides = lost[:, LEFT].astype(int) + lost[:, RIGHT]
        sigmas = np.column_stack(
            [
                across * np.array([0.7, 1.5, 4.0])[lost_sides] + far_corner,
                1.5 * across + 2 * far_corner,
                1.2 * down / height,
                np.hypot(down, settings.edge_sigma_px * self._px) / self._below,
                settings.network_noise * (1 + lost.any(1)),
            ]
        )
        too_near = self._cut[:, BOTTOM] & (tracked_m < settings.network_nearest_m) & ~self.leaving
        whole_height = ~(lost[:, TOP] | lost[:, BOTTOM] | self.leaving)
        boxed = np.column_stack(
            [~(self._cut[:, LEFT] & self._cut[:, RIGHT]), lost_sides == 0, whole_height, self._on_road]
        )
        return np.where(np.column_stack([boxed & (self._kinds != UNKNOWN)[:, None], ~too_near]), sigmas, UNMEASURED)

    def start(self, index: int, track: Track) -> None:
        """Loose enough that the first measurement decides."""
        dynamics, left, right = self._settings.of(track.kind), self._left[index], self._right[index]
        range_m = np.sqrt(
            self._network_m[index] * (self._contact_m if self._on_road[index] else self._network_m)[index]
        )
        x_m, width_m, height_m = (left + right) / 2 * range_m, max((right - left) * range_m, 0.1), dynamics.height_m
        if track.kind == UNKNOWN:
            height_m = (self.bottom - self._top)[index] * range_m
        elif track.kind == VEHICLE and left * right > 0:  # by its outer edge, and as wide as its side allows
            outer, inner = (right, left) if left > 0 else (left, right)
            width_m = max(abs(outer) * range_m - abs(inner) * (range_m + _CAR_SIDE_M), _CAR_WIDTH_M)
            x_m = outer * range_m - np.sign(outer) * width_m / 2
        track.mean, sigma = np.zeros(STATES), np.zeros(STATES)
        track.mean[[X, Z, LOG_HEIGHT, LOG_WIDTH]] = x_m, range_m, np.log(height_m), np.log(width_m)
        sigma[[X, Z, VX, VZ]] = (
            (0.5 + 0.3 * abs(x_m)) * (track.kind != UNKNOWN),
            0.4 * range_m,
            *dynamics.speed_sigma_mps,
        )
        sigma[[AZ, LOG_HEIGHT, LOG_WIDTH]] = dynamics.drift[2] / 3, dynamics.height_sigma, 0.3
        sigma[[CONTACT_BIAS, NETWORK_BIAS]] = self._settings.contact_sigma(range_m), dynamics.network_sigma
        track.covariance = np.diag(sigma**2)
