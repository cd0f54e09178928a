"""The paper's two phases: multi-task pretraining (equation 3), then meta-auxiliary training (algorithm 1)."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fdp_core.adaptation.reconstruction import ReconstructionTask, redrawing_loss
from fdp_core.networks.paper.clip import ClipNetwork
from fdp_core.networks.protocol import Parameters
from fdp_core.training.loop import Phase, mixed_precision
from fdp_core.training.meta_gradient import meta_gradient
from fdp_core.training.paper.clips import ClipBatch, ClipBatches, Pairs
from fdp_core.training.paper.losses import depth_loss
from fdp_core.training.paper.recipe import PaperRecipe


class _PaperPhase(Phase):
    network: ClipNetwork
    batches: ClipBatches

    def __init__(self, network: ClipNetwork, recipe: PaperRecipe, batches: ClipBatches, epochs: float) -> None:
        self.network, self._recipe, self.batches = network, recipe, batches
        self.steps = math.ceil(epochs * batches.steps_per_epoch)
        self.optimiser = torch.optim.Adam(network.parameters(), fused=True)

    def example(self, batch: ClipBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        depth_m = self.network.depth_m(self.network(batch.clip[:1])[0])
        return batch.clip[0, -1].cpu().numpy(), batch.depth_m[0, 0].cpu().numpy(), depth_m[0, 0].cpu().numpy()


class Pretraining(_PaperPhase):
    name = "pretraining"

    def __init__(self, network: ClipNetwork, recipe: PaperRecipe, pairs: Pairs) -> None:
        batches = ClipBatches(pairs, recipe.batch_size, (recipe.seed, 0), recipe.flip)
        super().__init__(network, recipe, batches, recipe.epochs)

    def learning_rates(self, step: int) -> list[float]:
        epochs_done = (step - 1) / self.batches.steps_per_epoch
        return [self._recipe.learning_rate / 2 ** sum(epochs_done >= epoch for epoch in self._recipe.halve_at_epochs)]

    def backward(self, batch: ClipBatch) -> dict[str, Tensor]:
        with mixed_precision(batch.clip.device):
            outputs, redrawn = self.network(batch.clip, redraw=self.network.settings.auxiliary)
        total = depth_loss(self.network, outputs, batch.depth_m, self._recipe.ssim_weight)
        losses = {"depth": total}
        if redrawn is not None:
            losses["reconstruction"] = redrawing_loss(redrawn, batch.clip)
            total = total + self._recipe.reconstruction_weight * losses["reconstruction"]
        (total * batch.share).backward()
        return losses


class MetaTraining(_PaperPhase):
    """In full precision, as adaptation is on a drive: bfloat16 would round an inner step away."""

    name = "meta-training"

    def __init__(self, network: ClipNetwork, recipe: PaperRecipe, pairs: Pairs) -> None:
        batches = ClipBatches(pairs, recipe.meta.batch_size, (recipe.seed, 1), recipe.flip)
        super().__init__(network, recipe, batches, recipe.meta.epochs)
        self._task = ReconstructionTask(network, recipe.adaptation)  # its base shares the network's memory

    def learning_rates(self, step: int) -> list[float]:
        return [self._recipe.meta.learning_rate]

    def backward(self, batch: ClipBatch) -> dict[str, Tensor]:
        task, losses = self._task, []
        for clip, truth_m in zip(batch.clip.split(1), batch.depth_m.split(1), strict=True):
            outer_loss = partial(self._depth_loss, clip, truth_m)
            loss, gradients = meta_gradient(
                task.base, task, [clip] * task.steps, outer_loss, self._recipe.meta.second_order
            )
            losses.append(loss)
            for name, parameter in self.network.named_parameters():
                assert parameter.grad is not None
                parameter.grad += gradients[name]  # equation 6 sums over the batch
        return {"depth after adapting": torch.stack(losses).mean()}

    def _depth_loss(self, clip: Tensor, truth_m: Tensor, parameters: Parameters) -> Tensor:
        outputs, _ = torch.func.functional_call(self.network, parameters, (clip,))
        return depth_loss(self.network, outputs, truth_m, self._recipe.ssim_weight)
