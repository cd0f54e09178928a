"""The default network as the frame path runs it: tuned, channels-last, and in the device's best precision."""

import copy
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn

from fdp_core.networks.base import channels_last
from fdp_core.networks.default.decoder import view_geometry
from fdp_core.networks.default.refiner import Refine
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import Parameters, PresentDepth
from fdp_core.networks.recognition import Recognition
from fdp_core.networks.runtime.graphs import DeviceFunction
from fdp_core.networks.runtime.tuning import fold_batch_norms, pack_convolutions

if TYPE_CHECKING:
    from fdp_core.networks.default.network import DefaultNetwork


class DefaultRuntime(DeviceFunction):
    def __init__(self, network: "DefaultNetwork", device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(device)
        self._decoder = network.decoder
        self._network = copy.deepcopy(network).eval().requires_grad_(False)
        for part in filter(None, (self._network.encoder, self._network.heads)):
            fold_batch_norms(part)
        channels_last(self._network, device)
        self.refiner: Refine | None = self._network.refiner
        heads = self._network.heads.named_children() if self._network.heads else ()
        for name, part in [("encoder", self._network.encoder), *self._network.decoder.named_children(), *heads]:
            if name not in ("head", "boxes"):
                part.to(dtype)
        pack_convolutions(self._network)

    def for_another_camera(self) -> Self:
        other, network = copy.copy(self), self._network
        DeviceFunction.__init__(other, self.device)
        shared = {id(part): part for part in network.children() if part is not network.decoder}
        other._network = copy.deepcopy(network, shared)
        other.load_decoder(dict(self._decoder.named_parameters()))
        return other

    def __call__(self, frame: FrameInput, horizon: float = 0.0) -> PresentDepth:
        images, features = self.run(frame.rgb[None], view_geometry([frame.view], horizon).numpy())
        return PresentDepth(
            images[0], images[1], features, Recognition.unpacked(images[2:]) if len(images) > 2 else None
        )

    def on_device(self, *inputs: Tensor) -> list[Tensor]:
        log_depth, log_error, features = self._network(*inputs)
        recognised = [self._network.heads(features).packed()] if self._network.heads else []
        return [torch.cat([log_depth, log_error, *recognised], 1)[0], *features]

    def trainable_decoder(self) -> nn.Module:
        return channels_last(copy.deepcopy(self._decoder).requires_grad_(False), self.device)

    def prepare_decoder(self, parameters: Parameters) -> None:
        """They are copied in place, which is quick."""

    @torch.no_grad()
    def load_decoder(self, parameters: Parameters) -> None:
        for name, parameter in self._network.decoder.named_parameters():
            parameter.copy_(parameters[name])
        pack_convolutions(self._network.decoder)
