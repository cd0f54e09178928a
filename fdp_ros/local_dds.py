"""Keeping DDS on this machine, for the demo and the tests. By default it multicasts."""

import os
from pathlib import Path

# Fast DDS reads the first up to Jazzy, and the second from Kilted on.
PROFILE_VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"


def keep_dds_local() -> None:
    """Call before `rclpy.init()`. This process and its children get shared memory alone, in a domain of their own."""
    for would_add_udp in ("ROS_LOCALHOST_ONLY", "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(would_add_udp, None)
    profile = (Path(__file__).parent / "params" / "fastdds_local.xml").resolve()
    os.environ.update(
        dict.fromkeys(PROFILE_VARIABLES, str(profile)),
        RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
        ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT",
        ROS_DOMAIN_ID=str(20 + os.getpid() % 80),
        FASTDDS_BUILTIN_TRANSPORTS="SHM",
    )
