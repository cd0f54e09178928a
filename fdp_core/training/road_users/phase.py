"""Training the heads, with the encoder under them. The depth is held to what the starting model gives."""

import copy
import math

import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.runtime.tuning import fold_batch_norms
from fdp_core.training.default.losses import reconstruction_loss
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.loop import DepthwiseInFp32, Phase, mixed_precision, plateau
from fdp_core.training.road_users.labelling import Material
from fdp_core.training.road_users.losses import head_losses, held_depth_loss
from fdp_core.training.road_users.samples import Batch, Batches

_SMALLER, _NEAR_M = 0.75, 10.0


class RoadUserTraining(Phase):
    name = "training the heads"
    network: DefaultNetwork
    max_gradient_norm = 10.0

    def __init__(self, network: DefaultNetwork, recipe: DefaultRecipe, material: Material) -> None:
        assert network.heads is not None
        self.network, self._heads, self._recipe, self.steps = network, network.heads, recipe, recipe.road_users.steps
        self.batches, self._starting = Batches(material, recipe), copy.deepcopy(network).eval().requires_grad_(False)
        fold_batch_norms(self._starting.encoder)
        shared = [*network.encoder.parameters(), *network.decoder.parameters(), *network.reconstruction.parameters()]
        groups = [{"params": shared}, {"params": list(self._heads.parameters())}]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
        network.train()

    def learning_rates(self, step: int) -> list[float]:
        settings, share = self._recipe.road_users, plateau(step / self.steps)
        return [share * settings.encoder_learning_rate, share * settings.learning_rate]

    def backward(self, batch: Batch) -> dict[str, Tensor]:
        network, recipe = self.network, self._recipe
        with mixed_precision(batch.rgb.device):
            starting = self._starting_depth(batch)
            with DepthwiseInFp32():
                *depth, features = network(batch.rgb, batch.geometry)
            outputs, redrawn = self._heads(features), network.reconstruct(features)
        losses = head_losses(outputs, batch)
        losses["depth"] = recipe.road_users.depth_weight * held_depth_loss(torch.cat(depth, 1), starting, batch.foot)
        losses["reconstruction"] = recipe.reconstruction_weight * reconstruction_loss(
            redrawn, network.normalise(batch.rgb)
        )
        (torch.stack(list(losses.values())).sum() * (len(batch.rgb) / recipe.batch_size)).backward()
        return losses

    @torch.no_grad()
    def _starting_depth(self, batch: Batch) -> Tensor:
        """(B, 2, h, w). The model is asked twice, once of a smaller mirrored picture, which suits near things better."""
        mirrored = batch.plain.permute(0, 3, 1, 2).float().flip(3)
        small = functional.interpolate(mirrored, scale_factor=_SMALLER, mode="bilinear")
        geometry = batch.geometry * _SMALLER + (_SMALLER - 1) / 2
        whole = torch.cat(self._starting(batch.plain, batch.geometry)[:2], 1)
        second = torch.cat(self._starting(small.permute(0, 2, 3, 1).contiguous(), geometry)[:2], 1).flip(3)
        second = functional.interpolate(second, whole.shape[2:], mode="bilinear")
        return torch.lerp(whole, second, 0.2 + 0.5 * torch.sigmoid(3 * (math.log(_NEAR_M) - whole[:, :1])))
