"""`fdp prepare`."""

from dataclasses import dataclass, field
from pathlib import Path

from tyro.conf import Positional

from fdp_core.drives import DriveOptions, find_drives, is_bag
from fdp_core.errors import InputError
from fdp_core.files import writing


@dataclass(frozen=True, kw_only=True)
class Prepare:
    """Turn a bag into a drive folder, or fill sparse depth maps ahead of training the paper's networks."""

    input: Positional[Path]
    """A bag with a camera and a lidar; or KITTI raw data, a drive folder or a folder of them."""
    out: Path | None = None
    """For a bag, the new drive folder. Otherwise where filled maps are kept, instead of ~/.cache/fdp/filled."""
    workers: int | None = None
    """Maps filled at once; by default one for each core. Each takes up to 1 GB."""
    drive: DriveOptions = field(default_factory=DriveOptions)

    def run(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers must be 1 or more, not {self.workers}")
        if is_bag(self.input):
            from fdp_core.drives.bag import BagDrive
            from fdp_core.drives.conversion import convert_bag

            if self.out is None:
                raise InputError("a bag needs --out, for its drive folder")
            with writing(self.out):
                frames, labelled = convert_bag(BagDrive(self.input, self.drive), self.out)
            print(f"Wrote {frames} frames, {labelled} of them with depth, to {self.out}.")
        else:
            from fdp_core.training.paper.filled import FilledDepth

            filled = FilledDepth(self.out)
            made, total = filled.prepare(find_drives(self.input, "all", self.drive), self.workers)
            print(f"Filled {made} maps into {filled.folder}; {total - made} were there already or needed no filling.")
