"""What our own networks share: a timm encoder and its normalisation."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from fdp_core.errors import InputError, first_line
from fdp_core.networks.protocol import NetworkSettings


class TimmNetwork(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("mean", 255 * torch.tensor(settings.mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(settings.std).view(1, 3, 1, 1), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def normalise(self, rgb: Tensor) -> Tensor:
        """(B, H, W, 3) uint8 to (B, 3, H, W) float, channels-last."""
        if torch.onnx.is_in_onnx_export():  # where the width is left open
            return (rgb.permute(0, 3, 1, 2) - self.mean) / self.std
        # A row at a time: broadcasting over three channels is not vectorised.
        mean, std = (part.view(3).repeat(rgb.shape[2]) for part in (self.mean, self.std))
        return rgb.flatten(2).to(mean.dtype, copy=True).sub_(mean).div_(std).view(rgb.shape).permute(0, 3, 1, 2)


def build_encoder(name: str, pretrained: bool, **options: Any) -> Any:
    """A timm model that gives a list of feature maps."""
    try:
        return timm.create_model(name, pretrained=pretrained, features_only=True, **options)
    except (RuntimeError, OSError, IndexError, AssertionError) as error:
        hint = " (--no-pretrained needs no download)" if pretrained and timm.is_model(name) else ""
        raise InputError(f"cannot build the encoder {name}{hint}: {first_line(error)}") from None


def conv_relu(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True))


def channels_last[ModuleT: nn.Module](module: ModuleT, device: torch.device) -> ModuleT:
    """`Module.to` refuses this layout for a module that also has a 3D convolution."""
    for parameter in module.to(device).parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return module
