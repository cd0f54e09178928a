"""The keys of a recipe for the default network."""

from typing import Self

from pydantic import Field, model_validator

from fdp_core.networks.default.settings import AdaptationSettings, DefaultSettings
from fdp_core.settings import Settings
from fdp_core.training.settings import CommonRecipe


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
    steps: int = Field(0, ge=0)  # 0 leaves the phase out
    batch_size: int = Field(2, ge=1)
    learning_rate: float = Field(5e-5, gt=0)
    rounds: int = Field(3, ge=1, le=20)
    scale_spread: float = Field(0.15, ge=0, le=1)
    second_order: bool = True


class RefinerSettings(Settings):
    steps: int = Field(0, ge=0)  # 0 leaves the phase out
    learning_rate: float = Field(3e-3, gt=0)
    frames: int = Field(5000, ge=1)


class RoadUserSettings(Settings):
    steps: int = Field(0, ge=0)  # 0 leaves the phase out
    learning_rate: float = Field(3e-3, gt=0)  # of the heads; the depth decoder takes the encoder's
    encoder_learning_rate: float = Field(5e-4, ge=0)
    depth_weight: float = Field(12.0, ge=0)  # of staying at the starting model's depth
    detector: str = Field("facebook/detr-resnet-50", min_length=1)  # a name on Hugging Face, or a folder
    segmenter: str = Field("facebook/sam-vit-base", min_length=1)
    every: int = Field(6, ge=1)  # of a sequence, only every so many frames are used
    cutouts: int = Field(1280, ge=0)  # the most real road users that are cut out for pasting


class DefaultRecipe(CommonRecipe):
    network: DefaultSettings = DefaultSettings()
    adaptation: AdaptationSettings = AdaptationSettings()
    samples: SampleSettings = SampleSettings()
    meta: DefaultMetaSettings = DefaultMetaSettings()
    refiner: RefinerSettings = RefinerSettings()
    road_users: RoadUserSettings = RoadUserSettings()
    steps: int = Field(6000, ge=0)
    learning_rate: float = Field(1.5e-3, gt=0)
    encoder_learning_rate: float = Field(6e-4, ge=0)
    weight_decay: float = Field(0.05, ge=0)
    reconstruction_weight: float = Field(0.01, ge=0)
    parallax_labels: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.steps or self.meta.steps or self.refiner.steps or self.road_users.steps):
            raise ValueError("steps, meta.steps, refiner.steps and road_users.steps are all 0")
        if self.road_users.steps and not self.network.heads_width:
            raise ValueError("road_users.steps needs a network.heads_width")
        if self.refiner.steps and not self.network.refiner_width:
            raise ValueError("refiner.steps needs a network.refiner_width")
        return self
