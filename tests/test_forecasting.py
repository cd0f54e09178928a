"""The forecast stage on exact depth, so that its errors are its own."""

import cv2
import numpy as np
import pytest
import torch

from fdp_core import Camera
from fdp_core.drives.scene import Box, Scene, car, street, wall
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.evaluation.metrics import Truth
from fdp_core.forecasting.projection import CONTACT_DEPTH_M, draw_points
from fdp_core.forecasting.stage import ForecastStage

CAMERA = Camera(416, 128, 240, 240, 207.5, 59.5)
HORIZONS = (0.0, 0.3, 1.0)


def forecast(
    scene, frames=6, odometry=lambda frame: frame.pose, speed=None, log_error=-4.0, refine=None, spoil=lambda log: log
):
    drive, half = SyntheticDrive(scene, CAMERA, frames), SyntheticDrive(scene, CAMERA.resized(208, 64), frames)
    stage = ForecastStage(CAMERA, 80.0, torch.device("cpu"), refine)
    for frame in drive:
        log_depth = spoil(np.log(half.depth(frame.index)))
        grey, error = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY), np.full_like(log_depth, log_error)
        with torch.no_grad():
            result, _ = stage.step(frame.stamp, grey, log_depth, error, odometry(frame), speed, HORIZONS, HORIZONS)
    return result


def in_lane(points):
    return points[(np.abs(points[:, 0]) < 0.8) & (points[:, 1] > 0)]


def test_a_wall_comes_nearer_by_the_distance_driven():
    result = forecast(Scene((wall(30),), speed_mps=10))
    assert [result.depth[horizon][60, 208] for horizon in HORIZONS] == pytest.approx([25, 22, 15], rel=0.01)
    assert result.motion[1.0][:3, 3] == pytest.approx([0, 0, 10], abs=1e-6)
    assert result.depth[0.3][120, 208] == pytest.approx(1.65 * 240 / 60.5, rel=0.03)
    assert result.depth[0.3][0, 208] == np.inf


@pytest.mark.parametrize("log_error", [-3.0, 0.0])
def test_a_wall_that_would_be_passed_is_not_lost_however_doubtful(log_error):
    result = forecast(Scene((wall(13),), speed_mps=10), log_error=log_error)
    assert len(in_lane(result.obstacles(1.0))) > 300
    assert in_lane(result.obstacles(1.0))[:, 2] == pytest.approx(7.8, abs=0.25)
    assert result.depth[1.0][40:80, 150:260] == pytest.approx(CONTACT_DEPTH_M)


def test_a_low_box_and_a_pole_beside_the_path_stay_in_the_cloud():
    boxes = (Box(13.25, 0, (0.5, 1, 0.6)), Box(14.1, -2, (0.2, 0.2, 3)))
    obstacles = forecast(Scene(boxes, speed_mps=10)).obstacles(1.0)
    assert in_lane(obstacles)[:, 2].min() == pytest.approx(8, rel=0.01)
    assert np.median(obstacles[obstacles[:, 0] > 1.5][:, 2]) == pytest.approx(9, rel=0.02)


def test_nothing_shows_through_a_wall_that_has_come_close():
    assert forecast(Scene((wall(17),), speed_mps=10)).depth[1.0] == pytest.approx(2, rel=0.1)


def behind_a_car(lead_mps, **options):
    """15 m behind it at the start, and at 10 m/s."""
    return forecast(Scene(tuple(car(17.1, 0, (0.2, 0.4, 0.8), along_mps=lead_mps)), speed_mps=10), **options)


@pytest.mark.parametrize("lead_mps", [0, 2, 3.5, 5, 7, 10])
def test_a_lead_car_comes_nearer_at_the_right_rate(lead_mps, model):
    result, gap_m = behind_a_car(lead_mps, frames=5, refine=model.network.refiner), 15 - 1.4 * (10 - lead_mps)
    row = min(round(CAMERA.cy + CAMERA.fy * 1.1 / gap_m), 127)
    if gap_m > 4:  # or its boot is below the picture
        assert result.depth[1.0][row, 208] == pytest.approx(gap_m, rel=0.1)
    assert np.percentile(in_lane(result.obstacles(1.0))[:, 2], 25) - 10 == pytest.approx(gap_m, rel=0.1)


@pytest.mark.parametrize(("speed_mps", "left_mps"), [(0, 3), (8, -5), (5, 1.5)])
def test_crossing_traffic_goes_on_crossing(speed_mps, left_mps):
    scene = Scene(tuple(car(15 + speed_mps / 2, -left_mps, (0.7, 0.3, 0.2), left_mps=left_mps)), speed_mps=speed_mps)
    result = forecast(scene)
    moved = result.obstacles(1.0) - result.obstacles(0.0)
    assert np.median(moved[:, 0]) == pytest.approx(-left_mps, rel=0.15)
    assert np.median(moved[:, 2]) == pytest.approx(0, abs=1)


