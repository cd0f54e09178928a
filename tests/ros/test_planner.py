"""The planner's topics over real DDS, against a synthetic street's truth."""

import math
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import OccupancyGrid, Path
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2
from std_msgs.msg import Float32, Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import car
from fdp_core.geometry.poses import exp_twist
from fdp_core.messages.images import stamp_seconds
from fdp_ros.messages import BUILD
from fdp_ros.replay import Player
from tests.conftest import ROOT
from tests.driving import CAMERA, quiet_street, rendered

# The base is 2 m behind the camera, and drives at 8 m/s at a car whose back is 25 m from its start.
STREET = quiet_street(*car(27.1, 0, (0.2, 0.4, 0.8)), speed_mps=8.0, camera_place_m=(2, 0))
TOPICS = {
    "time_to_contact": Float32,
    "free_path": Path,
    "in_1000ms/grid": OccupancyGrid,
    "in_1000ms/scan": LaserScan,
    "in_1000ms/objects": Detection3DArray,
    "in_1000ms/obstacles": PointCloud2,
    "in_1000ms/pose": PoseStamped,
    "markers": MarkerArray,
    "from_above": Image,
}


class Approach:
    """Sends a frame, and waits for every answer to it."""

    def __init__(self, bench, mount):
        self.bench, self.mount, self.index = bench, mount, -1
        self.heard = {name: bench.listen(kind, f"future_depth/{name}") for name, kind in TOPICS.items()}
        self.node, self.player = bench.host("use_sim_time:=true", "horizons:=[1.0]"), Player(bench.node)
        self.plans = bench.node.create_publisher(Path, "plan", 1)
        self.player.mount(replace(rendered(STREET, 19)[0], mount=mount))
        ours = [each for each in self.node.publishers if each.topic_name.partition("future_depth/")[2] in TOPICS]
        bench.until(
            lambda: all(each.get_subscription_count() for each in (*ours, self.plans)) and bench.status().get("plan")
        )

    def on(self, frames, silent=()):
        for _ in range(frames):
            self.index += 1
            frame, stamp = replace(rendered(STREET, 19)[self.index], mount=self.mount), 100 + self.index / 10
            header = self.player.publish_context(frame, stamp)
            for _ in range(10):
                self.bench.executor.spin_once(0.002)
            for messages in self.heard.values():
                messages.clear()
            self.player._image.publish(BUILD.image(header, frame.rgb))
            needed = [each for name, each in self.heard.items() if name not in silent][0 if self.index else 2 :]
            # In the first frame the motion is not known, and so there is no path.
            self.bench.until(lambda needed=needed: all(needed))
        return {name: messages[-1] for name, messages in self.heard.items() if messages}

    def plan(self, frame, places, times_s=None):
        now = 100 + self.index / 10
        stamps = [BUILD.time(0 if times_s is None else now + times_s[index]) for index in range(len(places))]
        poses = [BUILD.pose(exp_twist(np.array([x, y, 0, 0, 0, 0.0]))) for x, y in places]
        stamped = [
            PoseStamped(header=Header(stamp=stamp), pose=pose) for stamp, pose in zip(stamps, poses, strict=True)
        ]
        self.plans.publish(Path(header=Header(stamp=BUILD.time(now), frame_id=frame), poses=stamped))


def test_each_topic_tells_the_truth_and_follows_the_plan(bench):
    approach = Approach(bench, STREET.mount)
    got, back_m = approach.on(13), 25 - 8 * 1.2
    for name in ("free_path", "in_1000ms/grid", "in_1000ms/scan", "in_1000ms/objects"):
        assert (got[name].header.frame_id, stamp_seconds(got[name].header)) == ("base_link", pytest.approx(101.2))
    contact_s, end = got["time_to_contact"].data, got["free_path"].poses[-1]
    assert contact_s == pytest.approx((back_m - 3.7) / 8, abs=0.15)
    assert (end.pose.position.x, stamp_seconds(end.header)) == pytest.approx(
        (8 * contact_s, 101.2 + contact_s), abs=0.05
    )

    grid, info = np.reshape(got["in_1000ms/grid"].data, (500, 500)), got["in_1000ms/grid"].info
    lane, x_m = grid[247:253], info.origin.position.x + info.resolution * np.arange(info.width)
    assert x_m[(lane == 100).any(0)].min() == pytest.approx(back_m, abs=1.2)
    assert (lane[:, (x_m > 4) & (x_m < back_m - 2)] == 0).all()
    assert (lane[:, (x_m < -2) | (x_m > back_m + 6)] == -1).all()
    scan = got["in_1000ms/scan"]
    assert scan.ranges[round(-scan.angle_min / scan.angle_increment)] == pytest.approx(back_m, abs=1.2)
    assert math.isnan(scan.ranges[0])

    found = min(got["in_1000ms/objects"].detections, key=lambda each: abs(each.bbox.center.position.y))
    centre, size = found.bbox.center.position, found.bbox.size
    assert found.results[0].hypothesis.class_id == "vehicle"
    assert (centre.x, size.x) == pytest.approx((back_m + 2.1, 4.2), abs=1.3)
    assert (centre.y, centre.z, size.y, size.z) == pytest.approx((0, 0.78, 1.8, 1.55), abs=0.35)
    cloud = got["in_1000ms/obstacles"]
    points = np.frombuffer(cloud.data, [(each.name, {7: "f4", 6: "u4"}[each.datatype]) for each in cloud.fields])
    own = points[points["object_id"] == int(found.id)]
    assert (np.quantile(own["z"], 0.1), np.median(own["vz"])) == pytest.approx((back_m - 2, 0), abs=1.2)
    assert own["height"] == pytest.approx(1.65 - own["y"], abs=0.2)
    cleared, *markers, text = got["markers"].markers
    assert (cleared.action, text.text) == (Marker.DELETEALL, f"contact in {contact_s:.1f} s: vehicle")
    assert found.bbox.center in [marker.pose for marker in markers if marker.id == int(found.id)]
    assert tuple(got["from_above"].data[:3]) == (255, 60, 60)

    approach.plan("odom", [(0, 0), (9.6, 0), (14, 0), (25, 3.5), (40, 3.5)])  # the base starts at odom's origin
    got = approach.on(1)
    assert got["free_path"].poses[20].pose.position.y == pytest.approx(4.4 * 3.5 / math.hypot(11, 3.5), abs=0.05)
    approach.plan("base_link", [(0, 0), (4, 0), (5, 0), (5, 0)], [0, 0.6, 1.1, 2])
    got = approach.on(1)
    assert got["time_to_contact"].data == math.inf
    assert got["in_1000ms/pose"].pose.position.z == pytest.approx(5 - 0.8, abs=0.05)
    approach.plan("base_link", [(0, 0), (-9, 0)], [0, 1])
    got = approach.on(1, silent=["time_to_contact"])
    assert "time_to_contact" not in got
    assert got["free_path"].poses[-1].pose.position.x > -2
    approach.plan("nowhere", [(0, 0), (4, 0)])
    assert approach.on(1)["time_to_contact"].data < 1.5
    bench.until(lambda: "links its frame nowhere" in bench.status()["message"])
    approach.plans.publish(Path(header=Header(stamp=BUILD.time(90), frame_id="odom"), poses=[PoseStamped()]))
    assert approach.on(1)["time_to_contact"].data < 1.5
    bench.until(lambda: "it is stale" in bench.status()["message"])


