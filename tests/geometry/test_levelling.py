from dataclasses import dataclass, replace

import numpy as np
import pytest

from fdp_core import Camera
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import World
from fdp_core.evaluation.metrics import Truth
from fdp_core.geometry.levelling import Levelling, level_camera, levelling_rotation
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, base_from_mounted_camera, exp_twist, invert
from tests.driving import drive, quiet_street, rendered

CAMERA = Camera(320, 200, 220, 220, 159.5, 99.5)


@pytest.mark.parametrize("seed", range(6))
def test_a_level_depth_image_of_a_plane_comes_back_as_the_cameras_own(seed):
    roll, pitch = np.random.default_rng(seed).uniform((-np.pi, 0.16), (np.pi, 0.25))
    base_from_optical = base_from_mounted_camera([0, 0, 0, roll, pitch, 0])[:3, :3]
    rotation = levelling_rotation(-base_from_optical[2])
    assert base_from_optical @ rotation == pytest.approx(base_from_mounted_camera([0] * 6)[:3, :3])
    level = level_camera(CAMERA, rotation)
    depth_m = Levelling(CAMERA, level, rotation)(np.full((level.height, level.width), 10, np.float32))
    assert depth_m == pytest.approx(10 / (CAMERA.rays() @ base_from_optical[0]), rel=1e-5)


@dataclass(frozen=True)
class Rolled(World):
    roll: float = 0.0

    def world_from_camera(self, time_s):
        return super().world_from_camera(time_s) @ exp_twist(np.array([0, 0, 0, 0, 0, self.roll]))


@pytest.mark.parametrize(
    ("roll_deg", "pitch_deg", "given"),
    [
        (180, 0, "mount"),
        (90, 0, "mount"),
        (20, 0, "mount"),
        (0, 30, "mount"),
        (0, 13, "pose"),
        (0, 30, "pose"),
        (0, 20, ""),
    ],
)
def test_a_tilted_camera_forecasts_as_a_level_one_does(model, roll_deg, pitch_deg, given):
    roll, pitch = np.radians([roll_deg, pitch_deg])
    synthetic = SyntheticDrive(Rolled(**vars(quiet_street(camera_pitch=pitch)), roll=roll), CAMERA, 12)
    frames = [frame if given else replace(frame, pose=None) for frame in synthetic]
    forecast = drive(model, frames, mount=(0, 0, 1.65, roll, pitch, 0) if given == "mount" else None)[1][-1]
    assert forecast.warnings == ()
    assert Truth(synthetic.depth(11), CAMERA).abs_rel(forecast.depth[0]) < 0.13
    now, later = (synthetic.world.world_from_camera(time_s) for time_s in (1.1, 2.1))
    assert forecast.motion[1][:3, 3] == pytest.approx((invert(now) @ later)[:3, 3], abs=0.05 if given else 1.5)
    ahead, left, _ = (forecast.obstacles(0) @ now[:3, :3].T).T
    assert ((np.abs(left) < 1) & (ahead < 25)).sum() < 10


def test_a_mount_that_is_wrong_about_the_direction_does_not_turn_the_pictures(model):
    """As when the optical axes are applied twice."""
    mount, frames = BODY_FROM_OPTICAL @ BODY_FROM_OPTICAL, rendered(quiet_street())
    wrong = [replace(frame, pose=frame.pose @ BODY_FROM_OPTICAL) for frame in frames]
    forecast = drive(model, wrong, mount=mount)[1][-1]
    assert "another direction" in forecast.warnings[0]
    assert (
        Truth(SyntheticDrive(quiet_street(), frames[0].camera).depth(11), frames[0].camera).abs_rel(forecast.depth[0])
        < 0.13
    )
    assert forecast.motion[1][:3, 3] == pytest.approx([0, 0, 10], abs=1.5)
