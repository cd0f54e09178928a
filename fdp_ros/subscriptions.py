"""Subscriptions whose callbacks share one lock, and outlive any message."""

import threading
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from fdp_core.errors import InputError
from fdp_ros.status import Status


class Subscriptions:
    def __init__(self, node: Node, status: Status) -> None:
        self.node, self.status, self.changed = node, status, threading.Condition()
        self.by_topic: dict[str, Any] = {}

    def listen(self, kind: type, topic: str, handle: Callable[[Any], None], qos: QoSProfile) -> None:
        """In the place of any earlier subscription to that topic."""

        def callback(message: Any) -> None:
            with self.changed:
                try:
                    handle(message)
                except Exception as error:  # the node outlives any message
                    cause = str(error) if isinstance(error, InputError) else repr(error)
                    self.status.fault(topic, f"refused a message on {topic}: {cause}")

        self.drop(topic)
        self.by_topic[topic] = self.node.create_subscription(kind, topic, callback, qos)

    def drop(self, topic: str) -> None:
        if topic in self.by_topic:
            self.node.destroy_subscription(self.by_topic.pop(topic))

    def close(self) -> None:
        for topic in list(self.by_topic):
            self.drop(topic)
