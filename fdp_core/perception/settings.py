"""The tuned numbers of perception. A sigma with no unit is in log depth, and so a share of the depth."""

import math

from pydantic import PositiveFloat, PositiveInt

from fdp_core.geometry.settings import RoadSettings, TrackingSettings
from fdp_core.perception.dense.settings import DenseSettings
from fdp_core.perception.objects.settings import ObjectSettings
from fdp_core.perception.things.settings import ThingSettings
from fdp_core.settings import Settings, Share


class MotionSettings(Settings):
    """Measuring the camera's motion, and extrapolating it."""

    kept_s: PositiveFloat = 0.65  # of keyframes: as far as traffic is compared back
    baseline_m: PositiveFloat = 0.6  # sought for triangulation: longer is more exact, and loses near corners
    min_baseline_m: PositiveFloat = 0.15  # below it, the disparity is tracking noise
    max_tracked_s: PositiveFloat = 0.45  # traffic moves too far in a longer time
    standing_tracked_s: PositiveFloat = 0.15  # waiting gives a standing vehicle no baseline
    walking_mps: PositiveFloat = 0.55  # from here on, `max_tracked_s` gives a baseline to learn from
    road_weight: PositiveFloat = 6.0  # of a corner on the road, which never drives along
    first_guesses_mps: tuple[float, ...] = (0.0, 10.0, 4.0, 22.0)  # tried in turn while the motion is not known
    min_seen_share: Share = 0.3  # of a given speed; if the images show less, their direction is noise

    max_speed_mps: PositiveFloat = 100.0  # beyond it, odometry has jumped
    max_speed_step_mps: PositiveFloat = 3.0  # between two frames, for odometry's noise
    max_speed_change_mps2: PositiveFloat = 15.0  # on top of that: more than any tyre gives

    odometry_sigma_mps: PositiveFloat = 0.05  # of one frame's speed
    visual_sigma_mps: PositiveFloat = 0.2  # the same from the images, at a standstill
    visual_sigma_share: Share = 0.06  # of the speed, on top: the network's scale flickers
    yaw_sigma_rad_s: PositiveFloat = 0.1  # of one frame's yaw rate, with the driver's small corrections

    window_s: PositiveFloat = 0.55  # that the trends are fitted to
    recent_s: PositiveFloat = 0.4  # time constant of their weights, so that braking shows soon
    max_acceleration_mps2: PositiveFloat = 8.0  # an emergency stop
    max_steering_rad_s2: PositiveFloat = 0.6  # a brisk turn of the wheel
    # Time constants with which each fades in the forecast, fitted to town drives.
    acceleration_lasts_s: PositiveFloat = 1.6
    steering_lasts_s: PositiveFloat = 1.0
    turn_lasts_s: PositiveFloat = 6.0
    spot_turn_below_mps: PositiveFloat = 0.5  # a robot this slow may turn on after it has stopped
    arc_min_speed_mps: PositiveFloat = 3.0  # slower, the yaw rate says little about the lane's bend


class OdometrySettings(Settings):
    """Checking odometry against the pictures."""

    # Of a camera above the road, unless its height is given.
    min_height_m: PositiveFloat = 0.05  # a small robot's
    max_height_m: PositiveFloat = 4.0  # the tallest road vehicle's
    height_slack: PositiveFloat = 1.4  # a factor on a given height, for the error of the road's plane
    usual_height_m: PositiveFloat = 1.65  # that the network assumes, until it has seen the road
    height_frames: PositiveInt = 15  # whose median is taken: a roof may pass for the road in a few

    depth_slack: PositiveFloat = 1.6  # a factor: how far off the network's depth may be at one corner
    tolerance_px: PositiveFloat = 1.0  # of a corner that a motion explains
    tolerance_share: Share = 0.05  # of its shift, on top
    telling_px: PositiveFloat = 3.0  # a corner that shifts less fits any motion
    min_corners: PositiveInt = 20  # fewer say nothing
    fitting_share: Share = 0.5  # of the corners, that a motion must explain to count as found
    outnumbered: PositiveFloat = 3.0  # corners against odometry, for each in its favour

    standing_mps: PositiveFloat = 0.3  # odometry drifts this fast while the vehicle stands
    moving_mps: PositiveFloat = 0.5  # slower, neither source knows its direction
    max_angle_rad: PositiveFloat = 0.35  # between the two directions; in a jam the pictures' is off by half that
    yaw_slack_rad_s: PositiveFloat = 0.1  # for stamps that are a little off while the wheel turns
    yaw_slack_share: Share = 0.35  # of the yaw rate, on top
    recovery_s: PositiveFloat = 0.45  # without a contradiction, before odometry is believed again


