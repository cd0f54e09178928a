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

    def distinct(self, max_overlap: float, max_inside: float = 1.0) -> "Boxes":
        """Without those that overlap a better one by more, or that have a larger share inside it."""
        ranked = self.where(np.argsort(-self.scores, kind="stable"))
        inside = shared_areas(ranked.edges, ranked.edges) > max_inside * areas(ranked.edges)[:, None] + 1e-6
        return ranked.where(~np.tril(inside | (overlaps(ranked.edges, ranked.edges) > max_overlap), -1).any(1))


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
