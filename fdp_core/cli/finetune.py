"""`fdp finetune`."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from tyro.conf import Positional

from fdp_core.adaptation.settings import AdaptationMode
from fdp_core.cli.uncalibrated import open_with_focal_length
from fdp_core.drives import DriveOptions, IndexedDrive
from fdp_core.errors import InputError, NoParallaxError
from fdp_core.files import require_new, writing


@dataclass(frozen=True, kw_only=True)
class Finetune:
    """Fit a model to your own vehicle. It is written only if it is better on a part that is held out."""

    recordings: Positional[tuple[Path, ...]]
    """Bags, drive folders or videos of one camera, with a lidar, odometry or a speed."""
    out: Path
    """A new model file."""
    model: Path | None = None
    """The model to start from, instead of the shipped one."""
    steps: int = 1000
    """Gradient steps, of one frame each."""
    mask: Path | None = None
    """A picture of the camera's size or proportions, black where it shows no world."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    drive: DriveOptions = field(default_factory=DriveOptions)

    def run(self) -> None:
        if not self.recordings or self.steps < 1:
            raise InputError("name at least one recording, and 1 or more --steps")
        require_new(self.out)
        sources = [open_with_focal_length(path, self.drive) for path in self.recordings]
        self.out.parent.mkdir(parents=True, exist_ok=True)
        # Beside the output, since /tmp is often too small for a long recording's pictures.
        with TemporaryDirectory(dir=self.out.parent, prefix=f".{self.out.stem}-") as scratch, writing(self.out):
            from fdp_core.drives.conversion import as_rectified_folder

            self._fit([as_rectified_folder(each, Path(scratch, str(number))) for number, each in enumerate(sources)])

    def _fit(self, drives: list[IndexedDrive]) -> None:
        from fdp_core.evaluation.held_out_parallax import with_parallax_truth
        from fdp_core.evaluation.holding_out import HORIZONS, objection, split
        from fdp_core.evaluation.protocol import Protocol
        from fdp_core.evaluation.report import format_scores
        from fdp_core.evaluation.run import evaluate
        from fdp_core.evaluation.scoring import pool
        from fdp_core.forecaster import Forecaster
        from fdp_core.networks.default.network import DefaultNetwork
        from fdp_core.networks.model_files import load_model, save_model
        from fdp_core.networks.protocol import Model
        from fdp_core.training.finetuning import fine_tune

        if not isinstance((model := load_model(self.model)).network, DefaultNetwork):
            raise InputError(f"{self.model} does not have the default architecture")
        learned, held_out = (
            [stretch for part in parts for stretch in part] for parts in zip(*map(split, drives), strict=True)
        )
        judges, sparse = [each for each in held_out if each.has_any_depth()], []
        if not judges:
            for stretch in held_out:
                with suppress(NoParallaxError):  # the vehicle may stand in some of them
                    sparse.append(with_parallax_truth(stretch, self.device))
            if not (judges := sparse):
                raise InputError("the part that is held out has no lidar, and no motion with odometry or a speed")
        Protocol().require_scorable(judges, HORIZONS)

        def forecaster(of: Model, adapt: AdaptationMode) -> Forecaster:
            horizons = HORIZONS if adapt == "on" else [0]
            return Forecaster(drives[0].camera, horizons, of, self.device, adapt, mask=self.mask)

        tuned = fine_tune(model, learned, forecaster(model, "scale"), self.steps)
        before, after = (
            pool(scores for _, scores in evaluate(forecaster(each, "on"), judges, HORIZONS, Protocol(), sparse=sparse))
            for each in (model, tuned)
        )
        print(f"On {sum(map(len, judges))} frames that were held out, against {'parallax' if sparse else 'the lidar'}:")
        print(format_scores([("before", before), ("after", after)], pooled=False))
        if why := objection(before, after):
            raise InputError(f"{self.out} was not written: {why}")
        require_new(self.out)
        save_model(tuned, self.out)
        print(f"Wrote {self.out}. Its licence is {tuned.licence or 'not stated'}.")
