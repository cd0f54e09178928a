"""Which interpreter and which ROS the venv gets. A stand-in for uv notes what it is asked, and installs nothing."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

UV = """#!/bin/sh
echo "$*" >> asked
if [ "$1" = venv ]; then mkdir -p .venv/bin && cp /bin/true .venv/bin/python; fi
"""


@pytest.fixture
def set_up(tmp_path):
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    for name in ("pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    (programs := tmp_path / "bin").mkdir()

    def run(*extras, ros_python=None, **variables):
        scripts = {"uv": UV, "python3": "#!/bin/sh\nexit 1\n", "ros2": f"#!{ros_python}\n"}
        for name, text in scripts.items():
            (programs / name).write_text(text)
            (programs / name).chmod(0o755)
        (asked := tmp_path / "asked").write_text("")
        environment = {"PATH": f"{programs}{os.pathsep}{os.defpath}", **variables}
        done = subprocess.run(
            ["tools/setup_venv.sh", *extras], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return asked.read_text(), done.stderr

    return run


def test_without_ros_the_demo_gets_our_python_and_the_wheels_once(set_up):
    asked, _ = set_up()
    assert "--python 3.14 .venv" in asked
    assert "--constraints constraints.txt -e .[ros-wheels]" in asked
    assert set_up() == ("", "")
    assert ".[dev,ros-wheels]" in set_up("dev")[0]


def test_a_sourced_ros_gets_its_own_python_and_a_venv_without_the_wheels(set_up):
    set_up("dev")
    inherited = {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
    asked, _ = set_up("dev", ros_python=sys.executable, ROS_DISTRO="jazzy", **inherited)
    assert f"--clear --seed --python {sys._base_executable} --system-site-packages" in asked
    assert "-e .[dev]" in asked


def test_a_sourced_ros_that_does_not_import_gets_no_wheels_instead(set_up):
    asked, error = set_up(ros_python="/bin/false", ROS_DISTRO="jazzy")
    assert asked == ""
    assert "no Python here imports its rclpy" in error
