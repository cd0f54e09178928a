"""A network prepared for the frame path: normalisation folded away, channels-last, in the device's best precision."""

import copy

import numpy as np
import torch
from timm.layers import BatchNormAct2d, ConvNormAct
from timm.models._efficientnet_blocks import ConvBnAct
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from fdp_core.networks.base import channels_last
from fdp_core.networks.default import DefaultNetwork


class InferenceNetwork:
    def __init__(self, network: DefaultNetwork, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self._network = copy.deepcopy(network).eval().requires_grad_(False)
        _fold_batch_norms(self._network.encoder)
        channels_last(self._network, device)
        self.refiner = self._network.refiner
        for name, part in [("encoder", self._network.encoder), *self._network.decoder.named_children()]:
            if name != "head":
                part.to(dtype)

    def __call__(self, rgb: np.ndarray, geometry: Tensor) -> tuple[list[Tensor], np.ndarray, np.ndarray]:
        """From (H, W, 3) uint8: the encoder's features, and log depth and log error, (H / 2, W / 2) each."""
        normalised = self._network.normalise(torch.from_numpy(rgb).to(self.device)[None])
        features = self._network.encoder(normalised.to(self.dtype, memory_format=torch.channels_last))
        log_depth, log_error = torch.cat(self._network.decoder(features, geometry), 1)[0].contiguous().cpu().numpy()
        return features, log_depth, log_error

    def set_decoder(self, parameters: dict[str, Tensor]) -> None:
        for name, parameter in self._network.decoder.named_parameters():
            parameter.copy_(parameters[name])


def _fold_batch_norms(encoder: nn.Module) -> None:
    """In those blocks of timm where a norm is known to follow its convolution directly."""
    for block in list(encoder.modules()):
        if isinstance(block, ConvNormAct | ConvBnAct):
            conv_name, norm_name = "conv", "bn" if isinstance(block, ConvNormAct) else "bn1"
        elif block is encoder and hasattr(block, "conv_stem"):
            conv_name, norm_name = "conv_stem", "bn1"
        else:
            continue
        conv, norm = getattr(block, conv_name), getattr(block, norm_name, None)
        if type(conv) is nn.Conv2d and type(norm) is BatchNormAct2d:
            setattr(block, conv_name, fuse_conv_bn_eval(conv, norm))
            setattr(block, norm_name, norm.act)
