"""A recipe: everything about a training run but its data and its output folder."""

from collections.abc import Iterable
from pathlib import Path

import yaml
from pydantic import Field, model_validator

from fdp_core.adaptation.settings import AdaptationSettings, FirstClipSettings
from fdp_core.errors import InputError
from fdp_core.networks import is_default
from fdp_core.networks.clip import ClipSettings
from fdp_core.networks.default import DefaultSettings
from fdp_core.settings import Settings, read_yaml


class _Recipe(Settings):
    licence: str = ""
    seed: int = Field(0, ge=0)
    batch_size: int = Field(8, ge=1)  # over all processes together
    checkpoint_every: int = Field(200, ge=1)
    validate_every: int = Field(2000, ge=1)


class SampleSettings(Settings):
    crops: tuple[tuple[int, int], ...] = Field(((416, 128),), min_length=1)  # width, height; one is drawn per batch
    focal_px: tuple[float, float] = (170.0, 400.0)
    pitch_deg: float = Field(2.0, ge=0)
    roll_deg: float = Field(1.0, ge=0)
    remounted_share: float = Field(0.25, ge=0, le=1)
    height_m: float = Field(0.2, ge=0)
    pasted_share: float = Field(0.5, ge=0, le=1)
    pasted_zoom: float = Field(2.5, ge=1, le=4)
    bonnet_share: float = Field(0.3, ge=0, le=1)
    sequence_weight: float = Field(0.4, gt=0)
    synthetic_share: float = Field(0.15, ge=0, le=1)
    synthetic_frames: int = Field(1000, ge=1)


class DefaultMetaSettings(Settings):
    steps: int = Field(0, ge=0)  # 0 leaves the stage out
    batch_size: int = Field(2, ge=1)
    learning_rate: float = Field(5e-5, gt=0)
    rounds: int = Field(3, ge=1, le=20)
    scale_spread: float = Field(0.15, ge=0, le=1)
    second_order: bool = True


class RefinerSettings(Settings):
    steps: int = Field(0, ge=0)  # 0 leaves the stage out
    learning_rate: float = Field(3e-3, gt=0)
    frames: int = Field(5000, ge=1)


class DefaultRecipe(_Recipe):
    network: DefaultSettings = DefaultSettings()
    adaptation: AdaptationSettings = AdaptationSettings()
    samples: SampleSettings = SampleSettings()
    meta: DefaultMetaSettings = DefaultMetaSettings()
    refiner: RefinerSettings = RefinerSettings()
    steps: int = Field(6000, ge=0)
    learning_rate: float = Field(1.5e-3, gt=0)
    encoder_learning_rate: float = Field(6e-4, ge=0)
    weight_decay: float = Field(0.05, ge=0)
    reconstruction_weight: float = Field(0.01, ge=0)
    parallax_labels: bool = False

    @model_validator(mode="after")
    def _check(self) -> "DefaultRecipe":
        if not (self.steps or self.meta.steps or self.refiner.steps):
            raise ValueError("steps, meta.steps and refiner.steps are all 0")
        if self.refiner.steps and not self.network.refiner_width:
            raise ValueError("refiner.steps needs a network.refiner_width")
        return self


class MetaSettings(Settings):
    epochs: float = Field(0.0, ge=0)  # 0 leaves the stage out
    batch_size: int = Field(5, ge=1)  # the paper's N
    learning_rate: float = Field(2.5e-5, gt=0)
    second_order: bool = True


class PaperRecipe(_Recipe):
    network: ClipSettings
    adaptation: FirstClipSettings = FirstClipSettings()
    meta: MetaSettings = MetaSettings()
    epochs: float = Field(25.0, ge=0)
    learning_rate: float = Field(1e-4, gt=0)
    halve_at_epochs: tuple[float, ...] = (15, 20)
    ssim_weight: float = Field(0.1, ge=0)  # the paper's alpha
    reconstruction_weight: float = Field(0.001, ge=0)  # its beta
    flip: bool = True
    synthetic_drives: int = Field(0, ge=0)

    @property
    def has_meta_stage(self) -> bool:
        """A baseline has none whatever its keys say, so that one `--set` serves all of an ablation's recipes."""
        return self.meta.epochs > 0 and not self.network.is_baseline

    @model_validator(mode="after")
    def _check(self) -> "PaperRecipe":
        if self.has_meta_stage and not self.network.auxiliary:
            raise ValueError("meta-training needs the auxiliary branch: set meta.epochs to 0")
        if not self.epochs and not self.has_meta_stage:
            raise ValueError("epochs and meta.epochs are both 0")
        return self


Recipe = DefaultRecipe | PaperRecipe


def read_recipe(path: Path, changes: Iterable[str] = ()) -> Recipe:
    """Each change is like `network.encoder=resnet18`."""
    return _parse(read_yaml(path), changes, str(path))


def changed(recipe: PaperRecipe, *changes: str) -> PaperRecipe:
    result = _parse(recipe.model_dump(), changes, "the recipe")
    assert isinstance(result, PaperRecipe)
    return result


def _parse(values: dict, changes: Iterable[str], source: str) -> Recipe:
    for change in changes:
        key, _, text = change.partition("=")
        *sections, name = key.split(".")
        try:
            section = values
            for each in sections:
                section = section.setdefault(each, {})
            section[name] = yaml.safe_load(text)
            if not text:
                raise TypeError
        except (yaml.YAMLError, TypeError, AttributeError):
            raise InputError(
                f"--set {change!r}: expected a recipe's key and a value, as in meta.batch_size=3"
            ) from None
    return (
        DefaultRecipe.parse(values, source) if is_default(values.get("network")) else PaperRecipe.parse(values, source)
    )
