"""The ament package. Its folders are links to those at the project's root."""

from glob import glob

from setuptools import find_packages, setup

setup(
    name="fdp_ros",
    version="0.1.0",
    packages=find_packages(include=["fdp_core*", "fdp_ros*"]),
    package_data={"fdp_core": ["models/*"], "fdp_ros": ["params/*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/fdp_ros"]),
        ("share/fdp_ros", ["package.xml"]),
        ("share/fdp_ros/launch", glob("launch/*.launch.py")),
        ("share/fdp_ros/params", glob("params/*.*")),
    ],
    entry_points={"console_scripts": ["future_depth = fdp_ros.entry:future_depth", "replay = fdp_ros.entry:replay"]},
)
