"""`fdp doctor`."""

import os
import platform
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path
from xml.etree import ElementTree

_LIBRARIES = ("fdp", "torch", "timm", "numpy", "opencv-python-headless", "onnxruntime", "onnxruntime-gpu")
_PROFILES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
_IMAGE_BYTES = 3 * 1920 * 1080


@dataclass(frozen=True, kw_only=True)
class Doctor:
    """Check this machine: versions, the device against the CPU, the speed, and the ROS and DDS set-up."""

    model: Path | None = None
    """A model file, instead of the shipped one."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    runtime: str = "auto"
    """What runs the network: torch, or a provider of ONNX Runtime, such as cpu or tensorrt."""

    def run(self) -> None:
        versions = {each.name.lower(): each.version for each in metadata.distributions() if each.name}
        installed = [f"{name} {versions[name]}" for name in _LIBRARIES if name in versions]
        print(f"Versions  Python {platform.python_version()}, {', '.join(installed)}")
        for line in list(ros_faults(os.environ)) or ["nothing was found wrong"]:
            print(f"ROS       {line}", flush=True)

        from fdp_core.evaluation.self_test import compare_with_cpu

        found = compare_with_cpu(self.model, self.device, self.runtime)
        print(f"Device    {found.device}, in {found.runtime}: {found.step_ms:.0f} ms a step")
        print(f"Depth     within {found.difference:.3%} of torch's on the CPU in fp32")
        found.require_agreement()


def ros_faults(environment: Mapping[str, str]) -> Iterator[str]:
    """From the environment and from files alone: nothing is sent."""
    if missing := [name for name in ("rclpy", "tf2_msgs", "vision_msgs") if util.find_spec(name) is None]:
        yield f"this Python has no {', '.join(missing)}: source ROS, install what it lacks, and run `make setup`"
    if "fastrtps" not in environment.get("RMW_IMPLEMENTATION", "fastrtps"):
        return
    # Jazzy reads the first alone, and later distributions the second.
    name = _PROFILES[environment.get("ROS_DISTRO", "jazzy") != "jazzy"]
    if not (profile := environment.get(name)):
        yield f"{name} is not set: a camera driver started here loses large images. Point it at params/fastdds.xml"
        return
    try:
        sizes = [int(each.text or 0) for each in ElementTree.parse(profile).iterfind(".//{*}segment_size")]
    except (OSError, ElementTree.ParseError, ValueError) as error:
        yield f"{name} names {profile}, which cannot be read: {error}"
        return
    if (segment := max(sizes, default=0)) < _IMAGE_BYTES:
        yield f"{profile} has no shared-memory segment_size that holds a 1080p image: see params/fastdds.xml"
    elif Path("/dev/shm").is_dir() and (free := shutil.disk_usage("/dev/shm").free) < 2 * segment:
        yield f"/dev/shm has {free >> 20} MB free, and each ROS process takes {segment >> 20} MB of it"
