"""Drawing moved points into the future camera's image."""

import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.geometry.camera import Camera

# Whatever the camera would reach or pass through is held at this depth instead of vanishing behind it.
CONTACT_DEPTH_M = 0.3
_LEVELS = 6
_CLOSED_GROWTH = 1.6  # up to here, the gaps between points are cracks that can be closed


def draw_points(
    points: Tensor, present_depth_m: Tensor, interval_90_m: Tensor, camera: Camera
) -> tuple[Tensor, Tensor, Tensor]:
    """Dense depth, the interval over the depth, and 1 where a point landed or else 0: (T, 1, H, W) each.

    `points` is (T, 3, h, w), in the frame of each future camera, and the next two are (T, h, w) or (h, w). The nearest
    point wins a pixel. One that has come much nearer is drawn into a coarser grid, so that nothing shows through it.
    Where no point lands at all, the depth is +Inf.
    """
    count, height, width = len(points), camera.height, camera.width
    inverse = points[:, 2].clamp(min=CONTACT_DEPTH_M).reciprocal()
    column = points[:, 0] * inverse * camera.fx + (camera.cx + 0.5)
    row = points[:, 1] * inverse * camera.fy + (camera.cy + 0.5)
    inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    growth = present_depth_m * inverse
    level = torch.log2(growth).ceil().clamp(max=_LEVELS - 1) * (growth > _CLOSED_GROWTH)
    shrink = torch.exp2(-level)

    # The grids lie side by side on one canvas, each starting twice as near to its right edge as the one before.
    span = -(-width // 2**_LEVELS) * 2**_LEVELS * 2
    cell = (row * shrink).floor() * span + (span - span * shrink) + (column * shrink).floor()
    cell = torch.where(inside, cell, height * span - 1).long().view(count, 1, -1)
    values = torch.stack([inverse, interval_90_m * inverse], 1).flatten(2)
    canvas = values.new_zeros(count, 2, height * span).scatter_reduce_(2, cell.expand(-1, 2, -1), values, "amax")
    grids = [
        canvas.unflatten(2, (height, span))[..., : -(-height >> step), span - (span >> step) :][
            ..., : -(-width >> step)
        ]
        for step in range(_LEVELS)
    ]

    image = grids[-1]
    for finer in grids[-2::-1]:
        # In every grid: the side of a car that is being passed stretches by more than it grows.
        image = _close_cracks(torch.maximum(finer, _double(image, finer)))
    seen = (image[:, :1] > 0).float()
    return _fill_holes(image[:, :1], seen).reciprocal(), image[:, 1:], seen


def _double(image: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(image, scale_factor=2.0)[..., : like.shape[-2], : like.shape[-1]]


def _close_cracks(image: Tensor) -> Tensor:
    """A 2x2 morphological closing: fills the one-pixel gaps in a stretched surface, and moves no edge or slope."""
    image = functional.pad(image, (1, 1, 1, 1), mode="replicate")
    for combine in (torch.maximum, torch.minimum):
        image = combine(image[..., 1:, :], image[..., :-1, :])
        image = combine(image[..., 1:], image[..., :-1])
    return image


def _fill_holes(inverse: Tensor, seen: Tensor) -> Tensor:
    """The mean of the nearest seen pixels. In inverse depth, that leans towards the nearer of them."""
    sums = [torch.cat([inverse, seen], 1)]
    while max(sums[-1].shape[-2:]) > 1:
        sums.append(functional.avg_pool2d(sums[-1], 2 if len(sums) < 3 else 4, ceil_mode=True))
    filled = torch.zeros_like(sums[-1][:, :1])
    for total, weight in (level.split(1, 1) for level in reversed(sums)):
        filled = torch.where(
            weight > 0, total / weight, functional.interpolate(filled, total.shape[-2:], mode="bilinear")
        )
    return filled
