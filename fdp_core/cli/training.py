"""The options that `train` and `ablate` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from fdp_core.drives import IndexedDrive, KittiOptions, find_drives
from fdp_core.errors import InputError

if TYPE_CHECKING:
    from fdp_core.training.run import Trainer


@dataclass(frozen=True, kw_only=True)
class Training:
    data: Path
    """A drive folder or a folder of them, or KITTI raw data, of which the official training split is taken."""
    out: Path
    """Where models, checkpoints and curves go."""
    val: Path | None = None
    """Drives to score on, given like --data. Of KITTI raw data, the official validation split is taken."""
    steps: int | None = None
    """Stop each stage after this step."""
    set: tuple[str, ...] = ()
    """Changes to the recipe, such as network.encoder=resnet18 meta.batch_size=3."""
    pretrained: bool = True
    """Start the encoder from its ImageNet weights, which are downloaded once."""
    filled: Path | None = None
    """Where filled depth maps are kept, instead of ~/.cache/fdp/filled."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N. Under torchrun, each process takes a GPU of its own."""
    kitti: KittiOptions = field(default_factory=KittiOptions)

    def training_drives(self) -> list[IndexedDrive]:
        if self.steps is not None and self.steps < 1:
            raise InputError(f"--steps must be 1 or more, not {self.steps}")
        return find_drives(self.data, "train", self.kitti)

    @contextmanager
    def trainer(self, drives: list[IndexedDrive], validation: list[IndexedDrive]) -> Iterator["Trainer"]:
        from fdp_core.training.filled import FilledDepth
        from fdp_core.training.processes import joined
        from fdp_core.training.run import Trainer

        with joined(self.device) as device:
            yield Trainer(drives, validation, device, self.steps, self.pretrained, FilledDepth(self.filled))
