"""Plans against surroundings that are given by hand."""

import math

import numpy as np
import pytest

from fdp_core import InputError, Plan, Vehicle
from fdp_core.forecasting.clearance import check_plans
from fdp_core.forecasting.grids import Grid, laser_scan, occupancy_grid
from fdp_core.forecasting.surroundings import Mover, Sight, Surroundings

WEDGE = np.array([(0, 0), (40, 40), (40, -40)], float)  # 90 degrees across, and 40 m deep
ALL_ROUND = 200 * np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)], float)
NOWHERE = np.full((3, 2), 500.0)


def around(standing=(), movers=(), clear=WEDGE, blind=NOWHERE, before=(), vehicle=None):
    places = np.reshape(standing, (-1, 2)).astype(float)
    sights = (Sight(clear, blind, np.reshape(before, (-1, 4, 2))),)
    return Surroundings(vehicle or Vehicle(), places, np.zeros(len(places), np.uint32), tuple(movers), sights, ())


def check(surroundings, plan):
    (clearance,) = check_plans(surroundings, [plan], ())
    return clearance


def walker(x_m, y_m, velocity_mps, stops_s=math.inf):
    return Mover(np.array([(x_m, y_m)], np.float32), np.array(velocity_mps, float), stops_s, 0)


def test_an_arc_is_a_circle():
    quarter = Plan.arc(math.pi * 10 / 4, 0.1)
    assert quarter.poses[-1] == pytest.approx([10, 10, math.pi / 2])
    assert Plan.arc(-2, 0.1).poses[-1] == pytest.approx([-10 * math.sin(0.4), 10 * (1 - math.cos(0.4)), -0.4])


