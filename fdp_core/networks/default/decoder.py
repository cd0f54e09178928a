"""From the encoder's features to depth in metres. This is the part that adapts to a drive."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fdp_core.geometry.camera import Camera
from fdp_core.networks.base import conv_relu

# The network predicts depth as if the focal length were this. Both of its cues, the size of things and the row
# where they touch the road, scale with the focal length, so true metres follow by one multiplication.
REFERENCE_FOCAL_PX = 240.0
_TYPICAL_DEPTH_M = 15.0


def view_geometry(views: list[Camera], horizon: float = 0.0) -> Tensor:
    """What the decoder needs to know of each image's camera: (B, 2) of focal length and horizon row, in pixels."""
    return torch.tensor([[view.focal, view.cy + horizon * view.fy] for view in views])


def double(features: Tensor, like: Tensor) -> Tensor:
    doubled = functional.interpolate(features, scale_factor=2.0, mode="bilinear")
    return doubled[..., : like.shape[-2], : like.shape[-1]]


class DepthDecoder(nn.Module):
    """Has no normalisation layers, so a frame gives the same result alone, in a batch and while adapting."""

    def __init__(self, channels: list[int], widths: tuple[int, ...]) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(nn.Conv2d(count, width, 1) for count, width in zip(channels, widths, strict=True))
        self.rows = nn.ModuleList(nn.Conv2d(3, width, 1) for width in widths)
        self.narrow = nn.ModuleList(nn.Conv2d(widths[level + 1], widths[level], 1) for level in range(3))
        self.mix = nn.ModuleList(conv_relu(width, width) for width in widths)
        self.context = nn.Sequential(nn.Conv2d(widths[3], widths[3], 1), nn.ReLU(), nn.Conv2d(widths[3], widths[3], 1))
        self.head = nn.Conv2d(widths[0], 8, 3, padding=1)

    def forward(self, features: list[Tensor], geometry: Tensor) -> tuple[Tensor, Tensor]:
        """Log depth in metres, and the log of its expected absolute error: (B, 1, H / 2, W / 2) each."""
        state = None
        for level in (3, 2, 1, 0):
            merged = self.lateral[level](features[level]) + self.rows[level](
                self._row_code(features[level], geometry, level)
            )
            if state is None:
                merged = merged + self.context(merged.relu().mean((2, 3), keepdim=True))
            else:
                merged = merged + double(self.narrow[level](state), merged)
            state = merged + self.mix[level](merged.relu())
        assert state is not None
        # In half precision, log depth would come in steps of up to 1%.
        with torch.autocast(state.device.type, enabled=False):
            output = functional.pixel_shuffle(self.head(state.relu().float()), 2)
        offset = torch.log(geometry[:, 0] * (_TYPICAL_DEPTH_M / REFERENCE_FOCAL_PX)).view(-1, 1, 1, 1)
        return output[:, :1] + offset, output[:, 1:] - 2.0

    @torch.no_grad()
    def rescale(self, log_scale: float) -> None:
        assert self.head.bias is not None
        self.head.bias[:4] += log_scale

    @staticmethod
    def _row_code(features: Tensor, geometry: Tensor, level: int) -> Tensor:
        """(B, 3, H, 1): how far each row lies below the principal point, and the log depth of a road there."""
        stride = 4 << level
        rows = (torch.arange(features.shape[-2], device=features.device) + 0.5) * stride - 0.5
        below = (rows - geometry[:, 1:]) / 64
        code = torch.stack([below.clamp(-2, 3), torch.tanh(4 * below), -torch.log(below.clamp(min=0.08) * 2.4)], 1)
        return code[..., None].to(features.dtype)
