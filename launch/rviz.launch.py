"""Look at a running node in rviz2."""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import OpaqueFunction

from fdp_ros import launching


def start(context: LaunchContext) -> list[Action]:
    return [*launching.large_image_profile(), launching.rviz_node(launching.is_set(context, "use_sim_time"))]


def generate_launch_description() -> LaunchDescription:
    arguments = [launching.fixed_frame_argument(), launching.sim_time_argument()]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])
