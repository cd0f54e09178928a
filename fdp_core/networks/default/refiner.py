"""The learned stage of the forecast: fills what was hidden, and falls back on the present where geometry does worse."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

FAR_LOG_M = 4.8  # about 120 m: all that lies beyond is alike
_FULLY_MOVED_S = 0.3


class Drawn(NamedTuple):
    """What geometry makes of T horizons. Images are (T, 1, h, w), at half the forecast's size."""

    log_depth: Tensor
    present: Tensor  # log depth
    seen: Tensor  # 1 where a point landed, and 0 where the depth was filled in
    interval_90: Tensor  # over the depth, of what landed
    bearing: Tensor  # X / Z
    motion: Tensor  # (T, 3): seconds, metres driven, and radians turned

    def mirrored(self) -> "Drawn":
        log_depth, present, seen, interval_90, bearing = (image.flip(3) for image in self[:5])
        motion = self.motion * self.motion.new_tensor([1, 1, -1])
        return Drawn(log_depth, present, seen, interval_90, -bearing, motion)


type Refine = Callable[[Drawn], tuple[Tensor, Tensor]]


class Refiner(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fine = nn.Conv2d(8, width, 3, padding=1)
        self.motion = nn.Sequential(nn.Linear(4, width), nn.ReLU(), nn.Linear(width, width))
        self.coarse = nn.Sequential(
            nn.Conv2d(width, 2 * width, 3, 2, 1), nn.ReLU(), nn.Conv2d(2 * width, width, 3, padding=2, dilation=2)
        )
        self.head = nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, 3, 1))

    def forward(self, drawn: Drawn) -> tuple[Tensor, Tensor]:
        """Log depth, and the mean absolute error that the horizon adds to it."""
        warped, present = drawn.log_depth.clamp(max=FAR_LOG_M), drawn.present.clamp(max=FAR_LOG_M)
        to_present = present - warped
        fine = [torch.exp(-warped), warped, to_present, to_present.abs(), drawn.seen, drawn.interval_90, drawn.bearing]
        pooled = functional.avg_pool2d(torch.cat(fine, 1), 4)
        inverse, mean, difference, distance, seen, interval_90, bearing = pooled.split(1, 1)
        # Blurred in inverse depth, an edge that may be anywhere leans towards its nearer side.
        blurred, aside = -inverse.log(), torch.tanh(bearing.abs() / (6 * inverse))
        cues = [
            mean - 2.5,
            8 * (mean - blurred),
            2 * difference,
            2 * distance,
            seen,
            2 * bearing,
            aside,
            2 * interval_90.tanh(),
        ]
        seconds, metres, turn = drawn.motion.T
        motion = torch.stack([seconds, torch.tanh(metres / 12), torch.tanh(4 * turn), torch.tanh(8 * turn).abs()], 1)

        state = self.fine(torch.cat(cues, 1).contiguous(memory_format=torch.channels_last))
        state = (state + self.motion(motion)[..., None, None]).relu()
        output = self.head((state + _resized(self.coarse(state), state)).relu())
        moved = (seconds / _FULLY_MOVED_S).clamp(max=1).sqrt().view(-1, 1, 1, 1)
        gates, error = moved * output[:, :2].sigmoid(), moved * torch.exp(output[:, 2:].clamp(-4, 3) - 2.5)
        fall_back, soften, error, blurred = _resized(torch.cat([gates, error, blurred], 1).contiguous(), warped).split(
            1, 1
        )
        # It only chooses between depths that were seen: let loose, it learns the streets that it was trained on.
        return torch.lerp(torch.lerp(warped, blurred, soften), present, fall_back), error


def _resized(image: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(image, like.shape[-2:], mode="bilinear")
