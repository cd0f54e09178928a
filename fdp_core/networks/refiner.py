"""The learned stage of the forecast: fills what was hidden, and falls back on the present where geometry does worse."""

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
    bearing: Tensor  # X / Z
    motion: Tensor  # (T, 3): seconds, metres driven, and radians turned

    def mirrored(self) -> "Drawn":
        log_depth, present, seen, bearing = (image.flip(3) for image in self[:4])
        return Drawn(log_depth, present, seen, -bearing, self.motion * self.motion.new_tensor([1, 1, -1]))


class Refiner(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        wide = 2 * width
        self.fine = nn.Sequential(nn.Conv2d(7, width, 4, 2, 1), nn.ReLU(), nn.Conv2d(width, wide, 3, 2, 1))
        self.motion = nn.Sequential(nn.Linear(4, wide), nn.ReLU(), nn.Linear(wide, wide))
        self.coarse = nn.Sequential(
            nn.Conv2d(wide, wide, 3, 2, 1), nn.ReLU(), nn.Conv2d(wide, wide, 3, padding=2, dilation=2)
        )
        self.head = nn.Sequential(nn.Conv2d(wide, wide, 3, padding=1), nn.ReLU(), nn.Conv2d(wide, 3 * 4, 1))

    def forward(self, drawn: Drawn) -> tuple[Tensor, Tensor]:
        """Log depth, and the mean absolute error that the horizon adds to it."""
        warped, present = drawn.log_depth.clamp(max=FAR_LOG_M), drawn.present.clamp(max=FAR_LOG_M)
        # Blurred in inverse depth, an edge that may be anywhere leans towards its nearer side.
        blurred = -_resized(functional.avg_pool2d(torch.exp(-warped), 4, ceil_mode=True), warped).log()
        to_present, to_blurred = present - warped, blurred - warped
        aside_m = (drawn.bearing * warped.exp()).abs()
        cues = [warped - 2.5, 2 * to_present, 4 * to_blurred, drawn.seen, torch.tanh(aside_m / 6), 2 * to_present.abs()]
        seconds, metres, turn = drawn.motion.T
        motion = torch.stack([seconds, torch.tanh(metres / 12), torch.tanh(4 * turn), torch.tanh(8 * turn).abs()], 1)

        cues_image = torch.cat([*cues, 2 * drawn.bearing], 1).contiguous(memory_format=torch.channels_last)
        state = (self.fine(cues_image) + self.motion(motion)[..., None, None]).relu()
        state = (state + _resized(self.coarse(state), state)).relu()
        output = functional.pixel_shuffle(self.head(state), 2).contiguous()
        fall_back, soften, log_error = _resized(output, warped).split(1, 1)

        # It only chooses between depths that were seen: let loose, it learns the streets that it was trained on.
        change = fall_back.sigmoid() * to_present + soften.sigmoid() * to_blurred
        moved = (seconds / _FULLY_MOVED_S).clamp(max=1).sqrt().view(-1, 1, 1, 1)
        return warped + moved * change, moved * torch.exp(log_error.clamp(-4, 3) - 2.5)


def _resized(image: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(image, like.shape[-2:], mode="bilinear")
