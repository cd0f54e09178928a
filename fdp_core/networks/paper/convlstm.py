"""The supplement's network: a ConvLSTM over each frame's features, with one convolution for each task."""

import torch
from torch import Tensor, nn

from fdp_core.networks.base import conv_relu
from fdp_core.networks.paper.clip import ClipNetwork, DepthHead, Head, UNetDecoder, keep_variance
from fdp_core.networks.paper.settings import ClipSettings


class Cell(nn.Module):
    """The supplement's equation 1. Unlike in the usual cell, two convolutions join the output gate and the memory."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = nn.Conv2d(2 * width, 4 * width, 3, padding=1)
        self.output = nn.Sequential(conv_relu(2 * width, width), nn.Conv2d(width, width, 3, padding=1))

    def forward(self, features: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        forget, admit, candidate, output = self.gates(torch.cat([features, hidden], 1)).chunk(4, 1)
        memory = admit.sigmoid() * candidate.tanh() + memory * forget.sigmoid()
        return self.output(torch.cat([output.sigmoid(), memory.tanh()], 1)), memory


class _Branch(nn.Sequential):
    def forward(self, state: Tensor, skips: list[Tensor]) -> list[Tensor]:  # type: ignore[override]
        return [super().forward(state)]


class ConvLstmNetwork(ClipNetwork):
    def __init__(self, settings: ClipSettings, pretrained: bool = False) -> None:
        super().__init__(settings, pretrained)
        width = settings.widths[-1]
        self.narrow = nn.Conv2d(self.encoder.width, settings.widths[0], 1)
        self.spatial = UNetDecoder(settings, self.encoder)
        self.cell = Cell(width)
        keep_variance(self.cell.output)
        self.depth_branch = _Branch(DepthHead(width))
        if settings.auxiliary:
            self.auxiliary_branch = _Branch(Head(width, 3 * settings.frames, bias=0.5), nn.ReLU())

    def encode(self, normalised: Tensor) -> tuple[Tensor, list[Tensor]]:
        deepest, skips = super().encode(normalised)
        return self.spatial(self.narrow(deepest), skips)[-1], []

    def fuse(self, encoded: Tensor) -> Tensor:
        hidden = memory = torch.zeros_like(encoded[:, 0])
        for features in encoded.unbind(1):
            hidden, memory = self.cell(features, hidden, memory)
        return hidden
