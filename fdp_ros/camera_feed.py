"""One camera's subscriptions, which keep its newest image and its calibration."""

import time
from collections import deque

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.messages.images import camera_from_info, is_rectified_topic, stamp_seconds
from fdp_ros.parameters import NodeParameters
from fdp_ros.subscriptions import Subscriptions

_SILENCE_S = 2.0
_PAIRING_FRAMES = 5


def input_topic(camera: str, topic: str) -> str:
    return f"{camera}/{topic}" if camera else topic


def is_rectified(node: Node, camera: str, parameters: NodeParameters) -> bool:
    if parameters.rectified == "auto":
        topics = (input_topic(camera, topic) for topic in ("image", "image/compressed"))
        return any(is_rectified_topic(node.resolve_topic_name(topic)) for topic in topics)
    return bool(parameters.rectified)


class CameraFeed:
    def __init__(self, topics: Subscriptions, name: str, parameters: NodeParameters, camera: Camera | None) -> None:
        """With a `camera` from a file, camera_info is not listened to."""
        self._topics, self._status, node = topics, topics.status, topics.node
        self.name, self.camera, self._rectified = name, camera, is_rectified(node, name, parameters)
        self.image: Image | CompressedImage | None = None
        self.taken_time, self._image_time = 0.0, time.monotonic()
        self._raw, info, compressed = (input_topic(name, each) for each in ("image", "camera_info", "image/compressed"))
        self._camera_fault = f"no CameraInfo on {node.resolve_topic_name(info)}, and no calibration_file"
        self._unanswered: deque[float] = deque()  # stamps of CameraInfo whose image is still to come
        self._image_stamps: deque[float] = deque(maxlen=_PAIRING_FRAMES * 4)
        self._stamps_pair = False  # some drivers stamp the two apart

        qos = QoSProfile(depth=5, reliability=ReliabilityPolicy[parameters.input_reliability.upper()])
        if camera is None:
            topics.listen(CameraInfo, info, self._on_camera_info, qos)
        # Remapping `image` carries `image/compressed` along, as image_transport does.
        remapped = node.resolve_topic_name(compressed) != node.resolve_topic_name(compressed, only_expand=True)
        self._compressed = compressed if remapped else node.resolve_topic_name(self._raw) + "/compressed"
        if parameters.image_transport != "compressed":
            topics.listen(Image, self._raw, self._on_raw_image, qos)
        if parameters.image_transport != "raw":
            topics.listen(CompressedImage, self._compressed, self._on_image, qos)

    @property
    def is_ready(self) -> bool:
        return self.image is not None and self.camera is not None

    def take(self) -> tuple[Image | CompressedImage, Camera]:
        assert self.image is not None and self.camera is not None
        image, self.image, self.taken_time = self.image, None, time.monotonic()
        return image, self.camera

    def explain_silence(self) -> None:
        if time.monotonic() - self._image_time > _SILENCE_S:
            subscriptions = filter(None, map(self._topics.by_topic.get, (self._raw, self._compressed)))
            topics = [subscription.topic_name for subscription in subscriptions]
            cause = "no publisher"
            if any(map(self._topics.node.count_publishers, topics)):
                cause = "the camera is silent, or images are lost in transport (see fastdds.xml)"
            self._status.fault(f"{self.name} silence", f"no image on {' or '.join(topics)}: {cause}")
        elif self.camera is None and self.image is not None:
            self._status.fault(f"{self.name} camera_info", self._camera_fault)

    def _on_raw_image(self, message: Image) -> None:
        self._topics.drop(self._compressed)  # spares the driver from compressing for us
        self._on_image(message)

    def _on_image(self, message: Image | CompressedImage) -> None:
        self._status.count("received")
        if self.image is not None:
            self._status.count("dropped")
        self._image_stamps.append(stamp_seconds(message.header))
        self.image, self._image_time = message, time.monotonic()
        self._topics.changed.notify()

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
            self.camera = camera_from_info(message, self._rectified)
        except InputError as error:
            self.camera, self._camera_fault = None, f"unusable CameraInfo: {error}"
        self._topics.changed.notify()
