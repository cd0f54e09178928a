"""Training the default network on depth labels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from fdp_core.drives.base import IndexedDrive
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.training.default.losses import depth_losses, reconstruction_loss
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.default.samples import Batch, Batches
from fdp_core.training.loop import Phase, mixed_precision


class _DepthwiseInFp32(TorchFunctionMode):
    """On a CPU, the backward pass of a strided or 5x5 depthwise convolution is many times slower in bfloat16."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and args[0].is_cpu and args[1].shape[1] == 1:
            image, weight, _, stride, *_ = args
            if stride[0] > 1 or weight.shape[2] > 3:
                with torch.autocast("cpu", enabled=False):
                    return func(image.float(), *args[1:]).to(image.dtype)
        return func(*args, **(kwargs or {}))


class Supervised(Phase):
    name = "training"
    network: DefaultNetwork
    max_gradient_norm = 2.0

    def __init__(self, network: DefaultNetwork, recipe: DefaultRecipe, drives: list[IndexedDrive]) -> None:
        self.network, self._recipe, self.steps = network, recipe, recipe.steps
        self.batches = Batches(drives, recipe)
        rest = [
            parameter for name, parameter in network.named_parameters() if not name.startswith(("encoder.", "refiner."))
        ]
        groups = [{"params": list(network.encoder.parameters())}, {"params": rest}]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)

    def learning_rates(self, step: int) -> list[float]:
        """A short warm-up, a plateau, and a linear decay over the last 60%."""
        progress = step / self.steps
        share = min(progress / 0.02, 1.0, (1.005 - progress) / 0.6)
        return [share * self._recipe.encoder_learning_rate, share * self._recipe.learning_rate]

    def backward(self, batch: Batch) -> dict[str, Tensor]:
        network, recipe = self.network, self._recipe
        with mixed_precision(batch.rgb.device):
            with _DepthwiseInFp32():
                log_depth, log_error, features = network(batch.rgb, batch.geometry)
            normalised = network.normalise(batch.rgb)
            losses = depth_losses(log_depth, log_error, batch.depth_m, recipe.network.max_depth_m)
            redrawn = network.reconstruct(features)
            losses["reconstruction"] = recipe.reconstruction_weight * reconstruction_loss(redrawn, normalised)
        (torch.stack(list(losses.values())).sum() * (len(batch.rgb) / recipe.batch_size)).backward()
        return losses

    def example(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        depth_m = self.network(batch.rgb[:1], batch.geometry[:1]).log_depth.exp()
        return batch.rgb[0].cpu().numpy(), batch.depth_m[0, 0].cpu().numpy(), depth_m[0, 0].cpu().numpy()
