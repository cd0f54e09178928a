"""Faults on a vehicle. In each, the node names the cause, and recovers by itself."""

import errno
import os
import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image, PointCloud2
from std_srvs.srv import Trigger

from fdp_core.adaptation import rounds
from fdp_core.adaptation.inner_loop import Learner
from fdp_core.geometry.poses import exp_twist
from fdp_ros.messages import BUILD, depth_from_message
from fdp_ros.replay import Player
from tests.driving import painted


class Vehicle:
    """Drives the street again and again, while its clock and its odometry go on."""

    def __init__(self, bench, street, *parameters):
        self.bench, self.node = bench, bench.host("use_sim_time:=true", "horizons:=[1.0]", *parameters)
        self.player, self.frames, self.index, self.offset_s = Player(bench.node), list(street), 0, 100.0
        self.depths = bench.listen(Image, "future_depth/in_1000ms/depth")
        self.clouds = bench.listen(PointCloud2, "future_depth/in_1000ms/obstacles")
        self.recovers()

    def next(self):
        self.index += 1
        pose = exp_twist(np.array([0, 0, 0.88 * self.index, 0, 0, 0]))
        return replace(self.frames[self.index % len(self.frames)], pose=pose), self.offset_s + self.index / 10

    def send(self, spoil=lambda frame: frame):
        frame, stamp = self.next()
        self.player.publish(spoil(frame), stamp)

    def names(self, cause, each_time=None):
        self.bench.until(lambda: cause in self.bench.status()["message"], each_time or self.send)

    def recovers(self):
        self.clouds.clear()
        well = {"message": "forecasting", "odometry": "odometry"}.items()
        self.bench.until(lambda: self.clouds and well <= self.bench.status().items(), self.send)
        assert not np.isnan(depth_from_message(self.depths[-1])).any()


@pytest.fixture
def vehicle(bench, street):
    return Vehicle(bench, street)


def test_the_camera_stops_and_returns(vehicle):
    vehicle.names("the camera is silent", vehicle.next)
    vehicle.recovers()


@pytest.mark.parametrize("cause", ["frozen", "black", "out of focus"])
def test_a_bad_picture_gives_unknown_depth_and_no_cloud(vehicle, cause):
    def spoil(frame):
        clock = cv2.putText(vehicle.frames[0].rgb.copy(), str(vehicle.index), (4, 20), 0, 0.6, (255, 255, 255))
        pictures = {"frozen": clock, "black": 0 * frame.rgb, "out of focus": cv2.GaussianBlur(frame.rgb, (0, 0), 7)}
        return replace(frame, rgb=pictures[cause])

    def send():
        vehicle.send(spoil)

    vehicle.names(cause, send)
    count = len(vehicle.depths)
    vehicle.bench.until(lambda: len(vehicle.depths) > count + 3, send)
    assert np.isnan(depth_from_message(vehicle.depths[-1])).all()
    assert vehicle.clouds[-1].header.stamp != vehicle.depths[-2].header.stamp
    vehicle.recovers()


def test_odometry_stops_jumps_or_holds_nan(vehicle):
    vehicle.names("odometry has stopped", lambda: vehicle.send(lambda frame: replace(frame, pose=None)))
    aside = exp_twist(np.array([30.0, 0, 0, 0, 0, 0]))
    jumping = lambda frame: replace(frame, pose=frame.pose @ aside) if vehicle.index % 5 == 0 else frame  # noqa: E731
    vehicle.names("odometry jumped", lambda: vehicle.send(jumping))
    broken, publisher = Odometry(child_frame_id="base_link"), vehicle.bench.node.create_publisher(Odometry, "odom", 5)
    broken.pose.pose.position.x = float("nan")
    vehicle.names("a finite position", lambda: (publisher.publish(broken), vehicle.send()))
    vehicle.recovers()


