"""The tuned numbers for small things. A cost is a mean mismatch, in tenths of the local brightness."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from fdp_core.settings import Settings, Share


class ThingSettings(Settings):
    # The sweep.
    half_width_m: PositiveFloat = 2.6  # of the corridor that is searched
    top_m: PositiveFloat = 1.9  # above the road
    nearest_m: PositiveFloat = 4.5
    farthest_m: PositiveFloat = 16.0  # a crate's parallax is under half a pixel from there on
    planes: PositiveInt = 12  # 12% apart
    baseline_m: PositiveFloat = 0.8  # at least; over a longer one, a thing's looks change too much
    min_baseline_m: PositiveFloat = 0.5
    softening_px: PositiveFloat = 0.6  # of the present picture: the earlier one is magnified to match it
    road_slack_m: PositiveFloat = 0.18  # an error of the baseline makes the road seem this much higher or lower
    road_planes: PositiveInt = 5  # within that

    # Finding a thing by parallax alone.
    min_height_m: PositiveFloat = 0.3  # clear of that slack
    flat_m: PositiveFloat = 0.1  # lower is the road
    nearest_new_m: PositiveFloat = 6.0  # nearer, the road shifts so far that it matches some plane by chance
    nearer_ratio: PositiveFloat = 0.85  # of the believed depth, to count as something new
    max_turn_rad: PositiveFloat = 0.035  # over the baseline: in a sharper turn, the background falls between the planes
    max_aside: Share = 0.2  # of the travel: with more, a level edge matches at every range
    # Pixels across and down that are judged together, and how much better a nearer plane must match.
    windows: tuple[tuple[tuple[PositiveInt, PositiveInt], PositiveFloat], ...] = (((3, 3), 1.6), ((21, 1), 1.25))
    cost_margin: PositiveFloat = 0.1  # on top, for noise
    road_doubt: NonNegativeFloat = 1.5  # times as much more where the network sees road: shadows move too

    # Finding one by the network's mask.
    min_probability: Share = 0.38
    recognised_m: PositiveFloat = 18.0  # further off, one row is too much range
    bar_aspect: PositiveFloat = 6.0  # what is this much wider than high need not touch the road
    hanging_ratio: PositiveFloat = 0.8  # of the range of the road behind it: parallax that says less is believed
    hanging_cost_ratio: PositiveFloat = 1.5  # if it matches this much better
    bar_cost_ratio: PositiveFloat = 1.05  # the same for a bar
    # Paint and shadows look less like a thing, and match better as road. Neither tells them apart by itself.
    min_belief: Share = 0.58  # the mean probability, less the weighted log of the upright cost over the road's
    flatness_weight: PositiveFloat = 0.55
    cost_floor: PositiveFloat = 0.04
    error: PositiveFloat = 0.05  # of a thing's log depth

    # A thing is confirmed by earlier frames that found one in the same place.
    same_place_m: PositiveFloat = 0.25  # across and up
    same_range: Share = 0.13
    recognised_frames: PositiveInt = 2  # at 10 Hz
    measured_frames: PositiveInt = 3  # from parallax alone
    unconfirmed_s: PositiveFloat = 0.25  # that a find waits for the next
    forgotten_m: PositiveFloat = 2.5  # driven with it in plain view, and not found again
    lasting_support: PositiveFloat = 2.0  # times the frames that confirm it, to be remembered out of view
    standing_mps: PositiveFloat = 0.2
    changed_levels: PositiveFloat = 20.0  # grey levels at its place, while standing: it has been taken away
    kept_s: PositiveFloat = 60.0  # out of view: odometry drifts, and things are moved
    max_points: PositiveInt = 3000
