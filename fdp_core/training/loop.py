"""The training loop, for every network and every stage."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from fdp_core.devices import fastest_dtype
from fdp_core.errors import InputError
from fdp_core.networks import Network
from fdp_core.training.checkpoint import restore_checkpoint, save_checkpoint
from fdp_core.training.curves import Curves
from fdp_core.training.processes import is_first, sum_gradients, wait_for_all
from fdp_core.training.recipe import Recipe

_MAX_LOADERS = 8


class Stage(ABC):
    name: str
    steps: int
    network: Network
    optimiser: torch.optim.Optimizer
    batches: torch.utils.data.Dataset  # this process's share of each step's batch: a named tuple of tensors, or None
    max_gradient_norm = 1e30  # no clipping

    @abstractmethod
    def learning_rates(self, step: int) -> list[float]:
        """For each of the optimiser's groups. Steps count from 1."""

    @abstractmethod
    def backward(self, batch: Any) -> dict[str, Tensor]:
        """Adds the batch's gradient to the network's, and returns the losses. The first is the one to watch."""

    def example(self, batch: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """One picture of the batch, its true depth, and what the network makes of it."""
        return None


class StepNumbers(torch.utils.data.Dataset):
    """For a stage that needs its networks to make a batch, and so makes it itself."""

    class Batch(NamedTuple):
        step: Tensor

    def __getitem__(self, step: int) -> Batch:
        return self.Batch(torch.tensor(step))


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 needs no loss scaling. A device without it trains in fp32."""
    on_gpu = device.type == "cuda"
    half = torch.cuda.get_device_capability(device) >= (8, 0) if on_gpu else fastest_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=half)


def load_batches(stage: Stage, steps: range) -> Iterator[Any]:
    """Batches are made ahead of their steps: by processes for a GPU, and by one thread where the cores also train."""
    if stage.network.mean.is_cuda:
        workers = min(_MAX_LOADERS, (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        yield from torch.utils.data.DataLoader(stage.batches, None, sampler=steps, num_workers=workers, pin_memory=True)
        return
    with ThreadPoolExecutor(1, "fdp-loader") as thread:
        waiting: deque[Future[Any]] = deque()
        for step in steps:
            waiting.append(thread.submit(stage.batches.__getitem__, step))
            if len(waiting) > 1:
                yield waiting.popleft().result()
        yield from (batch.result() for batch in waiting)


def run_stage(
    stage: Stage,
    recipe: Recipe,
    checkpoint: Path,
    run: dict[str, object],
    max_steps: int | None,
    save: Callable[[], None],
    validate: Callable[[], dict[str, float]],
) -> int:
    """Goes on from the checkpoint, which `run` must describe. Returns the number of steps taken in all."""
    network, optimiser, device = stage.network, stage.optimiser, stage.network.mean.device
    resuming = checkpoint.exists()
    first = restore_checkpoint(checkpoint, network, optimiser, run) if resuming else 0
    last = max(first, min(max_steps or stage.steps, stage.steps))
    wait_for_all()
    if is_first() and not resuming:  # marks the folder as this run's before anything else is in it
        save_checkpoint(checkpoint, network, optimiser, 0, run)
    # A process with no share of a batch, or a branch that a loss does not reach, still has a gradient to add.
    gradients = [torch.zeros_like(parameter) for parameter in network.parameters()]
    for parameter, gradient in zip(network.parameters(), gradients, strict=True):
        parameter.grad = gradient
    loader = load_batches(stage, range(first, last))
    reporting = is_first() and last > first
    progress = tqdm(loader, stage.name, last, initial=first, unit="step", mininterval=1, disable=not reporting)
    with Curves(checkpoint.parent / "curves" / checkpoint.stem, first + 1, reporting) as curves:
        for step, batch in enumerate(progress, first + 1):
            for group, rate in zip(optimiser.param_groups, stage.learning_rates(step), strict=True):
                group["lr"] = rate
            optimiser.zero_grad(set_to_none=False)
            losses = {}
            if batch is not None:
                batch = batch._make(part.to(device, non_blocking=True) for part in batch)
                losses = {name: loss.item() for name, loss in stage.backward(batch).items()}
            sum_gradients(gradients)
            norm = torch.nn.utils.clip_grad_norm_(network.parameters(), stage.max_gradient_norm, foreach=True)
            if not norm.isfinite():
                raise InputError(f"{stage.name} diverged at step {step}: lower the recipe's learning rates")
            optimiser.step()
            progress.set_postfix(dict(list(losses.items())[:1]), refresh=False)
            curves.scalars("loss", losses, step)
            curves.scalars("optimiser", {"rate": optimiser.param_groups[-1]["lr"], "gradient": norm.item()}, step)
            if is_first() and (step % recipe.checkpoint_every == 0 or step == last):
                save_checkpoint(checkpoint, network, optimiser, step, run)
                save()
                if batch is not None and (example := _example(stage, batch)):
                    curves.picture(*example, step)
            if is_first() and (step % recipe.validate_every == 0 or step == last):
                curves.scalars("validation", validate(), step)
    if is_first() and first == last:  # the last run may have been killed between the two files
        save()
    return last


@torch.no_grad()
def _example(stage: Stage, batch: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """In evaluation mode, or looking would move the batch statistics."""
    stage.network.eval()
    example = stage.example(batch)
    stage.network.train()
    return example
