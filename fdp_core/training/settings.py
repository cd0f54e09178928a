"""The keys that every recipe has."""

from pydantic import Field

from fdp_core.settings import Settings


class CommonRecipe(Settings):
    licence: str = ""
    seed: int = Field(0, ge=0)
    batch_size: int = Field(8, ge=1)  # over all processes together
    checkpoint_every: int = Field(200, ge=1)
    validate_every: int = Field(2000, ge=1)


class TeacherSettings(Settings):
    teacher: str = Field("facebook/dinov2-base", min_length=1)  # a name on Hugging Face, or a folder
    every: int = Field(3, ge=1)  # of a sequence, only every so many frames are labelled
    head_steps: int = Field(3000, ge=1)  # of the head on a DINOv2
