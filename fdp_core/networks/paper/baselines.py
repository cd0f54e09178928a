"""The paper's baselines, which give the present from one frame: DORN (Fu et al.) and DenseDepth (Alhashim, Wonka)."""

import math

import torch
from torch import Tensor, nn

from fdp_core.networks.base import conv_relu
from fdp_core.networks.paper.clip import ClipNetwork, DecodingBranch, Head, resize
from fdp_core.networks.paper.settings import ClipSettings

ORDINAL_BINS = 80
NEAREST_M = 1.0
_DILATIONS = (3, 6, 9)  # the reach of DORN's 6, 12 and 18, at twice its stride


class Dorn(ClipNetwork):
    """Ordinal regression: for each of 80 thresholds, evenly spaced in log depth, the logit of lying beyond it."""

    def __init__(self, settings: ClipSettings, pretrained: bool = False) -> None:
        super().__init__(settings, pretrained)
        channels, width = self.encoder.width, settings.widths[0]
        self.whole_image = nn.Sequential(nn.AdaptiveAvgPool2d((2, 4)), nn.Conv2d(channels, width, (2, 4)))
        self.pyramid = nn.ModuleList(
            [nn.Conv2d(channels, width, 1)]
            + [nn.Conv2d(channels, width, 3, padding=dilation, dilation=dilation) for dilation in _DILATIONS]
        )
        self.merge = conv_relu((len(self.pyramid) + 1) * width, width)
        self.depth_branch = DecodingBranch(settings, self.encoder, Head(settings.widths[-1], ORDINAL_BINS, kernel=1))
        self._log_step = math.log(settings.max_depth_m / NEAREST_M) / ORDINAL_BINS

    def fuse(self, encoded: Tensor) -> Tensor:
        parts = [branch(encoded[:, 0]) for branch in self.pyramid]
        return self.merge(torch.cat([*parts, self.whole_image(encoded[:, 0]).expand_as(parts[0])], 1).relu())

    def beyond(self, depth_m: Tensor) -> Tensor:
        """(B, 1, H, W) to (B, bins, H, W): whether each pixel lies beyond the far end of each bin."""
        ends = torch.arange(1, ORDINAL_BINS + 1, device=depth_m.device).view(1, -1, 1, 1)
        return torch.log(depth_m / NEAREST_M) >= ends * self._log_step

    def depth_m(self, outputs: list[Tensor]) -> Tensor:
        passed = (outputs[0] > 0).sum(1, keepdim=True).clamp(max=ORDINAL_BINS - 1)
        middle_m = NEAREST_M * torch.exp(passed * self._log_step) * (1 + math.exp(self._log_step)) / 2
        return resize(middle_m, self.settings.size[::-1])


class DenseDepth(ClipNetwork):
    """A U-Net that regresses the range over the depth."""

    def __init__(self, settings: ClipSettings, pretrained: bool = False) -> None:
        super().__init__(settings, pretrained)
        self.narrow = nn.Conv2d(self.encoder.width, settings.widths[0], 1)
        self.depth_branch = DecodingBranch(settings, self.encoder, Head(settings.widths[-1], 1, bias=5.0))

    def fuse(self, encoded: Tensor) -> Tensor:
        return self.narrow(encoded[:, 0])

    def depth_m(self, outputs: list[Tensor]) -> Tensor:
        range_m = self.settings.max_depth_m
        return range_m / resize(outputs[0], self.settings.size[::-1]).clamp(1, range_m / NEAREST_M)
