"""The tuned numbers of the depth images, the clouds and the view from above."""

from pydantic import PositiveFloat, PositiveInt

from fdp_core.settings import Settings


class ImageSettings(Settings):
    # The vehicle's path, from the future camera. The refiner may not move what was seen in it.
    path_half_width_m: PositiveFloat = 1.2
    path_top_m: PositiveFloat = 1.0
    path_length_m: PositiveFloat = 30.0

    min_contact_m2: PositiveFloat = 0.1  # less than a bollard shows; smaller is the fringe of an edge

    interval_90_per_error: PositiveFloat = 2.0  # of the error that the horizon adds; fitted to hold 90% of returns
    path_interval_per_m: PositiveFloat = 0.05  # driven: the driver may brake or speed up
    unknown_speed_mps: PositiveFloat = 15.0  # town speed, for the interval where the motion is not known
    # In log depth, for a model with no refiner to estimate it.
    error_per_s: PositiveFloat = 0.1
    error_if_hidden: PositiveFloat = 0.15


class CloudSettings(Settings):
    max_interval_90: PositiveFloat = 1.0  # over the depth; a point that is less certain says nothing
    # Beyond the distance to be driven, every point is kept: the network is least sure of cyclists, posts and lorries.
    reach_margin_m: PositiveFloat = 15.0
    # A surface that would pass the camera closer than this is the ramp behind an edge. A wall beside the lane is not.
    passing_aside_m: PositiveFloat = 1.2
    passing_above_m: PositiveFloat = 2.5
    min_step: PositiveFloat = 0.025  # of the depth, from pixel to pixel: a near bonnet slopes less
    cell_m: PositiveFloat = 0.4  # of the ground
    min_area_m2: PositiveFloat = 0.06  # that faces the camera over such a cell; a ramp with more is a real surface
    tail_px: PositiveInt = 21  # across the window in which a tail has its edge
    # A vehicle's point is left out if something solid is this much nearer, and its own depth is this unsure.
    shielded_half_width_m: PositiveFloat = 1.2  # of the lane, outside which it is kept
    shielded_ratio: PositiveFloat = 0.8
    blurred_interval_90: PositiveFloat = 0.5
    remembered_90_m: PositiveFloat = 0.8  # of a thing out of view, which was ranged from about 7 m


class GroundSettings(Settings):
    cell_m: PositiveFloat = 0.1  # one standing point is kept for each
    mover_cell_m: PositiveFloat = 0.25
    speed_step_mps: PositiveFloat = 1.0  # what moves and is not tracked is grouped by its velocity
    going_away_sigmas: PositiveFloat = 2.5  # of evidence, before a crossing person counts as going away alone
    min_mover_m2: PositiveFloat = 0.15  # half of a child; less is the fringe of something else, and stands
    farthest_m: PositiveFloat = 60.0  # of the clear road: further on, one row of pixels spans many metres
    blind_margin_m: PositiveFloat = 0.3  # beside the vehicle, which a long lens never sees from close by
    outline_columns: PositiveInt = 2  # of the scene, for each corner of the clear road's outline
    remembered_columns: PositiveInt = 12
    usual_height_m: PositiveFloat = 1.65  # of a camera with no mount, until it has seen the road

    found_px: PositiveInt = 21  # across the window in which a small thing's area is taken
    min_found_m2: PositiveFloat = 0.03  # a quarter of a bollard
    halo_px: PositiveInt = 5  # around a moving object
    halo_range: PositiveFloat = 0.3  # in log depth, from that object's
    # A pile is the points of three columns and three steps of range. A step is a share of the range plus an offset.
    pile_range: PositiveFloat = 0.03
    pile_from_m: PositiveFloat = 3.0
    min_pile: PositiveInt = 7
    min_pile_with_foot: PositiveInt = 14  # with the points under it, which are too low to be obstacles
    min_pile_m: PositiveFloat = 0.15  # its height
    tall_pile_m: PositiveFloat = 0.8  # this needs no count: a far car has only a few rows

    obstacles_kept_s: PositiveFloat = 5.0  # out of view: at walking pace, long enough to pass a car
    road_kept_s: PositiveFloat = 3.0  # under the picture. Shorter, since somebody may step there
    kept_every_s: PositiveFloat = 0.15
