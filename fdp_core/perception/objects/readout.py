"""From the tracks to the scene: each object's most likely account, and its pixels made one rigid thing."""

import numpy as np

from fdp_core.geometry.boxes import KINDS, PEDESTRIAN, VEHICLE
from fdp_core.perception.ego_motion import EgoMotion
from fdp_core.perception.objects.filter import AZ, LOG_HEIGHT, LOG_WIDTH, NEAREST_M, VX, VZ, X, Z, given
from fdp_core.perception.objects.settings import ObjectSettings
from fdp_core.perception.objects.tracks import UNKNOWN, Sighting, Track
from fdp_core.perception.scene import TrackedObject

_PERSON_LENGTH_M = 0.5
_LORRY_FROM_M, _LORRY_LENGTH_M = 2.4, 12.0  # by its height
_BACK_RELIEF_M = 1.5  # of a vehicle seen from straight behind: from its bumper to its rear window


def read_out(track: Track, ego: EgoMotion, slope: float, settings: ObjectSettings) -> TrackedObject:
    """`slope` is Y / Z of the road."""
    mean, covariance, dynamics = track.mean, track.covariance, settings.of(track.kind)
    if track.kind not in (VEHICLE, UNKNOWN) and mean[LOG_HEIGHT] > np.log(settings.adult_from_m):
        mean, covariance = given(mean, covariance, LOG_HEIGHT, np.log(settings.adult_m), settings.adult_sigma)
    velocity, (height_m, width_m) = mean[VX : VZ + 1].copy(), np.exp(mean[LOG_HEIGHT : LOG_WIDTH + 1])
    closing_mps = abs(velocity[1] - ego.velocity_mps[2])
    floor = settings.velocity_floor_mps + settings.velocity_share * closing_mps * np.array([abs(mean[X] / mean[Z]), 1])
    # A person's bearing is sound even where his range is not.
    doubt = np.maximum([track.misfit if track.kind == VEHICLE else 1, track.misfit], 1)
    sigma = np.sqrt(covariance.diagonal()[VX : VZ + 1] * doubt + floor**2)
    evidence, off_path_m = np.abs(velocity) / sigma, ego.off_path_m(mean[X], mean[Z])
    in_path = abs(off_path_m) < settings.path_half_width_m + width_m / 2
    # One that is parked at the edge of a bend would drift into the path, if it were taken to come towards us.
    in_line = abs(off_path_m) < settings.path_half_width_m
    inward = velocity[0] * off_path_m < 0 and track.kind != VEHICLE
    moving = evidence > [
        settings.into_path_sigmas if inward or in_path else settings.elsewhere_sigmas,
        settings.into_path_sigmas if in_path and (velocity[1] > 0 or in_line) else settings.elsewhere_sigmas,
    ]
    moving &= not (track.kind == VEHICLE and track.partial and track.aligned_s < settings.borne_out_s)
    leaves = moving[0] or (moving[1] and velocity[1] > 0)
    may_stand = bool(in_path and leaves and evidence.max() < settings.out_of_path_sigmas)
    for axis in np.flatnonzero(~moving):  # a thing that stands is ranged by parallax too
        standing = given(mean, covariance, VX + axis, 0.0, floor[axis])
        if not (in_path and standing[0][Z] > mean[Z]):  # but a slower one looks like a standing one further on
            mean, covariance = standing
    velocity *= moving
    track.moves = bool(moving.any())
    acceleration = mean[AZ] if moving[1] and mean[AZ] * velocity[1] < 0 and mean[AZ] ** 2 > covariance[AZ, AZ] else 0.0
    length_m = dynamics.footprint_m2 / width_m or (
        _PERSON_LENGTH_M if track.kind in (PEDESTRIAN, UNKNOWN) else 1 / width_m
    )
    near_m, (x_sigma, z_sigma) = max(mean[Z], NEAREST_M), np.sqrt(covariance.diagonal()[:2].clip(min=1e-6))
    return TrackedObject(
        id=track.id,
        kind="unknown" if track.kind == UNKNOWN else KINDS[track.kind],
        position_m=np.array(
            [mean[X], track.foot_m - height_m / 2, near_m + (length_m / 2 if dynamics.footprint_m2 else 0)]
        ),
        velocity_mps=np.array([velocity[0], slope * velocity[1], velocity[1]]),
        size_m=np.array([width_m, height_m, length_m]),
        position_sigma_m=np.array([x_sigma, z_sigma * abs(track.foot_m - height_m / 2) / near_m, z_sigma]),
        velocity_sigma_mps=np.array([sigma[0], abs(slope) * sigma[1], sigma[1]]),
        size_sigma_m=np.array([width_m, height_m, length_m])
        * np.sqrt([*covariance.diagonal()[[LOG_WIDTH, LOG_HEIGHT]], 0.1]),
        near_m=near_m,
        stops_s=float(-velocity[1] / acceleration) if acceleration else np.inf,
        score=float(np.clip(track.evidence / settings.max_evidence, 0.05, 1)),
        may_stand=may_stand,
        manoeuvre_mps2=(dynamics.swerving_mps2, dynamics.braking_mps2),
    )


def rigid_depth_m(
    sighting: Sighting,
    found: TrackedObject,
    pixels: np.ndarray,
    network_m: np.ndarray,
    fused_m: np.ndarray,
    settings: ObjectSettings,
) -> np.ndarray:
    """Of those flat pixels. A person is flat, and a vehicle keeps its shape, within its length."""
    near_m, (_, height_m, length_m) = found.near_m, found.size_m
    if sighting.whole:
        return np.minimum(fused_m.ravel()[pixels], np.float32(near_m))
    if sighting.track.kind != VEHICLE:
        return np.full(len(pixels), near_m, np.float32)
    shape_m = (network_m if sighting.track.moves else fused_m).ravel()
    own_m = np.partition(shape_m[sighting.pixels], rank := sighting.pixels.size // 4)[rank]
    if height_m > _LORRY_FROM_M or sighting.cut.any():
        length_m = _LORRY_LENGTH_M
    if found.is_ahead:
        length_m = _BACK_RELIEF_M
    # A box that is cut or partly hidden says little of the range. No box may put a thing much further than it looks.
    factor = min(near_m / own_m, settings.max_farther)
    if sighting.cut.any() or sighting.hidden.any():
        factor = np.clip(factor, settings.min_nearer, 1.0) if found.is_ahead else 1.0
    return np.minimum(shape_m[pixels], np.float32(own_m + length_m)) * np.float32(factor)
