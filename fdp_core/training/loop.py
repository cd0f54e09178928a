"""The training loop, for every network and every phase."""

import math
import os
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from tqdm import tqdm

from fdp_core.errors import InputError
from fdp_core.networks.runtime.devices import fastest_dtype
from fdp_core.training.checkpoint import restore_checkpoint, save_checkpoint
from fdp_core.training.curves import Curves
from fdp_core.training.processes import is_first, sum_gradients, wait_for_all

_MAX_LOADERS = 16


class Phase(ABC):
    """One objective, with its batches, its optimiser and its schedule."""

    name: str
    steps: int
    network: nn.Module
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
    """For a phase that needs its networks to make a batch, and so makes it itself."""

    class Batch(NamedTuple):
        step: Tensor

    def __getitem__(self, step: int) -> Batch:
        return self.Batch(torch.tensor(step))


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 needs no loss scaling. A device without it trains in fp32."""
    on_gpu = device.type == "cuda"
    half = torch.cuda.get_device_capability(device) >= (8, 0) if on_gpu else fastest_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=half)


class DepthwiseInFp32(TorchFunctionMode):
    """On a CPU, the backward pass of a strided or 5x5 depthwise convolution is many times slower in bfloat16."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and args[0].is_cpu and args[1].shape[1] == 1:
            image, weight, _, stride, *_ = args
            if stride[0] > 1 or weight.shape[2] > 3:
                with torch.autocast("cpu", enabled=False):
                    return func(image.float(), *args[1:]).to(image.dtype)
        return func(*args, **(kwargs or {}))


def plateau(progress: float) -> float:
    """The share of the learning rate: a short warm-up, a plateau, and a linear decay over the last 60%."""
    return min(progress / 0.02, 1.0, (1.005 - progress) / 0.6)


def load_batches(phase: Phase, steps: range) -> Iterator[Any]:
    """On the phase's device. They are made ahead: by processes for a GPU, and by a thread where the cores train."""
    device = next(phase.network.parameters()).device
    # A phase that makes its own batches has no work for them.
    if device.type == "cpu" or isinstance(phase.batches, StepNumbers):
        batches = _from_thread(phase.batches, steps)
    else:
        batches = from_workers(phase.batches, steps, pinned=True)
    for batch in batches:
        yield None if batch is None else batch._make(part.to(device, non_blocking=True) for part in batch)


def from_workers(batches: torch.utils.data.Dataset, steps: range, pinned: bool) -> Iterator[Any]:
    """Each worker process gets a pickled copy of `batches`."""
    workers = min(_MAX_LOADERS, (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), len(steps))
    return iter(torch.utils.data.DataLoader(batches, None, sampler=steps, num_workers=workers, pin_memory=pinned))


def _from_thread(batches: torch.utils.data.Dataset, steps: range) -> Iterator[Any]:
    with ThreadPoolExecutor(1, "fdp-loader") as thread:
        waiting: deque[Future[Any]] = deque()
        for step in steps:
            waiting.append(thread.submit(batches.__getitem__, step))
            if len(waiting) > 1:
                yield waiting.popleft().result()
        yield from (batch.result() for batch in waiting)


@dataclass(frozen=True, kw_only=True)
class Loop:
    """How the phases of one run are stepped, kept and watched."""

    run: dict[str, object]  # describes the run: a checkpoint of another one is refused
    checkpoint_every: int
    validate_every: int = sys.maxsize
    max_steps: int | None = None
    curves: bool = True

    def train(
        self,
        phase: Phase,
        checkpoint: Path,
        save: Callable[[], None] = lambda: None,
        validate: Callable[[], dict[str, float]] = dict,
    ) -> int:
        """Goes on from the checkpoint, if there is one. Returns the number of steps taken in all."""
        network, optimiser = phase.network, phase.optimiser
        resuming = checkpoint.exists()
        first = restore_checkpoint(checkpoint, network, optimiser, self.run) if resuming else 0
        last = max(first, min(self.max_steps or phase.steps, phase.steps))
        wait_for_all()
        if is_first() and not resuming:  # marks the folder as this run's before anything else is in it
            save_checkpoint(checkpoint, network, optimiser, 0, self.run)
        # A process with no share of a batch, or a branch that a loss does not reach, still has a gradient to add.
        for parameter in network.parameters():
            parameter.grad = torch.zeros_like(parameter)
        loader, reporting = load_batches(phase, range(first, last)), is_first() and last > first
        progress = tqdm(loader, phase.name, last, initial=first, unit="step", mininterval=1, disable=not reporting)
        with Curves(checkpoint.parent / "curves" / checkpoint.stem, first + 1, reporting and self.curves) as curves:
            for step, batch in enumerate(progress, first + 1):
                losses, norm = _take_step(phase, batch, step)
                progress.set_postfix(dict(list(losses.items())[:1]), refresh=False)
                curves.scalars("loss", losses, step)
                curves.scalars("optimiser", {"rate": optimiser.param_groups[-1]["lr"], "gradient": norm}, step)
                if is_first() and (step % self.checkpoint_every == 0 or step == last):
                    save_checkpoint(checkpoint, network, optimiser, step, self.run)
                    save()
                    if batch is not None and (example := _example(phase, batch)):
                        curves.picture(*example, step)
                if is_first() and (step % self.validate_every == 0 or step == last):
                    curves.scalars("validation", validate(), step)
        if is_first() and first == last:  # the last run may have been killed between the two files
            save()
        return last


def _take_step(phase: Phase, batch: Any, step: int) -> tuple[dict[str, float], float]:
    """Returns the losses and the gradient's norm."""
    for group, rate in zip(phase.optimiser.param_groups, phase.learning_rates(step), strict=True):
        group["lr"] = rate
    phase.optimiser.zero_grad(set_to_none=False)
    losses = {} if batch is None else phase.backward(batch)
    parameters = list(phase.network.parameters())
    sum_gradients([parameter.grad for parameter in parameters if parameter.grad is not None])
    norm = torch.nn.utils.clip_grad_norm_(parameters, phase.max_gradient_norm, foreach=True).item()
    if not math.isfinite(norm):
        raise InputError(f"{phase.name} diverged at step {step}: lower the recipe's learning rates")
    phase.optimiser.step()
    return {name: loss.item() for name, loss in losses.items()}, norm


@torch.no_grad()
def _example(phase: Phase, batch: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """In evaluation mode, or looking would move the batch statistics."""
    training = phase.network.training
    phase.network.eval()
    example = phase.example(batch)
    phase.network.train(training)
    return example
