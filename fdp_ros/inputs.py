"""The node's subscriptions, which keep the newest image and what is needed to make sense of it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.messages.images import camera_from_info, is_rectified_topic, stamp_seconds
from fdp_core.messages.odometry import MOTION_TYPES, ODOMETRY, TWISTS, EgoSensors
from fdp_ros.messages import message_class
from fdp_ros.parameters import NodeParameters
from fdp_ros.status import Status

_SILENCE_S = 2.0
_PAIRING_FRAMES = 5
_MOTION_TOPICS = {"odom": ODOMETRY, "twist": TWISTS[0]}  # and the type that is expected until a publisher shows another
_MOTION_QOS = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


@dataclass(frozen=True)
class Observation:
    message: Image | CompressedImage
    camera: Camera
    pose: np.ndarray | None
    speed: float | None
    mount: np.ndarray | None
    warnings: tuple[str, ...]
    frame_from_optical: np.ndarray  # to the frame that the image names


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
        latched_qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        sensors = self._sensors
        self._listen(TFMessage, "/tf_static", lambda message: sensors.add_transforms(message, static=True), latched_qos)
        self._listen(TFMessage, "/tf", self._on_tf, _MOTION_QOS)
        self._follow_motion_types()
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
            ego = self._sensors.state(stamp_seconds(image.header), image.header.frame_id, self._camera)
            return Observation(
                image, self._camera, ego.pose, ego.speed, ego.mount, ego.warnings, ego.frame_from_optical
            )

    def explain_silence(self) -> None:
        self._follow_motion_types()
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

    def _follow_motion_types(self) -> None:
        """DDS lets a process take a topic as one type only, so that is the type which is published."""
        for topic, expected in _MOTION_TOPICS.items():
            name = self._node.resolve_topic_name(topic)
            published = sorted({publisher.topic_type for publisher in self._node.get_publishers_info_by_topic(name)})
            readable = [message_class(kind.replace("/msg/", "/")) for kind in MOTION_TYPES if kind in published]
            current = self._subscriptions.get(topic)
            if published and not readable:
                self._status.fault(topic, f"{name} is not used: it is {published[0]}, and not a pose or a twist")
            elif current is None or (readable and current.msg_type not in readable):
                if current is not None:
                    self._node.destroy_subscription(self._subscriptions.pop(topic))
                kind = readable[0] if readable else message_class(expected.replace("/msg/", "/"))
                self._listen(kind, topic, self._sensors.add_odometry, _MOTION_QOS)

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

    def _on_tf(self, message: TFMessage) -> None:
        self._sensors.add_transforms(message, static=False)
