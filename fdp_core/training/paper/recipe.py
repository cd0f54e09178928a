"""The keys of a recipe for the paper's networks and baselines."""

from typing import Self

from pydantic import Field, model_validator

from fdp_core.networks.paper.settings import ClipSettings, FirstClipSettings
from fdp_core.settings import Settings
from fdp_core.training.settings import CommonRecipe


class MetaSettings(Settings):
    epochs: float = Field(0.0, ge=0)  # 0 leaves the phase out
    batch_size: int = Field(5, ge=1)  # the paper's N
    learning_rate: float = Field(2.5e-5, gt=0)
    second_order: bool = True


class PaperRecipe(CommonRecipe):
    network: ClipSettings
    adaptation: FirstClipSettings = FirstClipSettings()
    meta: MetaSettings = MetaSettings()
    epochs: float = Field(25.0, ge=0)
    learning_rate: float = Field(1e-4, gt=0)
    halve_at_epochs: tuple[float, ...] = (15, 20)
    ssim_weight: float = Field(0.1, ge=0)  # the paper's alpha
    reconstruction_weight: float = Field(0.001, ge=0)  # its beta
    flip: bool = True
    stills: bool = False  # also train on stills, each as the clip of a vehicle that stands
    video_labels: bool = False  # and on posed video with no depth maps
    synthetic_drives: int = Field(0, ge=0)

    @property
    def has_meta_phase(self) -> bool:
        """A baseline has none whatever its keys say, so that one `--set` serves all of an ablation's recipes."""
        return self.meta.epochs > 0 and not self.network.is_baseline

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.has_meta_phase and not self.network.auxiliary:
            raise ValueError("meta-training needs the auxiliary branch: set meta.epochs to 0")
        if not self.epochs and not self.has_meta_phase:
            raise ValueError("epochs and meta.epochs are both 0")
        return self
