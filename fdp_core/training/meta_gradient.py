"""The gradient of a loss after adaptation, by the parameters before it."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from fdp_core.adaptation.inner_loop import Learner, Task, take_steps
from fdp_core.networks.protocol import Parameters


def meta_gradient[BatchT](
    start: Parameters,
    task: Task[BatchT],
    batches: Sequence[BatchT],
    outer_loss: Callable[[Parameters], Tensor],
    second_order: bool,
) -> tuple[Tensor, Parameters]:
    """The outer loss after the inner loop's steps, and its gradient. First order takes those steps for constants."""
    learners = [Learner(start)]
    for batch in batches:
        learners.append(take_steps(learners[-1], task, [batch]))
    end = _as_leaves(learners.pop())
    loss = outer_loss(end.parameters)
    gradients = torch.autograd.grad(loss, _tensors(end), materialize_grads=True)
    # Back through the steps one at a time, each traced again: then only one step's graph is in memory.
    for batch in reversed(batches) if second_order else ():
        before = _as_leaves(learners.pop())
        after = _tensors(take_steps(before, task, [batch], traced=True))
        gradients = torch.autograd.grad(after, _tensors(before), gradients, materialize_grads=True)
    return loss.detach(), dict(zip(start, gradients, strict=False))  # Adam's moments follow the parameters


def _tensors(learner: Learner) -> list[Tensor]:
    return [*learner.parameters.values(), *(moment for pair in learner.moments.values() for moment in pair)]


def _as_leaves(learner: Learner) -> Learner:
    def leaf(tensor: Tensor) -> Tensor:
        return tensor.detach().requires_grad_()

    parameters = {name: leaf(parameter) for name, parameter in learner.parameters.items()}
    moments = {name: (leaf(mean), leaf(square)) for name, (mean, square) in learner.moments.items()}
    return Learner(parameters, moments, learner.steps)
