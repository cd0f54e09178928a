"""What every kind of model offers: the default network, the paper's, and those of transformers."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from fdp_core.geometry.camera import Camera
from fdp_core.networks.default.refiner import Refine
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.recognition import Recognition
from fdp_core.settings import Settings

type Parameters = dict[str, Tensor]

NEAREST_M, SKY_M = 0.5, 1000.0  # what a present depth is clipped to
# A plain name: with a prefix such as `hf-hub:`, opening a model file would start a download.
ENCODER_NAME = r"^[\w.]+$"


class NetworkSettings(Settings):
    """What a network declares about itself. It is stored in the model file."""

    # `present` gives this frame's depth, from which a scene is built. `clip` gives its one horizon directly.
    kind: ClassVar[Literal["present", "clip"]]
    outputs: ClassVar[frozenset[str]]  # of depth, uncertainty, motion and clouds

    encoder: str = Field(pattern=ENCODER_NAME)
    max_depth_m: float = Field(80.0, gt=0)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)

    @abstractmethod
    def input_size(self, camera: Camera) -> tuple[int, int]:
        """The width and height that the camera's whole view is resampled to."""

    @abstractmethod
    def horizons(self, wanted: Iterable[float] | None) -> tuple[float, ...]:
        """The wanted horizons if the network has them all, or its usual ones for None."""


class ExportGraph(NamedTuple):
    module: nn.Module  # from (frames, H, W, 3) uint8
    frames: int
    outputs: Sequence[str]
    part: "Network | None" = None  # where the graph holds only a part of the network: that part


class Network[RuntimeT](Protocol):
    @property
    def settings(self) -> NetworkSettings: ...

    def runtime(self, device: torch.device, dtype: torch.dtype) -> RuntimeT:
        """A frozen copy that runs frames: a `PresentRuntime` or a `ClipRuntime`, as the settings' kind says."""

    def export_graph(self, view: Camera) -> ExportGraph:
        """For pictures of that view. Raises `InputError` if the network cannot be exported."""

    def adapted_weights(self, adapted: "Adapted") -> tuple[NetworkSettings, Parameters]:
        """What a model file holds of the network, with a drive's changes. Raises `InputError` if it cannot."""


@dataclass(frozen=True)
class Adapted:
    """What a drive has changed. With the defaults, nothing."""

    parameters: Parameters | None = None
    log_scale: float = 0.0
    horizon: float | None = None  # Y / Z


@dataclass(frozen=True)
class Model[NetworkT: Network, AdaptationT: Settings]:
    network: NetworkT
    adaptation: AdaptationT
    licence: str = ""


class PresentDepth(NamedTuple):
    """A network's output for one frame. Images are (H / 2, W / 2)."""

    log_depth: np.ndarray  # of metres
    log_error: np.ndarray  # the log of the expected absolute error in log depth
    features: Sequence[Tensor] = ()  # the encoder's, to adapt by; the next frame may overwrite them
    recognition: Recognition | None = None  # from a network that has heads


class PresentRuntime(Protocol):
    device: torch.device
    refiner: Refine | None

    def __call__(self, frame: FrameInput, horizon: float = 0.0) -> PresentDepth:
        """`horizon` is Y / Z of the direction of travel."""

    def for_another_camera(self) -> "PresentRuntime":
        """One that shares all that never adapts."""

    def trainable_decoder(self) -> nn.Module | None:
        """A copy in fp32, for adaptation. None if the network takes no gradient steps."""

    def prepare_decoder(self, parameters: Parameters) -> object:
        """Does the slow part of loading them. It is called beside the frame path."""

    def load_decoder(self, parameters: Parameters) -> None: ...
