"""Match the frames of two laps that differ in speed and in look."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from simgap.images.files import Rgb

SIZE, CELL, DIRECTIONS = (128, 96), (2, 4), 4
# Two drivers hold the car differently. Its heading shifts the picture by up to this many cells. Its place
# in the lane shears what lies below the horizon, by cells a row.
REACH, SHEARS = 6, np.linspace(-1, 1, 7)
HORIZONS = (5, 8, 11, 14)
# One lap may pass this many frames of the other in one of its own.
MAX_STEP = 4
# Costs, in standard deviations of similarity: of a step away from the usual pace, and of a jump.
UNEVEN, JUMP = 0.1, 25.0
# Any two drives have a best path. On simulated laps of different tracks, its mean similarity stayed under
# the first figure plus the second over the root of its length.
CHANCE, SHORT_RUN_CHANCE = 3.0, 6.0
WINDOW = 13
# So many frames of each lap are compared at once, which keeps their products in the processor's cache.
_BLOCK, _SPAN = 8, 256

Features = NDArray[np.float32]


class Alignment(NamedTuple):
    """For each frame of the first lap, its place in the second, in frames. NaN where it has none."""

    places: NDArray[np.float64]
    # In standard deviations above that of frames taken at random.
    similarity: NDArray[np.float64]

    def pairs(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Positions in both laps, each used once. Of several frames at one place, the nearest is kept."""
        first = np.flatnonzero(~np.isnan(self.places))
        first = first[np.argsort(np.abs(self.places[first] - np.rint(self.places[first])), kind="stable")]
        first = np.sort(first[np.unique(np.rint(self.places[first]), return_index=True)[1]])
        return first, np.rint(self.places[first]).astype(np.intp)


