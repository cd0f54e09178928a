"""The inner loop: take these steps on this task and these batches."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import torch
from torch import Tensor

Parameters = dict[str, Tensor]
BatchT = TypeVar("BatchT", contravariant=True)

_BETAS = (0.5, 0.99)  # little momentum: a drive gives few steps, and must not overshoot
_EPSILON = 1e-12


class Task(Protocol[BatchT]):
    """A loss that needs no labels. It may change the parameters that it has a learning rate for."""

    learning_rates: dict[str, float]

    def loss(self, parameters: Parameters, batch: BatchT) -> Tensor: ...


@dataclass(frozen=True)
class Learner:
    """Parameters with Adam's state. Steps make a new learner, so that going back costs nothing."""

    parameters: Parameters
    moments: dict[str, tuple[Tensor, Tensor]] = field(default_factory=dict)
    steps: int = 0


def take_steps(learner: Learner, task: Task[BatchT], batches: Iterable[BatchT]) -> Learner:
    """One Adam step for each batch."""
    for batch in batches:
        free = {name: learner.parameters[name].detach().requires_grad_() for name in task.learning_rates}
        with torch.enable_grad():
            gradients = torch.autograd.grad(task.loss(learner.parameters | free, batch), list(free.values()))
        steps, parameters, moments = learner.steps + 1, dict(learner.parameters), {}
        for name, gradient in zip(free, gradients, strict=True):
            mean, square = learner.moments.get(name) or (torch.zeros_like(gradient),) * 2
            moments[name] = mean, square = mean.lerp(gradient, 1 - _BETAS[0]), square.lerp(gradient**2, 1 - _BETAS[1])
            direction = mean / (1 - _BETAS[0] ** steps) / (square / (1 - _BETAS[1] ** steps) + _EPSILON).sqrt()
            parameters[name] = parameters[name] - task.learning_rates[name] * direction
        learner = Learner(parameters, moments, steps)
    return learner
