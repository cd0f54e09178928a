"""`fdp teach`."""

from dataclasses import dataclass, field
from pathlib import Path

from fdp_core.drives import KittiOptions, find_drives
from fdp_core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Teach:
    """Give frames dense, model-made depth labels, for `fdp train`. The same command goes on after a kill."""

    data: Path
    """A drive folder or a folder of them, or KITTI raw data, of which the official training split is taken."""
    out: Path
    """Where the labelled drive folders go."""
    teacher: str = "facebook/dinov2-base"
    """A name on Hugging Face, or a folder: a metric depth model, or a DINOv2, on which a head is fitted to the data."""
    val: Path | None = None
    """Drives to score the teacher on."""
    every: int = 3
    """Of a sequence, take only every so many frames."""
    head_steps: int = 3000
    """How long a DINOv2's head is fitted."""
    model: Path | None = None
    """The model that guesses first where a head learns from parallax, instead of the shipped one."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    kitti: KittiOptions = field(default_factory=KittiOptions)

    def run(self) -> None:
        if min(self.every, self.head_steps) < 1:
            raise InputError("--every and --head-steps must be 1 or more")
        drives = find_drives(self.data, "train", self.kitti)
        validation = find_drives(self.val, "val", self.kitti) if self.val else []

        from fdp_core.devices import choose_device
        from fdp_core.networks.default import DefaultNetwork
        from fdp_core.teaching.labelling import Labelling
        from fdp_core.training.run import require_apart
        from fdp_core.weights import load_model

        require_apart(drives, validation)
        device, guesser = choose_device(self.device), load_model(self.model).network
        if not isinstance(guesser, DefaultNetwork):
            raise InputError(f"--model {self.model} does not have the default architecture")
        labelling = Labelling(self.teacher, drives, self.out, self.every, self.head_steps)
        teacher = labelling.teacher(guesser, device)
        for drive in validation:
            print(f"The teacher's AbsRel on {drive.name}: {labelling.abs_rel(teacher, drive):.3f}")
        print(f"Wrote {labelling.write(teacher)} model-labelled frames to {self.out}.")
