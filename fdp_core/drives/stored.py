"""A message as a bag stores it."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore


class Stored(NamedTuple):
    topic: str
    kind: str
    recorded_ns: int
    data: bytes
    deserialize: Callable[[bytes, str], Any]


@cache
def standard_types() -> Typestore:
    """Bags from before Jazzy carry no message definitions. Those that we read are the same in every ROS 2."""
    return get_typestore(Stores.ROS2_JAZZY)


def absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")
