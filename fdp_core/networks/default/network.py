"""The default network: present depth with an uncertainty from one frame, its heads, and a reconstruction branch."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.networks.base import TimmNetwork, build_encoder, conv_relu
from fdp_core.networks.default.decoder import DepthDecoder, view_geometry
from fdp_core.networks.default.heads import Heads
from fdp_core.networks.default.refiner import Refiner
from fdp_core.networks.default.runtime import DefaultRuntime
from fdp_core.networks.default.settings import DefaultSettings
from fdp_core.networks.protocol import NEAREST_M, SKY_M, Adapted, ExportGraph, Parameters


class Outputs(NamedTuple):
    log_depth: Tensor  # (B, 1, H / 2, W / 2), of metres
    log_error: Tensor  # the log of its expected absolute error
    features: list[Tensor]  # the encoder's, at strides 4 to 32


class DefaultNetwork(TimmNetwork):
    settings: DefaultSettings

    def __init__(self, settings: DefaultSettings, pretrained: bool = False) -> None:
        super().__init__(settings)
        self.encoder = build_encoder(settings.encoder, pretrained, out_indices=(-4, -3, -2, -1))
        if self.encoder.feature_info.reduction() != [4, 8, 16, 32]:
            raise InputError(f"the encoder {settings.encoder} has no features at strides 4, 8, 16 and 32")
        channels = self.encoder.feature_info.channels()
        self.decoder = DepthDecoder(channels, settings.widths)
        self.reconstruction = nn.Sequential(conv_relu(channels[1], 32), nn.Conv2d(32, 3 * 4**2, 1), nn.PixelShuffle(4))
        self.refiner = Refiner(settings.refiner_width) if settings.refiner_width else None
        self.heads = Heads(channels, settings.heads_width) if settings.heads_width else None

    def forward(self, rgb: Tensor, geometry: Tensor) -> Outputs:
        """From (B, H, W, 3) uint8 and `view_geometry`. Training, export and the frame path all come through here."""
        features = self.encode(rgb)
        log_depth, log_error = self.decoder(features, geometry)
        return Outputs(log_depth, log_error, features)

    def encode(self, rgb: Tensor) -> list[Tensor]:
        dtype = next(self.encoder.parameters()).dtype
        return self.encoder(self.normalise(rgb).to(dtype, memory_format=torch.channels_last))

    def reconstruct(self, features: list[Tensor]) -> Tensor:
        """The auxiliary branch: the normalised frame at half size, (B, 3, H / 2, W / 2)."""
        return self.reconstruction(features[1])

    def runtime(self, device: torch.device, dtype: torch.dtype) -> DefaultRuntime:
        return DefaultRuntime(self, device, dtype)

    def export_graph(self, view: Camera) -> ExportGraph:
        part = copy.deepcopy(self)
        part.heads = None  # they are of no use without the tracker
        return ExportGraph(_Exported(part, view), 1, ("depth_m", "log_error"), part)

    def adapted_weights(self, adapted: Adapted) -> tuple[DefaultSettings, Parameters]:
        decoder = copy.deepcopy(self.decoder)
        decoder.load_state_dict(adapted.parameters or {}, strict=False)
        decoder.rescale(adapted.log_scale)
        settings = self.settings.model_copy(update={} if adapted.horizon is None else {"horizon": adapted.horizon})
        return settings, self.state_dict() | decoder.state_dict(prefix="decoder.")


class _Exported(nn.Module):
    """Gives images of the picture's own size."""

    def __init__(self, network: DefaultNetwork, view: Camera) -> None:
        super().__init__()
        self.network, self.geometry = network, view_geometry([view], network.settings.horizon)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        log_depth, log_error, _ = self.network(rgb.float(), self.geometry)
        halves = torch.cat([torch.exp(-log_depth).clamp(1 / SKY_M, 1 / NEAREST_M), log_error], 1)
        inverse, log_error = functional.interpolate(halves, scale_factor=2.0, mode="bilinear").unbind(1)
        return 1 / inverse, log_error
