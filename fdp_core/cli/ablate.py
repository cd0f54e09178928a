"""`fdp ablate`."""

from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from fdp_core.cli.options import TrainingOptions
from fdp_core.drives import find_drives
from fdp_core.errors import InputError
from fdp_core.evaluation.metrics import Crop


@dataclass(frozen=True, kw_only=True)
class Ablate(TrainingOptions):
    """Train and score the rows of the paper's tables. The same command goes on where it stopped."""

    recipes: Positional[tuple[Path, ...]]
    """Recipes of the paper's networks and of its baselines."""
    horizons: tuple[float, ...] | None = None
    """Seconds ahead: 0.1 is the paper's t+1, and 0.3 its t+3. By default each recipe's own."""
    seeds: tuple[int, ...] = (0,)
    """Each row is trained with each, and their scores are averaged."""
    batch_sizes: tuple[int, ...] = (1, 3, 5)
    """Values of N to meta-train with, beside the recipe's own. As in the paper, for the 3D network at t+1."""
    crop: Crop = "garg"
    """The part of the image that is scored."""

    def run(self) -> None:
        if not self.recipes or not self.seeds:
            raise InputError("name at least one recipe and one seed")
        drives = self.training_drives()
        try:
            validation = find_drives(self.val or self.data, "val", self.kitti)
        except InputError as error:
            raise InputError(f"{error}{'' if self.val else ': give --val, the drives to score on'}") from None

        from fdp_core.evaluation.ablation.plan import plan_rows
        from fdp_core.evaluation.ablation.run import check_rows, score_rows, train_rows
        from fdp_core.training.processes import is_first
        from fdp_core.training.recipe import read_recipe

        recipes = [read_recipe(path, self.set) for path in self.recipes]
        rows = plan_rows(recipes, self.horizons, self.seeds, self.batch_sizes)
        check_rows(rows, drives, validation, self.crop)
        with self.trainer(drives, []) as trainer:
            train_rows(rows, trainer, self.out)
        if is_first():  # after the group has ended, so that no process waits for this one
            print(score_rows(rows, validation, self.crop, str(trainer.device), self.out))
