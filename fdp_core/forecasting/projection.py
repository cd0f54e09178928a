"""Drawing moved points into the future camera's image."""

import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.camera import Camera

# Whatever the camera would reach or pass through is held at this depth instead of vanishing behind it.
CONTACT_DEPTH_M = 0.3
_LEVELS = 6
_CLOSED_GROWTH = 1.6  # up to here, the gaps between points are cracks that can be closed


def draw_points(
    points: Tensor, present_depth_m: Tensor, doubt_m: Tensor, camera: Camera
) -> tuple[Tensor, Tensor, Tensor]:
    """Dense depth, relative doubt, and 1 where a point landed or else 0: (T, 1, H, W) each.

    `points` is (T, 3, H, W), in the frame of each future camera; `doubt_m` is (H, W). The nearest point wins a
    pixel. One that has come much nearer is drawn into a coarser grid, so that nothing shows through its surface.
    """
    count, (height, width) = len(points), present_depth_m.shape
    inverse = points[:, 2].clamp(min=CONTACT_DEPTH_M).reciprocal()
    column = points[:, 0] * inverse * camera.fx + (camera.cx + 0.5)
    row = points[:, 1] * inverse * camera.fy + (camera.cy + 0.5)
    inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
    growth = present_depth_m * inverse
    level = torch.log2(growth).ceil().clamp(max=_LEVELS - 1) * (growth > _CLOSED_GROWTH)
    shrink = torch.exp2(-level)

    shapes = [(-(-height >> step), -(-width >> step)) for step in range(_LEVELS)]
    sizes = [rows * columns for rows, columns in shapes]
    starts = points.new_tensor([sum(sizes[:step]) for step in range(_LEVELS)])
    cell = starts[level.long()] + (row * shrink).floor() * (width * shrink).ceil() + (column * shrink).floor()
    cell = torch.where(inside, cell, sum(sizes)).long().view(count, 1, -1)
    values = torch.stack([inverse, doubt_m * inverse], 1).flatten(2)
    cells = values.new_zeros(count, 2, sum(sizes) + 1).scatter_reduce_(2, cell.expand(-1, 2, -1), values, "amax")
    grids = [grid.unflatten(2, shape) for grid, shape in zip(cells[..., :-1].split(sizes, 2), shapes, strict=True)]

    image = grids[-1]
    for finer in grids[-2::-1]:
        image = torch.maximum(finer, _double(image, finer, "nearest"))
    image = _close_cracks(image)
    seen = (image[:, :1] > 0).float()
    filled = _fill_holes(image[:, :1], seen)
    # With nothing seen at all, the present is the best guess.
    return torch.where(filled > 0, filled.reciprocal(), present_depth_m), image[:, 1:], seen


def _double(image: Tensor, like: Tensor, mode: str) -> Tensor:
    return functional.interpolate(image, scale_factor=2.0, mode=mode)[..., : like.shape[-2], : like.shape[-1]]


def _close_cracks(image: Tensor) -> Tensor:
    """A 2x2 morphological closing: fills the one-pixel gaps in a stretched surface, and moves no edge or slope."""
    image = functional.pad(image, (1, 1, 1, 1), mode="replicate")
    for combine in (torch.maximum, torch.minimum):
        image = combine(image[..., 1:, :], image[..., :-1, :])
        image = combine(image[..., 1:], image[..., :-1])
    return image


def _fill_holes(total: Tensor, weight: Tensor) -> Tensor:
    """The mean of the nearest seen pixels. In inverse depth, that leans towards the nearer of them."""
    mean = total / weight.clamp(min=1e-12)
    if max(total.shape[-2:]) == 1:
        return mean
    coarse = _fill_holes(*(functional.avg_pool2d(part, 2, ceil_mode=True) for part in (total, weight)))
    return torch.where(weight > 0, mean, _double(coarse, total, "bilinear"))
