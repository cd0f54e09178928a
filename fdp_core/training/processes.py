"""Several processes under torchrun. Each takes its share of every batch, and the gradients are summed."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed

from fdp_core.networks.runtime.devices import choose_device

_TIMEOUT = timedelta(hours=12)  # one process may still be labelling its share of the drives


@contextmanager
def joined(device_name: str) -> Iterator[torch.device]:
    """This process's device, while it is in the group that torchrun started, if any."""
    if "WORLD_SIZE" not in os.environ:
        yield choose_device(device_name)
        return
    on_gpu = device_name.startswith("cuda") or (device_name == "auto" and torch.cuda.is_available())
    device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else device_name)
    if on_gpu:
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_TIMEOUT)
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def is_first() -> bool:
    """The first process alone writes and prints."""
    return os.environ.get("RANK", "0") == "0"


def own_share[ItemT](items: Sequence[ItemT]) -> Sequence[ItemT]:
    # From the environment, which the loader's workers inherit however they are started.
    return items[int(os.environ.get("RANK", 0)) :: int(os.environ.get("WORLD_SIZE", 1))]


def wait_for_all() -> None:
    if distributed.is_initialized():
        distributed.barrier()


def sum_gradients(gradients: list[Tensor]) -> None:
    """By hand, since DistributedDataParallel cannot follow a second-order gradient."""
    if distributed.is_initialized():
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(flat)
        for gradient, total in zip(gradients, flat.split([each.numel() for each in gradients]), strict=True):
            gradient.copy_(total.view_as(gradient))