def test_a_car_that_reverses_towards_a_standing_vehicle_comes_nearer():
    result = forecast(Scene(tuple(car(10.1, 0, (0.2, 0.4, 0.8), along_mps=-2)), speed_mps=0))
    assert np.percentile(in_lane(result.obstacles(1.0))[:, 2], 25) == pytest.approx(5, rel=0.1)


def test_nothing_shows_through_the_side_of_a_lorry_that_is_being_passed():
    camera = CAMERA.resized(208, 64)
    rays = torch.from_numpy(camera.rays()).permute(2, 0, 1)
    side_m = 2.5 / rays[0]  # 2.5 m to the right, from 6 to 20 m ahead
    present_m = torch.where((side_m > 6) & (side_m < 20), side_m, 70)
    moved = rays * present_m - torch.tensor([0, 0, 5.0]).view(3, 1, 1)
    depth_m = draw_points(moved[None], present_m, torch.zeros_like(present_m), camera)[0][0, 0]
    alongside = (side_m > 4.5) & (side_m < 12)
    assert (depth_m / side_m)[alongside].numpy() == pytest.approx(1, abs=0.15)


def test_parallax_mends_what_the_network_gets_wrong():
    def spoil(log_depth):
        return log_depth + np.where(np.arange(208) < 104, 0.3, -0.2).astype(np.float32)

    scene = street(seed=3, duration_s=3)
    result, truth = forecast(scene, log_error=-2, spoil=spoil), Truth(SyntheticDrive(scene, CAMERA).depth(5), CAMERA)
    assert truth.abs_rel(result.depth[0.0]) < 0.13  # it was given 0.26


def test_parallax_without_odometry_leaves_the_doubt_about_far_things():
    scene = street(seed=3, duration_s=3)
    measured, unmeasured = forecast(scene, log_error=-2), forecast(scene, odometry=lambda _: None, log_error=-2)
    far = (measured.depth[0.0] > 25) & (measured.depth[0.0] < 50)
    shares = [np.nanmedian(result.uncertainty[0.0][far] / result.depth[0.0][far]) for result in (measured, unmeasured)]
    assert shares[1] > 1.5 * shares[0]


def test_parallax_never_puts_a_slower_car_farther():
    assert behind_a_car(3, log_error=-1).depth[0.0][82, 208] == pytest.approx(11.5, rel=0.03)


def test_no_refiner_can_move_a_wall_out_of_the_path():
    def reckless(drawn):
        return torch.full_like(drawn.log_depth, 4.0), torch.zeros_like(drawn.log_depth)

    assert forecast(Scene((wall(20),), speed_mps=10), refine=reckless).depth[1.0][70, 208] == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("gap_m", [6, 15, 25, 32, 40])
def test_a_standing_car_is_never_taken_for_traffic(gap_m):
    result = forecast(Scene(tuple(car(gap_m + 7.1, 0, (0.2, 0.4, 0.8))), speed_mps=10))
    assert np.array_equal(result.obstacles(1.0), result.obstacles(0.0))


@pytest.mark.parametrize("pitch", [0, 0.1, -0.05])
def test_an_empty_road_has_points_and_no_obstacles(pitch):
    result = forecast(Scene(camera_pitch=pitch), frames=2)
    assert len(result.points(0.3)) > 3000
    assert len(result.obstacles(0.3)) == 0


@pytest.mark.parametrize("source", ["odometry", "speed", "images"])
def test_a_street_forecast_is_far_better_than_a_copy(source):
    scene = street(seed=3, duration_s=3)
    result = forecast(
        scene,
        odometry=lambda frame: frame.pose if source == "odometry" else None,
        speed=scene.speed_mps if source == "speed" else None,
    )
    assert result.motion_source == source
    assert result.motion[0.3][2, 3] == pytest.approx(0.3 * scene.speed_mps, rel=0.05)
    truth = Truth(SyntheticDrive(scene, CAMERA).depth(8), CAMERA)
    assert truth.abs_rel(result.depth[0.3]) < 0.6 * truth.abs_rel(result.depth[0.0])
    assert np.median(result.uncertainty[1.0][80:]) > np.median(result.uncertainty[0.0][80:])


def test_a_jump_in_odometry_is_not_taken_for_speed():
    def jumping(frame):
        pose = frame.pose.copy()
        pose[1, 3] += 3 * (frame.index == 5)
        return pose

    scene = street(seed=3, duration_s=3)
    result = forecast(scene, odometry=jumping)
    assert result.motion_source == "images"
    assert np.linalg.norm(result.motion[1.0][:3, 3]) == pytest.approx(scene.speed_mps, rel=0.1)
