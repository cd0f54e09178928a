import numpy as np
import pytest

from fdp_core import Camera
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import street
from fdp_core.geometry.poses import exp_twist, invert
from fdp_core.geometry.settings import TrackingSettings
from fdp_core.geometry.triangulation import Tracks, refine_pose, triangulate
from fdp_core.networks.inputs import FrameInput
from fdp_core.perception.tracking import estimate_motion, track

SETTINGS = TrackingSettings()


def test_motion_from_points_ignores_traffic_and_refuses_noise():
    rng = np.random.default_rng(0)
    points = rng.uniform((-8, -2, 6), (8, 2, 30), (200, 3))
    truth = exp_twist(np.array([0.05, 0, 1, 0.004, 0.03, 0]))
    earlier = points @ truth[:3, :3].T + truth[:3, 3]
    earlier[:40] = points[:40]
    tracks = Tracks(None, points / points[:, 2:], earlier[:, :2] / earlier[:, 2:], points[:, 2])
    assert estimate_motion(tracks, np.ones(200), 240, np.eye(4), SETTINGS) == pytest.approx(truth, abs=0.02)
    assert (
        estimate_motion(tracks._replace(earlier=rng.uniform(-1, 1, (200, 2))), np.ones(200), 240, np.eye(4), SETTINGS)
        is None
    )


def test_parallax_finds_true_metres_from_a_wrong_guess():
    camera = Camera(416, 128, 240, 240, 207.5, 59.5)
    drive = SyntheticDrive(street(seed=2), camera)
    earlier, now, truth = drive.frame(0), drive.frame(1), drive.depth(1)
    pose = exp_twist(np.array([0, 0, 0, 0.003, -0.002, 0.002])) @ invert(earlier.pose) @ now.pose
    tracks = track(
        FrameInput(now.rgb, camera),
        FrameInput(earlier.rgb, camera).grey,
        1.3 * np.minimum(truth[::2, ::2], 500),
        pose,
        SETTINGS,
    )
    pixels, depth_m, *_ = triangulate(
        tracks, refine_pose(tracks, pose, camera.focal, SETTINGS), camera.focal, SETTINGS
    ).precise(SETTINGS)
    assert len(pixels) > 200
    assert np.median(np.abs(depth_m / truth[pixels[:, 1], pixels[:, 0]] - 1)) < 0.05
