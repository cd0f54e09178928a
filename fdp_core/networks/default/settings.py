"""The default network's settings, and how it adapts. Both are stored in its model file."""

import math
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from fdp_core.geometry.camera import Camera
from fdp_core.horizons import DEFAULT_HORIZONS, check_horizons
from fdp_core.networks.protocol import ENCODER_NAME, NetworkSettings
from fdp_core.settings import Settings

_SIZE_STEP = 16


class DefaultSettings(NetworkSettings):
    kind = "present"
    outputs = frozenset({"depth", "uncertainty", "motion", "clouds"})

    architecture: Literal["default"] = "default"
    encoder: str = Field("mobilenetv4_conv_small.e2400_r224_in1k", pattern=ENCODER_NAME)
    widths: tuple[int, int, int, int] = (24, 40, 64, 96)  # of the decoder at strides 4, 8, 16 and 32
    pixel_budget: int = Field(416 * 128, ge=64 * 64, le=2048 * 1024)
    max_focal_px: float = Field(400.0, gt=0)
    refiner_width: int = Field(0, ge=0, le=256)  # 0 forecasts by geometry alone
    heads_width: int = Field(0, ge=0, le=256)  # 0 recognises nothing, and finds traffic by its motion alone
    horizon: float = Field(0.0, ge=-1, le=1)  # Y / Z of the horizon, in a model that was saved after a drive

    def horizons(self, wanted: Iterable[float] | None) -> tuple[float, ...]:
        return check_horizons(DEFAULT_HORIZONS if wanted is None else wanted)

    def input_size(self, camera: Camera) -> tuple[int, int]:
        """Width and height that hold the whole image within the budget, at a focal length known from training."""
        span_x, span_y = camera.width / camera.fx, camera.height / camera.fy
        focal = min(math.sqrt(self.pixel_budget / (span_x * span_y)), self.max_focal_px)
        rows = self.pixel_budget // _SIZE_STEP**2
        height = min(max(2, round(focal * span_y / _SIZE_STEP)), rows // 2)
        width = max(2, min(round(height * span_x / span_y), rows // height))
        return width * _SIZE_STEP, height * _SIZE_STEP


class AdaptationSettings(Settings):
    steps_per_second: float = Field(4.0, gt=0, le=100)  # of driving; the same on a vehicle and offline
    round_s: float = Field(0.5, gt=0)  # between rounds; a round's weights are due half that after it starts
    learning_rate: float = Field(4e-4, ge=0)
