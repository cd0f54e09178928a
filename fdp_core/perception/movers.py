"""Finding what moves and is of no known kind, along with the vehicle or across. For a model with no heads that is all.

Evidence is pooled over cells of bearing and distance, so the textured parts of a car decide for its plain ones.
"""

import math

import cv2
import numpy as np

from fdp_core.geometry.camera import Camera
from fdp_core.geometry.poses import invert, log_pose
from fdp_core.perception.keyframes import Keyframe, Match
from fdp_core.perception.settings import PerceptionSettings

_RATIO_STEP = 0.25
_SPEED_RATIOS = _RATIO_STEP * np.arange(-1, 6, dtype=np.float32)  # the guesses, over the vehicle's own speed


class MoverFinder:
    def __init__(self, camera: Camera, settings: PerceptionSettings) -> None:
        """`camera` is the view of the points. The pictures are twice that size."""
        self._settings, self._sigma_px = settings.traffic, settings.tracking.sigma_px
        self._pictures = camera.resized(2 * camera.width, 2 * camera.height)
        self._shape = self._settings.distance_bins, math.ceil(camera.width / self._settings.bearing_px)
        self._column = np.arange(camera.width) // self._settings.bearing_px
        self._mismatches = np.zeros((len(_SPEED_RATIOS) + 2, *self._shape), np.float32)
        self._equations = np.zeros((7, *self._shape), np.float32)
        self._own_mps, self._own_weight = np.zeros(3), 0.0

    def step(
        self,
        points: np.ndarray,
        scale: float,
        above_road: np.ndarray,
        lane: np.ndarray,
        span: list[Keyframe],
        match: Match,
    ) -> tuple[np.ndarray, np.ndarray]:
        """(3, h, w) velocities over the ground in m/s, and (h, w) bool for what moves too fast to be triangulated.

        `points` is the network's (3, h, w), which parallax says to multiply by `scale`. `span` ends with their frame.
        """
        settings, earlier, now = self._settings, span[0], span[-1]
        fresh = 1 - math.exp(-(now.stamp - span[-2].stamp) / settings.memory_s)
        cells, earlier_from_now = self._cells(points[2]), invert(earlier.pose) @ now.pose
        greys = now.grey, earlier.grey
        ratio, votes = self._speed_ratio(points * scale, cells, above_road, greys, earlier_from_now, fresh)
        ratio *= lane | (ratio > settings.min_speed_ratio)
        right_mps, ahead_mps = self._corner_velocity_mps(match, cells, above_road, ratio, fresh)
        ahead_mps *= lane
        # The ratio is to our own speed over the spans that its votes came from, and not to our speed now.
        own_mps = log_pose(earlier_from_now)[:3] / (now.stamp - earlier.stamp)
        self._own_mps += fresh * (votes * own_mps - self._own_mps)
        self._own_weight += fresh * (votes - self._own_weight)
        velocity_mps = (self._own_mps / max(self._own_weight, 1e-9)).astype(np.float32)[:, None, None] * ratio
        velocity_mps[0] += right_mps
        velocity_mps[2] += ahead_mps
        return velocity_mps, (ratio > settings.min_speed_ratio) | (right_mps != 0) | (ahead_mps != 0)

    def _cells(self, depth_m: np.ndarray) -> np.ndarray:
        settings, (bins, columns) = self._settings, self._shape
        distance = np.log(depth_m / settings.nearest_m) * (bins / math.log(settings.farthest_m / settings.nearest_m))
        return distance.clip(0, bins - 1).astype(np.intp) * columns + self._column

    def _speed_ratio(
        self,
        points: np.ndarray,
        cells: np.ndarray,
        above_road: np.ndarray,
        greys: tuple[np.ndarray, np.ndarray],
        earlier_from_now: np.ndarray,
        fresh: float,
    ) -> tuple[np.ndarray, int]:
        """(h, w): each point's speed along the road over the vehicle's, or 0 without evidence; and how many voted.

        The earlier of two pictures is warped onto the present one for several guesses of that speed.
        """
        growth = np.float32(np.linalg.norm(earlier_from_now[:3, 3]) / self._settings.min_growth) / points[2]
        chosen, ratio = np.flatnonzero(above_road & (growth > 1)), np.zeros_like(growth)
        self._mismatches *= 1 - fresh
        if len(chosen):
            votes = self._votes(points.reshape(3, -1)[:, chosen], chosen, greys, earlier_from_now)
            cell = cells.ravel()[chosen]
            self._mismatches += fresh * self._pool(cell, votes)
            ratio.ravel()[chosen] = self._best_ratio(_around(self._mismatches))[cell]
        return ratio * ((growth - 1) / self._settings.growth_ramp).clip(0, 1), len(chosen)

    def _votes(
        self, points: np.ndarray, chosen: np.ndarray, greys: tuple[np.ndarray, np.ndarray], earlier_from_now: np.ndarray
    ) -> np.ndarray:
        """(guesses + 2, N): the mismatch for each guess, then for no motion in the picture, and ones to count by."""
        pictures = [_normalised(grey) for grey in greys]
        projection = (self._pictures.matrix @ earlier_from_now[:3]).astype(np.float32)
        x, y, z = (projection[:, :3] @ points)[:, None] + projection[:, 3:, None] * (1 - _SPEED_RATIOS[:, None])
        inverse = 1 / np.maximum(z, 0.1)
        warped = _sample(pictures[1], x * inverse, y * inverse)
        # A car that takes the same bend as the vehicle stays put in the picture.
        now, unmoved = (cv2.resize(picture, None, fx=0.5, fy=0.5).ravel()[chosen] for picture in pictures)
        mismatch = np.minimum(np.abs(np.vstack([warped, unmoved]) - now), self._settings.max_mismatch)
        return np.vstack([mismatch, np.ones_like(now)])

    def _best_ratio(self, pooled: np.ndarray) -> np.ndarray:
        settings, cost, count = self._settings, pooled[:-1] / (pooled[-1] + 1), pooled[-1]
        cost[-3] = np.minimum(cost[-3], cost[-1])  # staying put in the picture is a ratio of 1
        best = cost[1:-2].argmin(0)[None] + 1
        slower, least, faster = np.take_along_axis(cost, best + np.arange(-1, 2)[:, None], 0)
        # Mismatch grows about linearly to either side of the true speed.
        offset = ((slower - faster) / (2 * np.maximum(np.maximum(slower, faster) - least, 1e-3))).clip(-0.5, 0.5)
        standing = cost[:2].min(0)
        evidence = (standing - np.minimum(least, cost[-2])) / (standing + 2)
        evidence *= np.minimum(count / settings.full_evidence_pixels, 1)
        ratio = np.minimum(_SPEED_RATIOS[best[0]] + _RATIO_STEP * offset, 1)
        return ratio * (evidence / settings.min_evidence - 1).clip(0, 1)

    def _corner_velocity_mps(
        self, match: Match, cells: np.ndarray, above_road: np.ndarray, ratio: np.ndarray, fresh: float
    ) -> np.ndarray:
        """(2, h, w): the speed to the right and ahead that the corners clearly show, on top of the speed `ratio`."""
        settings, tracks, pose, span_s = self._settings, match.tracks, match.earlier_from_now, match.elapsed_s
        at, (x, y), depth_m = tuple(tracks.pixels.T[::-1] // 2), tracks.earlier.T, tracks.guess_m
        standing = pose[:3, :3] @ tracks.rays.T * depth_m + pose[:3, 3:] * (1 - ratio[at])
        across, down = (standing[:2] - tracks.earlier.T * standing[2]) / span_s
        # Least squares in each cell, for: across = right - x * ahead, and down = -y * ahead.
        usable = above_road[at] & (np.abs(across) < settings.max_crossing_mps)
        weight = usable * (self._pictures.focal * span_s / depth_m) ** 2
        terms = [np.ones_like(x), -x, x * x + y * y, across, -x * across - y * down, across**2 + down**2]
        votes = np.vstack([weight * np.stack(terms), usable])
        self._equations += fresh * (self._pool(cells[at], votes) - self._equations)
        rr, ra, aa, right_sum, ahead_sum, squares, corners = _around(self._equations).astype(np.float64)
        prior = (self._sigma_px / settings.prior_sigma_mps) ** 2
        rr, aa = rr + prior, aa + prior
        determinant = rr * aa - ra * ra
        velocity = np.stack([aa * right_sum - ra * ahead_sum, rr * ahead_sum - ra * right_sum]) / determinant
        scatter = np.maximum(squares - velocity[0] * right_sum - velocity[1] * ahead_sum, 0) / (corners + 1)
        sigma = np.sqrt((self._sigma_px**2 * (1 + corners / 4) + scatter) * np.stack([aa, rr]) / determinant)
        sigma[0] += settings.drift_sigma_mps * (ra / rr) ** 2
        needed = np.array([[settings.crossing_sigmas], [settings.along_sigmas]]) * sigma
        velocity *= ((np.abs(velocity) - settings.min_speed_mps) / needed * 4 - 4).clip(0, 1)
        velocity *= corners > settings.min_corners
        velocity[1] *= np.clip(2 - match.baseline_m / span_s / settings.creeping_mps, 0, 1)
        return velocity.astype(np.float32).take(cells, 1) * above_road

    def _pool(self, cell: np.ndarray, votes: np.ndarray) -> np.ndarray:
        size = math.prod(self._shape)
        return np.array([np.bincount(cell, vote, size) for vote in votes], np.float32).reshape(-1, *self._shape)


def _normalised(grey: np.ndarray) -> np.ndarray:
    """At one brightness, whatever the exposure, and smooth, so that no shift samples it better."""
    return cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 1.0) * (110 / (cv2.mean(grey)[0] + 10))


def _sample(image: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """In pieces, since OpenCV takes no map that is wider than 32766."""
    pieces = [np.s_[:, start : start + 32000] for start in range(0, x.shape[1], 32000)]
    return np.hstack([cv2.remap(image, x[at], y[at], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for at in pieces])


def _around(pooled: np.ndarray) -> np.ndarray:
    """Each cell's sum with its neighbours, (C, cells)."""
    sums = cv2.boxFilter(cv2.merge(list(pooled)), -1, (5, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return np.ascontiguousarray(sums.reshape(-1, len(pooled)).T)
