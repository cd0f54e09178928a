"""The default network's supervised losses."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_SKY_WEIGHT = 0.1
_FEW_LABELS = 500  # a frame with fewer labels than this counts for less


def depth_losses(log_depth: Tensor, log_error: Tensor, truth_m: Tensor, max_depth_m: float) -> dict[str, Tensor]:
    """L1 on log depth, and the Laplace likelihood of that error. Predictions are (B, 1, H / 2, W / 2)."""
    log_depth, log_error = (
        functional.interpolate(half, truth_m.shape[-2:], mode="bilinear") for half in (log_depth, log_error)
    )
    far = math.log(1.5 * max_depth_m)
    measured, sky = truth_m.isfinite(), truth_m.isinf()
    target = truth_m.nan_to_num(1.0).log().clamp(max=far)
    # What is well beyond range may be put at any distance beyond.
    error = torch.where(target >= far, (far - log_depth).relu(), (log_depth - target).abs())
    likelihood = error.detach() * torch.exp(-log_error) + log_error
    return {
        "depth": _mean_by_frame(error, measured),
        "sky": _SKY_WEIGHT * _mean_by_frame(error, sky),
        "uncertainty": 0.03 * _mean_by_frame(likelihood, measured),
    }


def reconstruction_loss(reconstructed: Tensor, normalised: Tensor) -> Tensor:
    return functional.l1_loss(reconstructed.float(), functional.avg_pool2d(normalised, 2))


def _mean_by_frame(values: Tensor, mask: Tensor) -> Tensor:
    return ((values * mask).sum((1, 2, 3)) / (mask.sum((1, 2, 3)) + _FEW_LABELS)).mean()
