"""Forecasts as an MCAP bag of the node's topics, for rviz and Foxglove."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from fdp_core.drives import Frame
from fdp_core.files import require_new, writing
from fdp_core.forecasting.forecast import Forecast
from fdp_core.geometry.poses import BODY_FROM_OPTICAL
from fdp_core.messages import vision_msgs
from fdp_core.messages.building import MessageBuilder
from fdp_core.outputs.planner_topics import Answers, picture_from_above, planner_messages
from fdp_core.outputs.topics import CAMERA_FRAME, TF, forecast_messages, ground_frame, topic_types
from fdp_core.program import signals_put_off


@contextmanager
def forecast_bag(
    path: Path, horizons: tuple[float, ...], outputs: frozenset[str]
) -> Iterator[Callable[[Frame, Forecast], None]]:
    """Gives a function that adds a frame's forecast. With no mount, base_link is at the camera."""
    store, types = get_typestore(Stores.ROS2_JAZZY), topic_types(horizons, outputs)
    for name, fields in vision_msgs.DEFINITIONS.items():
        store.register(get_types_from_msg(fields, f"vision_msgs/msg/{name}"))
    build = MessageBuilder(lambda kind, **fields: store.types[kind.replace("/", "/msg/")](**fields))
    with _open_bag(path) as writer:
        connections = {
            topic: writer.add_connection(
                topic.replace("~", "/future_depth"), kind.replace("/", "/msg/"), typestore=store
            )
            for topic, kind in (types | {TF: "tf2_msgs/TFMessage"}).items()
        }

        def write(topic: str, message: Any, stamp_s: float) -> None:
            writer.write(connections[topic], round(stamp_s * 1e9), store.serialize_cdr(message, message.__msgtype__))

        @signals_put_off()  # half a record would spoil the bag
        @writing(path)
        def add(frame: Frame, forecast: Forecast) -> None:
            stamp_s = max(0.0, frame.index if frame.stamp is None else frame.stamp)
            stamp = build.time(stamp_s)
            mount = BODY_FROM_OPTICAL if frame.mount is None else frame.mount
            mounting = build.transform(build.header(stamp, "base_link"), CAMERA_FRAME, mount)
            write(TF, build.make("tf2_msgs/TFMessage", transforms=[mounting]), stamp_s)
            header, answers, mounted = build.header(stamp, CAMERA_FRAME), Answers.of(forecast), frame.mount is not None
            vehicle = build.header(stamp, "base_link" if mounted else ground_frame(CAMERA_FRAME))
            wanted, picture = types.__contains__, partial(picture_from_above, answers)
            for topic, message in chain(
                forecast_messages(build, forecast, horizons, header, frame.rgb, wanted, picture, mounted=mounted),
                planner_messages(build, answers, horizons, vehicle, wanted),
            ):
                write(topic, message, stamp_s)

        yield add


@contextmanager
def _open_bag(path: Path) -> Iterator[Writer]:
    """Writes the index and the metadata however the block ends. After any exception, rosbags would leave them out."""
    require_new(path)
    writer, opened = Writer(path, version=9, storage_plugin=StoragePlugin.MCAP), ExitStack()
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    try:
        with signals_put_off(), writing(path):
            opened.enter_context(writer)
        yield writer
    finally:
        with signals_put_off(), writing(path):
            opened.close()
