"""All that the node listens to: the cameras, and what is needed to make sense of their images."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from nav_msgs.msg import Path
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image
from tf2_msgs.msg import TFMessage

from fdp_core.geometry.camera import Camera
from fdp_core.messages.images import stamp_seconds
from fdp_core.messages.odometry import MOTION_TYPES, ODOMETRY, TWISTS, EgoSensors, EgoState
from fdp_core.messages.transforms import TransformTree
from fdp_ros.camera_feed import CameraFeed
from fdp_ros.messages import message_class
from fdp_ros.parameters import NodeParameters, OwnParameters
from fdp_ros.plan_feed import PlacedPath, PlanFeed
from fdp_ros.status import Status
from fdp_ros.subscriptions import Subscriptions

_MOTION_TOPICS = {"odom": ODOMETRY, "twist": TWISTS[0]}  # and the type that is expected until a publisher shows another
_MOTION_QOS = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


@dataclass(frozen=True)
class Observation:
    name: str  # of the camera; empty for a lone one
    message: Image | CompressedImage
    camera: Camera
    ego: EgoState
    path: PlacedPath | None

    @property
    def frame(self) -> str:
        return self.message.header.frame_id or "camera"

    @property
    def mounted(self) -> bool:
        return self.ego.mount is not None


class Inputs:
    def __init__(
        self,
        node: Node,
        parameters: NodeParameters,
        cameras: Mapping[str, tuple[OwnParameters, Camera | None]],
        status: Status,
    ) -> None:
        """`cameras` has each one's parameters, and its calibration if that is from a file."""
        self._topics = topics = Subscriptions(node, status)
        self._closed = False
        self._tree = TransformTree()
        self._sensors = {
            name: EgoSensors(own.camera_mount, parameters.odom_frame, self._tree) for name, (own, _) in cameras.items()
        }
        self._plans = PlanFeed(parameters.plan_timeout, status)
        latched_qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        topics.listen(TFMessage, "/tf_static", partial(self._tree.add, static=True), latched_qos)
        topics.listen(TFMessage, "/tf", partial(self._tree.add, static=False), _MOTION_QOS)
        topics.listen(Path, "plan", self._plans.add, QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT))
        self._follow_motion_types()
        self._feeds = [CameraFeed(topics, name, parameters, camera) for name, (_, camera) in cameras.items()]

    def wait(self) -> Observation | None:
        """Blocks until there is a frame to work on. The cameras take turns. None once closed."""
        with self._topics.changed:
            self._topics.changed.wait_for(lambda: self._closed or any(feed.is_ready for feed in self._feeds))
            if self._closed:
                return None
            feed = min((feed for feed in self._feeds if feed.is_ready), key=lambda feed: feed.taken_time)
            (image, camera), sensors = feed.take(), self._sensors[feed.name]
            stamp, frame = stamp_seconds(image.header), image.header.frame_id or "camera"
            ego = sensors.state(stamp, image.header.frame_id, camera)
            return Observation(feed.name, image, camera, ego, self._plans.placed(sensors, ego, stamp, frame, camera))

    def explain_silence(self) -> None:
        self._follow_motion_types()
        for feed in self._feeds:
            feed.explain_silence()

    def close(self) -> None:
        with self._topics.changed:
            self._closed = True
            self._topics.changed.notify_all()
        self._topics.close()

    def _follow_motion_types(self) -> None:
        """DDS lets a process take a topic as one type only, so that is the type which is published."""
        node = self._topics.node
        for topic, expected in _MOTION_TOPICS.items():
            name = node.resolve_topic_name(topic)
            published = sorted({publisher.topic_type for publisher in node.get_publishers_info_by_topic(name)})
            readable = [message_class(kind.replace("/msg/", "/")) for kind in MOTION_TYPES if kind in published]
            current = self._topics.by_topic.get(topic)
            if published and not readable:
                self._topics.status.fault(topic, f"{name} is not used: it is {published[0]}, and not a pose or a twist")
            elif current is None or (readable and current.msg_type not in readable):
                kind = readable[0] if readable else message_class(expected.replace("/msg/", "/"))
                self._topics.listen(kind, topic, self._on_motion, _MOTION_QOS)

    def _on_motion(self, message: Any) -> None:
        for sensors in self._sensors.values():
            sensors.add_odometry(message)
