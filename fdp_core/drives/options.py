"""What a recording may lack."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fdp_core.errors import InputError, UncalibratedError
from fdp_core.geometry.camera import Camera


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
    """A calibration file of ROS, OpenCV or Kalibr, to use instead of the drive's own."""
    fov: float | None = None
    """For a video or plain pictures with no calibration: the horizontal field of view, in degrees.
    Without it, that is estimated from the drive's turns."""
    rate: float | None = None
    """For pictures with no times.txt, or a video whose own times are missing or wrong: frames a second."""
    speed: str | None = None
    """For a video or pictures: the speed, such as 13.9 or 50km/h, or a file with seconds and a speed on each line."""
    rectified: bool | None = None
    """Whether the images are undistorted already. By default: if a bag's image topic has `rect` in its name."""
    camera_mount: tuple[float, float, float, float, float, float] | None = None
    """For a bag: the camera's x y z roll pitch yaw on the vehicle, in metres and radians, instead of /tf_static."""
    image_topic: str | None = None
    """For a bag with several cameras."""
    odom_topic: str | None = None
    """For a bag with several topics of odometry, poses or speeds."""
    odom_frame: str = "odom"
    """For a bag with odometry in /tf alone: the fixed frame."""
    lidar_topic: str | None = None
    """For `fdp prepare`, on a bag with several PointCloud2 topics."""

    def __post_init__(self) -> None:
        if self.fov is not None and not 5 <= self.fov <= 150:
            raise InputError(f"--fov must be 5 to 150 degrees, not {self.fov:g}")
        if self.fov and self.calibration_file:
            raise InputError("give --fov or --calibration-file, not both")
        if self.rate is not None and not 0.5 <= self.rate <= 1000:
            raise InputError(f"--rate must be 0.5 to 1000 frames a second, not {self.rate:g}")

    def stated_camera(self, source: Path, width: int, height: int, pixel_aspect: float = 1.0) -> Camera:
        """For pictures of that size with no calibration. `pixel_aspect` is a pixel's width over its height."""
        if self.calibration_file:
            return Camera.from_yaml(self.calibration_file, bool(self.rectified))
        if not self.fov:
            raise UncalibratedError(
                f"{source} has no calibration, and metres need one: give --calibration-file, or --fov"
            )
        focal_px = width / 2 / math.tan(math.radians(self.fov) / 2)
        return Camera(width, height, focal_px, focal_px * pixel_aspect, (width - 1) / 2, (height - 1) / 2)
