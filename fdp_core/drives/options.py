"""What a recording may lack."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class KittiOptions:
    kitti_camera: Literal[2, 3] | None = None
    """The left or the right camera. By default: the left for one drive's forecasts, and otherwise both."""
    kitti_depth: Literal["auto", "annotated", "lidar"] = "auto"
    """The benchmark's maps, or single sweeps. auto: the maps if any are found."""
    kitti_annotations: Path | None = None
    """The unpacked data_depth_annotated, if it is not in or beside the raw data's folder."""


@dataclass(frozen=True, kw_only=True)
class DriveOptions(KittiOptions):
    calibration_file: Path | None = None
    """A ROS calibration YAML, to use instead of the drive's own."""
    rectified: bool | None = None
    """Whether the images are undistorted already. By default: if a bag's image topic has `rect` in its name."""
    camera_mount: tuple[float, float, float, float, float, float] | None = None
    """For a bag: the camera's x y z roll pitch yaw on the vehicle, in metres and radians, instead of /tf_static."""
    image_topic: str | None = None
    """For a bag with several cameras."""
    odom_topic: str | None = None
    """For a bag with several Odometry or TwistStamped topics."""
    lidar_topic: str | None = None
    """For `fdp prepare`, on a bag with several PointCloud2 topics."""
