"""Objects, their arrows and the time to contact, as markers for rviz."""

import math
from typing import Any

import numpy as np

from fdp_core.forecasting.clearance import Clearance
from fdp_core.forecasting.surroundings import Surroundings
from fdp_core.geometry.poses import BODY_FROM_OPTICAL, compose
from fdp_core.messages.building import MessageBuilder
from fdp_core.outputs.from_above import ARROW_S, CONTACT, FREE, KIND_COLOURS, OBSTACLE, verdict
from fdp_core.outputs.pictures import Colour
from fdp_core.perception.scene import TrackedObject

_ARROW, _CUBE, _TEXT = 0, 1, 9
_ADD, _DELETE_ALL = 0, 3
_LIFETIME_S = 1  # so that a node that has died leaves nothing standing


def box_of(build: MessageBuilder, found: TrackedObject) -> tuple[Any, Any]:
    """Its Pose, with x along its length, and its size as a Vector3."""
    width_m, height_m, length_m = found.size_m
    pose = compose(found.axes @ BODY_FROM_OPTICAL[:3, :3].T, found.position_m)
    return build.pose(pose), build.vector(length_m, width_m, height_m)


def markers(build: MessageBuilder, header: Any, surroundings: Surroundings | None, clearance: Clearance | None) -> Any:
    origin, marker = build.pose(np.eye(4)), _Markers(build, header)
    drawn = [marker("", 0, _CUBE, origin, build.vector(0, 0, 0), FREE, action=_DELETE_ALL)]
    for each in surroundings.objects if surroundings else ():
        colour = KIND_COLOURS.get(each.kind, OBSTACLE)
        drawn.append(marker("objects", each.id, _CUBE, *box_of(build, each), colour, opacity=0.5))
        if each.velocity_mps.any():
            ends = [build.point(*each.position_m), build.point(*each.after(ARROW_S).position_m)]
            drawn.append(marker("arrows", each.id, _ARROW, origin, build.vector(0.12, 0.35, 0), colour, points=ends))
    text = verdict(clearance) if surroundings else "there is no usable picture"
    colour = FREE if clearance and math.isinf(clearance.contact_s) else CONTACT
    overhead = build.pose(compose(np.eye(3), (0, 0, 3)))
    drawn.append(marker("contact", 0, _TEXT, overhead, build.vector(0, 0, 0.8), colour, text=text))
    return build.make("visualization_msgs/MarkerArray", markers=drawn)


class _Markers:
    def __init__(self, build: MessageBuilder, header: Any) -> None:
        self._build, nothing = build, np.zeros(0, np.uint8)
        self._shared = {
            "header": header,
            "action": _ADD,
            "lifetime": build.make("builtin_interfaces/Duration", sec=_LIFETIME_S, nanosec=0),
            "frame_locked": False,
            "texture": build.make("sensor_msgs/CompressedImage", header=header, format="", data=nothing),
            "mesh_file": build.make("visualization_msgs/MeshFile", filename="", data=nothing),
            "mesh_use_embedded_materials": False,
            **dict.fromkeys(("texture_resource", "text", "mesh_resource"), ""),
            **{name: [] for name in ("points", "colors", "uv_coordinates")},
        }

    def __call__(
        self, ns: str, id: int, kind: int, pose: Any, scale: Any, colour: Colour, opacity: float = 1.0, **fields: Any
    ) -> Any:
        red, green, blue = (level / 255 for level in colour)
        color = self._build.make("std_msgs/ColorRGBA", r=red, g=green, b=blue, a=opacity)
        own = {"ns": ns, "id": id, "type": kind, "pose": pose, "scale": scale, "color": color}
        return self._build.make("visualization_msgs/Marker", **self._shared | own | fields)
