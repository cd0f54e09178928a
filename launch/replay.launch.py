"""Forecast depth from a bag or a drive folder, on simulated time. Ends with the recording."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown, TimerAction
from launch_ros.actions import Node

from fdp_ros import launching

# rosbag2 does not wait for listeners, so it is given the time that the node takes to start.
NODE_START_S = 10.0


def rosbag2_player(context: LaunchContext) -> Action:
    bag, rate = launching.argument(context, "bag"), launching.argument(context, "rate")
    loop = launching.is_set(context, "loop")
    options = ["--loop"] if loop else ["--delay", str(NODE_START_S)]
    player = ExecuteProcess(
        cmd=["ros2", "bag", "play", bag, "--clock", "100", "--rate", rate, *options],
        output="screen",
        on_exit=Shutdown(reason="the bag ended"),
    )
    # --delay also leaves time for discovery, so that the first frames arrive, but rosbag2 repeats it on every loop.
    return TimerAction(period=NODE_START_S, actions=[player]) if loop else player


def own_player(context: LaunchContext, camera_parameters: dict[str, object]) -> Action:
    parameters = camera_parameters | {
        "drive": launching.text(launching.argument(context, "bag")),
        "rate": float(launching.argument(context, "rate")),
        "loop": launching.is_set(context, "loop"),
    }
    for topic in ("image", "odom"):
        if (name := launching.argument(context, topic)) != topic:
            parameters[f"{topic}_topic"] = launching.text(name)
    return Node(
        package="fdp_ros",
        executable="replay",
        parameters=[parameters],
        remappings=launching.remappings(context),
        output="screen",
        on_exit=Shutdown(reason="the drive ended"),
    )


def start(context: LaunchContext) -> list[Action]:
    parameters = launching.given_parameters(context) | {"use_sim_time": True}
    if launching.argument(context, "player") == "rosbag2":
        player = rosbag2_player(context)
    else:
        # Our player applies these itself, and publishes a camera_info and a mounting that need no correction.
        names = ("calibration_file", "camera_mount", "rectified")
        player = own_player(context, {name: parameters.pop(name) for name in names if name in parameters})
    rviz = [launching.rviz_node(use_sim_time=True)] if launching.is_set(context, "rviz") else []
    return [*launching.large_image_profile(), *rviz, launching.forecasting_node(context, parameters), player]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument("bag", default_value="synthetic", description="A bag, a drive folder, or `synthetic`"),
        DeclareLaunchArgument("player", default_value="fdp", choices=["fdp", "rosbag2"], description="What plays it"),
        DeclareLaunchArgument("rate", default_value="1.0", description="Playing speed"),
        DeclareLaunchArgument("loop", default_value="false", description="Start again at the end"),
    ]
    return LaunchDescription([*arguments, *launching.node_arguments(), OpaqueFunction(function=start)])
