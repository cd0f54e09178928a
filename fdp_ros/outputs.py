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

_TOPICS = {
    "depth": Image,
    "camera_info": CameraInfo,
    "uncertainty": Image,
    "points": PointCloud2,
    "obstacles": PointCloud2,
    "pose": PoseStamped,
}
_QUEUE = 5


class Outputs:
    def __init__(self, node: Node, horizons: tuple[float, ...]) -> None:
        self._node = node
        self._topics = {
            horizon: {
                name: node.create_publisher(kind, f"~/in_{horizon_name(horizon)}/{name}", _QUEUE)
                for name, kind in _TOPICS.items()
            }
            for horizon in horizons
        }
        self._preview = node.create_publisher(Image, "~/preview", 1)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)

    def images_wanted(self) -> list[float]:
        """The horizons whose images somebody listens to."""
        return [
            horizon
            for horizon, topics in self._topics.items()
            if any(map(_heard, (self._preview, topics["depth"], topics["uncertainty"])))
        ]

    def publish(self, forecast: Forecast, observed: Header, rgb: np.ndarray) -> None:
        future_frames = {horizon: f"{observed.frame_id}_in_{horizon_name(horizon)}" for horizon in self._topics}
        # Transforms go first, so that a listener has each frame before the image that names it.
        transforms = [
            transform_message(observed, frame, forecast.motion[horizon]) for horizon, frame in future_frames.items()
        ]
        self._tf.publish(TFMessage(transforms=transforms))
        for horizon, topics in self._topics.items():
            future = Header(stamp=observed.stamp, frame_id=future_frames[horizon])
            if _heard(topics["obstacles"]):
                topics["obstacles"].publish(cloud_message(observed, forecast.obstacles(horizon)))
            if _heard(topics["points"]):
                topics["points"].publish(cloud_message(observed, forecast.points(horizon)))
            if _heard(topics["pose"]):
                topics["pose"].publish(PoseStamped(header=observed, pose=pose_message(forecast.motion[horizon])))
            if _heard(topics["camera_info"]):
                topics["camera_info"].publish(camera_info_message(future, forecast.camera))
            for name, images in (("depth", forecast.depth), ("uncertainty", forecast.uncertainty)):
                if horizon in images and _heard(topics[name]):
                    topics[name].publish(image_message(future, images[horizon]))
        if forecast.depth and _heard(self._preview):
            panels = [cv2.resize(rgb, (forecast.camera.width, forecast.camera.height))]
            panels += [
                captioned(colour_depth(depth_m), f"in {horizon:g} s") for horizon, depth_m in forecast.depth.items()
            ]
            self._preview.publish(image_message(observed, np.vstack(panels)))

    def close(self) -> None:
        for publisher in (
            self._preview,
            self._tf,
            *(each for topics in self._topics.values() for each in topics.values()),
        ):
            self._node.destroy_publisher(publisher)


def _heard(publisher: Publisher) -> bool:
    return publisher.get_subscription_count() > 0
