"""`fdp teach`."""

from dataclasses import dataclass, field
from pathlib import Path

from fdp_core.drives import KittiOptions, find_drives
from fdp_core.errors import InputError
from fdp_core.files import writing
from fdp_core.training.settings import TeacherSettings

_DEFAULTS = TeacherSettings()


@dataclass(frozen=True, kw_only=True)
class Teach:
    """Give frames dense, model-made depth labels, for `fdp train`. The same command goes on after a kill."""

    data: Path
    """A drive folder or a folder of them, or KITTI raw data, of which the official training split is taken."""
    out: Path
    """Where the labelled drive folders go."""
    teacher: str = _DEFAULTS.teacher
    """A name on Hugging Face, or a folder: a metric depth model, or a DINOv2, on which a head is fitted to the data."""
    val: Path | None = None
    """Drives to score the teacher on."""
    every: int = _DEFAULTS.every
    """Of a sequence, take only every so many frames."""
    head_steps: int = _DEFAULTS.head_steps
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

        from fdp_core.evaluation.validation import teacher_abs_rel
        from fdp_core.networks.runtime.devices import choose_device
        from fdp_core.training.data import require_apart
        from fdp_core.training.teaching.labelling import Labelling

        require_apart(drives, validation)
        settings = TeacherSettings(teacher=self.teacher, every=self.every, head_steps=self.head_steps)
        device, labelling = choose_device(self.device), Labelling(settings, drives, self.out)
        teacher = labelling.teacher(self.model, device)
        for drive in validation:
            print(
                f"The teacher's AbsRel on {drive.name}: {teacher_abs_rel(teacher, drive, labelling.chosen(drive)):.3f}"
            )
        with writing(self.out):
            labelled = labelling.write(teacher)
        print(f"Wrote {labelled} model-labelled frames to {self.out}.")
