"""`fdp train`."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from fdp_core.cli.training import Training
from fdp_core.drives import find_drives


@dataclass(frozen=True, kw_only=True)
class Train(Training):
    """Train a model. The same command goes on from the last checkpoint."""

    recipe: Positional[Path]
    """A recipe, such as params/recipes/default.yaml."""
    init: Path | None = None
    """Start from this model file."""

    def run(self) -> None:
        drives = self.training_drives()
        validation = find_drives(self.val, "val", self.kitti) if self.val else []

        from fdp_core.training.processes import is_first
        from fdp_core.training.recipe import read_recipe

        recipe = read_recipe(self.recipe, self.set)
        with self.trainer(drives, validation) as trainer:
            model_file = trainer.train(recipe, self.out, self.init)
        if is_first():
            print(f"Wrote {model_file}")
