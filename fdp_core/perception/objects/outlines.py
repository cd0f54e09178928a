"""Which pixels belong to which object."""

import cv2
import numpy as np

from fdp_core.geometry.boxes import VEHICLE
from fdp_core.networks.recognition import Masks
from fdp_core.perception.objects.filter import Z
from fdp_core.perception.objects.tracks import BOTTOM, LEFT, RIGHT, UNKNOWN, Sighting

_IN_MASK = 0.35
_MIN_FILLED = 0.2  # of its box; with less, the mask has failed and the box's middle stands in
_MIDDLE = 0.65  # of its width
_CUT_PX = 2.5  # from the picture's edge
_IN_FRONT = 0.7  # of an object's range: what is nearer hides it
_NEAR_FACE = 0.25  # the quantile of a vehicle's depths
_FRINGE_PX = 2
_AS_NEAR = 1.2
_SKY_M = 300.0  # which also stands in for what is masked


def outline(sightings: list[Sighting], masks: Masks, depth_m: np.ndarray, road: np.ndarray) -> None:
    """Fills in each sighting, from the network's (h, w) depth. Near ones take their pixels first."""
    height, width = depth_m.shape
    free, index = depth_m < _SKY_M, np.arange(road.size).reshape(road.shape)
    sightings.sort(key=lambda each: (not each.whole, not each.track.confirmed, -each.edges[BOTTOM]))
    _find_hidden_edges(sightings, (2 * width, 2 * height))
    for each in sightings:
        left, top, right, bottom = (
            np.rint(each.edges / 2 + (-0.3, -0.3, 0.3, 0.3)).clip(0, (width, height) * 2).astype(int)
        )
        at, flat = np.s_[top:bottom, left:right], each.track.kind not in (VEHICLE, UNKNOWN)
        own = ((masks.person if flat else masks.vehicle)[at] > _IN_MASK) & free[at]
        if not flat:
            own &= masks.person[at] < 0.5
        if each.whole or each.track.kind == UNKNOWN:
            own = free[at].copy() if each.whole else free[at] & ~road[at]
        elif own.sum() < _MIN_FILLED * free[at].sum() and (each.detected or flat):
            own |= (np.abs(np.linspace(-1, 1, own.shape[1])) < (_MIDDLE if own.shape[1] > 3 else 2)) & free[at]
        if not each.detected and not each.whole:
            own &= depth_m[at] > _IN_FRONT * each.track.mean[Z]
        if not (depths := depth_m[at][own]).size:
            continue
        rank = int((0.4 if flat else _NEAR_FACE) * depths.size)
        each.network_m = float(np.partition(depths, rank)[rank])
        if not each.whole:
            own &= (depth_m[at] > _IN_FRONT * each.network_m) & (flat | ~road[at])
        if each.track.kind == VEHICLE:
            each.hidden = each.hidden | _runs_on(masks.vehicle, depth_m, (left, top, right, bottom), each.network_m)
        each.pixels = index[at][own]
        free[at] &= ~own
    for each in sightings:
        if each.pixels.size:
            left, top, right, bottom = (
                (np.rint(each.edges / 2) + _FRINGE_PX * np.array([-1, -1, 1, 1])).clip(min=0).astype(int)
            )
            at = np.s_[top:bottom, left:right]
            near = cv2.dilate((~free[at]).view(np.uint8), None, iterations=_FRINGE_PX).view(bool) & free[at] & ~road[at]
            ratio = depth_m[at] / each.network_m
            each.fringe = index[at][near & (ratio > 0.85) & (ratio < 1.25)]


def _runs_on(mask: np.ndarray, depth_m: np.ndarray, edges: tuple[int, ...], range_m: float) -> list[bool]:
    """For each edge, whether a vehicle as near goes on beyond it: the box then holds only a part."""
    left, top, right, bottom = edges
    strips = (
        np.s_[top:bottom, max(left - 3, 0) : max(left - 1, 0)],
        np.s_[max(top - 3, 0) : max(top - 1, 0), left:right],
        np.s_[top:bottom, right + 1 : right + 3],
        np.s_[bottom + 1 : bottom + 3, left:right],
    )
    return [
        2 * np.count_nonzero((mask[at] > 0.5) & (depth_m[at] < _AS_NEAR * range_m)) > mask[at].size for at in strips
    ]


def _find_hidden_edges(sightings: list[Sighting], size: tuple[int, int]) -> None:
    edges = np.reshape([each.edges for each in sightings], (-1, 4))
    (left, top, right, bottom), cut = edges.T, np.hstack([edges[:, :2], size - edges[:, 2:]]) < _CUT_PX
    solid = np.array([each.track.kind == VEHICLE and each.detected for each in sightings], bool)
    nearer = (bottom > bottom[:, None] + 0.03 * (bottom - top)[:, None]) & solid

    def covered(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (nearer & (left < x[:, None]) & (x[:, None] < right) & (top < y[:, None])).any(1)

    middle, slack = (top + bottom) / 2, 0.1 * (right - left)
    hidden = np.zeros_like(cut)
    hidden[:, LEFT], hidden[:, RIGHT] = covered(left - slack, middle), covered(right + slack, middle)
    hidden[:, BOTTOM] = covered(left + 2 * slack, bottom) & covered(right - 2 * slack, bottom)
    for each, own_cut, own_hidden in zip(sightings, cut, hidden, strict=True):
        each.cut, each.hidden = own_cut, own_hidden
