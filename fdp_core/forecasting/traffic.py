"""Finding traffic that drives along with the vehicle, so that a lead car is not forecast as a collision.

An earlier frame is warped onto the present one for several guesses of each point's speed. The mismatches are pooled
over cells of bearing and distance, where the textured parts of a car speak for its plain ones.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.camera import Camera

_PACES = (-0.35, 0.0, 0.25, 0.5, 0.75, 1.0, 1.25)  # shares of the vehicle's own speed
_STANDING = 3  # the first three all count as standing: an error in depth looks the same
_BEARING_PX = 4
_DISTANCE_BINS, _NEAREST_M, _FARTHEST_M = 28, 2.0, 100.0
_MEMORY_S = 0.3
_MIN_EVIDENCE = 0.1
_MIN_GROWTH = 0.15


class TrafficEstimator:
    def __init__(self, camera: Camera, device: torch.device) -> None:
        """`camera` is the view of the points that `update` gets. The pictures are twice that size."""
        self._columns = -(-camera.width // _BEARING_PX)
        self._column = torch.arange(camera.width, device=device) // _BEARING_PX
        self._paces = torch.tensor(_PACES, device=device)
        size = torch.tensor([camera.width, camera.height], device=device).view(2, 1, 1)
        self._grid_scale = 2 * torch.tensor([camera.fx, camera.fy], device=device).view(2, 1, 1) / size
        self._grid_offset = (2 * torch.tensor([camera.cx, camera.cy], device=device).view(2, 1, 1) + 1) / size - 1
        self._pooled = torch.zeros(len(_PACES) + 2, _DISTANCE_BINS, self._columns, device=device)

    def update(
        self, points: Tensor, road: Tensor, grey: Tensor, earlier: Tensor, earlier_from_now: Tensor, elapsed_s: float
    ) -> Tensor:
        """Each of the (3, H, W) points' speed as a share of the vehicle's: (H, W), zero without clear evidence."""
        turned = torch.tensordot(earlier_from_now[:3, :3], points, 1)
        then = turned + (1 - self._paces).view(-1, 1, 1, 1) * earlier_from_now[:3, 3].view(3, 1, 1)
        grid = then[:, :2] / then[:, 2:].clamp(min=0.1) * self._grid_scale + self._grid_offset
        warped = functional.grid_sample(
            earlier.expand(len(_PACES), 1, -1, -1), grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False
        )[:, 0]
        # The last guess is a car that takes the same bend as the vehicle, and so stays put in the picture.
        now, unmoved = functional.avg_pool2d(torch.stack([grey, earlier]), 2)
        mismatch = (torch.cat([warped, unmoved[None]]) - now).abs().clamp(max=30)
        votes = torch.cat([mismatch, torch.ones_like(now)[None]]) * ~road

        distance = torch.log(points[2] / _NEAREST_M) * (_DISTANCE_BINS / math.log(_FARTHEST_M / _NEAREST_M))
        cell = (distance.clamp(0, _DISTANCE_BINS - 1).long() * self._columns + self._column).flatten()
        pooled = torch.zeros_like(self._pooled)
        pooled.flatten(1).index_add_(1, cell, votes.flatten(1))
        self._pooled = torch.lerp(pooled, self._pooled, math.exp(-elapsed_s / _MEMORY_S))
        pooled = functional.avg_pool2d(self._pooled, (3, 5), 1, (1, 2), divisor_override=1)

        cost = pooled[:-1] / (pooled[-1] + 1)
        cost = torch.cat([cost[:-3], cost[-3:].amin(0, keepdim=True)])  # the last three all keep their distance
        standing, moving = cost[:_STANDING].amin(0), cost[_STANDING:].amin(0)
        evidence = (standing - moving) / (standing + 2) * (pooled[-1] / 20).clamp(max=1)
        pace = torch.tensordot(self._paces[:-1], torch.softmax(-cost / (0.05 * moving + 0.1), 0), 1)
        pace = pace * (evidence / _MIN_EVIDENCE - 1).clamp(0, 1)
        # What would have grown too little to see, had it stood still, cannot be told from traffic.
        growth = earlier_from_now[:3, 3].norm() / points[2]
        return pace.flatten()[cell].view_as(road) * ~road * (growth / _MIN_GROWTH - 1).clamp(0, 0.3) / 0.3
