"""The heads' losses."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.networks.default.heads import HeadOutputs
from fdp_core.networks.recognition import CELL_PX
from fdp_core.training.road_users.pictures import Label
from fdp_core.training.road_users.samples import Batch

_OPEN = math.nan
_MASKS = {  # what each label says of the road, the own vehicle, a vehicle, a person and a thing
    Label.UNKNOWN: (_OPEN, _OPEN, _OPEN, _OPEN, _OPEN),
    Label.SCENERY: (_OPEN, 0, 0, 0, 0),
    Label.ROAD: (1, 0, 0, 0, 0),
    Label.OFF_ROAD: (0, 0, 0, 0, 0),
    Label.OWN_VEHICLE: (0, 1, 0, 0, 0),
    Label.VEHICLE: (0, 0, 1, 0, 0),
    Label.PERSON: (0, 0, 0, 1, 0),
    Label.THING: (0, 0, 0, 0, 1),
    Label.MAYBE_VEHICLE: (_OPEN, 0, _OPEN, 0, 0),
    Label.MAYBE_PERSON: (_OPEN, 0, _OPEN, _OPEN, 0),
    Label.ROAD_USER: (0, 0, _OPEN, _OPEN, 0),
}
_MASK_WEIGHTS = (1.0, 1.0, 3.0, 12.0, 16.0)  # people and things have few pixels
_RARE, _DICE_WEIGHTS = slice(3, 5), (0.3, 1.2)
_PEOPLE_WEIGHT = 1.5
_USUAL_HEIGHT_PX, _NEARNESS = 20.0, (0.5, 4.0)
_PASTED_WEIGHT = 0.06  # of the depth of all that is pasted, beside the rest of the picture


def head_losses(outputs: HeadOutputs, batch: Batch) -> dict[str, Tensor]:
    """CenterNet's focal loss on the centres, generalised IoU on the boxes, and cross entropy on the masks."""
    logits, target = outputs.centres, batch.centres
    score, found = logits.sigmoid(), target == 1
    # Most boxes are tiny and far away, and it is the near ones that a vehicle can hit.
    nearness = ((batch.owners[..., 3] - batch.owners[..., 1]) / _USUAL_HEIGHT_PX).clamp(*_NEARNESS)
    missed = -functional.logsigmoid(logits) * (1 - score) ** 2 * found * nearness.sqrt()
    invented = -functional.logsigmoid(-logits) * score**2 * (1 - target) ** 4 * (target >= 0)
    by_group = logits.new_tensor([1, _PEOPLE_WEIGHT]).view(2, 1, 1) / (found.sum() + 1)

    image, group, row, column = owned = batch.owners[..., 5].nonzero(as_tuple=True)
    truth, riding, weight = batch.owners[owned].split([4, 1, 1], 1)
    weight, reach = (
        weight[:, 0] * by_group.flatten()[group] * nearness[owned],
        outputs.reach[image, group, :, row, column],
    )
    edges = CELL_PX * (torch.stack([column, row, column, row], 1) + 0.5) + reach * reach.new_tensor([-1, -1, 1, 1])
    height_px = (truth[:, 3] - truth[:, 1]).clamp(min=8)
    rides = functional.binary_cross_entropy_with_logits(
        outputs.riding[image, 0, row, column], riding[:, 0], reduction="none"
    )
    return {
        "centres": ((missed + invented) * by_group).sum(),
        "boxes": (weight * (2 * _box_mismatch(edges, truth) + (edges - truth).abs().sum(1) / height_px)).sum(),
        "riding": 0.3 * (weight * rides * group).sum(),
        "masks": _mask_loss(outputs.masks, batch.labels),
    }


def _box_mismatch(first: Tensor, second: Tensor) -> Tensor:
    def area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(-1)
        return width * height

    (low, high), (true_low, true_high) = first.split(2, -1), second.split(2, -1)
    shared, hull = (
        area(low.maximum(true_low), high.minimum(true_high)),
        area(low.minimum(true_low), high.maximum(true_high)),
    )
    union = area(low, high) + area(true_low, true_high) - shared + 1e-3
    return 2 - shared / union - union / (hull + 1e-3)


def _mask_loss(logits: Tensor, labels: Tensor) -> Tensor:
    table = logits.new_tensor([_MASKS[label] for label in Label])
    target = (
        functional.embedding(labels[:, ::2, ::2].int(), table)
        + functional.embedding(labels[:, 1::2, 1::2].int(), table)
    ).movedim(-1, 1) / 2
    loss = functional.binary_cross_entropy_with_logits(logits, target.nan_to_num(), reduction="none")
    # Dice's loss on the rare ones, which cross entropy is slow to find.
    rare, known = logits[:, _RARE].sigmoid() * target[:, _RARE].isfinite(), target[:, _RARE].nan_to_num()
    dice = 1 - 2 * (rare * known).sum((0, 2, 3)) / ((rare.square() + known.square()).sum((0, 2, 3)) + 1)
    return (loss * target.isfinite()).mean((0, 2, 3)) @ logits.new_tensor(_MASK_WEIGHTS) + dice @ dice.new_tensor(
        _DICE_WEIGHTS
    )


def held_depth_loss(outputs: Tensor, starting: Tensor, foot: Tensor) -> Tensor:
    """Both are (B, 2, h, w) of log depth and log error. What is pasted has the starting model's depth at its foot."""
    height, width = foot.shape[1:]
    source = (foot.clamp(min=0).long() // (4 * width) * width + foot.clamp(min=0) % (2 * width) // 2).flatten(1)
    target = starting.flatten(2).gather(2, source[:, None].expand(-1, 2, -1)).view_as(outputs)
    pasted = (source != torch.arange(height * width, device=foot.device)).view_as(foot) & (foot >= 0)
    far = math.log(120)
    # What is well beyond range may be put at any distance beyond.
    miss = torch.where(target[:, 0] > far, (outputs[:, 0] - far).clamp(max=0), outputs[:, 0] - target[:, 0]).abs()
    held = (miss + 0.1 * (outputs[:, 1] - target[:, 1]).abs()) * (foot >= 0)
    return held.mean() + _PASTED_WEIGHT * (miss * pasted).sum() / (pasted.sum() + 100)


def held_heads_loss(outputs: HeadOutputs, starting: HeadOutputs) -> Tensor:
    """Keeps the heads' answers while the encoder under them learns something else."""
    near_centre = starting.centres.sigmoid()
    count = near_centre.sum() + 1

    def divergence(logits: Tensor, own: Tensor) -> Tensor:
        return (logits.sigmoid() - own.sigmoid()) * (logits - own)

    log_ratio = ((outputs.reach + 2 * CELL_PX) / (starting.reach + 2 * CELL_PX)).log().abs().mean(2)
    cells = divergence(outputs.centres, starting.centres) + near_centre * (
        log_ratio + divergence(outputs.riding, starting.riding)
    )
    return cells.sum() / count + divergence(outputs.masks, starting.masks).mean()