class FusionSettings(Settings):
    """Correcting the network's depth by parallax, and the uncertainty of the result."""

    spread_cells: PositiveFloat = 0.9  # how far over the picture a corner corrects: to its neighbours
    bins: PositiveInt = 16  # of log depth, from 1.4 to 200 m
    bin_width: PositiveFloat = 0.33  # a corner corrects nothing much further from its own depth
    spread_bins: PositiveFloat = 0.6  # so that a slope shows no steps
    floor_sigma: PositiveFloat = 0.0375  # of a corner with a large disparity: the pose's error remains
    # Corrections this far from the frame's median are outliers. Traffic that drives along looks far.
    outlier_nearer: PositiveFloat = 1.0
    outlier_farther: PositiveFloat = 0.8
    network_weight: PositiveFloat = 1e-4  # beside a corner's 1, for an expected error of 1
    scale_prior_corners: PositiveFloat = 50.0  # it takes this many to move the picture's scale half way
    memory_m: PositiveFloat = 1.5  # corrections stay in their place in the picture, so they age as the vehicle moves
    memory_s: PositiveFloat = 2.0  # and slowly while it stands
    odometry_sigma: PositiveFloat = 0.015  # of one frame's distance: so small a common error is half ignored

    # Expected absolute errors, fitted so that the interval holds 90% of lidar returns on unseen drives.
    interval_90_per_error: PositiveFloat = 1.4 * math.log(10)  # a Laplace distribution's, widened
    measured_error: PositiveFloat = 0.06  # where parallax has the last word
    measured_trust: Share = 0.6  # how far the error goes towards that
    disagreement_error: Share = 0.3  # of the correction: one of the two was wrong
    error_per_m: PositiveFloat = 0.008  # of unmeasured distance: far things are judged by sizes that vary by place
    error_grows_to_m: PositiveFloat = 50.0


class TrafficSettings(Settings):
    """Finding what moves. A speed ratio is a speed along the road over the vehicle's own."""

    baseline_m: PositiveFloat = 3.5  # a car 20 m ahead grows visibly over this distance, if it stands
    min_growth: PositiveFloat = 0.15  # what would have grown less, standing, cannot be told from traffic
    growth_ramp: PositiveFloat = 0.3  # of that, over which a speed is phased in
    min_speed_ratio: Share = 0.4  # outside the lane: below it, an error in depth looks the same
    min_evidence: PositiveFloat = 0.1  # how much better than standing still a speed must match
    max_mismatch: PositiveFloat = 30.0  # grey levels, so that an occlusion is one vote and no more
    full_evidence_pixels: PositiveFloat = 20.0  # fewer in a cell count for less
    memory_s: PositiveFloat = 0.3  # evens out a few frames, and still follows braking

    jam_share: Share = 0.25  # of the picture, on road users. Beyond it the pose is unsure, so nothing is learned

    # Evidence is pooled in cells of bearing and log distance, each smaller than a car.
    bearing_px: PositiveInt = 4
    distance_bins: PositiveInt = 24
    nearest_m: PositiveFloat = 2.0
    farthest_m: PositiveFloat = 60.0

    prior_sigma_mps: PositiveFloat = 15.0  # town traffic
    max_crossing_mps: PositiveFloat = 25.0  # faster is a mismatch
    min_speed_mps: PositiveFloat = 0.3  # slower counts as standing
    min_corners: PositiveFloat = 3.0  # fewer agree by chance
    drift_sigma_mps: PositiveFloat = 1.0  # things that pass alongside fill more than a cell, and seem to drift
    crossing_sigmas: PositiveFloat = 2.5  # of evidence, to move a thing sideways
    along_sigmas: PositiveFloat = 1.0  # the same along the lane, where a miss costs more
    creeping_mps: PositiveFloat = 0.5  # above it, an error in depth looks like motion along the road

    # The vehicle's lane, from the camera. Parallax may bring what is in it nearer, but not put it farther.
    lane_half_width_m: PositiveFloat = 1.6
    lane_top_m: PositiveFloat = 1.5
    lane_length_m: PositiveFloat = 40.0


