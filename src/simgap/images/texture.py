"""Haralick's texture properties, from symmetric grey co-occurrence matrices."""

import numpy as np
from numba import njit
from PIL import Image

from simgap.images.files import Rgb

# Rows and columns to the neighbour: distances 1, 2 and 3 at 0°, 45°, 90° and 135°, rounded to whole pixels.
_ANGLES = np.arange(4) * np.pi / 4
_STEPS = np.rint(np.multiply.outer([1, 2, 3], np.c_[np.sin(_ANGLES), np.cos(_ANGLES)])).astype(int)
# On the diagonals, distances 1 and 2 round to the same neighbour.
_DISTINCT, _PLACES = np.unique(_STEPS.reshape(-1, 2), axis=0, return_inverse=True)
_LEVELS = np.arange(256.0)


def texture(image: Rgb) -> np.ndarray:
    """Contrast, dissimilarity, homogeneity, energy and correlation, in a row for each of 12 neighbours."""
    grey = np.asarray(Image.fromarray(image).convert("L"))
    apart, levels, squares = _tallies(grey, _DISTINCT)
    pairs = apart.sum(1)
    apart, levels = apart / pairs[:, None], levels / (2 * pairs[:, None])
    contrast = apart @ _LEVELS**2
    variance = (levels * (_LEVELS - (levels @ _LEVELS)[:, None]) ** 2).sum(1)
    # Both margins are equal, so the contrast is twice the variance less twice the covariance.
    correlation = 1 - np.divide(contrast, 2 * variance, out=np.zeros(len(pairs)), where=variance > 0)
    homogeneity, energy = apart @ (1 / (1 + _LEVELS**2)), np.sqrt(squares) / (2 * pairs)
    return np.column_stack([contrast, apart @ _LEVELS, homogeneity, energy, correlation])[_PLACES]


@njit(cache=True, nogil=True)
def _tallies(grey: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each step: pairs by their difference, their pixels by level, and the matrix's summed squares."""
    height, width = grey.shape
    apart, levels = np.zeros((len(steps), 256), np.int64), np.zeros((len(steps), 256), np.int64)
    squares = np.zeros(len(steps), np.int64)
    # A cell is a pair's difference and its lower level, so that the common cells lie close together.
    counts, cells = np.empty(256 * 256, np.uint32), np.empty(width, np.uint16)
    for step in range(len(steps)):
        down, right = steps[step]
        counts[:], length = 0, width - abs(right)
        for row in range(height - down):
            first, second = grey[row, max(-right, 0) :], grey[row + down, max(right, 0) :]
            for at in range(length):
                low, high = min(first[at], second[at]), max(first[at], second[at])
                cells[at] = (high - low) * 256 + low
            # Neighbours often share a cell and would wait for each other, so four parts take turns.
            quarter = length // 4
            a, b, c, d = cells, cells[quarter:], cells[2 * quarter :], cells[3 * quarter :]
            for at in range(quarter):
                counts[a[at]] += 1
                counts[b[at]] += 1
                counts[c[at]] += 1
                counts[d[at]] += 1
            for cell in cells[4 * quarter : length]:
                counts[cell] += 1
        for difference in range(256):
            held = counts[difference * 256 : difference * 256 + 256 - difference]
            lower, upper = levels[step], levels[step, difference:]
            pairs = summed = np.int64(0)
            for at in range(len(held)):
                pairs += np.int64(held[at])
                summed += np.int64(held[at]) ** 2
                lower[at] += held[at]
            for at in range(len(held)):
                upper[at] += held[at]
            apart[step, difference] = pairs
            # A symmetric matrix has each pair in two cells, or twice in one on its diagonal.
            squares[step] += summed * (2 if difference else 4)
    return apart, levels, squares
