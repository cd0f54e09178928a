"""A depth head on a frozen DINOv2, fitted to whatever labels the drives have."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.networks.base import channels_last
from fdp_core.networks.default.decoder import DepthDecoder, view_geometry
from fdp_core.training.default.losses import depth_losses
from fdp_core.training.default.samples import labels_with_sky
from fdp_core.training.loop import Phase, StepNumbers, mixed_precision
from fdp_core.training.processes import own_share
from fdp_core.training.teaching.tokens import Encoded, FrozenBackbone

_RANGE_M = 100.0
_WIDTH = 128
_FRAMES_PER_STEP = 4
_LEARNING_RATE = 1.5e-3
_DROPOUT = 0.15


class _Head(nn.Module):
    """The tokens say what is there, and a shallow look at the pixels says where its edges are."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, _WIDTH, 1)
        self.spread = nn.Sequential(nn.Conv2d(_WIDTH, 4 * 48, 1), nn.PixelShuffle(2))
        self.edges = nn.Sequential(nn.Conv2d(3, 24, 6, 4, 1), nn.ReLU())
        self.decoder = DepthDecoder([24, 48, _WIDTH, _WIDTH], (24, 48, 96, 96))

    def forward(self, encoded: Encoded, mirrored: bool) -> tuple[Tensor, Tensor]:
        device = self.narrow.weight.device
        pixels = torch.from_numpy(encoded.rgb).to(device).permute(2, 0, 1)[None] / 64 - 2
        tokens = encoded.tokens[None].to(device)
        with mixed_precision(device):
            tokens = self.narrow(tokens if torch.is_autocast_enabled(device.type) else tokens.float())
            if mirrored:
                pixels, tokens = pixels.flip(3), tokens.flip(3)
            levels = [self.edges(pixels), self.spread(tokens), tokens, functional.avg_pool2d(tokens, 2, ceil_mode=True)]
            log_depth, log_error = self.decoder(levels, view_geometry([encoded.view]).to(device))
        return (log_depth.flip(3), log_error.flip(3)) if mirrored else (log_depth, log_error)


class HeadFitting(Phase):
    """Once it has been through the loop, `depth_m` is the teacher."""

    name = "fitting the teacher"
    max_gradient_norm = 2.0 * _FRAMES_PER_STEP

    def __init__(
        self, backbone: FrozenBackbone, frames: Sequence[tuple[IndexedDrive, int]], steps: int, device: torch.device
    ) -> None:
        self._frames = [(drive, index) for drive, index in frames if drive.has_depth(index)]
        if not self._frames:
            raise InputError("a DINOv2 teacher is fitted to depth maps or to parallax, and the data gives neither")
        torch.manual_seed(0)
        self._backbone, self._device, self.steps, self.batches = backbone, device, steps, StepNumbers()
        self.network = channels_last(_Head(backbone.channels), device)
        self.optimiser = torch.optim.AdamW(self.network.parameters(), weight_decay=0.05, fused=True)

    def learning_rates(self, step: int) -> list[float]:
        return [_LEARNING_RATE * min(step / 50, 1 - (step - 1) / self.steps)]

    def backward(self, batch: StepNumbers.Batch) -> dict[str, Tensor]:
        losses = []
        for rng in own_share(np.random.default_rng([5, int(batch.step)]).spawn(_FRAMES_PER_STEP)):
            drive, index = self._frames[rng.integers(len(self._frames))]
            losses.append(loss := self._loss(drive, index, rng))
            loss.backward()
        return {"depth": torch.stack(losses).mean()} if losses else {}

    @torch.no_grad()
    def depth_m(self, frame: Frame) -> np.ndarray:
        encoded = self._backbone(frame)
        log_depth = (self.network(encoded, False)[0] + self.network(encoded, True)[0])[0, 0].cpu().numpy() / 2
        log_depth = np.pad(log_depth[1:-1, 1:-1], 1, "edge")  # the rim shows the convolutions' padding
        depth_m = np.exp(cv2.resize(log_depth, frame.rgb.shape[1::-1]))
        return np.where(depth_m > _RANGE_M, np.float32("inf"), depth_m)

    def _loss(self, drive: IndexedDrive, index: int, rng: np.random.Generator) -> Tensor:
        frame = drive.frame(index)
        truth_m = torch.from_numpy(labels_with_sky(drive, index, frame.rgb)).to(self._device)[None, None]
        # Whole channels are dropped, which is cheap and asks more of the head.
        kept = (rng.random((self._backbone.channels, 1, 1)) > _DROPOUT) / (1 - _DROPOUT)
        encoded = self._backbone(frame)
        encoded = encoded._replace(tokens=encoded.tokens * encoded.tokens.new_tensor(kept))
        log_depth, log_error = self.network(encoded, rng.random() < 0.5)
        losses = depth_losses(log_depth, log_error, truth_m, _RANGE_M)
        return losses["depth"] + losses["sky"]
