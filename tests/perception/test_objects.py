from dataclasses import replace

import numpy as np
import pytest

from fdp_core.drives.synthetic.world import Braking, World, car, cyclist, lorry, pedestrian, wall
from fdp_core.perception.objects import filter as kalman
from fdp_core.perception.objects.settings import ObjectSettings
from tests.driving import in_lane
from tests.perception.exact import forecasts

BLUE = (0.2, 0.4, 0.8)


def too_far(factor):
    return lambda depth_m, shown: np.where(shown == 0, factor * depth_m, depth_m)


def test_a_correction_by_hand():
    mean, covariance = np.zeros((1, kalman.STATES)), np.eye(kalman.STATES)[None].copy()
    mean[0, kalman.Z], covariance[0, kalman.Z, kalman.VZ], covariance[0, kalman.VZ, kalman.Z] = 10, 0.5, 0.5
    mean, covariance, misfit = kalman.corrected(
        mean, covariance, lambda states: states[..., 1:2], np.array([[12.0]]), np.full((1, 1, 1), 3.0), 2.5
    )
    assert mean[0, [kalman.Z, kalman.VZ]] == pytest.approx([10.5, 0.25])
    assert covariance[0, kalman.Z, kalman.Z] == pytest.approx(0.75)
    assert misfit == pytest.approx([1])


def test_a_velocity_stays_the_same_over_the_ground_when_the_camera_turns():
    settings, mean = ObjectSettings(), np.array([[0.0, 10, 0, 2, 0, 0, 0, 0, 0]])
    turned_right = np.array([[0.0, 0, -1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    moved, _ = kalman.predicted(mean, np.zeros((1, 9, 9)), [settings.vehicle], 0.5, turned_right, settings)
    assert moved[0, :4] == pytest.approx([-11, 0, -2, 0])


@pytest.mark.parametrize("height_m", [1.8, 1.15], ids=["adult", "child"])
def test_a_person_on_a_collision_course_is_put_in_the_path_though_the_network_puts_him_far(height_m):
    # His bearing never changes: 2 m to the left at 20 m, and 1 m at 10 m.
    result = forecasts(World((pedestrian(20, 2, 1, -1, height_m),), speed_mps=10), 11, too_far(1.4))[-1]
    (person,) = result.objects
    assert (person.kind, person.size_m[1]) == ("pedestrian", pytest.approx(height_m, rel=0.1))
    assert person.position_m[::2] == pytest.approx([-1, 10], rel=0.1)
    assert person.velocity_mps == pytest.approx([1, 0, 0], abs=0.3)
    later = result.obstacles(1.0)
    assert np.ptp(later[:, 2]) < 1e-3
    assert np.median(later, 0)[::2] == pytest.approx([0, person.near_m], abs=0.35)


@pytest.mark.parametrize(
    ("boxes", "velocity_mps"),
    [
        (car(28, 0, BLUE), (0, 0)),
        (car(24, 3, BLUE), (0, 0)),
        (car(20, 0, BLUE, 5), (0, 5)),
        (car(14, 0, BLUE, 10), (0, 10)),
        (car(36, 3, BLUE, -8), (0, -8)),
        (car(26, 8, BLUE, left_mps=-5), (5, 0)),
        ([cyclist(18, 0.5, 1, 4)], (0, 4)),
    ],
    ids=["standing", "parked", "slower", "lead", "oncoming", "crossing", "cyclist"],
)
def test_velocities(boxes, velocity_mps):
    results = forecasts(World(tuple(boxes), speed_mps=10), 12)
    (found,) = results[-1].objects
    assert found.velocity_mps[::2] == pytest.approx(velocity_mps, abs=0.8)
    assert {each.id for result in results for each in result.objects} == {found.id}


def test_a_braking_car_is_forecast_to_slow_and_the_interval_covers_it_from_the_start():
    boxes = tuple(replace(box, braking=Braking(0.8, 6)) for box in car(17.1, 0, BLUE, 12))
    before = forecasts(World(boxes, speed_mps=12), 9)[-1]
    at = (88, 208)  # on its body, whether that is 12 m or 15 m away
    assert abs(before.depth[1][at] - 12) <= before.uncertainty[1][at]
    (found,) = forecasts(World(boxes, speed_mps=12), 18)[-1].objects
    assert found.displacement_m(1)[2] == pytest.approx(6.6 - 3, abs=1.2)
    assert found.displacement_m(2)[2] >= found.displacement_m(1)[2]


def test_an_id_lasts_through_an_occlusion_and_no_longer_than_that():
    world = World((pedestrian(12, 3, 1, -1.4),), speed_mps=0)
    results = forecasts(world, 14, blind=lambda index: 5 <= index < 11)
    assert len({each.id for result in results for each in result.objects}) == 1
    assert results[10].objects[0].position_m[0] == pytest.approx(-1.6, abs=0.3)
    assert not forecasts(world, 19, blind=lambda index: index >= 5)[-1].objects


def test_what_may_be_leaving_the_path_is_in_the_cloud_twice():
    results = forecasts(World((pedestrian(12, 0, 1, -1.2),), speed_mps=0), 9)
    unclear = next(result for result in results if result.objects[0].may_stand)
    assert len(unclear.obstacles(1)) == 2 * len(unclear.obstacles(0))
    assert len(in_lane(unclear.obstacles(1))) >= len(unclear.obstacles(0))
    assert not results[-1].objects[0].may_stand
    assert not len(in_lane(results[-1].obstacles(1)))


@pytest.mark.parametrize("box", [wall(9), lorry(13, 0, BLUE)], ids=["wall", "lorry"])
def test_what_the_vehicle_stops_at_is_ranged_though_the_network_reads_no_less_than_4_m(box):
    world = World((box,), speed_mps=8, braking=Braking(0, 4))  # stops after 8 m, at 2 s
    result = forecasts(world, 36, lambda depth_m, _: np.maximum(depth_m, 4), blind=lambda index: index > 8)[-1]
    assert np.median(in_lane(result.obstacles(0))[:, 2]) == pytest.approx(1, abs=0.2)
