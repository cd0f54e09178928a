"""The options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fdp_core.adaptation.settings import AdaptationMode
from fdp_core.drives import DriveOptions, IndexedDrive, KittiOptions, find_drives
from fdp_core.errors import InputError
from fdp_core.files import writing

if TYPE_CHECKING:
    from fdp_core.training.trainer import Trainer


@dataclass(frozen=True, kw_only=True)
class ForecastingOptions:
    """Of `predict` and `eval`."""

    horizons: tuple[float, ...] | None = None
    """Seconds ahead, up to 2. Horizon 0 is the present. By default the model's own: 0 0.1 0.3 1 for the shipped one."""
    model: Path | None = None
    """A model file, instead of the shipped one; or a metric depth model of transformers, as a folder or hf:NAME."""
    adapt: AdaptationMode = "on"
    """Adapt to each drive, without labels. `scale` takes no gradients."""
    camera_height: float | None = None
    """Metres above the road. Gives adaptation its scale where there is no odometry."""
    mask: Path | None = None
    """A picture of the camera's size or proportions, black where it shows no world. Depth there is unknown."""
    odometry: Literal["on", "off"] = "on"
    """With `off`, motion is estimated from the images even if the drive has odometry."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    runtime: str = "auto"
    """What runs the network: torch, or a provider of ONNX Runtime, such as cpu or tensorrt."""
    drive: DriveOptions = field(default_factory=DriveOptions)


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """Of `train` and `ablate`."""

    data: Path
    """A drive folder or a folder of them, or KITTI raw data, of which the official training split is taken."""
    out: Path
    """Where models, checkpoints and curves go."""
    val: Path | None = None
    """Drives to score on, given like --data. Of KITTI raw data, the official validation split is taken."""
    steps: int | None = None
    """Stop each phase of training after this step."""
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
        from fdp_core.evaluation.validation import Validation
        from fdp_core.training.data import require_apart
        from fdp_core.training.paper.filled import FilledDepth
        from fdp_core.training.processes import joined
        from fdp_core.training.trainer import Trainer

        require_apart(drives, validation)
        with joined(self.device) as device, writing(self.out):
            yield Trainer(
                drives,
                validator=partial(Validation, validation, device) if validation else None,
                device=device,
                max_steps=self.steps,
                pretrained=self.pretrained,
                filled=FilledDepth(self.filled),
            )
