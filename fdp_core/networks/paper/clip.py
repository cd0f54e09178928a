"""What the paper's networks and baselines share: a few frames in, one depth image out, at one horizon."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from fdp_core.errors import InputError
from fdp_core.geometry.camera import Camera
from fdp_core.networks.base import TimmNetwork, build_encoder, conv_relu
from fdp_core.networks.paper.runtime import ClipRuntime
from fdp_core.networks.paper.settings import ClipSettings
from fdp_core.networks.protocol import Adapted, ExportGraph, Parameters


class Encoder(nn.Module):
    """Any timm model, cut off at a stride. It gives one feature map for each stride that it has, finest first."""

    def __init__(self, settings: ClipSettings, pretrained: bool) -> None:
        super().__init__()
        config = timm.get_pretrained_cfg(settings.encoder.partition(".")[0])
        options = {"img_size": settings.size[::-1]} if config and config.fixed_input_size else {}
        strides = build_encoder(settings.encoder, False, **options).feature_info
        last_of = {stage["reduction"]: index for index, stage in enumerate(strides.info)}
        stages = {stride: index for stride, index in last_of.items() if stride <= settings.encoder_stride}
        if not stages:
            raise InputError(f"the encoder {settings.encoder} has no features up to stride {settings.encoder_stride}")
        self.model = build_encoder(settings.encoder, pretrained, out_indices=tuple(stages.values()), **options)
        self.channels = dict(zip(stages, self.model.feature_info.channels(), strict=True))  # by stride
        self.width = self.model.feature_info.channels()[-1]
        self.eval()

    def train(self, mode: bool = True) -> "Encoder":
        """Batch statistics stay frozen, so a clip gives the same alone, in a batch, and on any number of GPUs."""
        return super().train(False)

    def forward(self, normalised: Tensor) -> list[Tensor]:
        features = self.model(normalised)
        if getattr(self.model, "output_fmt", None) == "NHWC":
            return [level.permute(0, 3, 1, 2) for level in features]
        return features


class UNetDecoder(nn.Module):
    """Doubles the resolution for each width after the first, joining the encoder's features of that stride."""

    def __init__(self, settings: ClipSettings, encoder: Encoder) -> None:
        super().__init__()
        strides = [settings.encoder_stride >> level for level in range(1, len(settings.widths))]
        finer = list(encoder.channels)[:-1]
        self._sizes = [(settings.size[1] // stride, settings.size[0] // stride) for stride in strides]
        self._skips = [finer.index(stride) if stride in finer else None for stride in strides]
        skipped = [encoder.channels[stride] if stride in finer else 0 for stride in strides]
        self.levels = nn.ModuleList(
            nn.Sequential(conv_relu(coarse + skip, width), conv_relu(width, width))
            for (coarse, width), skip in zip(pairwise(settings.widths), skipped, strict=True)
        )
        keep_variance(self)

    def forward(self, state: Tensor, skips: list[Tensor]) -> list[Tensor]:
        """The state at each level, coarsest first."""
        states = [state]
        for level, size, skip in zip(self.levels, self._sizes, self._skips, strict=True):
            state = resize(state, size)
            states.append(state := level(state if skip is None else torch.cat([state, resize(skips[skip], size)], 1)))
        return states


class Head(nn.Conv2d):
    """A last layer. It stays in full precision: in half, depth would come in steps of up to 1%."""

    def __init__(self, inputs: int, outputs: int, bias: float = 0.0, kernel: int = 3) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2)
        assert self.bias is not None
        nn.init.constant_(self.bias, bias)

    def forward(self, state: Tensor) -> Tensor:
        with torch.autocast(state.device.type, enabled=False):
            return super().forward(state.to(self.weight.dtype))


class DepthHead(Head):
    """Depth as a share of the range, starting near a street's usual fifth of it."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 1, bias=-1.4)

    def forward(self, state: Tensor) -> Tensor:
        return super().forward(state).sigmoid()


class DecodingBranch(nn.Module):
    """A decoder with a head on each of its last levels."""

    def __init__(self, settings: ClipSettings, encoder: Encoder, *heads: Head) -> None:
        super().__init__()
        self.decoder, self.heads = UNetDecoder(settings, encoder), nn.ModuleList(heads)

    def forward(self, state: Tensor, skips: list[Tensor]) -> list[Tensor]:
        states = self.decoder(state, skips)[-len(self.heads) :]
        return [head(level) for head, level in zip(self.heads, states, strict=True)]


class ClipNetwork(TimmNetwork):
    """Parameters under `depth_branch` and `auxiliary_branch` are the paper's two branches; the rest is its backbone."""

    settings: ClipSettings
    depth_branch: nn.Module
    auxiliary_branch: nn.Module

    def __init__(self, settings: ClipSettings, pretrained: bool) -> None:
        super().__init__(settings)
        self.encoder = Encoder(settings, pretrained)

    def encode(self, normalised: Tensor) -> tuple[Tensor, list[Tensor]]:
        """All that depends on one frame: what later clips need of it, and the skips that only the newest one gives."""
        *skips, deepest = self.encoder(normalised)
        return deepest, skips

    @abstractmethod
    def fuse(self, encoded: Tensor) -> Tensor:
        """A clip's (B, T, C, h, w), oldest first, to one state for both branches."""

    def depth_m(self, outputs: list[Tensor]) -> Tensor:
        """The depth branch's outputs as (B, 1, H, W) metres."""
        return self.settings.max_depth_m * resize(outputs[-1], self.settings.size[::-1])

    def forward(self, clip: Tensor, depth: bool = True, redraw: bool = False) -> tuple[list[Tensor], Tensor | None]:
        """From (B, T, H, W, 3) uint8: the depth branch's outputs, and the frames redrawn as (B, 3T, H, W), 0 to 1."""
        encoded, skips = self.encode(self.normalise(clip.flatten(0, 1)))
        frames = clip.shape[1]
        state, skips = self.fuse(encoded.unflatten(0, (-1, frames))), [skip[frames - 1 :: frames] for skip in skips]
        outputs = self.depth_branch(state, skips) if depth else []
        return outputs, resize(self.auxiliary_branch(state, skips)[-1], clip.shape[2:4]) if redraw else None

    def runtime(self, device: torch.device, dtype: torch.dtype) -> ClipRuntime:
        return ClipRuntime(self, device, dtype)

    def cast_body(self, dtype: torch.dtype) -> None:
        """All convolutions but the heads, which autocast would otherwise convert for every frame."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Conv3d) and not isinstance(layer, Head):
                layer.to(dtype)

    def export_graph(self, view: Camera) -> ExportGraph:
        return ExportGraph(_Exported(self), self.settings.frames, ("depth_m",))

    def adapted_weights(self, adapted: Adapted) -> tuple[ClipSettings, Parameters]:
        return self.settings, self.state_dict() | (adapted.parameters or {})


class _Exported(nn.Module):
    def __init__(self, network: ClipNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> Tensor:
        return self.network.depth_m(self.network(rgb.float()[None])[0])[:, 0]


def resize(image: Tensor, size: Sequence[int]) -> Tensor:
    return image if image.shape[-2:] == tuple(size) else functional.interpolate(image, tuple(size), mode="bilinear")


def keep_variance(module: nn.Module) -> None:
    """He's initialisation. With torch's own, the signal fades through a deep decoder that has no normalisation."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