class HealthSettings(Settings):
    """Noticing inputs that cannot be used."""

    min_contrast: PositiveInt = 10  # grey levels between the darkest and the brightest 2%: above sensor noise
    black_below: PositiveInt = 40  # grey levels; a blank picture that is brighter is blinded or covered
    min_detail: PositiveFloat = 1.5  # grey levels of the Laplacian at half size; bare asphalt has more
    noise_share: Share = 0.25  # of the same at full size, on top: what halving leaves of sensor noise
    min_sharpness: PositiveFloat = 0.38  # half size over an eighth: rain gives 0.58 and more, a blur of 3 px about 0.3
    filled_within_m: PositiveFloat = 3.0  # something tracked this near ahead may be all that the picture shows

    changed_levels: PositiveFloat = 3.0  # of a pixel at half size, which noise does not reach
    edge_levels: PositiveFloat = 6.0  # of the Laplacian there, for a pixel that would change if the picture moved
    changed_share: Share = 0.04  # of the picture: more than a clock in its corner
    changed_edge_share: Share = 0.1  # of its edges, for a picture with few
    repeated_share: Share = 0.93  # of the pixels, the same to the byte
    max_braking_mps2: PositiveFloat = 12.0  # a picture that stops sooner than this allows is frozen
    min_frozen_s: PositiveFloat = 0.15  # videos repeat a frame now and then
    frozen_m: PositiveFloat = 0.3  # driven on one picture: more than odometry drifts while standing
    frozen_s: PositiveFloat = 1.0  # on one picture, where there is no odometry
    max_lateness_s: PositiveFloat = 0.45  # a frame further back is a clock that jumped
    max_gap_s: PositiveFloat = 2.5  # after a longer one, the earlier frames say nothing about now


class MaskSettings(Settings):
    """Finding where the picture shows no world. A cell is 4 x 4 pixels, and levels run to 255."""

    still_levels: PositiveFloat = 3.0  # a cell that changes less holds still
    still_share: Share = 0.03  # of its level, on top, for the exposure
    still_m: PositiveFloat = 4.0  # driven, before it counts: a plain wall has passed by then
    min_area_share: Share = 0.025  # of the picture; smaller patches hold still by chance
    halo_cells: PositiveInt = 2  # for half-transparent rims
    phantom_cells: PositiveInt = 3  # around it, within which an obstacle about as near is taken for the same thing
    phantom_depth_ratio: PositiveFloat = 1.4
    sky_beyond_m: PositiveFloat = 50.0  # the sky holds still too
    bright_levels: PositiveFloat = 170.0  # glare and the sky are above it, and dirt below
    night_levels: PositiveFloat = 45.0  # in a darker picture, an unlit vehicle is a blurred blob too
    dark_share: Share = 0.45  # of the picture's mean: the vehicle's own parts are darker, against the day

    # What tells dirt and glare from shadows, walls and vehicles, on town and motorway drives.
    max_moved_share: Share = 0.35  # cells around a patch that lately stopped holding still, over its area
    contrast_levels: PositiveFloat = 25.0  # against its surroundings
    min_contrast_share: Share = 0.72  # of those
    own_levels: PositiveFloat = 15.0  # within which a pixel has the patch's own colour
    rim_px: PositiveInt = 2  # outside it, a sharp edge has reached over half of its contrast
    beyond_px: PositiveInt = 6  # further out, a blurred one has reached all of it
    max_sharp_share: Share = 0.3  # of the outline
    max_box_share: Share = 0.86  # of its bounding box; an ellipse fills 0.79, and a lorry's back all

    wiper_length_share: Share = 0.6  # of the picture's height
    wiper_slenderness: PositiveFloat = 4.0  # its length over its width
    wiper_slant_rad: PositiveFloat = 0.3  # from the upright, or it may be a post or a person

    # The way ahead, as X / Z and as Y / Z below the horizon: a lane from about 8 m on.
    ahead_half_width: PositiveFloat = 0.12
    ahead_below: PositiveFloat = 0.2
    ahead_share: Share = 0.15  # of that, hidden, gives a warning


class PitchSettings(Settings):
    """Finding a steep pitch that nobody gave, from the direction of travel."""

    frames: PositiveInt = 3  # in a row, that agree: a bump lasts less
    min_speed_mps: PositiveFloat = 0.5  # slower, the direction is noise
    max_sideways_share: Share = 0.3  # of the travel; a camera that looks aside shows no pitch by it
    spread_rad: PositiveFloat = 0.05  # between those frames
    same_tilt_rad: PositiveFloat = 0.02  # between two mounts: one on a suspension is never quite the same twice


class PerceptionSettings(Settings):
    mask: MaskSettings = MaskSettings()
    tracking: TrackingSettings = TrackingSettings()
    motion: MotionSettings = MotionSettings()
    odometry: OdometrySettings = OdometrySettings()
    road: RoadSettings = RoadSettings()
    fusion: FusionSettings = FusionSettings()
    dense: DenseSettings = DenseSettings()
    traffic: TrafficSettings = TrafficSettings()
    objects: ObjectSettings = ObjectSettings()
    things: ThingSettings = ThingSettings()
    health: HealthSettings = HealthSettings()
