"""What the trainer needs to know of each kind of recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fdp_core.networks.base import TimmNetwork
from fdp_core.networks.model_files import save_model
from fdp_core.networks.protocol import Model
from fdp_core.training.loop import Loop, Phase

MODEL_FILE = "model.safetensors"

type Validate = Callable[[Model, bool], dict[str, float]]  # scores a model, adapting or not


@dataclass(frozen=True)
class Run:
    """One stage's model, and the folder that its phases write to."""

    model: Model
    out: Path
    loop: Loop
    validate: Validate

    def train(self, phase: Phase, checkpoint: str, adapting: bool | None, model_file: str = MODEL_FILE) -> int:
        """Validates with or without adaptation, or for None not at all. Returns the number of steps taken in all."""
        return self.loop.train(
            phase,
            self.out / f"{checkpoint}.safetensors",
            lambda: save_model(self.model, self.out / model_file),
            lambda: {} if adapting is None else self.validate(self.model, adapting),
        )


class Curriculum(Protocol):
    """A recipe and its data. Making one raises whatever is wrong with them."""

    horizon_s: float  # at which its network is validated

    def network(self, start: Model | None, pretrained: bool) -> TimmNetwork:
        """With fresh weights, which those of `start` then replace."""

    def train(self, run: Run) -> None:
        """Each phase in turn. A later one's checkpoint is named by where it starts, so a new start has a new one."""
