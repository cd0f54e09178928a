"""Builds tf2_msgs into the venv that runs this, beside the ROS wheels, which lack it. Needs a C++ compiler."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

# Written at build time: in the tree, colcon would find this package and let it hide a real ROS's.
SOURCES = {
    "msg/TFMessage.msg": "geometry_msgs/TransformStamped[] transforms\n",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(tf2_msgs)
find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)
ament_package()
""",
    "package.xml": """<package format="3">
  <name>tf2_msgs</name>
  <version>0.0.0</version>
  <description>The one message of tf2_msgs that fdp uses</description>
  <maintainer email="maintainers@fdp.invalid">fdp maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
""",
}


def repair_include_paths(prefix: Path) -> None:
    """The wheels' CMake exports name the folders of the machine that built them."""
    for export in (prefix / "share").rglob("*Export.cmake"):
        text = re.sub(r'/opt/python/[^";]*/include/python3[^";]*', sysconfig.get_path("include"), export.read_text())
        export.unlink()  # it may be a hard link into uv's cache, which other venvs share
        export.write_text(re.sub(r'/opt/python/[^";]*/numpy/_?core/include', np.get_include(), text))


def main() -> None:
    prefix = Path(sys.prefix)
    repair_include_paths(prefix)
    environment = os.environ | {
        "AMENT_PREFIX_PATH": str(prefix),
        "CMAKE_PREFIX_PATH": str(prefix),
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in SOURCES.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        options = [f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPython3_EXECUTABLE={sys.executable}", "-DBUILD_TESTING=OFF"]
        for arguments in (["-B", "build", *options], ["--build", "build", "-j", "2"], ["--install", "build"]):
            done = subprocess.run(["cmake", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{done.stdout}{done.stderr}\nBuilding tf2_msgs failed: it needs g++, make and python3-dev.")


if __name__ == "__main__":
    main()
