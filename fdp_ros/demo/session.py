"""Playing a drive to a node of our own, and keeping what comes back."""

import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from fdp_core.drives import Drive, Frame
from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.horizons import DEFAULT_HORIZONS, horizon_name
from fdp_core.messages.images import camera_from_info
from fdp_core.outputs.folder import ForecastFolder
from fdp_core.outputs.video import PicturesFromAbove
from fdp_ros.child import ChildNode
from fdp_ros.messages import BUILD, depth_from_message
from fdp_ros.replay import Player


@dataclass
class Exchange:
    """One frame sent, and when each horizon's depth came back, on the monotonic clock."""

    index: int
    name: str
    sent: float
    received: dict[float, float] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        return len(self.received) == len(DEFAULT_HORIZONS)


@dataclass
class Session:
    exchanges: list[Exchange] = field(default_factory=list)
    diagnostics: dict[str, str] = field(default_factory=dict)


class _Listener:
    def __init__(self, node: Node, forecasts: ForecastFolder, above: PicturesFromAbove) -> None:
        self.session = Session()
        self._forecasts, self._above = forecasts, above
        self._pictures: list[tuple[str, Image]] = []
        self._by_stamp: dict[tuple[int, int], Exchange] = {}
        self._camera: Camera | None = None
        self._unwritten: list[tuple[str, float, Image]] = []
        for horizon in DEFAULT_HORIZONS:
            node.create_subscription(
                Image, f"future_depth/in_{horizon_name(horizon)}/depth", partial(self._on_depth, horizon), 20
            )
        node.create_subscription(CameraInfo, "future_depth/in_0ms/camera_info", self._on_info, 20)
        node.create_subscription(Image, "future_depth/from_above", self._on_picture, 20)

    def on_frame(self, frame: Frame) -> None:
        stamp = BUILD.time(frame.stamp or 0.0)
        exchange = Exchange(frame.index, frame.name, time.monotonic())
        self.session.exchanges.append(exchange)
        self._by_stamp[stamp.sec, stamp.nanosec] = exchange

    def write(self) -> None:
        while self._pictures:
            name, message = self._pictures.pop()
            self._above.write(name, np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3))
        while self._camera is not None and self._unwritten:
            name, horizon, message = self._unwritten.pop()
            self._forecasts.write(name, horizon, depth_from_message(message), self._camera)

    def _on_depth(self, horizon: float, message: Image) -> None:
        if exchange := self._by_stamp.get((message.header.stamp.sec, message.header.stamp.nanosec)):
            exchange.received[horizon] = time.monotonic()
            self._unwritten.append((exchange.name, horizon, message))
            if exchange.complete:  # not sooner, or writing would count as the node's latency
                self.write()

    def _on_picture(self, message: Image) -> None:
        if exchange := self._by_stamp.get((message.header.stamp.sec, message.header.stamp.nanosec)):
            self._pictures.append((exchange.name, message))

    def _on_info(self, message: CameraInfo) -> None:
        self._camera = camera_from_info(message, rectified=True)


def play_to_node(drive: Drive, forecasts: ForecastFolder, above: PicturesFromAbove) -> Session:
    with ChildNode() as child:
        player, listener = Player(child.node), _Listener(child.node, forecasts, above)
        child.wait_until_up(lambda: player.has_listener)
        print(f"Playing {len(drive)} frames of {drive.name}.", flush=True)
        player.play(drive, child.spinner, on_frame=listener.on_frame)
        child.spin_until(lambda: listener.session.exchanges[-1].complete, 2.0)
        listener.write()
        listener.session.diagnostics = child.diagnostics
    if not any(exchange.complete for exchange in listener.session.exchanges):
        raise InputError("the node published no forecast: its messages above say why")
    return listener.session
