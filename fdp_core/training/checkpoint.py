"""Checkpoints, from which a run that was killed goes on as if it had not been."""

from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor, nn

from fdp_core.errors import InputError
from fdp_core.networks.model_files import read_tensors, write_tensors


def save_checkpoint(
    path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, step: int, run: dict[str, object]
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
    write_tensors(path, "checkpoint", tensors, {"step": step, "run": run})


def restore_checkpoint(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, run: dict[str, object]) -> int:
    """Returns the number of steps already taken."""
    tensors, header = read_tensors(path, "checkpoint")
    if changed := [key for key in run if not _agrees(header["run"].get(key), run[key])]:
        raise InputError(f"{path} is from a run with other {', '.join(changed)}: choose another output folder")
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        groups[group][name] = tensor
    network.load_state_dict(groups.pop("network"))
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    # Fused optimisers assume that a moment has its parameter's memory layout, which files do not keep.
    state = {
        int(index): {
            name: tensor if name == "step" else torch.empty_like(parameters[int(index)]).copy_(tensor)
            for name, tensor in moments.items()
        }
        for index, moments in groups.items()
    }
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return header["step"]


def _agrees(stored: object, current: object) -> bool:
    """Recipes gain keys with new releases, and a checkpoint has no say about those."""
    if isinstance(stored, dict) and isinstance(current, dict):
        return all(_agrees(value, current.get(key)) for key, value in stored.items())
    return stored == current
