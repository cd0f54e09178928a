"""What the pixels of a rigid object measure of its velocity."""

import numpy as np

from fdp_core.geometry.boxes import VEHICLE
from fdp_core.geometry.camera import Camera
from fdp_core.networks.inputs import DETAIL_PX
from fdp_core.perception.details import Detail
from fdp_core.perception.objects.alignment import SAMPLES, align
from fdp_core.perception.objects.filter import AZ, NEAREST_M, UNMEASURED, VX, VZ, Z
from fdp_core.perception.objects.settings import ObjectSettings
from fdp_core.perception.objects.tracks import BOTTOM, TOP, UNKNOWN, Sighting, Track, correct

_MAX_RELIEF_M = 6.0
_MIN_PIXELS = 8
_JITTER = np.random.default_rng(0).uniform(-0.5, 0.5, (SAMPLES, 2))


def measure_pixels(
    sightings: list[Sighting],
    view: Camera,
    detail: Detail,
    depth_m: np.ndarray,
    frame_s: float,
    settings: ObjectSettings,
) -> list[Track]:
    """Aligns the nearest with an earlier frame, and corrects their filters. Returns those that looked the same."""
    rigid = (each for each in sightings if each.track.kind in (VEHICLE, UNKNOWN) and each.pixels.size > _MIN_PIXELS)
    chosen = [each for each in rigid if each.edges[BOTTOM] - each.edges[TOP] > settings.aligned_min_px][
        : settings.aligned_objects
    ]
    if not chosen or detail.earlier is None or detail.earlier_from_now is None:
        return []
    tracks, camera = [each.track for each in chosen], view.resized(*detail.grey.shape[::-1])
    elapsed_s, pose = detail.stamp - detail.earlier.stamp, detail.earlier_from_now
    own_m = pose[:3, :3].T @ pose[:3, 3]

    def expected(states: np.ndarray) -> np.ndarray:
        moved_m = states[..., VX : VZ + 1] * elapsed_s - states[..., AZ, None] * (0, elapsed_s**2 / 2)
        return (own_m[::2] - moved_m) / np.maximum(states[..., Z, None], NEAREST_M / 2)

    flat = np.array([each.pixels[np.arange(SAMPLES) * each.pixels.size // SAMPLES] for each in chosen])
    pixels = DETAIL_PX * (np.stack(np.divmod(flat, depth_m.shape[1])[::-1], -1) + 0.5 + _JITTER) - 0.5
    network_m = np.array([[np.inf if each.whole else each.network_m] for each in chosen])
    relief = np.clip(depth_m.ravel()[flat] / network_m, 1, 1 + _MAX_RELIEF_M / network_m)
    across, along = expected(np.array([track.mean for track in tracks])).T
    slope = own_m[1] / own_m[2] if abs(own_m[2]) > 0.1 else 0.0  # it drives on the same road
    area_px = DETAIL_PX**2 * np.array([each.pixels.size for each in chosen], float)
    shift, noise, mismatch = align(
        detail, camera, pixels, relief, area_px, np.column_stack([across, slope * along, along])
    )
    # An error of its shape passes for one of its range, and the more so the more of its side shows.
    bearing = np.abs(pixels[..., 0].mean(1) - camera.cx) / camera.fx
    floor = settings.alignment_floor + settings.alignment_share * np.abs(shift[:, 1:]) * np.column_stack(
        [bearing / 2, 0.3 + bearing]
    )
    noise = (noise + floor[..., None] ** 2 * np.eye(2)) * max(1.0, elapsed_s / frame_s)  # the spans overlap
    noise[mismatch > 2 * settings.alike_levels] = UNMEASURED * np.eye(2)
    correct(tracks, expected, shift, noise, settings)
    for track, alike in zip(tracks, mismatch < settings.alike_levels, strict=True):
        track.aligned_s = (track.aligned_s + frame_s) * alike
    return [track for track in tracks if track.aligned_s]
