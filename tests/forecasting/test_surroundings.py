"""From exact depth and recognition to the planner's answers."""

import math
from dataclasses import replace

import numpy as np
import pytest

from fdp_core import Plan, UnusableFrameError, Vehicle
from fdp_core.drives.synthetic.world import Box, Braking, World, car, pedestrian, wall
from fdp_core.forecasting.grids import Grid
from fdp_core.perception.health import Health
from tests.perception.exact import forecasts

BLUE = (0.2, 0.4, 0.8)


def test_a_crossing_person_is_timed_named_and_in_the_cloud():
    person = pedestrian(19.7, 2.7, seed=1, left_mps=-1.5)
    result = forecasts(World((person,), speed_mps=10), 8)[-1]
    expected, stopping = result.check([result.plan, Plan([1, 2], [(7, 0, 0), (8, 0, 0)])])
    assert expected.contact_s == pytest.approx(1.1, abs=0.1)
    assert expected.object is result.objects[0]
    assert (stopping.contact_s, stopping.free_m) == pytest.approx((math.inf, 8))
    cloud = result.cloud(1)
    assert np.array_equal(np.column_stack([cloud[axis] for axis in "xyz"]), result.obstacles(1))
    own = cloud[cloud["object_id"] == expected.object.id]
    assert (np.median(own["vx"]), own["height"].max()) == pytest.approx((1.5, 1.75), abs=0.25)
    assert 0 < np.median(own["uncertainty"]) < 4
    with pytest.raises(UnusableFrameError, match="black"):
        replace(result, health=Health("the picture is black")).check([result.plan])


@pytest.mark.parametrize(
    ("box", "vehicle", "hits"),
    [
        (Box(12, 0, (1, 6, 1), lift_m=2.2), Vehicle(), False),
        (Box(12, 0, (1, 6, 1), lift_m=2.2), Vehicle(height_m=3), True),
        (Box(12, 0, (1, 2, 0.6)), Vehicle(), True),
        (Box(12, 0, (1, 2, 0.6)), Vehicle(lowest_obstacle_m=0.8), False),
        (Box(12, 1.7, (1, 1, 1.5)), Vehicle(), False),
        (Box(12, 1.7, (1, 1, 1.5)), Vehicle(width_m=2.8), True),
    ],
)
def test_the_vehicles_size_decides_what_it_hits(box, vehicle, hits):
    (clearance,) = forecasts(World((box,), speed_mps=0), 1, vehicle=vehicle)[-1].check([Plan.arc(10)])
    assert clearance.contact_s == (pytest.approx(0.98, abs=0.03) if hits else math.inf)


def test_with_a_mount_the_answers_are_in_the_base_frame():
    world = World((wall(15),), speed_mps=0, camera_place_m=(2, 0.5), camera_yaw=0.3, camera_pitch=0.05)
    result = forecasts(world, 1, mount=world.mount)[-1]
    assert result.check([Plan.arc(10)])[0].contact_m == pytest.approx(15 - 2 - 1.7, abs=0.15)
    assert result.scan(0).ranges_m[360] == pytest.approx(15, abs=0.25)
    assert result.grid(0).at([10, 17], [0, 0]).tolist() == [Grid.FREE, Grid.UNKNOWN]


def test_a_parked_car_stays_for_a_while_after_it_has_left_the_view():
    results = forecasts(World(tuple(car(9, -2.4, BLUE)), speed_mps=6, braking=Braking(1, 6)), 70)
    beside = results[22]  # the vehicle stands, level with the car
    assert beside.obstacles(0)[:, 2].min() > 1.5
    assert (beside.grid(0).at(*np.mgrid[-2:1.4:0.2, -1.8:-1.3:0.2]) == Grid.OCCUPIED).sum() > 10
    assert beside.check([Plan([1], [(0, -2, 0)])])[0].contact_m == pytest.approx(0.6, abs=0.25)
    assert beside.check([Plan.arc(3)])[0].free_m == pytest.approx(6)
    assert set(results[-1].grid(0).at(*np.mgrid[-2:1:0.2, -3:-1.3:0.2]).ravel()) == {Grid.UNKNOWN}
    assert results[-1].check([Plan.arc(3)])[0].free_m == 0


def test_a_car_that_has_driven_off_leaves_nothing_behind():
    world = World(tuple(car(12, 0, BLUE)), speed_mps=6, braking=Braking(0.5, 6))  # stops 3.9 m behind it
    results = forecasts(world, 36, later=(18, replace(world, boxes=tuple(car(12 - 9, 0, BLUE, along_mps=5)))))
    assert results[17].check([Plan.arc(2)])[0].contact_m == pytest.approx(2.2, abs=0.4)
    assert results[-1].check([Plan.arc(2)])[0].contact_s == math.inf


def test_a_far_car_is_a_contact_at_motorway_speed():
    result = forecasts(World(tuple(car(56.1, 0, BLUE)), speed_mps=0), 3)[-1]
    assert result.check([Plan.arc(33)])[0].contact_m == pytest.approx(52.3, rel=0.1)
