"""Messages and bags for tests, made with rosbags."""

import cv2
import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from fdp_core.geometry.poses import base_from_mounted_camera, invert, pose_to_quaternion

STORE = get_typestore(Stores.ROS2_JAZZY)
MOUNT = (1.5, 0.2, 1.6, 0.0, 0.1, 0.0)


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(stamp, frame):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(round(stamp * 1e9), 10**9)), frame)


def placed(kind, position_kind, pose):
    position, quaternion = pose_to_quaternion(pose)
    return make(kind, make(position_kind, *position), make("geometry_msgs/Quaternion", *quaternion))


def twist(speed):
    return make("geometry_msgs/Twist", *(make("geometry_msgs/Vector3", x, 0.0, 0.0) for x in (speed, 0.0)))


def motion(kind, stamp, pose, speed):
    """The same motion as any type of message that can carry it."""
    at, full = header(stamp, "odom"), odometry(stamp, pose, speed)
    fields = {
        "nav_msgs/Odometry": (at, "base_link", full.pose, full.twist),
        "geometry_msgs/PoseStamped": (at, full.pose.pose),
        "geometry_msgs/PoseWithCovarianceStamped": (at, full.pose),
        "geometry_msgs/TransformStamped": (
            at,
            "base_link",
            placed("geometry_msgs/Transform", "geometry_msgs/Vector3", pose),
        ),
        "geometry_msgs/TwistStamped": (at, full.twist.twist),
        "geometry_msgs/TwistWithCovarianceStamped": (at, full.twist),
        "geometry_msgs/Twist": (full.twist.twist.linear, full.twist.twist.angular),
        "geometry_msgs/TwistWithCovariance": (full.twist.twist, np.zeros(36)),
        "geometry_msgs/Vector3Stamped": (at, full.twist.twist.linear),
    }
    return make(kind, *fields.get(kind, (speed,)))


def odometry(stamp, pose, speed=0.0):
    pose = make(
        "geometry_msgs/PoseWithCovariance", placed("geometry_msgs/Pose", "geometry_msgs/Point", pose), np.zeros(36)
    )
    velocity = make("geometry_msgs/TwistWithCovariance", twist(speed), np.zeros(36))
    return make("nav_msgs/Odometry", header(stamp, "odom"), "base_link", pose, velocity)


def transforms(stamp, *links):
    stamped = [
        make(
            "geometry_msgs/TransformStamped",
            header(stamp, parent),
            child,
            placed("geometry_msgs/Transform", "geometry_msgs/Vector3", pose),
        )
        for parent, child, pose in links
    ]
    return make("tf2_msgs/TFMessage", stamped)


def camera_info(stamp, camera):
    matrices = np.zeros(5), camera.matrix.ravel(), np.eye(3).ravel(), camera.projection.ravel()
    whole = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    return make(
        "sensor_msgs/CameraInfo",
        header(stamp, "optical"),
        camera.height,
        camera.width,
        "plumb_bob",
        *matrices,
        0,
        0,
        whole,
    )


def cloud(stamp, points):
    """As lidar drivers lay it out: with padding, and a field that is not a coordinate."""
    layout = np.dtype(
        {"names": ["ring", *"xyz"], "formats": ["<u2", *["<f4"] * 3], "offsets": [0, 4, 8, 12], "itemsize": 20}
    )
    data = np.zeros(len(points), layout)
    data["x"], data["y"], data["z"] = points.T
    fields = [
        make("sensor_msgs/PointField", name, offset, 4 if name == "ring" else 7, 1)
        for name, (_, offset) in layout.fields.items()
    ]
    return make(
        "sensor_msgs/PointCloud2",
        header(stamp, "lidar"),
        1,
        len(data),
        fields,
        False,
        20,
        data.nbytes,
        data.view(np.uint8),
        False,
    )


def write_bag(
    path, frames, storage="MCAP", cameras=("/front/image_raw",), omit=(), start_s=100.0, extra=(), zstd="NONE"
):
    mount = base_from_mounted_camera(MOUNT)
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[zstd], CompressionFormat.ZSTD)
    with writer:
        connections = {}

        def write(topic, index, message):
            if topic not in omit:
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=STORE)
                writer.write(connections[topic], 10**8 * (index + 1), STORE.serialize_cdr(message, message.__msgtype__))

        write("/tf_static", 0, transforms(0, ("base_link", "optical", mount)))
        for index, frame in enumerate(frames):
            stamp, (height, width) = start_s + frame.stamp, frame.rgb.shape[:2]
            for topic in cameras:
                if topic.endswith("/compressed"):
                    fields = "CompressedImage", "png", cv2.imencode(".png", frame.rgb[..., ::-1])[1].ravel()
                else:
                    fields = "Image", height, width, "rgb8", 0, 3 * width, frame.rgb.ravel()
                write(topic, index, make(f"sensor_msgs/{fields[0]}", header(stamp, "optical"), *fields[1:]))
            write("/front/camera_info", index, camera_info(stamp, frame.camera))
            write("/odom", index, odometry(stamp, frame.pose @ invert(mount)))
        for index, (topic, message) in enumerate(extra):
            write(topic, index, message)
    return path
