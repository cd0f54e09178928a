"""`fdp prepare`."""

from dataclasses import dataclass, field
from pathlib import Path

from tyro.conf import Positional

from fdp_core.cli.uncalibrated import open_with_focal_length
from fdp_core.drives import DriveOptions, find_drives, is_bag
from fdp_core.drives.video import VIDEO_SUFFIXES
from fdp_core.errors import InputError
from fdp_core.files import require_unused, writing


@dataclass(frozen=True, kw_only=True)
class Prepare:
    """Turn a bag or a video into a drive folder, or fill sparse depth maps for training the paper's networks."""

    input: Positional[Path]
    """A bag or a video; or KITTI raw data, a drive folder or a folder of them."""
    out: Path | None = None
    """For a bag or a video, the new drive folder. Otherwise where filled maps go, instead of ~/.cache/fdp/filled."""
    workers: int | None = None
    """Maps filled at once; by default one for each core. Each takes up to 1 GB."""
    drive: DriveOptions = field(default_factory=DriveOptions)

    def run(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers must be 1 or more, not {self.workers}")
        if is_bag(self.input) or self.input.suffix.lower() in VIDEO_SUFFIXES:
            from fdp_core.drives.conversion import convert

            if self.out is None:
                raise InputError("a bag needs --out for its drive folder, and so does a video")
            require_unused(self.out)
            drive = open_with_focal_length(self.input, self.drive)
            with writing(self.out):
                frames, labelled = convert(drive, self.out)
            print(f"Wrote {frames} frames, {labelled} of them with depth, to {self.out}.")
        else:
            from fdp_core.training.paper.filled import FilledDepth

            filled = FilledDepth(self.out)
            made, total = filled.prepare(find_drives(self.input, "all", self.drive), self.workers)
            print(f"Filled {made} maps into {filled.folder}; {total - made} were there already or needed no filling.")
