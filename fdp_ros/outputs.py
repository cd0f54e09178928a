"""The node's output topics. What nobody listens to is not computed."""

import cv2
import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from fdp_core.forecasting.forecast import Forecast
from fdp_core.horizons import horizon_name
from fdp_core.pictures import captioned, colour_depth
from fdp_ros.messages import camera_info_message, cloud_message, image_message, pose_message, transform_message

_TOPICS = {  # each topic's type, and the output of the model that it needs
    "depth": (Image, "depth"),
    "camera_info": (CameraInfo, "depth"),
    "uncertainty": (Image, "uncertainty"),
    "points": (PointCloud2, "clouds"),
    "obstacles": (PointCloud2, "clouds"),
    "pose": (PoseStamped, "motion"),
}
_QUEUE = 5


class Outputs:
    def __init__(self, node: Node, horizons: tuple[float, ...], outputs: frozenset[str]) -> None:
        self._node = node
        self._topics = {
            horizon: {
                name: node.create_publisher(kind, f"~/in_{horizon_name(horizon)}/{name}", _QUEUE)
                for name, (kind, output) in _TOPICS.items()
                if output in outputs
            }
            for horizon in horizons
        }
        self._preview = node.create_publisher(Image, "~/preview", 1)
        self._tf = node.create_publisher(TFMessage, "/tf", 100) if "motion" in outputs else None

    def images_wanted(self) -> list[float]:
        """The horizons whose images somebody listens to."""
        return [
            horizon
            for horizon, topics in self._topics.items()
            if any(map(_heard, (self._preview, topics["depth"], topics.get("uncertainty"))))
        ]

    def publish(self, forecast: Forecast, observed: Header, rgb: np.ndarray) -> None:
        future_frames = {horizon: f"{observed.frame_id}_in_{horizon_name(horizon)}" for horizon in self._topics}
        depth = {horizon: forecast.known_depth(horizon) for horizon in forecast.depth}
        # Transforms go first, so that a listener has each frame before the image that names it.
        if self._tf is not None:
            transforms = [transform_message(observed, future_frames[h], pose) for h, pose in forecast.motion.items()]
            self._tf.publish(TFMessage(transforms=transforms))
        for horizon, topics in self._topics.items():
            future = Header(stamp=observed.stamp, frame_id=future_frames[horizon])
            # An empty cloud would say that the way is clear.
            if _heard(topics.get("obstacles")) and not forecast.fault:
                topics["obstacles"].publish(cloud_message(observed, forecast.obstacles(horizon)))
            if _heard(topics.get("points")) and not forecast.fault:
                topics["points"].publish(cloud_message(observed, forecast.points(horizon)))
            if _heard(topics.get("pose")):
                topics["pose"].publish(PoseStamped(header=observed, pose=pose_message(forecast.motion[horizon])))
            if _heard(topics["camera_info"]):
                topics["camera_info"].publish(camera_info_message(future, forecast.camera))
            for name, images in (("depth", depth), ("uncertainty", forecast.uncertainty)):
                if horizon in images and _heard(topics[name]):
                    topics[name].publish(image_message(future, images[horizon]))
        if forecast.depth and _heard(self._preview):
            panels = [cv2.resize(rgb, (forecast.camera.width, forecast.camera.height))]
            panels += [captioned(colour_depth(depth_m), f"in {horizon:g} s") for horizon, depth_m in depth.items()]
            self._preview.publish(image_message(observed, np.vstack(panels)))

    def close(self) -> None:
        for publisher in (
            self._preview,
            self._tf,
            *(each for topics in self._topics.values() for each in topics.values()),
        ):
            if publisher is not None:
                self._node.destroy_publisher(publisher)


def _heard(publisher: Publisher | None) -> bool:
    return publisher is not None and publisher.get_subscription_count() > 0
