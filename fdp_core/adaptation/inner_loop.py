"""The inner loop: take these steps on this task and these batches."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor

from fdp_core.networks.protocol import Parameters

_EPSILON = 1e-12  # inside the root, where it also keeps the derivative of a step finite


class Task[BatchT](Protocol):
    """A loss that needs no labels. It may change the parameters that it has a learning rate for."""

    learning_rates: dict[str, float]
    betas: tuple[float, float]

    def loss(self, parameters: Parameters, batch: BatchT) -> Tensor: ...


@dataclass(frozen=True)
class Learner:
    """Parameters with Adam's state. Steps make a new learner, so that going back costs nothing."""

    parameters: Parameters
    moments: dict[str, tuple[Tensor, Tensor]] = field(default_factory=dict)
    steps: int = 0


def take_steps[BatchT](
    learner: Learner, task: Task[BatchT], batches: Iterable[BatchT], traced: bool = False
) -> Learner:
    """One Adam step for each batch. If `traced`, autograd can differentiate the result by the learner given."""
    first, second = task.betas
    for batch in batches:
        free = {name: learner.parameters[name] for name in task.learning_rates}
        if not traced:
            free = {name: parameter.detach().requires_grad_() for name, parameter in free.items()}
        with torch.enable_grad():
            loss = task.loss(learner.parameters | free, batch)
            gradients = torch.autograd.grad(loss, list(free.values()), create_graph=traced, materialize_grads=True)
        steps, parameters, moments = learner.steps + 1, dict(learner.parameters), {}
        for name, gradient in zip(free, gradients, strict=True):
            mean, square = learner.moments.get(name) or (torch.zeros_like(gradient),) * 2
            moments[name] = mean, square = mean.lerp(gradient, 1 - first), square.lerp(gradient**2, 1 - second)
            direction = mean * (square / (1 - second**steps) + _EPSILON).rsqrt()
            parameters[name] = parameters[name].sub(direction, alpha=task.learning_rates[name] / (1 - first**steps))
        learner = Learner(parameters, moments, steps)
    return learner
