"""Scenes and forecasts from exact depth, so that their errors are their own."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
import torch

from fdp_core import Camera, Plan, Vehicle
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import Box, World, car, street, wall
from fdp_core.evaluation.metrics import Truth
from fdp_core.forecasting.depth_images import DepthImages
from fdp_core.forecasting.forecast import Basis, Forecast
from fdp_core.forecasting.grounding import Grounding
from fdp_core.forecasting.settings import ImageSettings
from fdp_core.geometry.drawing import CONTACT_DEPTH_M
from fdp_core.geometry.road import height_m
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import PresentDepth
from fdp_core.perception.builder import SceneBuilder
from fdp_core.perception.health import Health
from fdp_core.perception.settings import PerceptionSettings

CAMERA = Camera(416, 128, 240, 240, 207.5, 59.5)
HORIZONS = (0.0, 0.3, 1.0)


def forecast(
    world, frames=6, odometry=lambda frame: frame.pose, speed=None, log_error=-4.0, refine=None, spoil=lambda log: log
):
    drive, half = SyntheticDrive(world, CAMERA, frames), SyntheticDrive(world, CAMERA.halved(), frames)
    builder = SceneBuilder(CAMERA, 80.0, PerceptionSettings())
    for frame in drive:
        log_depth = spoil(np.log(half.depth(frame.index)))
        given = FrameInput(frame.rgb, CAMERA, frame.stamp, odometry(frame), speed)
        scene, _ = builder.step(given, PresentDepth(log_depth, np.full_like(log_depth, log_error)), Health())
    return forecast_of(scene, refine)


def forecast_of(scene, refine=None):
    draw = DepthImages(CAMERA, torch.device("cpu"), refine, ImageSettings())
    return Forecast.of(Basis(*Grounding().step(scene, Vehicle()), draw, None), HORIZONS, HORIZONS)


def in_lane(points):
    return points[(np.abs(points[:, 0]) < 0.8) & (points[:, 1] > 0)]


def test_a_wall_comes_nearer_by_the_distance_driven():
    result = forecast(World((wall(30),), speed_mps=10))
    assert [result.depth[horizon][60, 208] for horizon in HORIZONS] == pytest.approx([25, 22, 15], rel=0.01)
    assert result.motion[1.0][:3, 3] == pytest.approx([0, 0, 10], abs=1e-6)
    assert result.depth[0.3][120, 208] == pytest.approx(1.65 * 240 / 60.5, rel=0.03)
    assert result.depth[0.3][0, 208] == np.inf


@pytest.mark.parametrize("log_error", [-3.0, 0.0])
def test_a_wall_that_would_be_passed_is_not_lost_however_uncertain(log_error):
    result = forecast(World((wall(13),), speed_mps=10), log_error=log_error)
    assert len(in_lane(result.obstacles(1.0))) > 300
    assert in_lane(result.obstacles(1.0))[:, 2] == pytest.approx(7.8, abs=0.25)
    assert result.depth[1.0][40:80, 150:260] == pytest.approx(CONTACT_DEPTH_M)


def test_a_low_box_and_a_pole_beside_the_path_stay_in_the_cloud():
    boxes = (Box(13.25, 0, (0.5, 1, 0.6)), Box(14.1, -2, (0.2, 0.2, 3)))
    obstacles = forecast(World(boxes, speed_mps=10)).obstacles(1.0)
    assert in_lane(obstacles)[:, 2].min() == pytest.approx(8, rel=0.01)
    assert np.median(obstacles[obstacles[:, 0] > 1.5][:, 2]) == pytest.approx(9, rel=0.02)


def test_nothing_shows_through_a_wall_that_has_come_close():
    assert forecast(World((wall(17),), speed_mps=10)).depth[1.0] == pytest.approx(2, rel=0.1)


def behind_a_car(lead_mps, **options):
    """15 m behind it at the start, and at 10 m/s."""
    return forecast(World(tuple(car(17.1, 0, (0.2, 0.4, 0.8), along_mps=lead_mps)), speed_mps=10), **options)


@pytest.mark.parametrize("lead_mps", [0, 2, 3.5, 5, 7, 10])
def test_a_lead_car_comes_nearer_at_the_right_rate(lead_mps, model):
    result, gap_m = behind_a_car(lead_mps, frames=5, refine=model.network.refiner), 15 - 1.4 * (10 - lead_mps)
    row = min(round(CAMERA.cy + CAMERA.fy * 1.1 / gap_m), 127)
    if gap_m > 4:  # or its boot is below the picture
        assert result.depth[1.0][row, 208] == pytest.approx(gap_m, rel=0.1)
    assert np.percentile(in_lane(result.obstacles(1.0))[:, 2], 25) - 10 == pytest.approx(gap_m, rel=0.1)


@dataclass(frozen=True)
class Braking(World):
    """The vehicle slows down by 4 m/s each second."""

    def world_from_camera(self, time_s):
        return super().world_from_camera(time_s - 2 * time_s**2 / self.speed_mps)


def test_a_steady_lead_car_keeps_its_own_speed_while_we_brake():
    result = forecast(Braking(tuple(car(14.1, 0, (0.2, 0.4, 0.8), along_mps=6)), speed_mps=12), frames=8)
    assert result.scene.ego.acceleration_mps2 == pytest.approx(-4, abs=0.2)
    moved = result.obstacles(1.0) - result.obstacles(0.0)
    assert np.median(moved, 0) == pytest.approx([0, 0, 6], abs=0.5)  # as a share of our own travel, it would be 4.8 m


def test_a_lead_car_does_not_take_our_turn():
    scene = behind_a_car(10).scene
    swerving = replace(scene, ego=replace(scene.ego, yaw_rate_rad_s=0.4))
    result = forecast_of(swerving)
    assert result.motion[1.0][0, 3] > 1.5
    assert np.median(result.obstacles(1.0) - result.obstacles(0.0), 0) == pytest.approx([0, 0, 10], abs=0.3)


@pytest.mark.parametrize(("speed_mps", "left_mps"), [(0, 3), (8, -5), (5, 1.5)])
def test_crossing_traffic_goes_on_crossing(speed_mps, left_mps):
    world = World(tuple(car(15 + speed_mps / 2, -left_mps, (0.7, 0.3, 0.2), left_mps=left_mps)), speed_mps=speed_mps)
    result = forecast(world)
    moved = result.obstacles(1.0) - result.obstacles(0.0)
    assert np.median(moved[:, 0]) == pytest.approx(-left_mps, rel=0.15)
    assert np.median(moved[:, 2]) == pytest.approx(0, abs=1)


def test_a_car_that_reverses_towards_a_standing_vehicle_comes_nearer():
    result = forecast(World(tuple(car(10.1, 0, (0.2, 0.4, 0.8), along_mps=-2)), speed_mps=0))
    assert np.percentile(in_lane(result.obstacles(1.0))[:, 2], 25) == pytest.approx(5, rel=0.1)


def test_parallax_mends_what_the_network_gets_wrong():
    def spoil(log_depth):
        return log_depth + np.where(np.arange(208) < 104, 0.3, -0.2).astype(np.float32)

    world = street(seed=3, duration_s=3)
    result, truth = forecast(world, log_error=-2, spoil=spoil), Truth(SyntheticDrive(world, CAMERA).depth(5), CAMERA)
    assert truth.abs_rel(result.depth[0.0]) < 0.13  # it was given 0.26


def test_parallax_without_odometry_leaves_far_things_uncertain():
    world = street(seed=3, duration_s=3)
    measured, unmeasured = forecast(world, log_error=-2), forecast(world, odometry=lambda _: None, log_error=-2)
    far = (measured.depth[0.0] > 25) & (measured.depth[0.0] < 50)
    shares = [np.nanmedian(result.uncertainty[0.0][far] / result.depth[0.0][far]) for result in (measured, unmeasured)]
    assert shares[1] > 1.5 * shares[0]


def test_parallax_never_puts_a_slower_car_farther():
    assert behind_a_car(3, log_error=-1).depth[0.0][82, 208] == pytest.approx(11.5, rel=0.03)


def test_no_refiner_can_move_a_wall_out_of_the_path():
    def reckless(drawn):
        return torch.full_like(drawn.log_depth, 4.0), torch.zeros_like(drawn.log_depth)

    assert forecast(World((wall(20),), speed_mps=10), refine=reckless).depth[1.0][70, 208] == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("gap_m", [6, 15, 25, 32, 40])
def test_a_standing_car_is_never_taken_for_traffic(gap_m):
    result = forecast(World(tuple(car(gap_m + 7.1, 0, (0.2, 0.4, 0.8))), speed_mps=10))
    assert np.array_equal(result.obstacles(1.0), result.obstacles(0.0))


@pytest.mark.parametrize("pitch", [0, 0.1, -0.05])
def test_an_empty_road_has_points_and_no_obstacles(pitch):
    result = forecast(World(camera_pitch=pitch), frames=2)
    assert len(result.points(0.3)) > 3000
    assert len(result.obstacles(0.3)) == 0


@pytest.mark.parametrize("source", ["odometry", "speed", "images"])
def test_a_street_forecast_is_far_better_than_a_copy(source):
    world = street(seed=3, duration_s=3)
    result = forecast(
        world,
        odometry=lambda frame: frame.pose if source == "odometry" else None,
        speed=world.speed_mps if source == "speed" else None,
    )
    assert result.motion_source == source
    assert result.motion[0.3][2, 3] == pytest.approx(0.3 * world.speed_mps, rel=0.05)
    truth = Truth(SyntheticDrive(world, CAMERA).depth(8), CAMERA)
    assert truth.abs_rel(result.depth[0.3]) < 0.6 * truth.abs_rel(result.depth[0.0])
    assert np.median(result.uncertainty[1.0][80:]) > np.median(result.uncertainty[0.0][80:])


def test_a_jump_in_odometry_is_not_taken_for_speed():
    def jumping(frame):
        pose = frame.pose.copy()
        pose[1, 3] += 3 * (frame.index == 5)
        return pose

    world = street(seed=3, duration_s=3)
    result = forecast(world, odometry=jumping)
    assert result.motion_source == "images"
    assert np.linalg.norm(result.motion[1.0][:3, 3]) == pytest.approx(world.speed_mps, rel=0.1)


@pytest.mark.parametrize(
    "boxes", [car(15.1, 0, (0.2, 0.4, 0.8)), [Box(13.15, 0, (0.3, 0.5, 1.7))]], ids=["car", "person"]
)
def test_what_the_vehicle_would_have_hit_stays_in_the_image(boxes):
    """It stands 8 m ahead, and the vehicle drives 10 m."""
    result = forecast(World(tuple(boxes), speed_mps=10))
    assert result.depth[1.0][50:90, 204:212] == pytest.approx(CONTACT_DEPTH_M)
    assert result.depth[0.3][105, 208] == pytest.approx(5, rel=0.05)


@pytest.mark.parametrize(
    "world",
    [
        World(tuple(car(15.1, 2.3, (0.2, 0.4, 0.8))), speed_mps=10),
        World(tuple(car(15.1, -2.3, (0.2, 0.4, 0.8))), speed_mps=10, curvature=0.03),
        World(tuple(car(10.1, 0, (0.2, 0.4, 0.8), along_mps=10)), speed_mps=10),
    ],
    ids=["parked", "parked in a bend", "driving ahead"],
)
def test_what_is_passed_or_followed_is_not_hit(world):
    assert forecast(world).depth[1.0][:, 170:246].min() > 4


def test_a_box_that_parallax_finds_on_the_road_is_an_obstacle():
    """The network is made to see the empty road where it stands."""
    road = np.log(SyntheticDrive(World(), CAMERA.halved(), 1).depth(0))
    result = forecast(
        World((Box(13.5, 0, (1, 2, 0.9), kind="building"),), speed_mps=10), spoil=lambda _: road, log_error=-1
    )
    surfaces, plane = result.scene.surfaces, result.scene.road.plane
    measured = (height_m(surfaces.points, plane) > 0.35) & (np.abs(surfaces.points[0]) < 0.8) & (surfaces.depth_m < 15)
    assert not result.scene.road.mask[measured].any()
    # Behind its face, the road's slope remains as a tail.
    face = measured & (surfaces.depth_m < surfaces.depth_m[measured].min() + 1)
    assert len(in_lane(result.obstacles(0.0))) >= face.sum() > 10


def test_no_points_are_strung_between_a_blurred_edge_and_what_lies_behind():
    def blurred(log_depth):
        return cv2.blur(np.minimum(log_depth, 6), (5, 1))

    world = World((Box(8.5, 0, (1, 1.6, 1.4)), Box(9, -3, (0.2, 0.2, 2.5)), wall(25)), speed_mps=0)
    result = forecast(world, 1, spoil=blurred)
    (x, _, z), (before_x, _, before_z) = result.obstacles(0).T, result.scene.surfaces.points[:, ~result.scene.road.mask]
    between, before = (((z > 9) & (z < 24) & (np.abs(x / z) < 0.2)).sum() for x, z in ((x, z), (before_x, before_z)))
    assert between < before / 4
    assert ((np.abs(x / z - 1 / 3) < 0.03) & (z < 20)).sum() > 30  # the pole, which the blur has put too far


def test_along_a_plan_the_images_and_poses_follow_that_plan():
    result = forecast(World((wall(30),), speed_mps=10))
    slower, turning = result.along(Plan.arc(4)), result.along(Plan.arc(10, 0.02))
    assert [slower.depth[horizon][60, 208] for horizon in HORIZONS] == pytest.approx([25, 23.8, 21], rel=0.01)
    ahead_m, left_m = 50 * np.sin(0.2), 50 * (1 - np.cos(0.2))
    assert turning.motion[1.0][:3:2, 3] == pytest.approx([-left_m, ahead_m], abs=0.01)
    assert turning.depth[1.0][60, 208] == pytest.approx((25 - ahead_m) / np.cos(0.2), rel=0.01)
    assert np.array_equal(slower.obstacles(0), result.obstacles(0))
    assert result.depth[1.0][60, 208] == pytest.approx(15, rel=0.01)
    with pytest.raises(ValueError, match=r"ends after 0\.5 s, before the horizon of 1 s"):
        result.along(Plan.arc(4, duration_s=0.5))
