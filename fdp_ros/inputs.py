"""The node's subscriptions, which keep the newest image and what is needed to make sense of it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.messages.images import camera_from_info, is_rectified_topic, stamp_seconds
from fdp_core.messages.odometry import EgoSensors
from fdp_ros.parameters import NodeParameters
from fdp_ros.status import Status

_SILENCE_S = 2.0
_PAIRING_FRAMES = 5


@dataclass(frozen=True)
class Observation:
    message: Image | CompressedImage
    camera: Camera
    pose: np.ndarray | None
    speed: float | None
    mount: np.ndarray | None = None
    warnings: tuple[str, ...] = ()


def is_rectified(node: Node, parameters: NodeParameters) -> bool:
    if parameters.rectified == "auto":
        return any(is_rectified_topic(node.resolve_topic_name(topic)) for topic in ("image", "image/compressed"))
    return bool(parameters.rectified)


class Inputs:
    def __init__(self, node: Node, parameters: NodeParameters, camera: Camera | None, status: Status) -> None:
        """With a `camera` from a file, camera_info is not listened to."""
        self._node, self._status, self._camera = node, status, camera
        self._rectified = is_rectified(node, parameters)
        self._sensors = EgoSensors(parameters.camera_mount, parameters.odom_frame)
        self._changed = threading.Condition()
        self._image: Image | CompressedImage | None = None
        self._image_time = time.monotonic()
        self._camera_fault = f"no CameraInfo on {node.resolve_topic_name('camera_info')}, and no calibration_file"
        self._closed = False
        self._unanswered: deque[float] = deque()  # stamps of CameraInfo whose image is still to come
        self._image_stamps: deque[float] = deque(maxlen=_PAIRING_FRAMES * 4)
        self._stamps_pair = False  # some drivers stamp the two apart
        self._subscriptions: dict[str, Any] = {}

        reliability = ReliabilityPolicy[parameters.input_reliability.upper()]
        camera_qos = QoSProfile(depth=5, reliability=reliability)
        motion_qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
        latched_qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        sensors = self._sensors
        self._listen(TFMessage, "/tf_static", lambda message: sensors.add_transforms(message, static=True), latched_qos)
        self._listen(TFMessage, "/tf", self._on_tf, motion_qos)
        self._listen(Odometry, "odom", sensors.add_odometry, motion_qos)
        self._listen(TwistStamped, "twist", self._on_twist, motion_qos)
        if camera is None:
            self._listen(CameraInfo, "camera_info", self._on_camera_info, camera_qos)
        # Remapping `image` carries `image/compressed` along, as image_transport does.
        remapped = node.resolve_topic_name("image/compressed") != node.resolve_topic_name(
            "image/compressed", only_expand=True
        )
        self._compressed = "image/compressed" if remapped else node.resolve_topic_name("image") + "/compressed"
        if parameters.image_transport != "compressed":
            self._listen(Image, "image", self._on_raw_image, camera_qos)
        if parameters.image_transport != "raw":
            self._listen(CompressedImage, self._compressed, self._on_image, camera_qos)

    def wait(self) -> Observation | None:
        """Blocks until there is a frame to work on. None once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or (self._image is not None and self._camera is not None))
            if self._closed or self._image is None or self._camera is None:
                return None
            image, self._image = self._image, None
            return Observation(
                image, self._camera, *self._sensors.at(stamp_seconds(image.header), image.header.frame_id)
            )

    def explain_silence(self) -> None:
        if time.monotonic() - self._image_time > _SILENCE_S:
            topics = [
                self._subscriptions[topic].topic_name
                for topic in ("image", self._compressed)
                if topic in self._subscriptions
            ]
            published = any(self._node.count_publishers(topic) for topic in topics)
            cause = (
                "the camera is silent, or images are lost in transport (see fastdds.xml)"
                if published
                else "no publisher"
            )
            self._status.fault("silence", f"no image on {' or '.join(topics)}: {cause}")
        elif self._camera is None and self._image is not None:
            self._status.fault("camera_info", self._camera_fault)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)

    def _listen(self, kind: type, topic: str, handle: Callable[[Any], None], qos: QoSProfile) -> None:
        def callback(message: Any) -> None:
            with self._changed:
                try:
                    handle(message)
                except Exception as error:  # the node outlives any message
                    cause = str(error) if isinstance(error, InputError) else repr(error)
                    self._status.fault(topic, f"refused a message on {topic}: {cause}")

        self._subscriptions[topic] = self._node.create_subscription(kind, topic, callback, qos)

    def _on_raw_image(self, message: Image) -> None:
        if self._compressed in self._subscriptions:  # spares the driver from compressing for us
            self._node.destroy_subscription(self._subscriptions.pop(self._compressed))
        self._on_image(message)

    def _on_image(self, message: Image | CompressedImage) -> None:
        self._status.count("received")
        if self._image is not None:
            self._status.count("dropped")
        self._image_stamps.append(stamp_seconds(message.header))
        self._image, self._image_time = message, time.monotonic()
        self._changed.notify()

    def _count_lost(self, stamp: float) -> None:
        """DDS says nothing of a lost image, but its small CameraInfo gets through with the same stamp."""
        self._unanswered.append(stamp)
        if len(self._unanswered) <= _PAIRING_FRAMES:
            return
        if self._unanswered.popleft() in self._image_stamps:
            self._stamps_pair = True
        elif self._stamps_pair:
            self._status.count("lost")
            self._status.fault("lost", "images are lost in transport: only their CameraInfo arrives (see fastdds.xml)")

    def _on_camera_info(self, message: CameraInfo) -> None:
        self._count_lost(stamp_seconds(message.header))
        try:
            self._camera = camera_from_info(message, self._rectified)
        except InputError as error:
            self._camera, self._camera_fault = None, f"unusable CameraInfo: {error}"
        self._changed.notify()

    def _on_twist(self, message: TwistStamped) -> None:
        self._sensors.add_twist(message.twist, stamp_seconds(message.header))

    def _on_tf(self, message: TFMessage) -> None:
        self._sensors.add_transforms(message, static=False)
