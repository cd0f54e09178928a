"""A depth head on a frozen DINOv2, fitted to whatever labels the drives have."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.networks.base import channels_last
from fdp_core.networks.default import DepthDecoder, view_geometry
from fdp_core.teaching.tokens import Encoded, FrozenBackbone
from fdp_core.training.loop import mixed_precision
from fdp_core.training.losses import depth_losses
from fdp_core.training.samples import labels_with_sky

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
            if self.training:  # whole channels, which is cheap and asks more of the head
                tokens = tokens * functional.dropout(torch.ones_like(tokens[..., :1, :1]), _DROPOUT)
            tokens = self.narrow(tokens if torch.is_autocast_enabled(device.type) else tokens.float())
            if mirrored:
                pixels, tokens = pixels.flip(3), tokens.flip(3)
            levels = [self.edges(pixels), self.spread(tokens), tokens, functional.avg_pool2d(tokens, 2, ceil_mode=True)]
            log_depth, log_error = self.decoder(levels, view_geometry([encoded.view]).to(device))
        return (log_depth.flip(3), log_error.flip(3)) if mirrored else (log_depth, log_error)


class FittedTeacher:
    def __init__(self, backbone: FrozenBackbone, device: torch.device) -> None:
        torch.manual_seed(0)
        self._backbone, self._device = backbone, device
        self.head = channels_last(_Head(backbone.channels), device).eval()

    def fit(self, frames: Sequence[tuple[IndexedDrive, int]], steps: int) -> None:
        if not (labelled := [(drive, index) for drive, index in frames if drive.has_depth(index)]):
            raise InputError("a DINOv2 teacher is fitted to depth maps or to parallax, and the data gives neither")
        optimiser = torch.optim.AdamW(self.head.train().parameters(), _LEARNING_RATE, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 50, 1 - step / steps))
        rng = np.random.default_rng(0)
        for _ in trange(steps, desc="fitting the teacher", unit="step", disable=None):
            optimiser.zero_grad()
            for choice in rng.integers(len(labelled), size=_FRAMES_PER_STEP):
                drive, index = labelled[choice]
                self._loss(drive, index, mirrored=rng.random() < 0.5).backward()
            nn.utils.clip_grad_norm_(self.head.parameters(), 2.0 * _FRAMES_PER_STEP)
            optimiser.step()
            schedule.step()
        self.head.eval()

    @torch.no_grad()
    def depth_m(self, frame: Frame) -> np.ndarray:
        encoded = self._backbone(frame)
        log_depth = (self.head(encoded, False)[0] + self.head(encoded, True)[0])[0, 0].cpu().numpy() / 2
        log_depth = np.pad(log_depth[1:-1, 1:-1], 1, "edge")  # the rim shows the convolutions' padding
        depth_m = np.exp(cv2.resize(log_depth, frame.rgb.shape[1::-1]))
        return np.where(depth_m > _RANGE_M, np.float32("inf"), depth_m)

    def _loss(self, drive: IndexedDrive, index: int, mirrored: bool) -> Tensor:
        frame = drive.frame(index)
        truth_m = torch.from_numpy(labels_with_sky(drive, index, frame.rgb)).to(self._device)[None, None]
        log_depth, log_error = self.head(self._backbone(frame), mirrored)
        losses = depth_losses(log_depth, log_error, truth_m, _RANGE_M)
        return losses["depth"] + losses["sky"]
