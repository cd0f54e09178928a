"""Builds the messages that the ROS wheels lack into the venv that runs this. Needs a C++ compiler."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

from fdp_core.messages import vision_msgs

PACKAGES = {
    "tf2_msgs": {"TFMessage": "geometry_msgs/TransformStamped[] transforms\n"},
    "vision_msgs": vision_msgs.DEFINITIONS,
}
# Written at build time: in the tree, colcon would find these packages and let them hide a real ROS's.
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.20)
project({package})
find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces({package} {files} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""
PACKAGE_XML = """<package format="3">
  <name>{package}</name>
  <version>0.0.0</version>
  <description>The messages of {package} that fdp uses</description>
  <maintainer email="maintainers@fdp.invalid">fdp maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""


def repair_include_paths(prefix: Path) -> None:
    """The wheels' CMake exports name the folders of the machine that built them."""
    for export in (prefix / "share").rglob("*Export.cmake"):
        text = re.sub(r'/opt/python/[^";]*/include/python3[^";]*', sysconfig.get_path("include"), export.read_text())
        export.unlink()  # it may be a hard link into uv's cache, which other venvs share
        export.write_text(re.sub(r'/opt/python/[^";]*/numpy/_?core/include', np.get_include(), text))


def build(package: str, messages: dict[str, str], prefix: Path) -> None:
    sources = {f"msg/{name}.msg": fields for name, fields in messages.items()}
    sources["CMakeLists.txt"] = CMAKE_LISTS.format(package=package, files=" ".join(sources))
    sources["package.xml"] = PACKAGE_XML.format(package=package)
    environment = os.environ | {
        "AMENT_PREFIX_PATH": str(prefix),
        "CMAKE_PREFIX_PATH": str(prefix),
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in sources.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        options = [f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPython3_EXECUTABLE={sys.executable}", "-DBUILD_TESTING=OFF"]
        for arguments in (["-B", "build", *options], ["--build", "build", "-j", "2"], ["--install", "build"]):
            done = subprocess.run(["cmake", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{done.stdout}{done.stderr}\nBuilding {package} failed: it needs g++, make and python3-dev.")


if __name__ == "__main__":
    repair_include_paths(Path(sys.prefix))
    for name, definitions in PACKAGES.items():
        build(name, definitions, Path(sys.prefix))
