"""How a model adapts. These settings travel in its file."""

from pydantic import Field

from fdp_core.settings import Settings


class AdaptationSettings(Settings):
    steps_per_second: float = Field(4.0, gt=0, le=100)  # of driving; the same on a vehicle and offline
    round_s: float = Field(0.5, gt=0)  # between rounds; a round's weights are due half that after it starts
    learning_rate: float = Field(4e-4, ge=0)


class FirstClipSettings(Settings):
    """The paper's: a few steps on a drive's first clip. Meta-training takes the same ones."""

    steps: int = Field(5, ge=1, le=100)
    learning_rate: float = Field(2.5e-5, ge=0)
    steps_per_second: float = Field(50.0, gt=0)  # of driving, so the weights are due 0.1 s after that clip
