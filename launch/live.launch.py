"""Forecast depth from a live camera."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from fdp_ros import launching


def start(context: LaunchContext) -> list[Action]:
    use_sim_time = launching.is_set(context, "use_sim_time")
    parameters = launching.given_parameters(context) | {"use_sim_time": use_sim_time}
    rviz = [launching.rviz_node(use_sim_time)] if launching.is_set(context, "rviz") else []
    # rviz2 first: if it is not installed, launch gives up and leaves behind what it has already started.
    return [*launching.large_image_profile(), *rviz, launching.forecasting_node(context, parameters)]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [*launching.node_arguments(), launching.sim_time_argument(), OpaqueFunction(function=start)]
    )
