"""Our own networks, by the name of their architecture."""

from collections.abc import Callable
from typing import Any

from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.default.settings import DefaultSettings
from fdp_core.networks.paper.baselines import DenseDepth, Dorn
from fdp_core.networks.paper.clip import ClipNetwork
from fdp_core.networks.paper.conv3d import Conv3dNetwork
from fdp_core.networks.paper.convlstm import ConvLstmNetwork
from fdp_core.networks.paper.settings import ClipSettings

_ARCHITECTURES: dict[str, Callable[[Any, bool], DefaultNetwork | ClipNetwork]] = {
    "default": DefaultNetwork,
    "conv3d": Conv3dNetwork,
    "convlstm": ConvLstmNetwork,
    "dorn": Dorn,
    "densedepth": DenseDepth,
}


def build_network(settings: DefaultSettings | ClipSettings, pretrained: bool = False) -> DefaultNetwork | ClipNetwork:
    return _ARCHITECTURES[settings.architecture](settings, pretrained)


def is_default(values: object) -> bool:
    """Whether network settings that are not yet validated are for the default architecture."""
    return not isinstance(values, dict) or values.get("architecture", "default") == "default"
