import pytest
import torch

from fdp_core import Camera
from fdp_core.geometry.drawing import draw_points


def test_nothing_shows_through_the_side_of_a_lorry_that_is_being_passed():
    camera = Camera(416, 128, 240, 240, 207.5, 59.5).halved()
    rays = torch.from_numpy(camera.rays()).permute(2, 0, 1)
    side_m = 2.5 / rays[0]  # 2.5 m to the right, from 6 to 20 m ahead
    present_m = torch.where((side_m > 6) & (side_m < 20), side_m, 70)
    moved = rays * present_m - torch.tensor([0, 0, 5.0]).view(3, 1, 1)
    depth_m = draw_points(moved[None], present_m, torch.zeros_like(present_m), camera)[0][0, 0]
    alongside = (side_m > 4.5) & (side_m < 12)
    assert (depth_m / side_m)[alongside].numpy() == pytest.approx(1, abs=0.15)
