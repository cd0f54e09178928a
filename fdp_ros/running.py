"""Starting and ending a ROS process."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.signals import SignalHandlerOptions

from fdp_core.errors import InputError, first_line
from fdp_core.program import program


@contextmanager
def ros_program(name: str) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the block quietly, with the context still alive for its clean-up."""

    def interrupt(*_: object) -> None:
        # Under `ros2 launch`, Ctrl-C arrives twice.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    with program(name):
        try:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(f"bad ROS arguments: {first_line(error)}") from None
        try:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, interrupt)
            yield
        except KeyboardInterrupt:
            pass
        finally:
            rclpy.shutdown()
