import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest

from fdp_core import InputError
from fdp_core.geometry.poses import exp_twist, invert
from fdp_core.messages.building import MessageBuilder
from fdp_core.messages.paths import GivenPath

BUILD = MessageBuilder(lambda _, **fields: Fields(**fields))


def path(places, stamps=None, yaw=0.0):
    def pose(x, y):
        return Fields(
            position=Fields(x=x, y=y, z=0), orientation=Fields(x=0, y=0, z=math.sin(yaw / 2), w=math.cos(yaw / 2))
        )

    headers = [BUILD.header(BUILD.time(stamp), "") for stamp in stamps or [0] * len(places)]
    poses = [Fields(header=header, pose=pose(*place)) for header, place in zip(headers, places, strict=True)]
    return GivenPath(Fields(header=BUILD.header(BUILD.time(100), "map"), poses=poses))


def test_a_path_with_no_times_or_orientations_is_driven_from_the_nearest_place_to_its_end():
    northwards = path([(5, y) for y in range(20)])
    map_from_vehicle = exp_twist(np.array([5.2, 12.5, 0, 0, 0, 0])) @ exp_twist(np.array([0, 0, 0, 0, 0, math.pi / 2]))
    times_s, poses = northwards.ahead(100, invert(map_from_vehicle), 4.0)
    assert poses[[0, 20, 40]] == pytest.approx(np.array([(0, 0.2, 0), (4, 0.2, 0), (6.5, 0.2, 0)]), abs=1e-9)
    assert times_s[20] == 1


def test_a_path_that_leads_back_is_reversed_along():
    assert path([(0, 0), (-5, 0)]).ahead(100, np.eye(4), 1.0)[1][20] @ (1, 1, 0) == pytest.approx(-1)
    assert np.cos(path([(0, 0), (-5, 0)]).ahead(100, np.eye(4), 1.0)[1][:, 2]) == pytest.approx(1)


def test_stamps_give_the_timing_and_a_short_path_goes_on():
    poses = path([(0, 0), (5, 0), (7, 0)], [100, 100.5, 101], yaw=0.1).ahead(100.25, np.eye(4), None)[1]
    assert poses[[0, 15, 40]] == pytest.approx(np.array([(2.5, 0, 0.1), (7, 0, 0.1), (12, 0, 0.1)]))


@pytest.mark.parametrize(
    ("places", "stamps", "speed_mps", "cause"),
    [
        ([(0, 0), (math.nan, 0)], None, 1, "finite"),
        ([(0, 0), (1, 0), (2, 0)], [100, 101, 100.5], 1, "must rise"),
        ([(0, 0), (1, 0)], [98, 99], 1, "for -2.0 to -1.0 s from now"),
        ([(0, 5), (9, 5)], None, 1, "more than 2 m from"),
        ([(0, 0), (9, 0)], None, None, "speed is not known"),
    ],
)
def test_a_path_that_cannot_be_followed_is_refused(places, stamps, speed_mps, cause):
    with pytest.raises(InputError, match=cause):
        path(places, stamps).ahead(100, np.eye(4), speed_mps)
