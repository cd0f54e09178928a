"""Starting, spinning and ending a ROS process."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from fdp_core.errors import InputError, first_line
from fdp_core.program import program, signals_put_off

_SIGNALS = signal.SIGINT, signal.SIGTERM


def _ignore_signals() -> None:
    """Under `ros2 launch`, Ctrl-C arrives twice."""
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)


class Spinner:
    """Runs a node's callbacks, and destroys the node at the end of a `with` block.

    Ctrl-C and SIGTERM are put off until rclpy returns. A KeyboardInterrupt inside it can leave a handle marked as in
    use. The DDS participant then outlives `rclpy.shutdown()`, and Fast DDS crashes while the process exits.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._executor = node, SingleThreadedExecutor()
        self._executor.add_node(node)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with signals_put_off():
            self._executor.shutdown()
            self._node.destroy_node()

    def spin_once(self, timeout_s: float | None = None) -> None:
        with signals_put_off():
            self._executor.spin_once(timeout_s)


@contextmanager
def ros_program(name: str) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the block quietly, with the context still alive for its clean-up."""

    def interrupt(*_: object) -> None:
        _ignore_signals()
        raise KeyboardInterrupt

    with program(name):
        try:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(f"bad ROS arguments: {first_line(error)}") from None
        try:
            for number in _SIGNALS:
                signal.signal(number, interrupt)
            yield
        except KeyboardInterrupt:
            pass
        finally:
            _ignore_signals()
            rclpy.shutdown()
