"""`fdp train`."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from fdp_core.drives import find_folders
from fdp_core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Train:
    """Train a model. The same command goes on from the last checkpoint."""

    recipe: Positional[Path]
    """A recipe, such as params/recipes/default.yaml."""
    data: Path
    """A drive folder, or a folder of them."""
    out: Path
    """Where model.safetensors and the checkpoint go."""
    steps: int | None = None
    """Stop after this step, before the recipe's last."""
    init: Path | None = None
    """Start from this model file."""
    pretrained: bool = True
    """Start the encoder from its ImageNet weights, which are downloaded once."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""

    def run(self) -> None:
        if self.steps is not None and self.steps < 1:
            raise InputError(f"--steps must be 1 or more, not {self.steps}")
        drives = find_folders(self.data)

        from fdp_core.training.recipe import Recipe
        from fdp_core.training.supervised import train

        recipe = Recipe.from_yaml(self.recipe)
        print(f"Wrote {train(recipe, drives, self.out, self.steps, self.pretrained, self.device, self.init)}")
