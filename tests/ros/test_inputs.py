"""Odometry and frames as vehicles publish them, over DDS."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import rclpy
from geometry_msgs.msg import PoseStamped, TwistWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fdp_core.geometry.camera import Lens
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, base_from_mounted_camera, compose
from fdp_core.messages.clouds import decode_cloud
from fdp_core.messages.images import stamp_seconds
from fdp_ros.inputs import Inputs
from fdp_ros.messages import BUILD
from fdp_ros.parameters import NodeParameters
from fdp_ros.replay import Player
from fdp_ros.status import Status

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Van:
    """Stamps its images with the camera's body frame."""

    def __init__(self, bench, street):
        self.bench, self._frames, self._indices = bench, list(street), count()
        bench.host("horizons:=[0.3]", "adapt:=false")
        self._image = bench.node.create_publisher(Image, "image", 5)
        self._info = bench.node.create_publisher(CameraInfo, "camera_info", 5)
        link = BUILD.transform(Header(frame_id="base_link"), "cam", compose(np.eye(3), (1.2, 0, 1.5)))
        bench.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(TFMessage(transforms=[link]))

    def until(self, condition, publish_motion):
        def send():
            index = next(self._indices)
            frame, header = self._frames[index % 24], Header(stamp=BUILD.time(100 + index / 10), frame_id="cam")
            publish_motion(stamp_seconds(header), compose(np.eye(3), (0.88 * index, 0, 0)))
            self._info.publish(BUILD.camera_info(header, frame.camera))
            self._image.publish(BUILD.image(header, frame.rgb))

        self.bench.until(condition, send)

    def odometry(self, offset_s=0.0):
        publisher = self.bench.node.create_publisher(Odometry, "odom", 5)

        def publish(stamp, pose):
            message = Odometry(header=Header(stamp=BUILD.time(stamp + offset_s)), child_frame_id="base_link")
            message.pose.pose = BUILD.pose(pose)
            publisher.publish(message)

        return publish


def test_outputs_are_right_in_a_body_frame(bench, street):
    van = Van(bench, street)
    clouds, tf = bench.listen(PointCloud2, "future_depth/in_300ms/points"), bench.listen(TFMessage, "/tf")
    poses = bench.listen(PoseStamped, "future_depth/in_300ms/pose")
    van.until(lambda: min(map(len, (clouds, poses, tf))) > 5, van.odometry())
    ahead_m, _, up_m = decode_cloud(clouds[-1]).T
    assert (clouds[-1].header.frame_id, ahead_m.min() > 1) == ("cam", True)
    assert -2.5 < np.median(up_m[ahead_m < 10]) < -1  # the road
    link = tf[-1].transforms[0].transform
    for place, turn in ((poses[-1].pose.position, poses[-1].pose.orientation), (link.translation, link.rotation)):
        assert (place.x, place.y, place.z) == pytest.approx((0.3 * 8.8, 0, 0), abs=0.3)
        assert Rotation.from_quat((turn.x, turn.y, turn.z, turn.w)).apply((0, 0, 1)) == pytest.approx(
            (1, 0, 0), abs=0.05
        )


def test_dropped_odometry_is_explained(bench, street):
    van, tf = Van(bench, street), bench.node.create_publisher(TFMessage, "/tf", 5)

    def under_map(stamp, pose):
        header = Header(stamp=BUILD.time(stamp), frame_id="map")
        tf.publish(TFMessage(transforms=[BUILD.transform(header, "base_link", pose)]))

    van.until(lambda: "map -> base_link" in bench.status()["message"], under_map)
    van.until(lambda: "s behind the images" in bench.status()["message"], van.odometry(-37))


def test_a_late_publisher_of_another_type_is_followed(bench, street):
    van, context = Van(bench, street), rclpy.Context()
    rclpy.init(args=[], context=context)  # a DDS participant of its own, as another process has
    node = Node("wheels", namespace=bench.namespace, context=context)
    publisher = node.create_publisher(TwistWithCovarianceStamped, "twist", 5)

    def publish(stamp, _):
        message = TwistWithCovarianceStamped(header=Header(stamp=BUILD.time(stamp)))
        message.twist.twist.linear.x = 8.8
        publisher.publish(message)

    try:
        van.until(lambda: bench.status().get("odometry") == "speed", publish)
    finally:
        node.destroy_node()
        context.shutdown()


@pytest.mark.parametrize("mount", [None, base_from_mounted_camera((1.5, 0.2, 1.6, np.pi, 0.2, 0))])
def test_the_replay_hands_on_the_mount(bench, street, mount):
    turn = Rotation.from_euler("y", 10, degrees=True).as_matrix()
    lens = Lens(tuple(street.camera.matrix.ravel()), "plumb_bob", (0.0,) * 5, tuple(turn.ravel()))
    frame = replace(street.frame(0), mount=mount, camera=replace(street.camera, lens=lens))
    player, inputs = (
        Player(bench.node),
        Inputs(bench.node, NodeParameters(), {"": (NodeParameters(), None)}, Status(bench.node.get_logger())),
    )
    expected, stamps = BODY_FROM_OPTICAL if mount is None else mount, count(100)

    def has_pose():
        observation = inputs.wait().ego if inputs._feeds[0].is_ready else None
        if observation is None or observation.pose is None or not np.allclose(observation.pose, expected):
            return False
        assert observation.mount is None if mount is None else observation.mount == pytest.approx(mount)
        return True

    bench.until(has_pose, lambda: player.publish(frame, next(stamps) / 10))
    inputs.close()
