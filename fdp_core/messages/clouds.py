"""PointCloud2 messages to points."""

from typing import Any

import numpy as np

from fdp_core.errors import InputError

_FLOATS = {7: "f4", 8: "f8"}  # PointField.FLOAT32 and FLOAT64


def decode_cloud(message: Any) -> np.ndarray:
    """(N, 3) x, y, z in the message's frame."""
    fields = {field.name: field for field in message.fields if field.datatype in _FLOATS}
    if not fields.keys() >= set("xyz"):
        raise InputError("a cloud needs floating-point fields x, y and z")
    shape, strides = (message.height, message.width), (message.row_step, message.point_step)
    order = ">" if message.is_bigendian else "<"
    try:
        axes = [
            np.ndarray(shape, order + _FLOATS[fields[name].datatype], message.data, fields[name].offset, strides)
            for name in "xyz"
        ]
    except (ValueError, TypeError):
        raise InputError(f"{len(message.data)} bytes are too few for a cloud of {shape[1]}x{shape[0]} points") from None
    return np.stack(axes, -1).reshape(-1, 3).astype(np.float64)
