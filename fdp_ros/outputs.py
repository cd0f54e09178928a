"""The node's publishers. What nobody listens to is not computed."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from fdp_core.forecasting.forecast import Forecast
from fdp_core.outputs.planner_topics import Answers, picture_from_above, planner_messages
from fdp_core.outputs.topics import (
    PREVIEW,
    TF,
    forecast_messages,
    ground_frame,
    of_camera,
    topic_name,
    topic_types,
)
from fdp_ros.inputs import Observation
from fdp_ros.messages import BUILD, message_class

_QUEUES, _QUEUE = {PREVIEW: 1, TF: 100}, 5


class Outputs:
    def __init__(
        self, node: Node, horizons: tuple[float, ...], outputs: frozenset[str], cameras: Sequence[str]
    ) -> None:
        self._node, self._horizons, self._publishers, missing = node, horizons, {}, set()
        for topic, kind in topic_types(horizons, outputs, cameras).items():
            try:
                self._publishers[topic] = node.create_publisher(message_class(kind), topic, _QUEUES.get(topic, _QUEUE))
            except ModuleNotFoundError as error:  # vision_msgs is no part of a ROS desktop
                missing.add(f"{topic.rpartition('/')[2]} are not published: {error.name} is not installed")
        for cause in missing:
            node.get_logger().warning(cause)

    def images_wanted(self, camera: str) -> list[float]:
        """The horizons whose images somebody listens to."""
        return [
            horizon
            for horizon in self._horizons
            for topics in [(PREVIEW, topic_name(horizon, "depth"), topic_name(horizon, "uncertainty"))]
            if any(self._heard(topic, camera) for topic in topics)
        ]

    def publish_camera(
        self, observation: Observation, rgb: np.ndarray, forecast: Forecast, answers: Answers | None
    ) -> None:
        header, ego, camera = observation.message.header, observation.ego, observation.name
        observed = Header(stamp=header.stamp, frame_id=observation.frame)
        heard, picture = partial(self._heard, camera=camera), partial(picture_from_above, answers)
        messages = forecast_messages(
            BUILD, forecast, self._horizons, observed, rgb, heard, picture, ego.frame_from_optical, observation.mounted
        )
        self._publish(messages, camera)

    def publish_answers(self, observation: Observation, answers: Answers | None) -> None:
        frame = observation.ego.base if observation.mounted else ground_frame(observation.frame)
        header = Header(stamp=observation.message.header.stamp, frame_id=frame)
        self._publish(planner_messages(BUILD, answers, self._horizons, header, self._heard))

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _publish(self, messages: Iterable[tuple[str, Any]], camera: str = "") -> None:
        for topic, message in messages:
            self._publishers[of_camera(topic, camera)].publish(message)

    def _heard(self, topic: str, camera: str = "") -> bool:
        publisher = self._publishers.get(of_camera(topic, camera))
        return publisher is not None and publisher.get_subscription_count() > 0
