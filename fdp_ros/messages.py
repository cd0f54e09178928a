"""The core's messages as rclpy's."""

import array
import importlib
from functools import cache
from typing import Any

import numpy as np
from sensor_msgs.msg import Image

from fdp_core.messages.building import MessageBuilder


@cache
def message_class(kind: str) -> type:
    """Of a name like `std_msgs/Header`."""
    package, name = kind.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


def _make(kind: str, **fields: Any) -> Any:
    return message_class(kind)(**{name: _field(value) for name, value in fields.items()})


def _field(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return byte_array(value) if value.itemsize == 1 else value.astype(float).tolist()


def byte_array(values: np.ndarray) -> array.array:
    # Any other sequence may be checked byte by byte: 300 ms for a 1080p image.
    data = array.array(values.dtype.char)
    data.frombytes(values.ravel().data.cast("B"))
    return data


def depth_from_message(message: Image) -> np.ndarray:
    return np.frombuffer(message.data, np.float32).reshape(message.height, message.width)


BUILD = MessageBuilder(_make)
