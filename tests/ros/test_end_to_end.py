"""The replay and the node as two processes over real DDS, against a synthetic drive's truth."""

import os
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from scipy.spatial import cKDTree
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from tf2_msgs.msg import TFMessage

from fdp_core.evaluation.metrics import Truth
from fdp_core.geometry.poses import invert
from fdp_core.messages.clouds import decode_cloud

TOPICS = {
    "depth": Image,
    "uncertainty": Image,
    "camera_info": CameraInfo,
    "points": PointCloud2,
    "obstacles": PointCloud2,
    "pose": PoseStamped,
}


def nanoseconds(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def test_what_is_published_is_true(bench, street, street_folder):
    heard = {name: bench.listen(kind, f"future_depth/in_300ms/{name}") for name, kind in TOPICS.items()}
    heard["preview"], tf = bench.listen(Image, "future_depth/preview"), bench.listen(TFMessage, "/tf", 500)
    node = bench.spawn("fdp_ros.node", "use_sim_time:=true")
    bench.until(lambda: "no image" in bench.status()["message"])
    replay = bench.spawn("fdp_ros.replay", f"drive:={street_folder}", "rate:=0.5")
    bench.until(lambda: replay.poll() is not None)
    assert replay.returncode == 0

    by_stamp = {name: {nanoseconds(message): message for message in messages} for name, messages in heard.items()}
    stamps = set.intersection(*map(set, by_stamp.values()))
    assert stamps <= {index * 10**8 for index in range(len(street))}
    stamp = max(stamp for stamp in stamps if stamp <= 2 * 10**9)
    index, got = stamp // 10**8, {name: messages[stamp] for name, messages in by_stamp.items()}

    depth, info = got["depth"], got["camera_info"]
    assert (depth.encoding, got["uncertainty"].encoding, got["preview"].encoding) == ("32FC1", "32FC1", "rgb8")
    assert depth.header.frame_id == "camera_optical_in_300ms"
    assert depth.header == info.header == got["uncertainty"].header
    assert (info.width, info.height, depth.step) == (depth.width, depth.height, 4 * depth.width)
    sx, sy = info.width / 640, info.height / 200
    k = [370 * sx, 0, 320 * sx - 0.5, 0, 370 * sy, 95 * sy - 0.5, 0, 0, 1]
    assert list(info.k) == pytest.approx(k)
    assert np.reshape(info.p, (3, 4))[:, :3].ravel() == pytest.approx(k)

    depth_m = np.frombuffer(depth.data, np.float32).reshape(depth.height, depth.width)
    later = street.depth(index + 3)
    truth = Truth(later, street.camera)
    assert truth.abs_rel(depth_m) < 0.17
    assert np.median(truth.sample(depth_m) / truth.depth_m) == pytest.approx(1, abs=0.07)
    sky = cv2.resize(np.isinf(later).astype(np.uint8), depth_m.shape[::-1]) > 0
    assert np.isposinf(depth_m[sky]).mean() > 0.7

    present_from_future = invert(street.frame(index).pose) @ street.frame(index + 3).pose
    position = got["pose"].pose.position
    assert [position.x, position.y, position.z] == pytest.approx(present_from_future[:3, 3], abs=0.02)
    (link,) = [
        link
        for message in tf
        for link in message.transforms
        if nanoseconds(link) == stamp and link.child_frame_id == depth.header.frame_id
    ]
    assert link.transform.translation.z == position.z
    assert {link.header.frame_id, *(got[name].header.frame_id for name in ("pose", "points", "obstacles"))} == {
        "camera_optical"
    }

    points, obstacles = (decode_cloud(got[name]) for name in ("points", "obstacles"))
    surfaces = (street.camera.rays() * street.depth(index)[..., None])[street.depth(index) < 80]
    assert np.median(cKDTree(surfaces).query(points)[0] / points[:, 2]) < 0.03
    camera_height_m = street.frame(0).pose[2, 3]
    on_road = [np.mean(np.abs(cloud[cloud[:, 2] < 15, 1] - camera_height_m) < 0.1) for cloud in (points, obstacles)]
    assert on_road[0] > 0.2
    assert on_road[1] < 0.03

    assert bench.status()["odometry"] == "odometry"
    assert int(bench.status()["adaptation_steps"]) > 0
    node.send_signal(signal.SIGINT)
    assert node.wait(30) == 0


@pytest.mark.parametrize(
    ("module", "parameter", "cause"),
    [
        ("node", "model:=absent", "model file absent does not exist"),
        ("node", "horizons:=[5.0]", "horizons must be 0 to 2 s"),
        ("replay", "drive:=absent", "drive absent does not exist"),
        ("replay", "drives:=x", "did you mean drive?"),
    ],
)
def test_a_fault_at_start_is_one_line(module, parameter, cause):
    command = [sys.executable, "-m", f"fdp_ros.{module}", "--ros-args", "-p", parameter]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert cause in line


# The signal comes just after rclpy has marked a handle as in use, and before it has arranged to release it.
AT_THE_WORST_MOMENT = """
import contextlib, signal
from fdp_ros import {module}
push = contextlib.ExitStack._push_cm_exit
def interrupted(stack, entered, *rest):
    if type(entered).__name__ == "Service":
        signal.raise_signal(signal.SIGINT)
    return push(stack, entered, *rest)
contextlib.ExitStack._push_cm_exit = interrupted
{module}.main()
"""
ALONE = os.environ | {"ROS_DOMAIN_ID": str(1 + os.getpid() % 19)}


def test_a_node_with_no_peer_ends_cleanly():
    with subprocess.Popen([sys.executable, "-m", "fdp_ros.node"], env=ALONE, stderr=subprocess.PIPE, text=True) as node:
        assert any("no image" in line for line in node.stderr)
        node.send_signal(signal.SIGINT)
        assert node.wait(30) == 0
        assert node.stderr.read() == ""


@pytest.mark.parametrize("module", ["node", "replay"])
def test_ctrl_c_inside_rclpy_ends_cleanly(module, street_folder):
    command = [
        sys.executable,
        "-c",
        AT_THE_WORST_MOMENT.format(module=module),
        "--ros-args",
        "-p",
        f"drive:={street_folder}",
    ]
    done = subprocess.run(command, env=ALONE, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0
    assert all(line.startswith("[INFO]") for line in done.stderr.splitlines())


def test_the_demo_ends_by_itself_with_a_video_and_forecasts(street_folder, tmp_path):
    command = [sys.executable, "-m", "fdp_ros.demo", street_folder, "--out", tmp_path]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=300, check=True).stdout
    assert all(word in printed for word in ("Rate", "Latency", "AbsRel"))
    assert cv2.VideoCapture(str(tmp_path / "demo.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 24
    assert (tmp_path / "forecasts/300ms/depth/000023.png").exists()
    assert (tmp_path / "forecasts/300ms/camera.yaml").exists()
