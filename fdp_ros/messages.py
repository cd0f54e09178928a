"""Arrays, cameras and poses to ROS messages."""

import array

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from fdp_core.camera import Camera
from fdp_core.poses import pose_to_quaternion


def time_message(seconds: float) -> Time:
    whole = int(seconds // 1)
    carry, nanosec = divmod(round((seconds - whole) * 1e9), 10**9)
    return Time(sec=whole + carry, nanosec=nanosec)


def image_message(header: Header, image: np.ndarray) -> Image:
    """(H, W, 3) uint8 as rgb8, or (H, W) float32 as 32FC1."""
    height, width = image.shape[:2]
    encoding = "rgb8" if image.ndim == 3 else "32FC1"
    return Image(
        header=header,
        height=height,
        width=width,
        encoding=encoding,
        step=image.nbytes // height,
        data=byte_array(image),
    )


def depth_from_message(message: Image) -> np.ndarray:
    return np.frombuffer(message.data, np.float32).reshape(message.height, message.width)


def camera_info_message(header: Header, camera: Camera) -> CameraInfo:
    lens = camera.lens_or_ideal
    return CameraInfo(
        header=header,
        height=camera.height,
        width=camera.width,
        distortion_model=lens.model,
        d=list(lens.coefficients),
        k=list(lens.matrix),
        r=list(lens.rotation),
        p=camera.projection.ravel().tolist(),
    )


def cloud_message(header: Header, points: np.ndarray) -> PointCloud2:
    """From (N, 3) float32."""
    fields = [
        PointField(name=name, offset=4 * axis, datatype=PointField.FLOAT32, count=1) for axis, name in enumerate("xyz")
    ]
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=fields,
        point_step=12,
        row_step=12 * len(points),
        is_dense=True,
        data=byte_array(points),
    )


def pose_message(pose: np.ndarray) -> Pose:
    (x, y, z), (qx, qy, qz, qw) = pose_to_quaternion(pose)
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def transform_message(header: Header, child_frame: str, parent_from_child: np.ndarray) -> TransformStamped:
    pose = pose_message(parent_from_child)
    translation = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
    return TransformStamped(
        header=header,
        child_frame_id=child_frame,
        transform=Transform(translation=translation, rotation=pose.orientation),
    )


def byte_array(values: np.ndarray) -> array.array:
    # Any other sequence is checked byte by byte on Humble: 300 ms for a 1080p image.
    data = array.array("B")
    data.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return data
