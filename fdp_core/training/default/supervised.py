"""Training the default network on depth labels."""

import copy

import numpy as np
import torch
from torch import Tensor

from fdp_core.drives.base import IndexedDrive
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.training.default.losses import depth_losses, reconstruction_loss
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.default.samples import Batch, Batches
from fdp_core.training.loop import DepthwiseInFp32, Phase, mixed_precision, plateau
from fdp_core.training.road_users.losses import held_heads_loss


class Supervised(Phase):
    name = "training"
    network: DefaultNetwork
    max_gradient_norm = 2.0

    def __init__(self, network: DefaultNetwork, recipe: DefaultRecipe, drives: list[IndexedDrive]) -> None:
        self.network, self._recipe, self.steps = network, recipe, recipe.steps
        self.batches = Batches(drives, recipe)
        self._starting = copy.deepcopy(network).eval().requires_grad_(False) if network.heads else None
        rest = [
            parameter for name, parameter in network.named_parameters() if not name.startswith(("encoder.", "refiner."))
        ]
        groups = [{"params": list(network.encoder.parameters())}, {"params": rest}]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)

    def learning_rates(self, step: int) -> list[float]:
        share = plateau(step / self.steps)
        return [share * self._recipe.encoder_learning_rate, share * self._recipe.learning_rate]

    def backward(self, batch: Batch) -> dict[str, Tensor]:
        network, recipe = self.network, self._recipe
        with mixed_precision(batch.rgb.device):
            with DepthwiseInFp32():
                log_depth, log_error, features = network(batch.rgb, batch.geometry)
            normalised = network.normalise(batch.rgb)
            losses = depth_losses(log_depth, log_error, batch.depth_m, recipe.network.max_depth_m)
            redrawn = network.reconstruct(features)
            losses["reconstruction"] = recipe.reconstruction_weight * reconstruction_loss(redrawn, normalised)
            if network.heads and self._starting and self._starting.heads:
                with torch.no_grad():
                    starting = self._starting.heads(self._starting(batch.rgb, batch.geometry).features)
                losses["heads"] = held_heads_loss(network.heads(features), starting)
        (torch.stack(list(losses.values())).sum() * (len(batch.rgb) / recipe.batch_size)).backward()
        return losses

    def example(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        depth_m = self.network(batch.rgb[:1], batch.geometry[:1]).log_depth.exp()
        return batch.rgb[0].cpu().numpy(), batch.depth_m[0, 0].cpu().numpy(), depth_m[0, 0].cpu().numpy()
