"""The ament package, and our messages and launch files against ROS's own libraries where those are installed."""

import ast
import importlib.util
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from std_msgs.msg import Header

from fdp_ros.messages import BUILD
from fdp_ros.parameters import NodeParameters
from tests.conftest import ROOT

ROS_LIBRARIES = (
    "rclpy",
    "rcl_interfaces",
    "builtin_interfaces",
    "std_srvs",
    "launch",
    "launch_ros",
    "ament_index_python",
)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    base = tmp_path_factory.mktemp("colcon")
    places = ["--build-base", base / "build", "--install-base", base / "install"]
    subprocess.run(
        [sys.executable, "-m", "colcon", "--log-base", base / "log", "build", *places], cwd=ROOT / "ros2_ws", check=True
    )
    return base / "install" / "fdp_ros"


def test_colcon_installs_everything_that_launch_needs(installed):
    for name in (
        "share/ament_index/resource_index/packages/fdp_ros",
        "share/fdp_ros/launch/live.launch.py",
        "share/fdp_ros/params/future_depth.rviz",
        "lib/fdp_ros/future_depth",
        "lib/fdp_ros/replay",
    ):
        assert (installed / name).exists()
    script = "from fdp_core.networks.model_files import DEFAULT_MODEL as path; assert path.is_file(); print(path)"
    command = ["bash", "-c", 'source "$0" && "$1" -c "$2"', installed.parent / "setup.bash", sys.executable, script]
    assert subprocess.check_output(command, cwd=installed, text=True).startswith(str(installed))


def test_package_xml_lists_every_ros_import():
    declared = {
        element.text for element in ElementTree.parse(ROOT / "ros2_ws/src/fdp_ros/package.xml").iter("exec_depend")
    }
    trees = [ast.parse(path.read_text()) for path in (ROOT / "fdp_ros").rglob("*.py")]
    imported = {
        node.module.split(".")[0] for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)
    }
    assert (
        {"rclpy", "tf2_msgs"}
        <= {name for name in imported if name.endswith("_msgs") or name in ROS_LIBRARIES}
        <= declared
    )
    assert "rosbag2_storage_default_plugins" in declared  # ros2bag alone opens no bag


def test_the_local_profile_is_named_for_jazzy_and_for_kilted():
    for variable in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
        assert os.environ[variable] == str((ROOT / "params/fastdds_local.xml").resolve())


def test_the_parameter_file_holds_the_defaults():
    values = yaml.safe_load((ROOT / "params/future_depth.yaml").read_text())["/**/future_depth"]["ros__parameters"]
    assert NodeParameters.parse(values, "file") == NodeParameters()
    assert set(values) == set(NodeParameters.model_fields) - {"camera_mount", "horizons", "cameras", "vehicle_front"}


def test_rviz_shows_topics_that_the_node_has(bench):
    node = bench.host()
    displays = yaml.safe_load((ROOT / "params/future_depth.rviz").read_text())["Visualization Manager"]["Displays"]
    shown = {bench.namespace + display["Topic"]["Value"] for display in displays if "Topic" in display}
    assert len(shown) > 3
    assert shown <= {publisher.topic_name for publisher in node.publishers}


def test_the_core_imports_nothing_of_ros():
    script = "import sys, fdp_core.cli, fdp_core.forecaster, fdp_core.drives.bag; assert 'rclpy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.skipif(not importlib.util.find_spec("launch_ros"), reason="needs launch_ros")
@pytest.mark.parametrize(("name", "argument"), [("live", "horizons"), ("replay", "player"), ("rviz", "fixed_frame")])
def test_launch_files_load(installed, name, argument):
    script = (
        "import sys;"
        "from launch.launch_description_sources import get_launch_description_from_python_launch_file as load;"
        "print([argument.name for argument in load(sys.argv[1]).get_launch_arguments()])"
    )
    command = [sys.executable, "-c", script, installed / f"share/fdp_ros/launch/{name}.launch.py"]
    assert argument in subprocess.check_output(
        command, cwd=installed, env=os.environ | {"AMENT_PREFIX_PATH": str(installed)}, text=True
    )


def test_sensor_msgs_py_reads_our_cloud():
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2")
    points = np.array([[0, 0, 10], [1, -2, 70]], np.float32)
    assert (
        point_cloud2.read_points_numpy(BUILD.cloud(Header(), np.rec.fromarrays(points.T, names="x,y,z"))).tolist()
        == points.tolist()
    )


@pytest.mark.skipif(int(np.__version__[0]) > 1, reason="cv_bridge crashes under NumPy 2")
def test_cv_bridge_reads_our_depth():
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    depth_m = np.array([[70, np.inf], [np.nan, 0.5]], np.float32)
    np.testing.assert_array_equal(bridge.imgmsg_to_cv2(BUILD.image(Header(), depth_m)), depth_m)
