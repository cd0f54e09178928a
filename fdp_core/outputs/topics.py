"""The node's output topics, and a forecast as their messages."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from fdp_core.forecasting.forecast import Forecast
from fdp_core.geometry.poses import transform
from fdp_core.horizons import horizon_name
from fdp_core.messages.building import MessageBuilder
from fdp_core.outputs.pictures import captioned, colour_depth

PREVIEW, TF = "~/preview", "/tf"
CAMERA_FRAME = "camera_optical"  # for a drive that is not played by its own driver
_FOR_EACH_HORIZON = {  # each topic's type, and the output of the model that it needs
    "depth": ("sensor_msgs/Image", "depth"),
    "camera_info": ("sensor_msgs/CameraInfo", "depth"),
    "uncertainty": ("sensor_msgs/Image", "uncertainty"),
    "points": ("sensor_msgs/PointCloud2", "clouds"),
    "obstacles": ("sensor_msgs/PointCloud2", "clouds"),
    "pose": ("geometry_msgs/PoseStamped", "motion"),
}


def topic_name(horizon_s: float, name: str) -> str:
    return f"~/in_{horizon_name(horizon_s)}/{name}"


def topic_types(horizons: tuple[float, ...], outputs: frozenset[str]) -> dict[str, str]:
    types = {
        topic_name(horizon, name): kind
        for horizon in horizons
        for name, (kind, output) in _FOR_EACH_HORIZON.items()
        if output in outputs
    }
    return types | {PREVIEW: "sensor_msgs/Image"} | ({TF: "tf2_msgs/TFMessage"} if "motion" in outputs else {})


def forecast_messages(
    build: MessageBuilder,
    forecast: Forecast,
    horizons: tuple[float, ...],
    observed: Any,
    rgb: np.ndarray,
    wanted: Callable[[str], bool],
    frame_from_optical: np.ndarray | None = None,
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
        yield TF, build.make("tf2_msgs/TFMessage", transforms=transforms)
    for horizon, frame in frames.items():
        future = build.header(observed.stamp, frame)
        for name, points in (("obstacles", forecast.obstacles), ("points", forecast.points)):
            if wanted(topic := topic_name(horizon, name)) and not forecast.fault:  # empty would mean that all is clear
                yield topic, build.cloud(observed, transform(to_frame.astype(np.float32), points(horizon)))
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
        yield PREVIEW, build.image(observed, np.vstack(panels))
