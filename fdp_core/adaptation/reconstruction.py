"""The paper's auxiliary task: redraw the frames that were observed."""

import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.adaptation.inner_loop import Learner, take_steps
from fdp_core.networks.paper.clip import ClipNetwork
from fdp_core.networks.paper.settings import FirstClipSettings
from fdp_core.networks.protocol import Parameters


def redrawing_loss(redrawn: Tensor, clip: Tensor) -> Tensor:
    """Equation 2, from (B, 3T, H, W) and (B, T, H, W, 3) uint8."""
    return functional.l1_loss(redrawn, clip.permute(0, 1, 4, 2, 3).flatten(1, 2).to(redrawn.dtype) / 255)


class ReconstructionTask:
    """Changes the backbone and the auxiliary branch, and leaves the depth branch alone."""

    betas = (0.9, 0.999)

    def __init__(self, network: ClipNetwork, settings: FirstClipSettings) -> None:
        self._network, self.steps = network, settings.steps
        self.base = {name: parameter.detach() for name, parameter in network.named_parameters()}
        free = [name for name in self.base if not name.startswith("depth_branch.")]
        self.learning_rates = dict.fromkeys(free, settings.learning_rate)

    def loss(self, parameters: Parameters, batch: Tensor) -> Tensor:
        _, redrawn = torch.func.functional_call(self._network, parameters, (batch,), {"depth": False, "redraw": True})
        return redrawing_loss(redrawn, batch)

    def adapt(self, clip: Tensor) -> Parameters:
        """Equation 4: the parameters after all the steps on one clip, (1, T, H, W, 3) uint8."""
        return take_steps(Learner(self.base), self, [clip] * self.steps).parameters
