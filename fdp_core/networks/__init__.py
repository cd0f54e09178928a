"""Networks, and what they share."""

from collections.abc import Callable
from typing import Any

from fdp_core.networks.base import Network, NetworkSettings
from fdp_core.networks.baselines import DenseDepth, Dorn
from fdp_core.networks.clip import ClipSettings
from fdp_core.networks.conv3d import Conv3dNetwork
from fdp_core.networks.convlstm import ConvLstmNetwork
from fdp_core.networks.default import DefaultNetwork, DefaultSettings

__all__ = ["Network", "NetworkSettings", "build_network", "is_default", "parse_network"]

_ARCHITECTURES: dict[str, Callable[[Any, bool], Network]] = {
    "default": DefaultNetwork,
    "conv3d": Conv3dNetwork,
    "convlstm": ConvLstmNetwork,
    "dorn": Dorn,
    "densedepth": DenseDepth,
}


def build_network(settings: DefaultSettings | ClipSettings, pretrained: bool = False) -> Network:
    return _ARCHITECTURES[settings.architecture](settings, pretrained)


def is_default(values: object) -> bool:
    """Whether unchecked network settings are for the default architecture."""
    return not isinstance(values, dict) or values.get("architecture", "default") == "default"


def parse_network(values: object, source: str) -> DefaultSettings | ClipSettings:
    return DefaultSettings.parse(values, source) if is_default(values) else ClipSettings.parse(values, source)
