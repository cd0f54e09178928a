"""The settings of the paper's networks, and how they adapt. Both are stored in a model file."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.horizons import MAX_HORIZON_S, check_horizons, horizon_name
from fdp_core.networks.protocol import NetworkSettings
from fdp_core.settings import Settings

_Side = Annotated[int, Field(ge=32, le=2048, multiple_of=32)]
_Width = Annotated[int, Field(ge=1, le=2048)]


class ClipSettings(NetworkSettings):
    kind = "clip"
    outputs = frozenset({"depth"})

    architecture: Literal["conv3d", "convlstm", "dorn", "densedepth"]
    encoder_stride: Literal[8, 16, 32] = 16  # deeper stages are left out
    widths: tuple[_Width, ...] = Field(min_length=1, max_length=6)  # of the decoder, from that stride on, halving it
    size: tuple[_Side, _Side] = (512, 256)
    horizon_s: float = Field(0.1, ge=0, le=MAX_HORIZON_S)  # also the time between the frames of a clip
    auxiliary: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.is_baseline and (self.horizon_s or self.auxiliary):
            raise ValueError(f"{self.architecture} sees one frame: it needs horizon_s 0 and auxiliary false")
        if not self.is_baseline and self.horizon_s < 0.01:
            raise ValueError(f"{self.architecture} needs a horizon_s of 0.01 or more")
        fewest, most = 3 if self.architecture == "conv3d" else 1, self.encoder_stride.bit_length()
        if not fewest <= len(self.widths) <= most:
            raise ValueError(f"widths must hold {fewest} to {most} values")
        return self

    @property
    def is_baseline(self) -> bool:
        return self.architecture in ("dorn", "densedepth")

    @property
    def frames(self) -> int:
        return 1 if self.is_baseline else 4

    @property
    def span_s(self) -> float:
        """From a clip's first frame to its last."""
        return (self.frames - 1) * self.horizon_s

    def input_size(self, camera: Camera) -> tuple[int, int]:
        return self.size

    def horizons(self, wanted: Iterable[float] | None) -> tuple[float, ...]:
        horizons = check_horizons((self.horizon_s,) if wanted is None else wanted)
        if lacking := [horizon for horizon in horizons if horizon_name(horizon) != horizon_name(self.horizon_s)]:
            raise InputError(
                f"this {self.architecture} model has no horizon {lacking[0]:g} s: it gives {self.horizon_s:g} s alone"
            )
        return horizons

    def pick_clip(self, stamps: Sequence[float] | np.ndarray) -> tuple[list[int], float]:
        """The frames nearest to the times of a clip that ends with the last stamp, and the worst miss in seconds."""
        wanted = stamps[-1] - self.horizon_s * np.arange(self.frames)[::-1]
        misses = np.abs(np.asarray(stamps) - wanted[:, None])
        return misses.argmin(1).tolist(), float(misses.min(1).max())


class FirstClipSettings(Settings):
    """The paper's: a few steps on a drive's first clip. Meta-training takes the same ones."""

    steps: int = Field(5, ge=1, le=100)
    learning_rate: float = Field(2.5e-5, ge=0)
    steps_per_second: float = Field(50.0, gt=0)  # of driving, so the weights are due 0.1 s after that clip
