"""The tuned numbers of the tracker. A sigma with no unit is a share. Pixels are those of the network's input."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from fdp_core.settings import Settings, Share


class Dynamics(Settings):
    """What is expected of one kind of object."""

    speed_sigma_mps: tuple[PositiveFloat, PositiveFloat]  # when it is first seen: across, and along
    # Sigmas gained in a second: of the speed across and along, the acceleration, the log height and the log width.
    drift: tuple[float, float, float, float, float]
    height_m: PositiveFloat
    height_sigma: PositiveFloat
    footprint_m2: NonNegativeFloat = 0.0  # none for what is drawn flat
    network_sigma: PositiveFloat  # of the network's depth on it
    # How hard it may brake and swerve within a horizon; the uncertainty covers both.
    braking_mps2: PositiveFloat
    swerving_mps2: PositiveFloat


class ObjectSettings(Settings):
    vehicle: Dynamics = Dynamics(
        speed_sigma_mps=(3.0, 8.0), drift=(0.7, 0.5, 3.0, 0.04, 0.1), height_m=1.6, height_sigma=0.25,
        footprint_m2=7.5, network_sigma=0.1, braking_mps2=6.0, swerving_mps2=1.5,
    )  # fmt: skip
    # So wide a sigma of the height that the road decides between a child and a far adult.
    pedestrian: Dynamics = Dynamics(
        speed_sigma_mps=(2.0, 1.5), drift=(0.6, 0.5, 0.0, 0.02, 0.6), height_m=1.6, height_sigma=0.22,
        network_sigma=0.16, braking_mps2=2.0, swerving_mps2=2.0,
    )  # fmt: skip
    cyclist: Dynamics = Dynamics(
        speed_sigma_mps=(3.0, 4.0), drift=(0.8, 0.9, 0.0, 0.02, 0.5), height_m=1.7, height_sigma=0.15,
        network_sigma=0.16, braking_mps2=3.0, swerving_mps2=1.5,
    )  # fmt: skip
    unknown: Dynamics = Dynamics(
        speed_sigma_mps=(0.3, 0.5), drift=(0.1, 0.3, 0.0, 0.0, 0.0), height_m=2.0, height_sigma=0.01,
        network_sigma=0.1, braking_mps2=6.0, swerving_mps2=0.5,
    )  # fmt: skip
    adult_from_m: PositiveFloat = 1.5  # a person who measures taller is given an adult's height
    adult_m: PositiveFloat = 1.72
    adult_sigma: PositiveFloat = 0.06

    # Starting and ending tracks. Evidence is the sum of the scores over `neutral_score`, at 10 Hz.
    neutral_score: Share = 0.27
    confirmed_evidence: PositiveFloat = 0.15  # one clear detection, or a few faint ones
    max_evidence: PositiveFloat = 1.2
    doubted_evidence: PositiveFloat = 0.3  # below zero, at which a track that stays faint ends
    min_height_px: PositiveFloat = 7.0  # the heads were taught nothing smaller
    max_unseen_s: PositiveFloat = 1.2  # behind a passing car
    drawn_unseen_s: PositiveFloat = 0.35  # longer unseen, it keeps its id but claims no pixels
    min_overlap: Share = 0.25  # of a predicted and a detected box, both widened
    widening: PositiveFloat = 0.25  # of the height, to each side: a person moves by his width in a frame
    double_inside: Share = 0.6  # of a lost box, inside a detected one
    double_range: Share = 0.25  # between the two, within which they are one vehicle
    farthest_m: PositiveFloat = 60.0
    max_tracks: PositiveInt = 40

    wander_m: PositiveFloat = 0.05  # in a second, beside its velocity
    acceleration_lasts_s: PositiveFloat = 2.0
    bias_lasts_s: PositiveFloat = 2.0
    edge_sigma_px: PositiveFloat = 0.8
    edge_sigma_share: Share = 0.02  # of the box's size, on top
    size_drift_px: PositiveFloat = 2.0  # in a second, of the error of a box's height: a small one is drawn too large
    contact_floor: PositiveFloat = 0.025  # the road's plane, under the camera
    contact_per_m: PositiveFloat = 0.003  # and its slope further on
    network_noise: PositiveFloat = 0.05  # from frame to frame
    network_nearest_m: PositiveFloat = 5.0  # nearer, with its foot out of view, the network reads too far
    boxes_nearest_m: PositiveFloat = 3.0  # nearer, a box holds some part of it
    clear_score: Share = 0.45  # a fainter box has edges that are worse in proportion
    partial_factor: PositiveFloat = 2.5  # on the edges of a box that holds a part of a vehicle
    far_corner_share: Share = 0.03  # of a vehicle's bearing: its length is a guess
    max_contact_ratio: PositiveFloat = 1.8  # of the two ranges; beyond it, the object does not stand on that road
    leaving_sigma_m: PositiveFloat = 1.0  # in a frame, of the range of a vehicle that the picture's side cuts
    outlier_sigmas: PositiveFloat = 2.5
    # A track whose measurements keep missing, as when its box jumps between parts, needs more evidence to move.
    misfit_rate: Share = 0.15
    max_misfit: PositiveFloat = 16.0
    lost_misfit: PositiveFloat = 4.0  # from here on, its range is measured anew
    lost_range_sigma: PositiveFloat = 0.1

    # Aligning a vehicle's pixels with an earlier frame.
    aligned_objects: PositiveInt = 10  # the nearest
    aligned_min_px: PositiveFloat = 9.0  # of its height
    alignment_floor: PositiveFloat = 0.002  # of its range, for the camera's rotation
    alignment_share: Share = 0.06  # of its shift, for the error of its shape
    borne_out_s: PositiveFloat = 0.15  # of that, before a part of a vehicle may move: its box jumps about
    settled_s: PositiveFloat = 0.6  # of tracking, before a vehicle is followed by its pixels alone
    alike_levels: PositiveFloat = 9.0  # grey levels of mean mismatch, below which it is still the same thing

    # Sigmas of evidence for a velocity. Moving something out of the way needs more than moving it in.
    into_path_sigmas: PositiveFloat = 1.5
    elsewhere_sigmas: PositiveFloat = 2.5
    out_of_path_sigmas: PositiveFloat = 3.0
    velocity_floor_mps: PositiveFloat = 0.1
    velocity_share: Share = 0.05  # of the closing speed, which an error of the range turns into a velocity
    path_half_width_m: PositiveFloat = 1.2

    max_farther: PositiveFloat = 1.08  # a factor on the depth of a vehicle's pixels, that its track may apply
    min_nearer: Share = 0.6  # the same the other way, for a box that holds only a part

    # What fills the lane this near is followed too, whatever it is: the network cannot range it from closer.
    blocker_m: PositiveFloat = 9.0
    blocker_share: Share = 0.85  # of the lane's cross-section
    blocker_half_width_m: PositiveFloat = 1.0

    def of(self, kind: int) -> Dynamics:
        return (self.vehicle, self.pedestrian, self.cyclist, self.unknown)[kind]

    def contact_sigma(self, range_m: np.ndarray) -> np.ndarray:
        return self.contact_floor + self.contact_per_m * range_m
