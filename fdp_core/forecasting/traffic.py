"""Finding what moves: traffic that drives along with the vehicle, and traffic that crosses.

Evidence is pooled over cells of bearing and distance, where the textured parts of a car speak for its plain ones.
"""

import math

import cv2
import numpy as np

from fdp_core.camera import Camera
from fdp_core.forecasting.history import Comparison

_PACE_STEP = 0.25
_PACES = _PACE_STEP * np.arange(-1, 6, dtype=np.float32)  # shares of the vehicle's own speed
_BEARING_PX = 4
_DISTANCE_BINS, _NEAREST_M, _FARTHEST_M = 24, 2.0, 60.0
_MEMORY_S = 0.3
_MIN_EVIDENCE = 0.1
_MIN_GROWTH = 0.15
_TRACK_DOUBT_PX, _DRIFT_MPS = 0.3, 1.0
_SIGNIFICANT = np.array([[2.5], [1.0]])  # to the right, and ahead
_PRIOR = (_TRACK_DOUBT_PX / 15) ** 2  # nothing is much faster than 15 m/s
_LEAST_MPS, _CREEPING_MPS, _MAX_CROSSING_MPS = 0.3, 0.5, 25.0


class TrafficEstimator:
    def __init__(self, camera: Camera) -> None:
        """`camera` is the view of the points. The pictures are twice that size."""
        self._pictures = camera.resized(2 * camera.width, 2 * camera.height)
        self._shape = _DISTANCE_BINS, -(-camera.width // _BEARING_PX)
        self._column = np.arange(camera.width) // _BEARING_PX
        self._mismatches = np.zeros((len(_PACES) + 2, *self._shape), np.float32)
        self._equations = np.zeros((7, *self._shape), np.float32)

    def cells(self, depth_m: np.ndarray) -> np.ndarray:
        distance = np.log(depth_m / _NEAREST_M) * (_DISTANCE_BINS / math.log(_FARTHEST_M / _NEAREST_M))
        return distance.clip(0, _DISTANCE_BINS - 1).astype(np.intp) * self._shape[1] + self._column

    def pace(
        self,
        points: np.ndarray,
        cells: np.ndarray,
        raised: np.ndarray,
        details: tuple[np.ndarray, np.ndarray],
        earlier_from_now: np.ndarray,
        elapsed_s: float,
    ) -> np.ndarray:
        """The speed of the `raised` ones of the (3, H, W) points, as a share of the vehicle's; 0 without evidence.

        The earlier of two pictures is warped onto the present one for several guesses of that speed.
        """
        # What would have grown too little to see, had it stood still, cannot be told from traffic.
        growth = np.float32(np.linalg.norm(earlier_from_now[:3, 3]) / _MIN_GROWTH) / points[2]
        chosen, pace = np.flatnonzero(raised & (growth > 1)), np.zeros_like(growth)
        self._mismatches *= math.exp(-elapsed_s / _MEMORY_S)
        if len(chosen):
            votes = self._votes(points.reshape(3, -1)[:, chosen], chosen, details, earlier_from_now)
            cell = cells.ravel()[chosen]
            self._mismatches += (1 - math.exp(-elapsed_s / _MEMORY_S)) * self._pool(cell, votes)
            pace.ravel()[chosen] = _best_pace(_around(self._mismatches))[cell]
        return pace * ((growth - 1) / 0.3).clip(0, 1)

    def velocity_mps(
        self, comparison: Comparison, cells: np.ndarray, raised: np.ndarray, pace: np.ndarray, elapsed_s: float
    ) -> np.ndarray:
        """(2, H, W): each point's speed to the right and ahead, beside its pace, where the corners leave no doubt."""
        tracks, pose, span_s = comparison.tracks, comparison.earlier_from_now, comparison.elapsed_s
        at, (x, y), depth_m = tuple(tracks.pixels.T[::-1] // 2), tracks.seen.T, tracks.guess_m
        standing = pose[:3, :3] @ tracks.rays.T * depth_m + pose[:3, 3:] * (1 - pace[at])
        across, down = (standing[:2] - tracks.seen.T * standing[2]) / span_s
        # Least squares in each cell, for: across = right - x * ahead, and down = -y * ahead.
        weight = raised[at] * (np.abs(across) < _MAX_CROSSING_MPS) * (self._pictures.focal * span_s / depth_m) ** 2
        votes = weight * np.stack(
            [np.ones_like(x), -x, x * x + y * y, across, -x * across - y * down, across**2 + down**2]
        )
        votes = np.vstack([votes, weight > 0])
        self._equations += (1 - math.exp(-elapsed_s / _MEMORY_S)) * (self._pool(cells[at], votes) - self._equations)
        rr, ra, aa, right_sum, ahead_sum, squares, corners = _around(self._equations).astype(np.float64)
        rr, aa = rr + _PRIOR, aa + _PRIOR
        determinant = rr * aa - ra * ra
        velocity = np.stack([aa * right_sum - ra * ahead_sum, rr * ahead_sum - ra * right_sum]) / determinant
        scatter = np.maximum(squares - velocity[0] * right_sum - velocity[1] * ahead_sum, 0) / (corners + 1)
        doubt = np.sqrt((_TRACK_DOUBT_PX**2 * (1 + corners / 4) + scatter) * np.stack([aa, rr]) / determinant)
        # Things that pass alongside fill more than a cell, and seem to drift.
        doubt[0] += _DRIFT_MPS * (ra / rr) ** 2
        velocity *= ((np.abs(velocity) - _LEAST_MPS) / (_SIGNIFICANT * doubt) * 4 - 4).clip(0, 1) * (corners > 3)
        # At speed, an error in depth looks like motion along the road.
        velocity[1] *= np.clip(2 - comparison.baseline_m / span_s / _CREEPING_MPS, 0, 1)
        return velocity.astype(np.float32).take(cells, 1) * raised

    def _votes(
        self,
        points: np.ndarray,
        chosen: np.ndarray,
        details: tuple[np.ndarray, np.ndarray],
        earlier_from_now: np.ndarray,
    ) -> np.ndarray:
        projection = (self._pictures.matrix @ earlier_from_now[:3]).astype(np.float32)
        x, y, z = (projection[:, :3] @ points)[:, None] + projection[:, 3:, None] * (1 - _PACES[:, None])
        inverse = 1 / np.maximum(z, 0.1)
        warped = _sample(details[1], x * inverse, y * inverse)
        # The last guess is a car that takes the same bend as the vehicle, and so stays put in the picture.
        now, unmoved = (cv2.resize(detail, None, fx=0.5, fy=0.5).ravel()[chosen] for detail in details)
        return np.vstack([np.minimum(np.abs(np.vstack([warped, unmoved]) - now), 30), np.ones_like(now)])

    def _pool(self, cell: np.ndarray, votes: np.ndarray) -> np.ndarray:
        size = math.prod(self._shape)
        return np.array([np.bincount(cell, vote, size) for vote in votes], np.float32).reshape(-1, *self._shape)


def detail(grey: np.ndarray) -> np.ndarray:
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


def _best_pace(pooled: np.ndarray) -> np.ndarray:
    cost, count = pooled[:-1] / (pooled[-1] + 1), pooled[-1]
    cost[-3] = np.minimum(cost[-3], cost[-1])
    best = cost[1:-2].argmin(0)[None] + 1
    slower, least, faster = np.take_along_axis(cost, best + np.arange(-1, 2)[:, None], 0)
    # Mismatch grows about linearly to either side of the true pace.
    offset = ((slower - faster) / (2 * np.maximum(np.maximum(slower, faster) - least, 1e-3))).clip(-0.5, 0.5)
    standing = cost[:2].min(0)
    evidence = (standing - np.minimum(least, cost[-2])) / (standing + 2) * np.minimum(count / 20, 1)
    return np.minimum(_PACES[best[0]] + _PACE_STEP * offset, 1) * (evidence / _MIN_EVIDENCE - 1).clip(0, 1)
