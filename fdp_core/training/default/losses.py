"""The default network's supervised losses."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_SKY_WEIGHT = 0.1
_EDGE_WEIGHT = 0.5
_FEW_LABELS = 500  # a frame with fewer labels than this counts for less


def depth_losses(log_depth: Tensor, log_error: Tensor, truth_m: Tensor, max_depth_m: float) -> dict[str, Tensor]:
    """L1 on log depth and on its slopes, and the Laplace likelihood of the error. Predictions may be smaller."""
    log_depth, log_error = (
        functional.interpolate(half, truth_m.shape[-2:], mode="bilinear") for half in (log_depth, log_error)
    )
    far = math.log(1.5 * max_depth_m)
    measured, sky = truth_m.isfinite(), truth_m.isinf()
    target = truth_m.nan_to_num(1.0).log().clamp(max=far)
    # What is well beyond range may be put at any distance beyond.
    miss = torch.where(target >= far, (log_depth - far).clamp(max=0), log_depth - target)
    error = miss.abs()
    likelihood = error.detach() * torch.exp(-log_error) + log_error
    return {
        "depth": _mean_by_frame(leaning_error(miss), measured),
        "sky": _SKY_WEIGHT * _mean_by_frame(error, sky),
        "edges": _EDGE_WEIGHT * _slope_error(miss[..., ::4, ::4], measured[..., ::4, ::4]),
        "uncertainty": 0.03 * _mean_by_frame(likelihood, measured),
    }


def leaning_error(miss: Tensor) -> Tensor:
    """Of a miss in log depth. Too far counts for more than too near, as for a planner and in the relative error."""
    return miss.detach().clamp(-0.4, 0.7).exp() * miss.abs()


def _slope_error(miss: Tensor, measured: Tensor) -> Tensor:
    across = _mean_by_frame(miss.diff(dim=3).abs(), measured[..., 1:] & measured[..., :-1])
    return across + _mean_by_frame(miss.diff(dim=2).abs(), measured[..., 1:, :] & measured[..., :-1, :])


def reconstruction_loss(reconstructed: Tensor, normalised: Tensor) -> Tensor:
    return functional.l1_loss(reconstructed.float(), functional.avg_pool2d(normalised, 2))


def _mean_by_frame(values: Tensor, mask: Tensor) -> Tensor:
    return ((values * mask).sum((1, 2, 3)) / (mask.sum((1, 2, 3)) + _FEW_LABELS)).mean()
