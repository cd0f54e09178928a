"""The node's output topics, and one camera's forecast as their messages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from fdp_core.forecasting.clouds import turned_records
from fdp_core.forecasting.forecast import Forecast
from fdp_core.geometry.poses import invert
from fdp_core.horizons import horizon_name
from fdp_core.messages.building import MessageBuilder
from fdp_core.outputs.pictures import captioned, colour_depth, colour_scale, side_by_side

PREVIEW, TF = "~/preview", "/tf"
TIME_TO_CONTACT, FREE_PATH, MARKERS, FROM_ABOVE = "~/time_to_contact", "~/free_path", "~/markers", "~/from_above"
CAMERA_FRAME = "camera_optical"  # for a drive that is not played by its own driver
_FOR_EACH_HORIZON = {  # each topic's type, and the output of the model that it needs
    "depth": ("sensor_msgs/Image", "depth"),
    "camera_info": ("sensor_msgs/CameraInfo", "depth"),
    "uncertainty": ("sensor_msgs/Image", "uncertainty"),
    "points": ("sensor_msgs/PointCloud2", "clouds"),
    "obstacles": ("sensor_msgs/PointCloud2", "clouds"),
    "pose": ("geometry_msgs/PoseStamped", "motion"),
}
_PLANNER_FOR_EACH_HORIZON = {
    "objects": "vision_msgs/Detection3DArray",
    "grid": "nav_msgs/OccupancyGrid",
    "scan": "sensor_msgs/LaserScan",
}
_PLANNER = {
    TIME_TO_CONTACT: "std_msgs/Float32",
    FREE_PATH: "nav_msgs/Path",
    MARKERS: "visualization_msgs/MarkerArray",
    FROM_ABOVE: "sensor_msgs/Image",
}


def topic_name(horizon_s: float, name: str) -> str:
    return f"~/in_{horizon_name(horizon_s)}/{name}"


def of_camera(topic: str, camera: str) -> str:
    """A lone camera has no name."""
    return topic.replace("~", f"~/{camera}") if camera else topic


def topic_types(horizons: tuple[float, ...], outputs: frozenset[str], cameras: Sequence[str] = ("",)) -> dict[str, str]:
    own = {
        topic_name(horizon, name): kind
        for horizon in horizons
        for name, (kind, output) in _FOR_EACH_HORIZON.items()
        if output in outputs
    } | {PREVIEW: "sensor_msgs/Image"}
    types = {of_camera(topic, camera): kind for camera in cameras for topic, kind in own.items()}
    if "clouds" in outputs:
        types |= {topic_name(h, name): kind for h in horizons for name, kind in _PLANNER_FOR_EACH_HORIZON.items()}
        types |= _PLANNER
    return types | ({TF: "tf2_msgs/TFMessage"} if "motion" in outputs else {})


def ground_frame(camera_frame: str) -> str:
    """The vehicle's frame, where the camera has no mount."""
    return f"{camera_frame}_ground"


def forecast_messages(
    build: MessageBuilder,
    forecast: Forecast,
    horizons: tuple[float, ...],
    observed: Any,
    rgb: np.ndarray,
    wanted: Callable[[str], bool],
    from_above: Callable[[], np.ndarray],
    frame_from_optical: np.ndarray | None = None,
    mounted: bool = False,
) -> Iterator[tuple[str, Any]]:
    """Each wanted topic and its message. `observed` is the header of the frame, `rgb`.

    `frame_from_optical` takes the forecast into the frame that `observed` names, if that is not the rectified view's.
    """
    to_frame = np.eye(4) if frame_from_optical is None else frame_from_optical
    motion = {horizon: to_frame @ pose for horizon, pose in forecast.motion.items()}
    depth = forecast.depth
    frames = {horizon: f"{observed.frame_id}_in_{horizon_name(horizon)}" for horizon in horizons}
    if wanted(TF):  # first, so that a listener has each frame before the image that names it
        transforms = [build.transform(observed, frames[horizon], pose) for horizon, pose in motion.items()]
        if not mounted:
            ground = to_frame @ invert(forecast.vehicle_from_camera)
            transforms.append(build.transform(observed, ground_frame(observed.frame_id), ground))
        yield TF, build.make("tf2_msgs/TFMessage", transforms=transforms)
    for horizon, frame in frames.items():
        future = build.header(observed.stamp, frame)
        for name, road in (("obstacles", False), ("points", True)):
            if wanted(topic := topic_name(horizon, name)) and not forecast.fault:  # empty would mean that all is clear
                yield topic, build.cloud(observed, turned_records(forecast.cloud(horizon, road), to_frame))
        if wanted(topic := topic_name(horizon, "pose")):
            pose = build.pose(motion[horizon])
            yield topic, build.make("geometry_msgs/PoseStamped", header=observed, pose=pose)
        if wanted(topic := topic_name(horizon, "camera_info")):
            # The future frame is the camera's own, even for a stereo pair's right one.
            yield topic, build.camera_info(future, replace(forecast.camera, position_m=(0.0, 0.0, 0.0)))
        for name, images in (("depth", depth), ("uncertainty", forecast.uncertainty)):
            if horizon in images and wanted(topic := topic_name(horizon, name)):
                yield topic, build.image(future, images[horizon])
    if depth and wanted(PREVIEW):
        panels = [cv2.resize(rgb, (forecast.camera.width, forecast.camera.height))]
        panels += [captioned(colour_depth(depth_m), f"in {horizon:g} s") for horizon, depth_m in depth.items()]
        preview = np.vstack([*panels, colour_scale(forecast.camera.width)])
        yield PREVIEW, build.image(observed, side_by_side(preview, from_above()) if forecast.scene else preview)
