"""The node's publishers. What nobody listens to is not computed."""

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from fdp_core.forecasting.forecast import Forecast
from fdp_core.outputs.topics import PREVIEW, TF, forecast_messages, topic_name, topic_types
from fdp_ros.messages import BUILD, message_class

_QUEUES, _QUEUE = {PREVIEW: 1, TF: 100}, 5


class Outputs:
    def __init__(self, node: Node, horizons: tuple[float, ...], outputs: frozenset[str]) -> None:
        self._node, self._horizons = node, horizons
        self._publishers = {
            topic: node.create_publisher(message_class(kind), topic, _QUEUES.get(topic, _QUEUE))
            for topic, kind in topic_types(horizons, outputs).items()
        }

    def images_wanted(self) -> list[float]:
        """The horizons whose images somebody listens to."""
        return [
            horizon
            for horizon in self._horizons
            if any(map(self._heard, (PREVIEW, topic_name(horizon, "depth"), topic_name(horizon, "uncertainty"))))
        ]

    def publish(self, forecast: Forecast, observed: Header, rgb: np.ndarray, frame_from_optical: np.ndarray) -> None:
        messages = forecast_messages(BUILD, forecast, self._horizons, observed, rgb, self._heard, frame_from_optical)
        for topic, message in messages:
            self._publishers[topic].publish(message)

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _heard(self, topic: str) -> bool:
        return topic in self._publishers and self._publishers[topic].get_subscription_count() > 0
