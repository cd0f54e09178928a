"""The depth losses of the paper and of its baselines."""

import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.networks.paper.baselines import NEAREST_M, DenseDepth, Dorn
from fdp_core.networks.paper.clip import ClipNetwork, resize

_WINDOW, _SIGMA = 11, 1.5  # Wang et al.'s, as are the two constants
_C1, _C2 = 0.01**2, 0.03**2


def depth_loss(network: ClipNetwork, outputs: list[Tensor], truth_m: Tensor, ssim_weight: float) -> Tensor:
    """From the depth branch's outputs and dense (B, 1, H, W) metres."""
    range_m = network.settings.max_depth_m
    if isinstance(network, Dorn):
        beyond = network.beyond(functional.interpolate(truth_m, outputs[0].shape[-2:], mode="nearest-exact"))
        return functional.binary_cross_entropy_with_logits(outputs[0], beyond.to(outputs[0].dtype))
    scales = [resize(output, truth_m.shape[-2:]) for output in outputs]
    if isinstance(network, DenseDepth):
        return _dense_depth_loss(scales[0], range_m / truth_m.clamp(min=NEAREST_M), range_m / NEAREST_M)
    # Equation 1. Every scale is compared at the input's size, so they can go through as one batch.
    depth, truth = torch.cat(scales), (truth_m / range_m).repeat(len(scales), 1, 1, 1)
    return functional.l1_loss(depth, truth) + ssim_weight * ssim_loss(depth, truth)


def ssim_loss(first: Tensor, second: Tensor) -> Tensor:
    """(1 - SSIM) / 2 for (B, 1, H, W) images with a range of 1."""
    moments = _blur(torch.cat([first, second, first**2 + second**2, first * second], 1))
    first_mean, second_mean, squares, product = moments.unbind(1)
    mean_product, mean_squares = first_mean * second_mean, first_mean**2 + second_mean**2
    luminance = (2 * mean_product + _C1) / (mean_squares + _C1)
    structure = (2 * (product - mean_product) + _C2) / (squares - mean_squares + _C2)
    return (1 - (luminance * structure).mean()) / 2


def _blur(images: Tensor) -> Tensor:
    """A Gaussian blur where the whole window fits, as one banded product down and one across."""
    bell = torch.exp(-((torch.arange(_WINDOW).to(images) - _WINDOW // 2) ** 2) / (2 * _SIGMA**2))
    down, across = (
        functional.pad(bell / bell.sum(), (side - _WINDOW,) * 2).unfold(0, side, 1).flip(0)
        for side in images.shape[-2:]
    )
    return down @ images @ across.T


def _dense_depth_loss(inverse: Tensor, truth: Tensor, largest: float) -> Tensor:
    error = inverse - truth
    edges = error.diff(dim=-1).abs().mean() + error.diff(dim=-2).abs().mean()
    return 0.1 * error.abs().mean() + edges + ssim_loss(inverse / largest, truth / largest)
