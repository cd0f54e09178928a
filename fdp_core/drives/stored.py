"""A message as a bag stores it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from mcap.records import Channel, Message, Schema
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.msg import normalize_msgtype
from rosbags.typesys.store import Typestore

FOREIGN = ", encoded as "  # in the type of a topic that is in neither of ROS's encodings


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


def mcap_kind(schema: Schema | None, channel: Channel) -> str:
    """Each channel of an MCAP file has its own encoding."""
    if schema is None or channel.message_encoding not in ("cdr", "ros1"):
        return f"{schema.name if schema else 'no schema'}{FOREIGN}{channel.message_encoding}"
    return normalize_msgtype(schema.name)


def from_mcap_records(schema: Schema | None, channel: Channel, message: Message) -> Stored:
    deserialize: Callable[[bytes, str], Any] = standard_types().deserialize_cdr
    if schema is not None and channel.message_encoding == "ros1":
        deserialize = partial(_deserialize_ros1, schema.data)
    return Stored(absolute(channel.topic), mcap_kind(schema, channel), message.log_time, message.data, deserialize)


def _deserialize_ros1(definition: bytes, data: bytes, kind: str) -> Any:
    return _ros1_types(definition, kind).deserialize_ros1(data, kind)


@cache
def _ros1_types(definition: bytes, kind: str) -> Typestore:
    types = get_typestore(Stores.EMPTY)
    types.register(get_types_from_msg(definition.decode(), kind))
    return types
