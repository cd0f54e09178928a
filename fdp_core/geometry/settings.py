"""The tuned numbers of triangulation and of the road plane. Pixels are those of the network's input."""

from pydantic import PositiveFloat, PositiveInt

from fdp_core.settings import Settings, Share


class TrackingSettings(Settings):
    """Following corners between two frames, and triangulating them."""

    sigma_px: PositiveFloat = 0.3  # of a tracked corner; fusion, traffic and the pose all weigh by it
    cell_px: PositiveInt = 8  # one corner to a cell, so that the road counts as much as a tree
    window_px: PositiveInt = 8  # small, since the earlier frame is warped into place first
    min_corner_strength: PositiveFloat = 3e-5  # the smaller eigenvalue; asphalt has little more
    max_mismatch: PositiveFloat = 0.55  # of the contrast around a corner; beyond it, the match is something else
    max_guess_m: PositiveFloat = 200.0  # beyond it, a corner shows the rotation alone

    # Tangents of the angle below the optical axis.
    bonnet_possible: PositiveFloat = 0.18  # from here down, a corner that does not change is left out
    bonnet_likely: PositiveFloat = 0.31  # from here down, every corner is: reflections move too

    min_tracks: PositiveInt = 15  # for a camera motion: fewer agree by chance
    inlier_px: PositiveFloat = 2.0  # allows for the error of the guessed depth
    min_inlier_share: Share = 0.25  # traffic may fill the rest of the picture
    cauchy_widths_px: tuple[PositiveFloat, ...] = (6, 3, 1.5, 1, 0.7)  # wide to find the motion, tight to skip traffic

    direction_sigma_rad: PositiveFloat = 0.01  # of odometry's direction of travel, with the mounting's error
    rotation_sigma_rad: PositiveFloat = 0.003  # of odometry's rotation, which misses the suspension
    independent_share: Share = 0.1  # neighbouring tracks share their errors, so each counts as this much
    max_off_epipolar_px: PositiveFloat = 0.5  # further off, a corner moves or was mismatched
    precise_disparity_px: PositiveFloat = 1.5  # five sigma: a depth good enough to learn from


class RoadSettings(Settings):
    """Fitting the road's plane, and telling the road from what stands on it."""

    clearance_m: PositiveFloat = 0.2  # above a kerb; anything higher is an obstacle
    clearance_per_m: PositiveFloat = 0.008  # of distance: far points are less certain, and roads are not flat
    sure_probability: Share = 0.85  # of the network's mask of the road
    sure_clearance_per_m: PositiveFloat = 0.025  # there instead: it is the road, rising
    half_width_m: PositiveFloat = 5.0  # of the patch that is fitted: wider takes in the verges
    length_m: PositiveFloat = 30.0  # of that patch: further on, the slope changes
    min_drop_m: PositiveFloat = 0.1  # below the camera
    max_slope: PositiveFloat = 0.2  # against the camera; steeper is a wall or a bank
    tolerances_m: tuple[PositiveFloat, ...] = (0.2, 0.1, 0.06, 0.06, 0.06)  # of the robust fit's rounds
    min_share: Share = 0.01  # of the picture that must lie on the plane


class LevellingSettings(Settings):
    """When a camera's pictures are turned level. Less than this the network takes as it is, and loses no pixels."""

    min_roll_rad: PositiveFloat = 0.05  # three times the spread that it was trained with
    min_pitch_rad: PositiveFloat = 0.15  # near the road fit's `max_slope`
    max_pitch_rad: PositiveFloat = 0.9  # steeper, a level view would hold little of the picture
    max_tangent: PositiveFloat = 1.6  # of the level view's edges: further out, its pixels are spent on very little