def test_a_speed_in_kilometres_an_hour_is_not_believed(vehicle):
    def send():
        vehicle.send(lambda frame: replace(frame, pose=None, speed=3.6 * 8.8))

    poses = vehicle.bench.listen(PoseStamped, "future_depth/in_1000ms/pose")
    vehicle.names("odometry is too fast", send)
    poses.clear()
    vehicle.bench.until(lambda: len(poses) >= 15, send)
    assert np.median([pose.pose.position.z for pose in poses]) == pytest.approx(8.8, rel=0.2)
    vehicle.recovers()


def test_mud_on_the_way_ahead_is_unknown(vehicle):
    alpha = cv2.ellipse(np.zeros((200, 640), np.float32), (330, 110), (80, 52), 0, 0, 360, 1, -1)
    vehicle.names(
        "way ahead is hidden",
        lambda: vehicle.send(lambda frame: painted([frame], cv2.GaussianBlur(alpha, (0, 0), 6), (70, 50, 30))[0]),
    )
    assert any(np.isnan(depth_from_message(image)[70, 214]) for image in vehicle.depths)
    vehicle.recovers()


@pytest.mark.parametrize("jump_s", [-50, 3600])
def test_the_clock_jumps(vehicle, jump_s):
    vehicle.offset_s += jump_s
    vehicle.names(f"the stamps jumped by {'+' if jump_s > 0 else '-'}")
    vehicle.recovers()


def test_a_forecast_older_than_its_horizon_is_reported(vehicle):
    vehicle.node.set_parameters([Parameter("adapt", value=False)])
    clock = vehicle.player._clock
    publish, clock.publish = clock.publish, lambda now: publish(type(now)(clock=BUILD.time(now.clock.sec + 3)))
    vehicle.names("old when published")
    clock.publish = publish
    vehicle.recovers()


def test_images_lost_in_transport_are_counted(vehicle):
    vehicle.names("lost in transport", lambda: (vehicle.player.publish_context(*vehicle.next()), vehicle.send()))
    assert int(vehicle.bench.status()["frames_lost"]) > 0
    vehicle.recovers()


def test_a_listener_that_never_reads_holds_nobody_up(vehicle):
    stuck = Node("stuck", namespace=vehicle.bench.namespace)
    stuck.create_subscription(Image, "future_depth/in_1000ms/depth", print, 1)
    count = len(vehicle.depths)
    vehicle.bench.until(lambda: len(vehicle.depths) > count + 25, vehicle.send)
    stuck.destroy_node()
    vehicle.recovers()


@pytest.mark.parametrize("cause", ["ValueError", "OutOfMemoryError", "diverged"])
def test_adaptation_fails(vehicle, monkeypatch, cause):
    def take_steps(learner, *_):
        if cause == "diverged":
            return Learner({name: parameter * np.nan for name, parameter in learner.parameters.items()})
        raise {"ValueError": ValueError, "OutOfMemoryError": torch.cuda.OutOfMemoryError}[cause]("injected")

    with monkeypatch.context() as patch:
        patch.setattr(rounds, "take_steps", take_steps)
        vehicle.names(cause)
        assert not np.isnan(depth_from_message(vehicle.depths[-1])).any()
    vehicle.recovers()
    assert int(vehicle.bench.status()["adaptation_steps"]) > 0


def test_the_disk_is_full_while_saving(bench, street, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    vehicle = Vehicle(bench, street, f"save_folder:={tmp_path}")
    monkeypatch.setattr(os, "fsync", full)
    assert not bench.call(Trigger, "save_model").success
    vehicle.names("No space left")
    assert not list(tmp_path.iterdir())
    vehicle.recovers()


def test_a_cleanup_lets_go_of_the_model(vehicle, no_collections):
    for _ in range(3):
        vehicle.recovers()
        forecaster = weakref.ref(vehicle.node._configured[0])
        vehicle.node.trigger_deactivate()
        vehicle.node.trigger_cleanup()
        assert forecaster() is None
        vehicle.node.start()
