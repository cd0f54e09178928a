"""Telling the road from what stands on it."""

import torch
from torch import Tensor
from torch.nn import functional

_CLEARANCE_M = 0.2
_CLEARANCE_PER_M = 0.008  # far points are less certain, and roads are not flat


def find_road(points: Tensor) -> Tensor:
    """(3, H, W) points in the optical frame to an (H, W) mask. With no road in sight, nothing is road."""
    grid = functional.avg_pool2d(points, 4)
    x, y, z = grid[:, 1:].flatten(1)
    rise = (grid[:, :-1] - grid[:, 1:]).flatten(1)
    level = rise[1].abs() < 0.2 * rise[2]
    candidate = (level & (x.abs() < 5) & (z < 30) & (y > 0.1)).float()
    basis = torch.stack([torch.ones_like(x), x, z], 1)
    damping = torch.diag(points.new_tensor([1e-3, 5.0, 5.0]))
    weight = candidate
    for tolerance_m in (0.2, 0.1, 0.06, 0.06, 0.06):
        weighted = basis.T * weight
        plane = torch.linalg.solve_ex(weighted @ basis + damping, weighted @ y).result
        above = basis @ plane - y
        # The road is the lowest surface: bonnets and roofs are level too, and must not lift the plane.
        weight = candidate / (1 + (above / torch.where(above > 0, tolerance_m, 4 * tolerance_m)) ** 2) ** 2
    height = plane[0] + plane[1] * points[0] + plane[2] * points[2] - points[1]
    found = (weight.mean() > 0.01) & (plane[1:].abs().max() < 0.2)
    return (height < _CLEARANCE_M + _CLEARANCE_PER_M * points[2]) & found