@pytest.mark.parametrize(
    ("times_s", "poses", "cause"),
    [
        ([0, 1], [(0, 0, 0), (np.nan, 0, 0)], "finite"),
        ([0, np.inf], np.zeros((2, 3)), "finite"),
        ([0, 1, 1], np.zeros((3, 3)), "must rise"),
        ([-0.1, 1], np.zeros((2, 3)), "must rise, from 0"),
        ([0, 1], np.zeros((2, 2)), "x, y and yaw for each"),
        ([], np.zeros((0, 3)), "needs 1 to"),
        ([0, 1.7e9], np.zeros((2, 3)), "may reach 5 s"),
        ([0, 1], [(500, 300, 0), (510, 300, 0)], "start at the vehicle"),
        ([1], [(500, 300, 0)], "under 100 m/s"),
        ("now", None, "arrays of numbers"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(times_s, poses, cause):
    with pytest.raises(InputError, match=cause):
        Plan(times_s, poses)


def test_other_nonsense_is_refused():
    for make in (lambda: Plan.arc(math.nan), lambda: Vehicle(width_m=180), lambda: Vehicle(height_m=0.15)):
        with pytest.raises(InputError):
            make()
    with pytest.raises(InputError, match="list of plans"):
        check_plans(around(), Plan.arc(1), ())
    assert check_plans(around(), [], ()) == []


def test_a_post_is_met_by_the_front_and_missed_by_steering():
    post = around([(15, 0.7)])
    straight, aside = check_plans(post, [Plan.arc(10), Plan.arc(10, -0.02)], ())
    assert (straight.contact_s, straight.contact_m, straight.free_m) == pytest.approx((1.33, 13.3, 13.3), rel=0.02)
    assert (aside.contact_s, aside.free_m) == pytest.approx((math.inf, 20), rel=0.01)
    assert check(around([(15, 1.1)]), Plan.arc(10)).contact_s == math.inf
    assert check(post, Plan.arc(4, duration_s=5)).contact_s == pytest.approx(13.3 / 4, abs=0.05)


def test_reversing_meets_what_is_behind_and_is_not_free_where_no_camera_looks():
    clearance = check(around([(-5.8, 0)]), Plan.arc(-2))
    assert clearance.contact_s == pytest.approx(1.5, abs=0.05)
    assert clearance.free_m == clearance.seen_m < 0.25


def test_the_free_distance_ends_where_the_view_does():
    clearance = check(around(), Plan.arc(30))
    assert clearance.contact_s == math.inf
    assert 38.3 - 1.5 <= clearance.free_m == clearance.seen_m <= 38.4
    assert check(around(), Plan.arc(10, 0.2)).seen_m < 5


def test_ground_under_the_picture_is_free_only_if_it_was_seen_before():
    view = {"clear": np.array([(6, 6), (40, 40), (40, -40), (6, -6)], float), "blind": WEDGE * 6 / 40}
    new, known = (check(around(**view, before=before), Plan.arc(5)) for before in ((), (ALL_ROUND,)))
    assert (new.free_m, new.seen_m) == pytest.approx((0, 10))
    assert new.blind_m > 4
    assert (known.free_m, known.blind_m) == pytest.approx((10, 0))
    assert check(around(**view, before=(ALL_ROUND,)), Plan.arc(-5)).free_m < 0.25


def test_a_crossing_person_is_met_only_by_a_plan_that_is_there_at_the_same_time():
    crossing = around(movers=[walker(16.7, 3, (0, -2))])
    found = check_plans(crossing, [Plan.arc(speed_mps, duration_s=4) for speed_mps in (25, 10, 4)], ())
    assert [each.contact_s for each in found] == pytest.approx([math.inf, 1.5, math.inf], abs=0.02)


def test_a_standing_vehicle_is_met_by_what_comes_unless_that_stops():
    assert check(around(movers=[walker(7.7, 0, (-4, 0))]), Plan.arc(0)).contact_s == pytest.approx(1.5, abs=0.02)
    assert check(around(movers=[walker(7.7, 0, (-4, 0), stops_s=2)]), Plan.arc(0)).contact_s == math.inf


def test_a_small_fast_vehicle_cannot_jump_a_post():
    robot = Vehicle(width_m=0.3, length_m=0.4, front_m=0.2)
    for x_m in np.arange(10, 11, 0.13):
        assert check(around([(x_m, 0)], vehicle=robot), Plan.arc(20)).contact_s == pytest.approx(x_m / 20, abs=0.08)


def test_random_plans_agree_with_a_fine_sweep_and_do_not_depend_on_each_other():
    rng = np.random.default_rng(0)
    posts, velocity_mps = rng.uniform(-15, 15, (25, 2)), rng.uniform(-3, 3, 2)
    posts = posts[np.hypot(*posts.T) > 4]
    surroundings = around(posts[3:], [walker(*post, velocity_mps) for post in posts[:3]], ALL_ROUND)
    plans = [Plan.arc(rng.uniform(-8, 12), rng.uniform(-0.15, 0.15), rng.uniform(1, 3)) for _ in range(300)]
    found = check_plans(surroundings, plans, ())
    assert 0.2 < np.mean([each.contact_s < math.inf for each in found]) < 0.8
    for plan, clearance in zip(plans, found, strict=True):
        times_s = np.linspace(0, plan.duration_s, 400)
        x, y, yaw = plan.at(times_s).T[..., None]
        dx, dy = (posts[:, axis] + np.outer(times_s, np.arange(len(posts)) < 3) * velocity_mps[axis] for axis in (0, 1))
        ahead, left = np.cos(yaw) * (dx - x) + np.sin(yaw) * (dy - y), np.cos(yaw) * (dy - y) - np.sin(yaw) * (dx - x)
        gap_m = np.maximum(np.abs(ahead + 0.55) - 2.25, np.abs(left) - 0.9).min(1)
        earliest_s, latest_s = (times_s[gap_m < slack_m].min(initial=math.inf) for slack_m in (0.2, -0.2))
        assert earliest_s - 0.06 <= clearance.contact_s <= latest_s + 0.06
    assert [check(surroundings, plan).contact_s for plan in plans[::30]] == pytest.approx(
        [each.contact_s for each in found[::30]], abs=0.01
    )


def test_the_grid_and_the_scan_move_what_moves_and_say_what_is_unknown():
    surroundings = around([(10.05, 5.05)], [walker(20.1, -4.1, (0, 2))])
    grid = occupancy_grid(surroundings, 1.0)
    assert grid.at([10.05, 20.1, 15, 5, -10, 900], [5.05, -2.1, 0, 9, 0, 0]).tolist() == [100, 100, 0, -1, -1, -1]
    assert occupancy_grid(surroundings, 0).at(20.1, -2.1) == Grid.FREE
    scan = laser_scan(surroundings, 1.0)

    def towards(x_m, y_m):
        return scan.ranges_m[np.abs(scan.angles_rad - math.atan2(y_m, x_m)).argmin()]

    assert [towards(10, 5), towards(20.1, -2.1)] == pytest.approx([math.hypot(10, 5), math.hypot(20.1, 2.1)], abs=0.2)
    assert towards(1, 0.2) == math.inf
    assert np.isnan([towards(0, 1), towards(-1, 0)]).all()
