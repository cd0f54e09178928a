"""The executables that colcon installs."""

import importlib
import signal


def future_depth() -> None:
    _run("fdp_ros.node")


def replay() -> None:
    _run("fdp_ros.replay")


def _run(module: str) -> None:
    # Imports take seconds. If launch stops us meanwhile, a traceback would bury the other process's error.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    importlib.import_module(module).main()
