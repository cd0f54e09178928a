"""ROS parameters from a settings class: declared with their descriptions, and validated before they apply."""

import difflib
import re
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from fdp_core.errors import InputError
from fdp_core.forecasting.vehicle import Vehicle
from fdp_core.horizons import check_horizons
from fdp_core.settings import Settings


def _check_mount(mount: tuple[float, ...]) -> tuple[float, ...]:
    if len(mount) not in (0, 6):
        raise ValueError("must be six numbers: x, y, z, roll, pitch, yaw")
    return mount


def _check_names(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names) or not all(re.fullmatch(r"(?!.*__)[A-Za-z]\w*", name, re.ASCII) for name in names):
        raise ValueError("must be different names, of letters, digits and single underscores")
    return names


class _StandIns(Settings):
    """For what a vehicle or a bag does not publish."""

    calibration_file: str = Field("", description="A ROS calibration YAML, to use instead of camera_info")
    camera_mount: Annotated[tuple[float, ...], AfterValidator(_check_mount)] = Field(
        (), description="The camera's x, y, z, roll, pitch, yaw in the odometry's child frame, instead of /tf_static"
    )


class CameraParameters(_StandIns):
    rectified: Literal["auto"] | bool = Field(
        "auto", description="Whether images are undistorted already; auto: if the image topic has `rect` in its name"
    )


class OwnParameters(_StandIns):
    """Those that each of several cameras has for itself, as `front.mask`."""

    mask: str = Field("", description="A picture of the camera's proportions, black where it shows no world")


class NodeParameters(CameraParameters, OwnParameters):
    cameras: Annotated[tuple[str, ...], AfterValidator(_check_names)] = Field(
        (), description="Names of several cameras, each with topics such as front/image. Unset: one camera"
    )
    horizons: Annotated[tuple[float, ...], AfterValidator(check_horizons)] = Field(
        (), description="Seconds ahead, 0 to 2; each has its own topics. Unset: the model's own"
    )
    model: str = Field("", description="A model file; empty for the shipped one")
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="auto, cpu, cuda or cuda:N")
    runtime: str = Field(
        "auto", description="What runs the network: torch, or a provider of ONNX Runtime, such as tensorrt"
    )
    adapt: bool = Field(True, description="Adapt to the drive; may be changed while running")
    adapt_gradients: bool = Field(True, description="False adapts one scale alone, which a small device can afford")
    camera_height: float = Field(
        0.0, ge=0, description="Metres above the road, for the scale without odometry; 0: unknown"
    )
    vehicle_width: float = Field(Vehicle.width_m, description="Metres, for checking the plan")
    vehicle_length: float = Field(Vehicle.length_m, description="Metres")
    vehicle_height: float = Field(Vehicle.height_m, description="Metres; it passes under what is higher")
    vehicle_front: float | None = Field(
        None, description="x of its front in its own frame. Unset: 1.7 m ahead of the camera"
    )
    lowest_obstacle: float = Field(Vehicle.lowest_obstacle_m, description="Metres; it drives over what is lower")
    plan_timeout: float = Field(1.5, gt=0, description="Seconds after its stamp at which a plan is dropped")
    save_folder: str = Field("~/.ros/fdp", min_length=1, description="Where ~/save_model writes")
    image_transport: Literal["auto", "raw", "compressed"] = Field(
        "auto", description="raw, compressed, or auto: compressed images unless raw ones arrive"
    )
    input_reliability: Literal["best_effort", "reliable"] = Field(
        "best_effort", description="best_effort hears any camera; reliable hears only a reliable one, and loses less"
    )
    odom_frame: str = Field("odom", min_length=1, description="The fixed frame, when odometry comes from /tf")
    autostart: bool = Field(True, description="Configure and activate without a lifecycle manager")

    @property
    def vehicle(self) -> Vehicle:
        return Vehicle(
            width_m=self.vehicle_width,
            length_m=self.vehicle_length,
            height_m=self.vehicle_height,
            front_m=self.vehicle_front,
            lowest_obstacle_m=self.lowest_obstacle,
        )


class DeclaredParameters[SettingsT: Settings]:
    def __init__(self, node: Node, settings: type[SettingsT], prefix: str = "") -> None:
        self._node, self._settings, self._prefix = node, settings, prefix
        self._names = [prefix + name for name in settings.model_fields]
        for name, field in zip(self._names, settings.model_fields.values(), strict=True):
            if node.has_parameter(name):  # from an earlier configuring
                continue
            default = (list(field.default) or None) if isinstance(field.default, tuple) else field.default
            # Types are checked by the settings, which accept 1 for 1.0 and say what is wrong.
            node.declare_parameter(
                name, default, ParameterDescriptor(description=field.description, dynamic_typing=True)
            )
        # rclpy drops unknown names in silence. Those unlike ours may be for other nodes, under `/**`.
        for name in node._parameter_overrides:
            own = name.startswith(prefix) and "." not in name.removeprefix(prefix)
            if own and not node.has_parameter(name) and (like := difflib.get_close_matches(name, self._names, 1, 0.8)):
                raise InputError(f"unknown parameter {name}: did you mean {like[0]}?")

    def read(self, changes: Iterable[Parameter] = ()) -> SettingsT:
        """The values in force, or as they would be after those changes."""
        values = {parameter.name: parameter.value for parameter in (*self._node.get_parameters(self._names), *changes)}
        given = {name.removeprefix(self._prefix): values[name] for name in self._names if values[name] is not None}
        return self._settings.parse(given, f"bad parameter of {self._prefix[:-1]}" if self._prefix else "bad parameter")
