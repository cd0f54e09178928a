import math
from dataclasses import replace

import numpy as np
import pytest

from fdp_core import InputError, Plan, Rig, UnusableFrameError
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import car
from fdp_core.evaluation.metrics import Truth
from fdp_core.forecasting.grids import Grid
from tests.driving import CAMERA, quiet_street

STREET = quiet_street(*car(22.1, 0, (0.2, 0.4, 0.8)), speed_mps=8.0)
WORLDS = {
    "left": replace(STREET, camera_yaw=math.pi / 2, camera_place_m=(1, 0.8)),
    "front": replace(STREET, camera_place_m=(2, 0)),
    "second": replace(STREET, camera_yaw=0.3, camera_place_m=(2, -0.5)),
}
DRIVES = {name: SyntheticDrive(world, CAMERA, 100, 20) for name, world in WORLDS.items()}


def rig_of(model, *names, **options):
    return Rig({name: (CAMERA, WORLDS[name].mount) for name in names}, model=model, device="cpu", **options)


def step(rig, name, index, odometry=True, images_for=(), **changes):
    """`index` counts at 20 Hz."""
    frame = replace(DRIVES[name].frame(index), **changes)
    return rig.step(
        name, frame.rgb, frame.stamp, STREET.world_from_road(0.4 * index) if odometry else None, images_for=images_for
    )


def test_cameras_that_take_turns_give_one_answer_and_outlive_each_other(model):
    rig = rig_of(model, "left", "front", "second", horizons=[0, 1])
    with pytest.raises(UnusableFrameError, match="no frame has come"):
        rig.grid(0)
    for index in range(0, 16, 2):
        step(rig, "front", index), step(rig, "second", index + 1), step(rig, "left", index + 1)
    gap_m = 20 - 8 * 0.75
    (clearance,) = rig.check([Plan.arc(8)])
    assert (rig.stamp, rig.faults) == (0.75, {})
    assert clearance.contact_m == pytest.approx(gap_m - 3.7, abs=1.2)
    (ahead,) = [each for each in rig.objects if abs(each.position_m[1]) < 1.5 and 0 < each.position_m[0] < 25]
    assert clearance.object is ahead
    assert ahead.position_m == pytest.approx([gap_m + 2.1, 0, 0.8], abs=1.5)

    def seen_on_the_left():
        return (rig.grid(0).at(*np.mgrid[-3:3:0.2, 3:12:0.2]) == Grid.FREE).mean()

    assert seen_on_the_left() > 0.05
    step(rig, "left", 17, rgb=np.zeros((128, 416, 3), np.uint8))
    assert (list(rig.faults), seen_on_the_left()) == (["left"], 0)
    for index in range(17, 30, 2):
        step(rig, "second", index)
    assert rig.faults.keys() == {"front", "left"}
    assert rig.check([Plan.arc(8)])[0].contact_m == pytest.approx(20 - 8 * 1.45 - 3.7, abs=1)
    step(rig, "front", 30, stamp=1000.0), step(rig, "second", 31)
    assert "second" not in rig.faults
    rig.close()


def test_a_side_camera_forecasts_by_what_the_front_one_sees(model):
    alone, together, errors = (
        rig_of(model, "left", horizons=[0, 1]),
        rig_of(model, "front", "left", horizons=[0, 1]),
        [],
    )
    for index in range(0, 30, 2):
        step(together, "front", index)
        forecasts = [step(rig, "left", index, images_for=[1] * (index > 8)) for rig in (alone, together)]
        if index > 8:
            errors.append(
                [Truth(DRIVES["left"].depth(index + 20), CAMERA).abs_rel(each.depth[1]) for each in forecasts]
            )
    assert np.mean(errors, 0)[1] < 0.8 * np.mean(errors, 0)[0]


def test_without_odometry_the_front_cameras_motion_serves_the_others(model):
    rig = rig_of(model, "left", "front", horizons=[1])
    for index in range(0, 16, 2):
        front, left = step(rig, "front", index, odometry=False), step(rig, "left", index + 1, odometry=False)
    assert left.motion[1][0, 3] == pytest.approx(front.motion[1][2, 3], abs=0.05)
    assert left.scene.ego.velocity_mps == pytest.approx([8, 0, 0], abs=1.2)


def test_the_cameras_share_all_that_does_not_adapt(model):
    first, second = (
        each._runtime._network for each in rig_of(model, "left", "front", runtime="torch").forecasters.values()
    )
    assert first.encoder is second.encoder
    assert first.decoder.head.weight.data_ptr() != second.decoder.head.weight.data_ptr()
    first, second = (each._runtime for each in rig_of(model, "left", "front").forecasters.values())
    assert first._frozen is second._frozen


def test_what_a_rig_cannot_use_is_named(model):
    with pytest.raises(InputError, match="1 to 8 cameras"):
        Rig({})
    rig = Rig({"front": (CAMERA, WORLDS["front"].mount), "left": (CAMERA, None)}, model=model)
    for name, cause in (("left", "left has no mount"), ("second", "no camera 'second', but front, left")):
        with pytest.raises(InputError, match=cause):
            step(rig, name, 0)
