"""What a recording may lack."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DriveOptions:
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
