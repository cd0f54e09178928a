"""Arrays, cameras and poses as ROS messages, for rclpy and for a bag alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import pose_to_quaternion

_DATATYPES = {"f": 7, "u": 6}  # PointField's FLOAT32 and UINT32


class MessageBuilder:
    """`make("std_msgs/Header", **fields)` makes a message. It is given every field, and arrays as NumPy's."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self.make = make

    def time(self, seconds: float) -> Any:
        whole = int(seconds // 1)
        carry, nanosec = divmod(round((seconds - whole) * 1e9), 10**9)
        return self.make("builtin_interfaces/Time", sec=whole + carry, nanosec=nanosec)

    def header(self, stamp: Any, frame: str) -> Any:
        return self.make("std_msgs/Header", stamp=stamp, frame_id=frame)

    def image(self, header: Any, image: np.ndarray) -> Any:
        """(H, W, 3) uint8 as rgb8, or (H, W) float32 as 32FC1."""
        height, width = image.shape[:2]
        layout = {"encoding": "rgb8" if image.ndim == 3 else "32FC1", "is_bigendian": 0, "step": image.nbytes // height}
        return self.make("sensor_msgs/Image", header=header, height=height, width=width, **layout, data=_bytes(image))

    def camera_info(self, header: Any, camera: Camera) -> Any:
        lens = camera.lens_or_ideal
        raw, coefficients, rotation = lens.arrays()
        whole = self.make("sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False)
        return self.make(
            "sensor_msgs/CameraInfo",
            header=header,
            height=camera.height,
            width=camera.width,
            distortion_model=lens.model,
            d=coefficients,
            k=raw.ravel(),
            r=rotation.ravel(),
            p=camera.projection.ravel(),
            binning_x=0,
            binning_y=0,
            roi=whole,
        )

    def cloud(self, header: Any, points: np.ndarray) -> Any:
        """From (N,) records, whose fields are float32 or uint32."""
        fields = [
            self.make("sensor_msgs/PointField", name=name, offset=offset, datatype=_DATATYPES[kind.kind], count=1)
            for name, (kind, offset) in points.dtype.fields.items()
        ]
        return self.make(
            "sensor_msgs/PointCloud2",
            header=header,
            height=1,
            width=len(points),
            fields=fields,
            is_bigendian=False,
            point_step=points.itemsize,
            row_step=points.nbytes,
            data=_bytes(points),
            is_dense=True,
        )

    def point(self, x: float, y: float, z: float = 0.0) -> Any:
        return self.make("geometry_msgs/Point", x=float(x), y=float(y), z=float(z))

    def vector(self, x: float, y: float, z: float) -> Any:
        return self.make("geometry_msgs/Vector3", x=float(x), y=float(y), z=float(z))

    def pose(self, pose: np.ndarray) -> Any:
        position, orientation = self._placed("geometry_msgs/Point", pose)
        return self.make("geometry_msgs/Pose", position=position, orientation=orientation)

    def transform(self, header: Any, child_frame: str, parent_from_child: np.ndarray) -> Any:
        translation, rotation = self._placed("geometry_msgs/Vector3", parent_from_child)
        transform = self.make("geometry_msgs/Transform", translation=translation, rotation=rotation)
        return self.make(
            "geometry_msgs/TransformStamped", header=header, child_frame_id=child_frame, transform=transform
        )

    def _placed(self, position_kind: str, pose: np.ndarray) -> tuple[Any, Any]:
        (x, y, z), (qx, qy, qz, qw) = pose_to_quaternion(pose)
        return self.make(position_kind, x=x, y=y, z=z), self.make("geometry_msgs/Quaternion", x=qx, y=qy, z=qz, w=qw)


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)
