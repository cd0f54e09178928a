"""What a frame measures of the objects, fed to their filters."""

import numpy as np

from fdp_core.geometry.boxes import VEHICLE
from fdp_core.geometry.camera import Camera
from fdp_core.networks.inputs import DETAIL_PX
from fdp_core.perception.details import Detail
from fdp_core.perception.objects import filter as kalman
from fdp_core.perception.objects.alignment import SAMPLES, align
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
from fdp_core.perception.objects.settings import Dynamics, ObjectSettings
from fdp_core.perception.objects.tracks import BOTTOM, LEFT, RIGHT, TOP, UNKNOWN, Sighting

_MAX_CONTACT_RATIO = 1.8  # between the range from the road and the network's; beyond, it does not stand on that road
_MAX_RELIEF_M = 6.0
_JITTER = np.random.default_rng(0).uniform(-0.5, 0.5, (SAMPLES, 2))


class Measurer:
    def __init__(self, view: Camera, settings: ObjectSettings) -> None:
        self._view, self._settings = view, settings
        self._detail = view.resized(view.width * DETAIL_PX // 2, view.height * DETAIL_PX // 2)
        self.dynamics: tuple[Dynamics, ...] = settings.vehicle, settings.pedestrian, settings.cyclist, settings.unknown

    def from_boxes(self, sightings: list[Sighting], plane: np.ndarray | None) -> None:
        """The bearing, the width and the height of each box, and the range from the road and from the network."""
        if not sightings:
            return
        settings, view = self._settings, self._view
        edges, cut, hidden = (
            np.array([getattr(each, name) for each in sightings]) for name in ("edges", "cut", "hidden")
        )
        left, top, right, bottom = ((edges - 0.5 - (view.cx, view.cy) * 2) / ((view.fx, view.fy) * 2)).T
        sigma = (settings.edge_sigma_px + settings.edge_sigma_share * (edges[:, 2:] - edges[:, :2]).T) / view.focal
        network_m, kinds = (
            np.array([each.network_m for each in sightings]),
            np.array([each.track.kind for each in sightings]),
        )
        level, roll, pitch = (np.nan,) * 3 if plane is None else plane
        below = np.maximum(bottom - roll * (left + right) / 2 - pitch, 1e-3)
        contact_m = np.fmax(level / below, NEAREST_M)
        lost = cut | hidden
        on_road = (
            ~lost[:, BOTTOM]
            & (np.abs(np.log(contact_m / network_m)) < np.log(_MAX_CONTACT_RATIO))
            & (plane is not None)
        )
        # As a vehicle leaves the picture, the nearest that shows of it is ever another part.
        leaving = (kinds == VEHICLE) & ((cut[:, LEFT] & (right < 0)) | (cut[:, RIGHT] & (left > 0)))
        for index, each in enumerate(sightings):
            if not each.track.mean.size:
                range_m = np.sqrt(network_m[index] * (contact_m if on_road[index] else network_m)[index])
                self._start(each, range_m, left[index], right[index], bottom[index] - top[index])
            elif leaving[index] and each.track.mean[Z] < network_m[index] + 2:
                each.track.covariance[Z, Z] += 1.0
        mean, covariance = _stacked(sightings)
        footprint_m2 = np.array([self.dynamics[kind].footprint_m2 for kind in kinds])
        # With one edge out of sight, the other is measured in the place of the middle.
        right_share = np.where(lost[:, LEFT] == lost[:, RIGHT], 0.5, lost[:, LEFT])

        def expected(states: np.ndarray) -> np.ndarray:
            first, last = kalman.bearings(states, footprint_m2)
            log_range = np.log(np.maximum(states[..., Z], NEAREST_M / 2))
            ranges = log_range + states[..., CONTACT_BIAS], log_range + states[..., NETWORK_BIAS]
            return np.stack(
                [first + right_share * (last - first), last - first, states[..., LOG_HEIGHT] - log_range, *ranges], -1
            )

        known = np.array([each.track.age_s > 0 for each in sightings])
        too_near = known & cut[:, BOTTOM] & (mean[:, Z] < settings.network_nearest_m) & ~leaving
        boxed, either = kinds != UNKNOWN, lost[:, LEFT] | lost[:, RIGHT]
        far_corner = np.where(footprint_m2 > 0, 0.03 * np.abs(left + right) / 2, 0)
        sigmas = np.column_stack([
            np.where(boxed & ~(cut[:, LEFT] & cut[:, RIGHT]), (sigma[0] * np.where(either, 1.5, 0.7) + far_corner) * np.where(hidden[:, LEFT] & hidden[:, RIGHT], 4, 1), UNMEASURED),
            np.where(boxed & ~either, 1.5 * sigma[0] + 2 * far_corner, UNMEASURED),
            np.where(boxed & ~lost[:, TOP] & ~lost[:, BOTTOM] & ~leaving, 1.2 * sigma[1] / (bottom - top), UNMEASURED),
            np.where(boxed & on_road & ~leaving, np.hypot(sigma[1], settings.edge_sigma_px / view.focal) / below, UNMEASURED),
            np.where(too_near, UNMEASURED, settings.network_noise * (1 + lost.any(1))),
        ])  # fmt: skip
        measured = [left + right_share * (right - left), right - left, *np.log([bottom - top, contact_m, network_m])]
        noise = sigmas[:, :, None] ** 2 * np.eye(len(measured))
        _store(
            sightings,
            *kalman.corrected(mean, covariance, expected, np.column_stack(measured), noise, settings.outlier_sigmas),
        )
        for index, each in enumerate(sightings):
            x, z = each.track.mean[:2]
            each.track.foot_m = bottom[index] * z
            if lost[index, BOTTOM] and plane is not None:
                each.track.foot_m = max(each.track.foot_m, level + roll * x + pitch * z)

    def from_pixels(
        self, sightings: list[Sighting], detail: Detail, depth_m: np.ndarray, frame_s: float
    ) -> list[Sighting]:
        """The velocity of each rigid one, by aligning it with an earlier frame. Returns those that looked the same."""
        settings = self._settings
        chosen = [
            each
            for each in sightings
            if each.track.kind in (VEHICLE, UNKNOWN)
            and each.pixels.size > 8
            and each.edges[BOTTOM] - each.edges[TOP] > settings.aligned_min_px
        ][: settings.aligned_objects]
        if not chosen or detail.earlier is None or detail.earlier_from_now is None:
            return []
        mean, covariance = _stacked(chosen)
        elapsed_s, pose = detail.stamp - detail.earlier.stamp, detail.earlier_from_now
        own_m = pose[:3, :3].T @ pose[:3, 3]

        def expected(states: np.ndarray) -> np.ndarray:
            moved_m = states[..., VX : VZ + 1] * elapsed_s - states[..., AZ, None] * (0, elapsed_s**2 / 2)
            return (own_m[::2] - moved_m) / np.maximum(states[..., Z, None], NEAREST_M / 2)

        flat = np.array([each.pixels[np.linspace(0, each.pixels.size - 1, SAMPLES).astype(int)] for each in chosen])
        rows, columns = np.divmod(flat, depth_m.shape[1])
        pixels = DETAIL_PX * (np.stack([columns, rows], -1) + 0.5 + _JITTER) - 0.5
        network_m = np.array([[np.inf if each.whole else each.network_m] for each in chosen])
        relief = np.clip(depth_m.ravel()[flat] / network_m, 1, 1 + _MAX_RELIEF_M / network_m)
        guess = expected(mean)
        guess = np.insert(guess, 1, own_m[1] / max(abs(own_m[2]), 0.1) * guess[:, 1] * (abs(own_m[2]) > 0.1), 1)
        area_px = DETAIL_PX**2 * np.array([each.pixels.size for each in chosen])
        shift, noise, mismatch = align(detail, self._detail, pixels, relief, area_px, guess)
        # An error of its shape passes for one of its range, and so shows in both directions.
        bearing = np.abs(pixels[..., 0].mean(1) - self._detail.cx) / self._detail.fx
        floor = settings.alignment_floor + settings.alignment_share * np.abs(shift[:, 1:]) * np.column_stack(
            [bearing / 2, 0.3 + bearing]
        )
        noise = (noise + floor[:, :, None] ** 2 * np.eye(2)) * max(1.0, elapsed_s / frame_s)  # the spans overlap
        alike = mismatch < settings.alike_levels
        noise[mismatch > 2 * settings.alike_levels] = UNMEASURED * np.eye(2)
        _store(chosen, *kalman.corrected(mean, covariance, expected, shift, noise, settings.outlier_sigmas))
        return [each for each, same in zip(chosen, alike, strict=True) if same]

    def _start(self, sighting: Sighting, range_m: float, left: float, right: float, span: float) -> None:
        """Loose enough that the first measurement decides."""
        track, dynamics = sighting.track, self.dynamics[sighting.track.kind]
        width_m = max((right - left) * range_m, 0.1)
        track.mean, sigma = np.zeros(STATES), np.zeros(STATES)
        track.mean[[X, Z, LOG_HEIGHT]] = (left + right) / 2 * range_m, range_m, np.log(dynamics.height_m)
        if dynamics.footprint_m2 and left * right > 0:  # by its outer edge, and as wide as its side allows
            outer, inner = (right, left) if left > 0 else (left, right)
            width_m = max(abs(outer) * range_m - abs(inner) * (range_m + 3), 1.7)
            track.mean[X] = outer * range_m - np.sign(outer) * width_m / 2
        elif dynamics.footprint_m2:
            width_m = max(width_m, 1.5)
        track.mean[LOG_WIDTH] = np.log(width_m)
        sigma[[X, Z, VX, VZ]] = 0.5 + 0.3 * abs(track.mean[X]), 0.4 * range_m, *dynamics.speed_sigma_mps
        sigma[[AZ, LOG_HEIGHT, LOG_WIDTH]] = dynamics.drift[2] / 3, dynamics.height_sigma, 0.3
        sigma[[CONTACT_BIAS, NETWORK_BIAS]] = self._settings.contact_sigma(range_m), dynamics.network_sigma
        if track.kind == UNKNOWN:
            track.mean[LOG_HEIGHT], sigma[X] = np.log(span * range_m), 0.01
        track.covariance = np.diag(sigma**2)


def _stacked(sightings: list[Sighting]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([each.track.mean for each in sightings]), np.array([each.track.covariance for each in sightings])


def _store(sightings: list[Sighting], mean: np.ndarray, covariance: np.ndarray) -> None:
    mean[:, LOG_WIDTH] = mean[:, LOG_WIDTH].clip(-2.5, 3.5)
    for each, own_mean, own_covariance in zip(sightings, mean, covariance, strict=True):
        each.track.mean, each.track.covariance = own_mean, own_covariance
