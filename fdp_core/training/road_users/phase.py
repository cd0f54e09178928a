"""Training the heads, with the encoder under them. The depth is held to what the starting model gives."""

import copy
import math

import torch
from torch import Tensor, nn

from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.runtime.tuning import fold_batch_norms
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.loop import DepthwiseInFp32, Phase, mixed_precision, plateau
from fdp_core.training.road_users.labelling import Material
from fdp_core.training.road_users.losses import head_losses, held_depth_loss
from fdp_core.training.road_users.samples import Batch, Batches

_HELD_SHARE = 0.5  # of a batch, whose depth is held: enough to stay put, for a fifth less time
_NORM_MOMENTUM = 0.02  # the pictures differ so much that the last ten batches would shift the depth
_STEM_PARAMETERS = 3  # a convolution and its norm. They have little to learn, and the largest images to learn it on


class RoadUserTraining(Phase):
    name = "training the heads"
    network: DefaultNetwork
    max_gradient_norm = 10.0

    def __init__(self, network: DefaultNetwork, recipe: DefaultRecipe, material: Material) -> None:
        assert network.heads is not None
        self.network, self._heads, self._recipe, self.steps = network, network.heads, recipe, recipe.road_users.steps
        self.batches, self._starting = Batches(material, recipe), copy.deepcopy(network).eval().requires_grad_(False)
        fold_batch_norms(self._starting.encoder)
        for parameter in (encoder := list(network.encoder.parameters()))[:_STEM_PARAMETERS]:
            parameter.requires_grad_(False)
        shared = [*encoder[_STEM_PARAMETERS:], *network.decoder.parameters()]
        groups = [{"params": shared}, {"params": list(self._heads.parameters())}]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
        for layer in network.train().modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = _NORM_MOMENTUM

    def learning_rates(self, step: int) -> list[float]:
        settings, share = self._recipe.road_users, plateau(step / self.steps)
        return [share * settings.encoder_learning_rate, share * settings.learning_rate]

    def backward(self, batch: Batch) -> dict[str, Tensor]:
        network, recipe = self.network, self._recipe
        held = slice(math.ceil(_HELD_SHARE * len(batch.rgb)))
        with mixed_precision(batch.rgb.device):
            with torch.no_grad():
                starting = torch.cat(self._starting(batch.plain[held], batch.geometry[held])[:2], 1)
            with DepthwiseInFp32():
                features = network.encode(batch.rgb)
            depth = torch.cat(network.decoder([level[held] for level in features], batch.geometry[held]), 1)
            outputs = self._heads(features)
        losses = head_losses(outputs, batch)
        losses["depth"] = recipe.road_users.depth_weight * held_depth_loss(depth, starting, batch.foot[held])
        (torch.stack(list(losses.values())).sum() * (len(batch.rgb) / recipe.batch_size)).backward()
        return losses
