"""Drawn people and cyclists: (h, w, 4) uint8 RGBA, from the soles to the crown. Lengths are in body heights."""

import math

import cv2
import numpy as np

PEDESTRIAN_ASPECT, REAR_ASPECT = 0.5, 0.4  # width over height; a cyclist from the side is square
_HEIGHT_PX = 160
_TYRE = (25, 25, 25)

type Point = tuple[float, float]  # to the right of the middle, and up


class _Figure:
    def __init__(self, seed: int, aspect: float, facing: float) -> None:
        rng = np.random.default_rng([seed, 7])
        self.canvas = np.zeros((_HEIGHT_PX, round(aspect * _HEIGHT_PX), 4), np.uint8)
        self.top, self.trousers, self.frame, self.hair = (
            np.clip(rng.uniform(15, brightest) + rng.normal(0, tint, 3), 0, 255).tolist()
            for brightest, tint in ((210, 45), (130, 18), (160, 50), (90, 6))
        )
        self.skin = (np.array([235, 185, 160]) * rng.uniform(0.35, 1)).tolist()
        self.build, self.phase = rng.uniform(0.85, 1.2), rng.uniform(0, 2 * math.pi)
        self._folds = cv2.resize(rng.normal(1, 0.16, (20, 10)), self.canvas.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        self._facing = -1 if facing < 0 else 1

    def limb(self, colour: list[float] | tuple[int, ...], width: float, *points: Point) -> None:
        pixels = np.array([self._pixel(point) for point in points])
        cv2.polylines(self.canvas, [pixels], False, (*colour, 255), max(1, round(width * self.build * _HEIGHT_PX)))

    def head(self, x: float) -> None:
        cv2.circle(self.canvas, self._pixel((x, 0.92)), round(0.055 * _HEIGHT_PX), (*self.skin, 255), -1)
        cv2.circle(self.canvas, self._pixel((x - 0.008, 0.95)), round(0.05 * _HEIGHT_PX), (*self.hair, 255), -1)

    def wheel(self, x: float) -> None:
        cv2.circle(self.canvas, self._pixel((x, 0.195)), round(0.18 * _HEIGHT_PX), (*_TYRE, 255), 4)

    def finished(self) -> np.ndarray:
        self.canvas[..., :3] = np.clip(self.canvas[..., :3] * self._folds[..., None], 0, 255)
        return self.canvas

    def _pixel(self, point: Point) -> tuple[int, int]:
        return round(self.canvas.shape[1] / 2 + self._facing * point[0] * _HEIGHT_PX), round(
            (1 - point[1]) * _HEIGHT_PX
        )


def pedestrian(seed: int, heights_per_s: float, time_s: float) -> np.ndarray:
    """Walking to the right at that speed, or standing and seen from the front."""
    figure = _Figure(seed, PEDESTRIAN_ASPECT, heights_per_s)
    swing = math.sin(figure.phase + 7.5 * heights_per_s * time_s)
    apart, stride = (0.0, 0.18 * swing) if heights_per_s else (0.045, 0.0)
    for side in (-1, 1):
        hip, foot = side * apart, side * (apart + stride)
        figure.limb(figure.trousers, 0.08, (hip, 0.5), ((hip + foot) / 2 + abs(stride) / 8, 0.28), (foot, 0.06))
        figure.limb(_TYRE, 0.04, (foot - 0.01, 0.02), (foot + 0.03, 0.02))
        figure.limb(figure.top, 0.14, (hip, 0.55), (hip, 0.78))
    for side in (-1, 1):
        shoulder, hand = 2.5 * side * apart, side * (3 * apart - 0.7 * stride)
        figure.limb([0.85 * part for part in figure.top], 0.05, (shoulder, 0.8), (hand, 0.52))
        figure.limb(figure.skin, 0.035, (hand, 0.5), (hand, 0.47))
    figure.head(0.0)
    return figure.finished()


def cyclist(seed: int, facing: float, time_s: float) -> np.ndarray:
    """Riding to the right for 1, to the left for -1, and away for 0."""
    figure = _Figure(seed, 1.0 if facing else REAR_ASPECT, facing)
    crank = figure.phase + 7 * time_s
    if facing:
        figure.wheel(-0.3)
        figure.wheel(0.3)
        figure.limb(figure.frame, 0.025, (-0.3, 0.2), (-0.05, 0.18), (0.2, 0.48), (-0.13, 0.48), (-0.3, 0.2))
        figure.limb(figure.frame, 0.025, (0.3, 0.2), (0.18, 0.6))
    else:
        figure.limb(_TYRE, 0.035, (0, 0.02), (0, 0.45))
    for side in (-1, 1):
        ahead, up = 0.09 * side * math.cos(crank), 0.09 * side * math.sin(crank)
        if facing:
            figure.limb(figure.trousers, 0.075, (-0.13, 0.57), (0.04, 0.43 + up / 2), (ahead - 0.05, 0.2 + up))
        else:
            figure.limb(figure.trousers, 0.075, (0.05 * side, 0.55), (0.09 * side, 0.4), (0.07 * side, 0.2 + up))
            figure.limb(figure.top, 0.14, (0.04 * side, 0.6), (0.045 * side, 0.79))
            figure.limb(figure.top, 0.05, (0.11 * side, 0.8), (0.165 * side, 0.6))
    if facing:
        figure.limb(figure.top, 0.14, (-0.12, 0.62), (0.0, 0.8))
        figure.limb(figure.top, 0.05, (0.0, 0.8), (0.18, 0.61))
    figure.head(0.04 * abs(facing))
    return figure.finished()
