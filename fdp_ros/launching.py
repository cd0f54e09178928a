"""What the launch files share."""

import os
from collections.abc import Callable
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext
from launch.actions import DeclareLaunchArgument, SetEnvironmentVariable, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from fdp_ros.local_dds import PROFILE_VARIABLES

PARAMS = Path(get_package_share_directory("fdp_ros")) / "params"

_TOPICS = ("image", "camera_info", "odom", "twist", "plan")


def text(value: str) -> ParameterValue:
    """Keeps launch from reading a path as YAML."""
    return ParameterValue(value, value_type=str)


def _words(value: str) -> list[str]:
    """People leave out brackets and commas."""
    return [part.strip("'\"") for part in value.strip("[] ").replace(",", " ").split()]


def _numbers(value: str) -> list[float]:
    """ROS refuses a list that mixes 0 and 0.1."""
    return [float(part) for part in _words(value)]


def _switch(value: str) -> bool | str:
    """Any other word goes on to the node, which says what it would take."""
    return {"true": True, "on": True, "false": False, "off": False}.get(value.lower(), value)


_OVERRIDES: dict[str, tuple[Callable[[str], object], str]] = {
    "horizons": (_numbers, "Seconds ahead, such as [0, 0.1, 0.3, 1]"),
    "cameras": (_words, "Names of several cameras, such as [front, left], on topics such as front/image"),
    "model": (text, "A model file, instead of the shipped one"),
    "device": (text, "auto, cpu, cuda or cuda:N"),
    "adapt": (_switch, "Adapt to the drive: true or false"),
    "camera_height": (float, "Metres above the road, for the scale without odometry"),
    "mask": (text, "A picture of the camera's proportions, black where it shows no world"),
    "calibration_file": (text, "A ROS calibration YAML, instead of camera_info"),
    "camera_mount": (_numbers, "[x, y, z, roll, pitch, yaw] of the camera on the vehicle, instead of /tf_static"),
    "rectified": (_switch, "Whether images are undistorted already: true, false or auto"),
    "autostart": (_switch, "false leaves configuring and activating to a lifecycle manager"),
}


def fixed_frame_argument() -> DeclareLaunchArgument:
    return DeclareLaunchArgument("fixed_frame", default_value="base_link", description="The frame that rviz2 draws in")


def sim_time_argument() -> DeclareLaunchArgument:
    return DeclareLaunchArgument("use_sim_time", default_value="false", description="Take the time from /clock")


def node_arguments() -> list[DeclareLaunchArgument]:
    return [
        *(DeclareLaunchArgument(topic, default_value=topic, description=f"The {topic} topic") for topic in _TOPICS),
        DeclareLaunchArgument(
            "params_file", default_value=str(PARAMS / "future_depth.yaml"), description="Node parameters"
        ),
        *(
            DeclareLaunchArgument(name, default_value="", description=f"{description}. Empty: as in params_file")
            for name, (_, description) in _OVERRIDES.items()
        ),
        DeclareLaunchArgument("rviz", default_value="false", description="Also start rviz2"),
        fixed_frame_argument(),
    ]


def argument(context: LaunchContext, name: str) -> str:
    return LaunchConfiguration(name).perform(context)


def is_set(context: LaunchContext, name: str) -> bool:
    return IfCondition(LaunchConfiguration(name)).evaluate(context)


def given_parameters(context: LaunchContext) -> dict[str, object]:
    parameters = {}
    for name, (convert, description) in _OVERRIDES.items():
        if value := argument(context, name):
            try:
                parameters[name] = convert(value)
            except ValueError:
                raise ValueError(f"bad argument {name}:={value} ({description})") from None
    return parameters


def remappings(context: LaunchContext) -> list[tuple[str, str]]:
    topics = {topic: argument(context, topic) for topic in _TOPICS}
    # The node finds NAME/compressed from NAME by itself.
    return list((topics | {"image": topics["image"].removesuffix("/compressed")}).items())


def large_image_profile() -> list[Action]:
    """Our Fast DDS profile, unless the user has set up the transports."""
    if own := next(filter(None, map(os.getenv, PROFILE_VARIABLES)), None):  # under either name, on any distribution
        return [SetEnvironmentVariable(name, own) for name in PROFILE_VARIABLES if not os.getenv(name)]
    if "FASTDDS_BUILTIN_TRANSPORTS" in os.environ:
        return []
    # The vehicle's profile has UDP on every interface, which would undo a request to stay on this machine.
    local = os.getenv("ROS_LOCALHOST_ONLY") == "1" or os.getenv("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    profile = PARAMS / ("fastdds_local.xml" if local else "fastdds.xml")
    return [SetEnvironmentVariable(name, str(profile)) for name in PROFILE_VARIABLES]


def forecasting_node(context: LaunchContext, parameters: dict[str, object]) -> Node:
    params_file = argument(context, "params_file")
    if not Path(params_file).is_file():  # launch_ros would only warn, and run on the defaults
        raise ValueError(f"params_file {params_file} does not exist")
    return Node(
        package="fdp_ros",
        executable="future_depth",
        name="future_depth",
        parameters=[params_file, parameters],
        remappings=remappings(context),
        output="screen",
        sigterm_timeout="20",  # unloading torch on a busy computer takes longer than the 5 s that launch would wait
        on_exit=Shutdown(reason="future_depth ended"),
    )


def rviz_node(use_sim_time: bool) -> Node:
    return Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(PARAMS / "future_depth.rviz"), "-f", LaunchConfiguration("fixed_frame")],
        parameters=[{"use_sim_time": use_sim_time}],
    )
