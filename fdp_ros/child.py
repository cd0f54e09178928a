"""Our node as a child process on simulated time, and a node in this process to talk to it."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import Self

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from fdp_core.errors import InputError
from fdp_ros.running import Spinner

_START_TIMEOUT_S = 180.0


class ChildNode:
    def __init__(self, *parameters: str, remapped: Mapping[str, str] | None = None) -> None:
        """Each parameter is like `device:=cpu`."""
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self.node = Node("replay")
        self.spinner = Spinner(self.node)
        self.diagnostics: dict[str, str] = {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 5)
        arguments = [part for parameter in ("use_sim_time:=true", *parameters) for part in ("-p", parameter)]
        arguments += [part for old, new in (remapped or {}).items() for part in ("-r", f"{old}:={new}")]
        self._process = subprocess.Popen([sys.executable, "-m", "fdp_ros.node", "--ros-args", *arguments])
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        self._process.wait()
        self.spinner.close()
        rclpy.shutdown()

    def wait_until_up(self, listens: Callable[[], bool]) -> None:
        # Diagnostics with values come only from an active node, and show that its messages reach us.
        if not self.spin_until(lambda: listens() and bool(self.diagnostics), _START_TIMEOUT_S):
            raise InputError(f"the node did not come up within {_START_TIMEOUT_S:g} s")

    def spin_until(self, done: Callable[[], bool], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while not done() and (left_s := deadline - time.monotonic()) > 0 and self._process.poll() is None:
            self.spinner.spin_once(min(left_s, 0.05))
        if self._process.poll() is not None:
            raise InputError(f"the node ended with status {self._process.returncode}")
        return done()

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            self.diagnostics |= {entry.key: entry.value for entry in status.values}
