"""How a model adapts. These settings travel in its file."""

from pydantic import Field

from fdp_core.settings import Settings


class AdaptationSettings(Settings):
    steps_per_second: float = Field(4.0, gt=0, le=100)  # of driving; the same on a vehicle and offline
    round_s: float = Field(0.5, gt=0)  # between rounds; a round's weights are due half that after it starts
    learning_rate: float = Field(1e-4, ge=0)
    scale_learning_rate: float = Field(0.04, ge=0)
