"""Boxes around road users in a picture."""

from typing import Literal, NamedTuple

import numpy as np

type Kind = Literal["vehicle", "pedestrian", "cyclist"]

KINDS: tuple[Kind, ...] = ("vehicle", "pedestrian", "cyclist")
VEHICLE, PEDESTRIAN, CYCLIST = range(3)


class Boxes(NamedTuple):
    edges: np.ndarray  # (N, 4) left, top, right, bottom, in pixels from the picture's corner
    kinds: np.ndarray  # (N,) indices into KINDS
    scores: np.ndarray  # (N,) from 0 to 1

    @property
    def sizes(self) -> np.ndarray:
        """(N, 2) widths and heights."""
        return self.edges[:, 2:] - self.edges[:, :2]

    def where(self, kept: np.ndarray) -> "Boxes":
        return Boxes(*(column[kept] for column in self))

    def joined(self, other: "Boxes") -> "Boxes":
        return Boxes(*map(np.concatenate, zip(self, other, strict=True)))

    def distinct(self, max_overlap: float) -> "Boxes":
        """Of boxes that overlap by more, the one with the best score."""
        ranked = self.where(np.argsort(-self.scores, kind="stable"))
        return ranked.where(~np.tril(overlaps(ranked.edges, ranked.edges) > max_overlap, -1).any(1))

    def without_parts(self, max_inside: float, score_ratio: float) -> "Boxes":
        """Without those that have a larger share inside a larger box, if that has `score_ratio` of their score."""
        area = areas(self.edges)[:, None]
        inside = (shared_areas(self.edges, self.edges) > max_inside * area) & (area < area.T)
        return self.where(~(inside & (self.scores > score_ratio * self.scores[:, None])).any(1))


NO_BOXES = Boxes(np.zeros((0, 4)), np.zeros(0, int), np.zeros(0))


def areas(edges: np.ndarray) -> np.ndarray:
    return (edges[..., 2:] - edges[..., :2]).clip(min=0).prod(-1)


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M), of (N, 4) and (M, 4) edges."""
    low, high = np.maximum(first[:, None, :2], second[:, :2]), np.minimum(first[:, None, 2:], second[:, 2:])
    return (high - low).clip(min=0).prod(-1)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N, M) intersection over union."""
    shared = shared_areas(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)
