"""The `replay` node: plays any drive that the core reads as a camera, odometry, tf and a clock."""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fdp_core.drives import SYNTHETIC, DriveOptions, Frame, open_drive
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.errors import InputError
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, invert, log_pose
from fdp_core.messages.axes import frame_from_rectified
from fdp_core.outputs.topics import CAMERA_FRAME
from fdp_ros.messages import BUILD
from fdp_ros.parameters import CameraParameters, DeclaredParameters
from fdp_ros.running import Spinner, ros_program

_CLOCK_TICK_S = 0.02
_LONGEST_PAUSE_S = 3.0


class ReplayParameters(CameraParameters):
    drive: str = Field(SYNTHETIC, description="A drive folder, a bag, a video, or `synthetic`")
    rate: float = Field(1.0, gt=0, description="Playing speed; 1 is real time")
    loop: bool = Field(False, description="Start again at the end")
    wait_for_listener: bool = Field(True, description="Start only once somebody subscribes to the images")
    fov: float = Field(0.0, ge=0, description="For a video or pictures with no calibration: degrees across")
    image_topic: str = Field("", description="Which of a bag's cameras to play")
    odom_topic: str = Field("", description="Which of a bag's odometry, pose or twist topics to play")
    odom_frame: str = Field("odom", min_length=1, description="The fixed frame, for a bag with odometry in /tf alone")

    def drive_options(self) -> DriveOptions:
        return DriveOptions(
            calibration_file=Path(self.calibration_file) if self.calibration_file else None,
            rectified=None if self.rectified == "auto" else bool(self.rectified),
            camera_mount=self.camera_mount or None,  # type: ignore[arg-type]
            fov=self.fov or None,
            image_topic=self.image_topic or None,
            odom_topic=self.odom_topic or None,
            odom_frame=self.odom_frame,
        )


class Player:
    """Publishes frames from a node. If a drive does not say where the camera sits, base_link is put there."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._image = node.create_publisher(Image, "image", 5)
        self._info = node.create_publisher(CameraInfo, "camera_info", 5)
        self._odometry = node.create_publisher(Odometry, "odom", 20)
        self._twist = node.create_publisher(TwistStamped, "twist", 20)
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._tf_static = node.create_publisher(
            TFMessage, "/tf_static", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )
        self._mounting = BODY_FROM_OPTICAL
        self._publish_mounting()
        self._odom_from_world: np.ndarray | None = None
        self._previous: tuple[float, np.ndarray] | None = None

    @property
    def has_listener(self) -> bool:
        return self._image.get_subscription_count() > 0

    def play(
        self,
        frames: Iterable[Frame],
        spinner: Spinner,
        rate: float = 1.0,
        on_frame: Callable[[Frame], None] = lambda _: None,
    ) -> None:
        """Plays in real time, and spins the node meanwhile. `on_frame` is called as each frame goes out."""
        due, previous = time.monotonic(), None
        for frame in frames:
            if frame.stamp is None:
                raise InputError("the drive has no times.txt, so it cannot be played")
            if previous is None:
                due = time.monotonic()
            else:
                due += min(max(frame.stamp - previous, 0), _LONGEST_PAUSE_S) / rate
            tick = 0.0
            spinner.spin_once(0)  # so that Ctrl-C is heard when the frames are overdue too
            while (left_s := due - time.monotonic()) > 0:
                if time.monotonic() >= tick:
                    self._clock.publish(Clock(clock=BUILD.time(frame.stamp - left_s * rate)))
                    tick = time.monotonic() + _CLOCK_TICK_S
                spinner.spin_once(min(left_s, _CLOCK_TICK_S))
            on_frame(frame)
            self.publish(frame, frame.stamp)
            previous = frame.stamp

    def publish(self, frame: Frame, stamp_s: float) -> None:
        self._image.publish(BUILD.image(self.publish_context(frame, stamp_s), frame.rgb))

    def publish_context(self, frame: Frame, stamp_s: float) -> Header:
        """All that goes with a frame's image. Returns that image's header."""
        stamp = BUILD.time(stamp_s)
        self._clock.publish(Clock(clock=stamp))
        base_from_optical = self.mount(frame)
        if frame.pose is not None:
            self._publish_odometry(frame.pose @ invert(base_from_optical), stamp_s)
        elif frame.speed is not None:
            twist = TwistStamped(header=Header(stamp=stamp, frame_id="base_link"))
            twist.twist.linear.x = frame.speed
            self._twist.publish(twist)
        header = Header(stamp=stamp, frame_id=CAMERA_FRAME)
        self._info.publish(BUILD.camera_info(header, frame.camera))
        return header

    def mount(self, frame: Frame) -> np.ndarray:
        """Puts the frame's mount into /tf_static if it is new. Returns base_from_optical."""
        base_from_optical = BODY_FROM_OPTICAL if frame.mount is None else frame.mount
        mounting = base_from_optical @ invert(frame_from_rectified(frame.camera))
        if not np.array_equal(mounting, self._mounting):
            self._mounting, self._odom_from_world, self._previous = mounting, None, None
            self._publish_mounting()
        return base_from_optical

    def _publish_mounting(self) -> None:
        link = BUILD.transform(Header(frame_id="base_link"), CAMERA_FRAME, self._mounting)
        self._tf_static.publish(TFMessage(transforms=[link]))

    def _publish_odometry(self, world_from_base: np.ndarray, stamp_s: float) -> None:
        # odom starts at the first pose, so that its z points up whichever way the drive's own frame lies.
        if self._odom_from_world is None:
            self._odom_from_world = invert(world_from_base)
        pose = self._odom_from_world @ world_from_base
        odometry = Odometry(header=Header(stamp=BUILD.time(stamp_s), frame_id="odom"), child_frame_id="base_link")
        odometry.pose.pose = BUILD.pose(pose)
        if self._previous is not None and stamp_s > self._previous[0]:
            rates = (log_pose(invert(self._previous[1]) @ pose) / (stamp_s - self._previous[0])).tolist()
            linear, angular = odometry.twist.twist.linear, odometry.twist.twist.angular
            linear.x, linear.y, linear.z, angular.x, angular.y, angular.z = rates
        self._previous = stamp_s, pose
        self._odometry.publish(odometry)
        self._tf.publish(TFMessage(transforms=[BUILD.transform(odometry.header, "base_link", pose)]))


def main() -> None:
    with ros_program("replay"):
        node = Node("replay")
        with Spinner(node) as spinner:
            settings = DeclaredParameters(node, ReplayParameters).read()
            drive = open_drive(settings.drive, settings.drive_options())
            frames = list(drive) if isinstance(drive, SyntheticDrive) else drive  # rendering would take a core
            player = Player(node)
            for first in islice(frames, 1):  # so that a listener has the mount before any image
                player.mount(first)
            if settings.wait_for_listener:
                node.get_logger().info(f"waiting for a listener on {node.resolve_topic_name('image')}")
                while not player.has_listener:
                    spinner.spin_once(0.05)
            node.get_logger().info(f"playing {len(drive)} frames of {drive.name}")
            player.play(frames, spinner, settings.rate)
            while settings.loop:
                player.play(frames, spinner, settings.rate)
            spinner.spin_once(0.5)  # the last frame is still on its way


if __name__ == "__main__":
    main()
