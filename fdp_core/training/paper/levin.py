"""Dense depth from sparse, by the colourisation of Levin, Lischinski and Weiss: like grey means like depth."""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

_OFFSETS = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]
_MAX_REFINEMENTS = 20
_SETTLED_M = 0.1  # a correction this small leaves about a thousandth of itself


def fill(grey: np.ndarray, depth_m: np.ndarray) -> np.ndarray:
    """From (H, W) uint8, and metres with NaN where unknown and at least one measurement. Measurements are kept."""
    dense = solve(*levin_system(grey, depth_m), depth_m.shape).reshape(depth_m.shape)
    return np.where(np.isnan(depth_m), dense.clip(np.nanmin(depth_m), np.nanmax(depth_m)), depth_m).astype(np.float32)


def levin_system(grey: np.ndarray, depth_m: np.ndarray) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Each pixel is a weighted mean of its eight neighbours, and a measured one is also drawn to its measurement."""
    height, width = grey.shape
    centre = grey.astype(np.float32) / 255
    padded = np.pad(centre, 1, constant_values=np.nan)
    contrast = np.stack([padded[1 + row :, 1 + column :][:height, :width] for row, column in _OFFSETS]) - centre
    inside, nearest = ~np.isnan(contrast), np.fmin.reduce(contrast**2)
    contrast[~inside] = 0
    count = inside.sum(0, dtype=np.float32) + 1
    variance = (contrast**2).sum(0) / count - (contrast.sum(0) / count) ** 2
    # Levin's bandwidth: by the window's variance, but wide enough that the most similar neighbour weighs 0.01.
    bandwidth = np.maximum(np.maximum(0.6 * variance, nearest / np.float32(np.log(100))), 2e-6)
    weights = (np.exp(-(contrast**2) / bandwidth) * inside).reshape(len(_OFFSETS), -1).astype(np.float64)
    diagonals = np.vstack([-weights / weights.sum(0), 1.0 + ~np.isnan(depth_m).ravel()])
    # DIA stores a diagonal by column, so this is the transpose.
    offsets = [-(row * width + column) for row, column in _OFFSETS] + [0]
    matrix = sparse.dia_matrix((diagonals, offsets), (centre.size,) * 2).tocsc().T
    return matrix, np.nan_to_num(depth_m).ravel().astype(np.float64)


def solve(matrix: sparse.csr_matrix, right: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The grid's own ordering needs far less arithmetic than a general one, and a dominant diagonal needs no pivoting.

    The factors are single precision; residuals in double precision correct for that.
    """
    order = _nested_dissection(shape)
    matrix, right = matrix[order][:, order].tocsc(), right[order]
    options = {"SymmetricMode": True, "Equil": False}
    factors = splu(matrix.astype(np.float32), "NATURAL", diag_pivot_thresh=0, relax=2, panel_size=6, options=options)
    solution = np.zeros(len(right))
    for _ in range(_MAX_REFINEMENTS):
        solution += (correction := factors.solve((right - matrix @ solution).astype(np.float32)))
        if np.abs(correction).max() < _SETTLED_M:
            break
    restored = np.empty_like(solution)
    restored[order] = solution
    return restored


@lru_cache(maxsize=8)
def _nested_dissection(shape: tuple[int, ...]) -> np.ndarray:
    """Each half of the image comes before the line of pixels that separates them, and so on within each half."""

    def split(block: np.ndarray) -> list[np.ndarray]:
        if block.size <= 6:
            return [block.ravel()]
        block = block if block.shape[0] >= block.shape[1] else block.T
        middle = len(block) // 2
        return [*split(block[:middle]), *split(block[middle + 1 :]), block[middle]]

    return np.concatenate(split(np.arange(np.prod(shape)).reshape(shape)))
