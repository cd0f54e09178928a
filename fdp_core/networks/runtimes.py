"""Choosing what runs a network on frames."""

import logging
from typing import Any

import torch

from fdp_core.errors import InputError, first_line
from fdp_core.networks.default.compiled import CompiledRuntime
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.protocol import Network
from fdp_core.networks.runtime.compiling import find_provider, onnx_runtime

_log = logging.getLogger(__name__)


def choose_runtime(network: Network, name: str, device: torch.device, dtype: torch.dtype) -> tuple[Any, str]:
    """The runtime, and its name. `auto` compiles the default network on a CPU, and leaves all else to torch."""
    if name == "auto" and isinstance(network, DefaultNetwork) and device.type == "cpu" and onnx_runtime():
        try:
            return choose_runtime(network, "cpu", device, dtype)
        except Exception as error:  # any timm encoder may be in there, and the exporter has errors of its own
            _log.warning("running the network in torch, which is slower: %s", first_line(error))
    if name in ("auto", "torch"):
        return network.runtime(device, dtype), f"torch, {str(dtype).removeprefix('torch.')}"
    provider = find_provider(name)
    if not isinstance(network, DefaultNetwork):
        raise InputError(f"only the default network runs in ONNX Runtime: leave out the runtime {name}")
    return CompiledRuntime(network, device, provider), f"ONNX Runtime's {name} provider, float32"
