"""`fdp train`."""

from dataclasses import dataclass, replace
from pathlib import Path

from tyro.conf import Positional

from fdp_core.cli.options import TrainingOptions
from fdp_core.drives import find_drives
from fdp_core.drives.streets import find_street_folders


@dataclass(frozen=True, kw_only=True)
class Train(TrainingOptions):
    """Train a model. The same command goes on from the last checkpoint."""

    recipe: Positional[Path]
    """A recipe, such as params/recipes/default.yaml."""
    init: Path | None = None
    """Start from this model file."""
    streets: Path | None = None
    """A folder of street pictures, or of such folders, that the heads for road users also learn from."""
    stage: str | None = None
    """Train this stage of the recipe alone, on --data as it is, straight into --out."""

    def run(self) -> None:
        drives = self.training_drives()
        validation = find_drives(self.val, "val", self.kitti) if self.val else []
        streets = find_street_folders(self.streets) if self.streets else []

        from fdp_core.training.processes import is_first
        from fdp_core.training.recipe import read_stages
        from fdp_core.training.stages import train_stages

        stages = read_stages(self.recipe, self.set, self.stage)
        with self.trainer(drives, validation) as trainer:
            trainer = replace(trainer, streets=streets)
            if self.stage is None:
                model_file = train_stages(trainer, stages, self.out, self.init)
            else:
                model_file = trainer.train(stages[0].recipe, self.out, self.init)
        if is_first():
            print(f"Wrote {model_file}")