def test_with_no_mount_the_frame_is_on_the_road_and_the_example_brakes(bench, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from brake_node import Brake

    bench.executor.add_node(Brake(cli_args=bench.arguments(["use_sim_time:=true"])))
    commands, passed = bench.node.create_publisher(Twist, "cmd_vel_in", 1), bench.listen(Twist, "cmd_vel")
    tf, approach = bench.listen(TFMessage, "/tf", 500), Approach(bench, None)

    def allowed_mps():
        for _ in range(20):
            bench.executor.spin_once(0.002)
        passed.clear()
        bench.until(lambda: passed, lambda: commands.publish(Twist(linear=BUILD.vector(8, 0, 0))))
        return passed[-1].linear.x

    assert allowed_mps() == 0  # silence is no clear road
    got = approach.on(8)
    assert allowed_mps() == 8
    frame = got["in_1000ms/scan"].header.frame_id
    link = [link for message in tf for link in message.transforms if link.child_frame_id == frame][-1]
    assert (link.header.frame_id, link.transform.translation.y) == ("camera_optical", pytest.approx(1.65, abs=0.15))
    assert approach.on(11)["time_to_contact"].data == pytest.approx((23 - 14.4 - 1.7) / 8, abs=0.15)
    assert allowed_mps() == 0


def test_two_cameras_fill_one_scan_and_one_may_fail(bench):
    worlds = {"front": STREET, "rear": replace(STREET, camera_yaw=math.pi, camera_place_m=(-0.5, 0))}
    mounts = "front.camera_mount:=[2.0,0.0,1.65,0.0,0.0,0.0]", "rear.camera_mount:=[-0.5,0.0,1.65,0.0,0.0,3.1416]"
    bench.host("cameras:=[front,rear]", "horizons:=[0.0]", *mounts)
    scans, depths = (
        bench.listen(LaserScan, "future_depth/in_0ms/scan"),
        bench.listen(Image, "future_depth/rear/in_0ms/depth"),
    )
    pictures = {name: SyntheticDrive(world, CAMERA, 1).frame(0).rgb for name, world in worlds.items()}
    images, infos = (
        {name: bench.node.create_publisher(kind, f"{name}/{topic}", 5) for name in worlds}
        for kind, topic in ((Image, "image"), (CameraInfo, "camera_info"))
    )
    stamps = iter(np.arange(10, 1000, 0.05).tolist())

    def send(*names):
        for name in names:
            header, pictures[name] = Header(stamp=BUILD.time(next(stamps)), frame_id=name), pictures[name] ^ 1
            infos[name].publish(BUILD.camera_info(header, CAMERA))
            images[name].publish(BUILD.image(header, pictures[name]))

    def known():
        """Whether anything is known behind, and ahead."""
        ranges_m = np.array(scans[-1].ranges if scans else [np.nan] * 720)
        return [not np.isnan(np.roll(ranges_m, turn)[:80]).all() for turn in (40, 400)]

    bench.until(lambda: depths and known() == [True, True], lambda: send("front", "rear"))
    assert (scans[-1].header.frame_id, depths[-1].header.frame_id) == ("base_link", "rear_in_0ms")
    assert scans[-1].ranges[360] == pytest.approx(25, rel=0.15)
    bench.until(lambda: "the sector of front is unknown" in bench.status()["message"], lambda: send("rear"))
    bench.until(lambda: known() == [True, False], lambda: send("rear"))
