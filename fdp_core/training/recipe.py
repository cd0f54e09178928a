"""A recipe: everything about a training run but its data and its output folder."""

from pathlib import Path

from pydantic import Field

from fdp_core.adaptation.settings import AdaptationSettings
from fdp_core.networks.default import NetworkSettings
from fdp_core.settings import Settings, read_yaml


class SampleSettings(Settings):
    crops: tuple[tuple[int, int], ...] = Field(((416, 128),), min_length=1)  # width, height; one is drawn per batch
    focal_px: tuple[float, float] = (170.0, 400.0)
    pitch_deg: float = Field(2.0, ge=0)
    roll_deg: float = Field(1.0, ge=0)
    sequence_weight: float = Field(0.4, gt=0)
    synthetic_share: float = Field(0.15, ge=0, le=1)
    synthetic_frames: int = Field(1000, ge=1)


class Recipe(Settings):
    network: NetworkSettings = NetworkSettings()
    adaptation: AdaptationSettings = AdaptationSettings()
    samples: SampleSettings = SampleSettings()
    licence: str = ""
    seed: int = Field(0, ge=0)
    steps: int = Field(6000, ge=1)
    batch_size: int = Field(8, ge=1)
    learning_rate: float = Field(1.5e-3, gt=0)
    encoder_learning_rate: float = Field(6e-4, ge=0)
    weight_decay: float = Field(0.05, ge=0)
    reconstruction_weight: float = Field(0.01, ge=0)
    parallax_labels: bool = False
    checkpoint_every: int = Field(200, ge=1)

    @classmethod
    def from_yaml(cls, path: Path) -> "Recipe":
        return cls.parse(read_yaml(path), str(path))
