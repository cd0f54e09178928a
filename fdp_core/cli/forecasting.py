"""The options that `predict` and `eval` share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fdp_core.drives import DriveOptions


@dataclass(frozen=True, kw_only=True)
class Forecasting:
    horizons: tuple[float, ...] | None = None
    """Seconds ahead, up to 2. Horizon 0 is the present. By default the model's own: 0 0.1 0.3 1 for the shipped one."""
    model: Path | None = None
    """A model file, instead of the shipped one; or a metric depth model of transformers, as a folder or hf:NAME."""
    adapt: Literal["on", "scale", "off"] = "on"
    """Adapt to each drive, without labels. `scale` takes no gradients."""
    camera_height: float | None = None
    """Metres above the road. Gives adaptation its scale where there is no odometry."""
    odometry: Literal["on", "off"] = "on"
    """With `off`, motion is estimated from the images even if the drive has odometry."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    drive: DriveOptions = field(default_factory=DriveOptions)
