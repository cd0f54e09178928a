"""One object as the tracker knows it, and what one frame shows of it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fdp_core.geometry.boxes import CYCLIST, KINDS, PEDESTRIAN, VEHICLE
from fdp_core.perception.objects.filter import corrected
from fdp_core.perception.objects.settings import ObjectSettings

UNKNOWN = len(KINDS)  # the kind of whatever blocks the lane and is no road user
LEFT, TOP, RIGHT, BOTTOM = range(4)


@dataclass(eq=False)
class Track:
    id: int
    kind: int
    mean: np.ndarray  # of the filter; empty until its first frame is measured
    covariance: np.ndarray
    foot_m: float = 0.0  # Y of where it meets the road
    evidence: float = 0.0
    confirmed: bool = False
    unseen_s: float = 0.0
    age_s: float = 0.0
    riding: float = 0.0  # the recent share of detections that call a person a cyclist
    misfit: float = 1.0  # the recent square of its worst measurement's miss, in sigmas
    aligned_s: float = 0.0  # for so long, its pixels have borne its motion out
    partial: bool = False  # its last box was cut, or held only a part of it
    moves: bool = False  # by the last frame

    def called(self, kind: int) -> None:
        if self.kind in (PEDESTRIAN, CYCLIST):
            self.riding += 0.25 * ((kind == CYCLIST) - self.riding)
            self.kind = CYCLIST if self.riding > 0.5 else PEDESTRIAN
        elif kind == VEHICLE:
            self.kind = kind


@dataclass(eq=False)
class Sighting:
    track: Track
    edges: np.ndarray  # (4,) pixels of the network's input: detected, or else predicted
    score: float = 0.0  # of the detection, if there is one
    cut: np.ndarray = field(default_factory=lambda: np.zeros(4, bool))  # which edges are the picture's
    hidden: np.ndarray = field(default_factory=lambda: np.zeros(4, bool))  # which are not its own
    pixels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))  # flat, in the scene's images
    fringe: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))  # around them, where its depth is smeared
    network_m: float = np.nan  # the network's depth of its near face
    whole: bool = False  # it is too near to be recognised, and its box stands for its outline

    @property
    def detected(self) -> bool:
        return self.score > 0


def correct(
    tracks: list[Track],
    expected: Callable[[np.ndarray], np.ndarray],
    measured: np.ndarray,
    noise: np.ndarray,
    settings: ObjectSettings,
) -> None:
    """Gives each track's filter a row of measurements, as `corrected` takes them."""
    before = np.array([track.mean for track in tracks]), np.array([track.covariance for track in tracks])
    after = corrected(*before, expected, measured, noise, settings.outlier_sigmas)
    for track, mean, covariance, misfit in zip(tracks, *after, strict=True):
        track.mean, track.covariance = mean, covariance
        track.misfit += settings.misfit_rate * (min(misfit, settings.max_misfit) - track.misfit)
