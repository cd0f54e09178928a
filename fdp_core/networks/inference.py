"""The default network as the frame path runs it: tuned, channels-last, and in the device's best precision."""

import copy

import numpy as np
import torch
from torch import Tensor

from fdp_core.graphs import DeviceFunction
from fdp_core.networks.base import channels_last
from fdp_core.networks.default import DefaultNetwork
from fdp_core.networks.tuning import fold_batch_norms, pack_convolutions


class InferenceNetwork(DeviceFunction):
    def __init__(self, network: DefaultNetwork, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(device)
        self.dtype = dtype
        self._network = copy.deepcopy(network).eval().requires_grad_(False)
        fold_batch_norms(self._network.encoder)
        channels_last(self._network, device)
        self.refiner = self._network.refiner
        for name, part in [("encoder", self._network.encoder), *self._network.decoder.named_children()]:
            if name != "head":
                part.to(dtype)
        pack_convolutions(self._network)

    def __call__(self, rgb: np.ndarray, geometry: Tensor) -> tuple[list[Tensor], np.ndarray, np.ndarray]:
        """From (H, W, 3) uint8: log depth and log error, (H / 2, W / 2) each, after the encoder's features.

        The next call may overwrite those features.
        """
        (log_depth, log_error), features = self.run(rgb[None], geometry.numpy())
        return features, log_depth, log_error

    def on_device(self, *inputs: Tensor) -> list[Tensor]:
        rgb, geometry = inputs
        features = self._network.encoder(self._network.normalise(rgb).to(self.dtype, memory_format=torch.channels_last))
        return [torch.cat(self._network.decoder(features, geometry), 1)[0], *features]

    def set_decoder(self, parameters: dict[str, Tensor]) -> None:
        for name, parameter in self._network.decoder.named_parameters():
            parameter.copy_(parameters[name])
        pack_convolutions(self._network.decoder)
