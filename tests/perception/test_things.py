from dataclasses import replace

import numpy as np
import pytest

from fdp_core.drives.synthetic.render import render
from fdp_core.drives.synthetic.world import Box, Braking, World
from tests.driving import in_lane
from tests.perception.exact import CAMERA, forecasts

CRATE = Box(16.25, 0.3, (0.5, 0.6, 0.4), (0.7, 0.5, 0.2), "striped")
BOLLARD = Box(16.08, 0.5, (0.16, 0.16, 0.9), (0.8, 0.1, 0.1), "striped")
BAR = Box(16.07, 0, (0.14, 5, 0.14), (0.8, 0.1, 0.1), "striped", lift_m=0.9)
EMPTY_M = render(World(), CAMERA.halved().rays(), 0).depth_m


def unseen(*_):
    return EMPTY_M


@pytest.mark.parametrize(
    ("box", "things"),
    [
        (CRATE, (0,)),
        (BOLLARD, (0,)),
        (BAR, (0,)),
        (replace(CRATE, size_m=(0.5, 0.6, 0.8)), ()),
        (BOLLARD, ()),
        (BAR, ()),
    ],
    ids=["crate", "bollard", "bar", "tall crate by parallax", "bollard by parallax", "bar by parallax"],
)
def test_a_thing_that_the_depth_network_misses_is_found(box, things):
    points = in_lane(forecasts(World((box,), speed_mps=8), 11, unseen, things)[-1].obstacles(0))
    assert len(points) >= 8
    assert np.median(points[:, 2]) == pytest.approx(8, rel=0.1)


def test_parallax_passes_over_paint_on_the_road():
    paint = Box(16, 0, (2, 1.2, 0.002), (0.1, 0.1, 0.1), "striped")
    assert not len(in_lane(forecasts(World((paint,), speed_mps=8), 11, unseen)[-1].obstacles(0)))


def test_one_frame_is_not_enough():
    results = forecasts(
        World((replace(CRATE, along_m=9),), speed_mps=0), 3, unseen, (0,), blind=lambda index: index != 1
    )
    assert not any(len(result.obstacles(0)) for result in results)


def test_a_crate_is_remembered_below_the_picture_while_the_vehicle_stands():
    world = World((replace(CRATE, along_m=10.25),), speed_mps=8, braking=Braking(0, 4))  # stops 2 m short
    points = forecasts(world, 30, unseen, (0,))[-1].obstacles(1)
    assert len(points) >= 8
    assert np.median(points, 0)[::2] == pytest.approx([-0.3, 2], abs=0.4)


def test_a_crate_that_is_taken_away_is_forgotten():
    world = World((replace(CRATE, along_m=8, colour=(0.9, 0.9, 0.9)),), speed_mps=0)
    results = forecasts(world, 10, unseen, (0,), later=(5, replace(world, boxes=())))
    assert len(results[4].obstacles(0)) > 30
    assert not len(results[-1].obstacles(0))
