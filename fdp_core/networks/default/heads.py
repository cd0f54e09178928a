"""From the encoder's features to road users, the road, the own vehicle, and things that stand on the road."""

import math
from typing import NamedTuple

import torch
from timm.layers import ConvNormAct
from torch import Tensor, nn
from torch.nn import functional

from fdp_core.networks.default.decoder import double
from fdp_core.networks.recognition import CELL_PX, Masks

_CELL_CHANNELS = 11
_PRIOR = 0.02  # of a cell holding a road user's centre, before training


class HeadOutputs(NamedTuple):
    """The first three are for each cell of 4 x 4 pixels, and a pair is for vehicles and for people."""

    centres: Tensor  # (B, 2, H / 4, W / 4): logits of a box's centre being in this cell
    reach: Tensor  # (B, 2, 4, H / 4, W / 4): pixels from the cell's centre to the box's left, top, right and bottom
    riding: Tensor  # (B, 1, H / 4, W / 4): logits of a person being a cyclist
    masks: Tensor  # (B, 5, H / 2, W / 2): logits, in the order of `Masks`

    def packed(self) -> Tensor:
        """(B, 8, H / 2, W / 2) as `Recognition.unpacked` takes it, to come off a GPU in one piece with the depth."""
        scores = torch.cat([self.centres, self.riding, self.riding], 1).sigmoid()  # the fourth is padding
        cells = functional.pixel_shuffle(torch.cat([scores, self.reach.flatten(1, 2)], 1), 2)
        return torch.cat([self.masks.sigmoid(), cells], 1)


class Heads(nn.Module):
    """A feature pyramid down to stride 4. Boxes and masks part there, or the masks crowd the boxes out."""

    def __init__(self, channels: list[int], width: int) -> None:
        super().__init__()
        widths = width, 3 * width // 2, 2 * width, 2 * width
        self.lateral = nn.ModuleList(ConvNormAct(*pair, apply_act=False) for pair in zip(channels, widths, strict=True))
        self.narrow = nn.ModuleList(
            ConvNormAct(widths[level + 1], widths[level], apply_act=False) for level in range(3)
        )
        self.mix = nn.ModuleList(ConvNormAct(own, own, 3) for own in widths)
        self.for_boxes, self.for_masks = ConvNormAct(width, width, 3), ConvNormAct(width, width)
        self.boxes, self.masks = nn.Conv2d(width, _CELL_CHANNELS, 1), nn.Conv2d(width, 4 * len(Masks._fields), 1)
        assert self.boxes.bias is not None and self.masks.bias is not None
        with torch.no_grad():
            self.boxes.bias[:2], self.boxes.bias[2:10], self.masks.bias[4:] = math.log(_PRIOR), 1.0, math.log(_PRIOR)

    def forward(self, features: list[Tensor]) -> HeadOutputs:
        state = None
        for level in (3, 2, 1, 0):
            merged = self.lateral[level](features[level])
            if state is not None:
                merged = merged + double(self.narrow[level](state), merged)
            state = merged + self.mix[level](merged.relu())
        assert state is not None
        masks, state = functional.pixel_shuffle(self.masks(self.for_masks(state)), 2).float(), self.for_boxes(state)
        # In half precision, a box's size would come in steps of up to 2%.
        with torch.autocast(state.device.type, enabled=False):
            output = self.boxes(state.float())
        # A cell's centre may lie just outside a narrow box.
        reach = CELL_PX * (torch.stack([output[:, 2:6], output[:, 6:10]], 1).clamp(max=6).exp() - 1)
        return HeadOutputs(output[:, :2], reach, output[:, 10:], masks)