def describe(image: Rgb) -> NDArray[np.float16]:
    """Which way the edges run in each cell of the frame. Colour, brightness and polarity play no part."""
    small = cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    down, across = np.gradient(np.log(cv2.GaussianBlur(small, (0, 0), 1) + 10), axis=(0, 1))
    # The channels' structure tensor, as one complex number at twice the edge's angle.
    edges = np.square(across + 1j * down).sum(2, keepdims=True)
    turns = np.exp(-2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS).astype(np.complex64)
    strength = np.abs(edges) + 1e-12
    votes = strength**0.25 * np.maximum((edges * turns).real / strength, 0) ** 2
    cells = votes.reshape(-1, CELL[1], SIZE[0] // CELL[0], CELL[0], DIRECTIONS).mean((1, 3))
    cells = ndimage.gaussian_filter1d(cells, 1, axis=1)
    return (cells / (np.linalg.norm(cells, axis=2, keepdims=True) + 2 * cells.mean() + 1e-12)).astype(
        np.float16
    )


def align(first: NDArray[np.floating], second: NDArray[np.floating]) -> Alignment:
    """From each lap's descriptions in time order. The laps may start anywhere on the track."""
    first, second = _details(first), _details(second)
    few, others = first[:: max(len(first) // 24, 1)], second[:: max(len(second) // 300, 1)]
    horizon = max(HORIZONS, key=lambda row: _similarity(few, others, row).max(1).mean())
    similarity = _similarity(first, second, horizon)
    # Some frames resemble everything.
    similarity -= similarity.mean(0)
    similarity -= similarity.mean(1, keepdims=True)
    similarity /= similarity.std() or 1
    path, rows = (
        _best_path(similarity, float(np.clip(len(second) / len(first), 0.5, 2))),
        np.arange(len(first)),
    )
    along = similarity[rows, path].astype(float)
    places, steps = np.full(len(path), np.nan), np.diff(path)
    for run in np.split(rows, np.flatnonzero((steps < 0) | (steps > MAX_STEP)) + 1):
        # A convincing run carries its plainer parts, but not those that are unlike.
        if _convincing(along[run]) or (_convincing(along) and along[run].mean() > CHANCE):
            alike = ndimage.uniform_filter1d(along[run], WINDOW) > CHANCE / 3
            places[run[alike]] = _smooth(path[run])[alike]
    return Alignment(places.clip(0, len(second) - 1), along)


def _convincing(similarities: NDArray[np.float64]) -> bool:
    return bool(similarities.mean() > CHANCE + SHORT_RUN_CHANCE / math.sqrt(len(similarities)))


def _details(lap: NDArray[np.floating]) -> Features:
    """Without what runs across the whole frame, such as the horizon, which says nothing of the place."""
    cells = lap.astype(np.float32)
    return cells - ndimage.gaussian_filter1d(cells, 4, axis=2)


def _similarity(first: Features, second: Features, horizon: int) -> Features:
    """The correlation of each pair of frames, at the shift and shear that suit it best.

    Many of those move a row of cells by the same offset. So each row is multiplied once for each of its
    offsets, and `sums` adds up the products that belong to one shift and shear.
    """
    height, width = first.shape[1:3]
    columns, below = np.arange(REACH, width - REACH, 2), np.maximum(np.arange(height) - horizon, 0)
    offsets = np.arange(-REACH, REACH + 1)[:, None, None] + np.rint(np.outer(SHEARS, below)).astype(int)
    # The rows down to the horizon move as one.
    bands, fixed, moves, picks = np.split(np.arange(height), range(horizon + 1, height)), [], [], []
    for rows in bands:
        distinct, pick = np.unique(offsets[..., rows[0]].ravel(), return_inverse=True)
        fixed.append(first[:, rows[:, None], columns].reshape(len(first), -1))
        moves.append((rows[:, None], (columns + distinct[:, None, None]).clip(0, width - 1)))
        picks.append(np.eye(len(distinct), dtype=np.float32)[pick])
    sums, best = sparse.csr_array(np.hstack(picks)), np.empty((len(second), len(first)), np.float32)
    for start in range(0, len(second), _BLOCK):
        block = second[start : start + _BLOCK]
        moved = [block[:, *move].swapaxes(0, 1).reshape(len(move[1]), len(block), -1) for move in moves]
        lengths = np.sqrt(sums @ np.vstack([np.square(one).sum(2) for one in moved])) + np.float32(1e-9)
        for at in range(0, len(first), _SPAN):
            parts = zip(moved, (one[at : at + _SPAN].T for one in fixed), strict=True)
            products = np.vstack([(a.reshape(-1, len(b)) @ b).reshape(len(a), -1) for a, b in parts])
            totals = (sums @ products).reshape(*lengths.shape, -1)
            best[start : start + _BLOCK, at : at + _SPAN] = (totals / lengths[..., None]).max(0)
    return best.T / (np.linalg.norm(np.hstack(fixed), axis=1, keepdims=True) + np.float32(1e-9))


def _best_path(similarity: NDArray[np.float32], pace: float) -> NDArray[np.intp]:
    """Viterbi: a column for each row, moving forward or, at a cost, anywhere."""
    rows, columns = similarity.shape
    costs = UNEVEN * (np.arange(MAX_STEP + 1) - pace) ** 2
    moves, leaders = np.zeros((rows, columns), np.int8), np.zeros(rows, np.intp)
    options, total = np.full((MAX_STEP + 2, columns), -math.inf), similarity[0].astype(float)
    for row in range(1, rows):
        for step, cost in enumerate(costs[:columns]):
            options[step, step:] = total[: columns - step] - cost
        leaders[row] = total.argmax()
        options[-1] = total[leaders[row]] - JUMP
        moves[row], total = options.argmax(0), options.max(0) + similarity[row]
    path = np.full(rows, total.argmax())
    for row in range(rows - 1, 0, -1):
        move = int(moves[row, path[row]])
        path[row - 1] = leaders[row] if move > MAX_STEP else path[row] - move
    return path


def _smooth(path: NDArray[np.intp]) -> NDArray[np.float64]:
    """Speed changes slowly, so the path's jitter is error."""
    reach = min(8, len(path) - 1)
    padded = np.pad(path.astype(float), reach, mode="reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(padded, 2)[reach : reach + len(path)]
