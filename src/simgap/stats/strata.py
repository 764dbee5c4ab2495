"""Stratified sampling with one frame a stratum (Cochran, 1977). A stratum is a block of consecutive frames.

A frame in a stratum of N_h frames has the chance 1 / N_h, so Σ N_h y_h is an unbiased estimate of the total.
A frame's `allocation` is what its chance should be proportional to, so strata are short where that is high.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # Its parts load on first use.

# The strata's lengths swing by this share, so that their edges cannot keep step with laps or another cycle.
# The swing advances by one radian in so many strata.
_SWING, _STRATA_PER_RADIAN = 0.1, 7
# The spacing shows how frames were drawn only from so many pairs of steps, each spanning so many frames.
_MIN_PAIRS, _MIN_SPAN = 15, 6
# A share's square has a relative standard deviation of 0.9, and this is three times that.
_CLEARLY = 2.7


@dataclass(frozen=True)
class Sample:
    """Stratum `k` runs from `edges[k]` up to `edges[k + 1]`, and `rows[k]` was drawn from it."""

    edges: np.ndarray
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def frames(self) -> int:
        return int(self.edges[-1])

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many frames each drawn one stands for: one over its chance."""
        return np.diff(self.edges)


def _counts(allocation: np.ndarray, frames: np.ndarray, count: int) -> np.ndarray:
    """How many strata each part gets: in proportion to its allocation, from one up to one a frame."""

    def shares(scale: float) -> np.ndarray:
        return np.clip(scale * allocation, 1, frames)

    scale = scipy.optimize.brentq(
        lambda scale: shares(scale).sum() - count, 0, 2 * (frames / allocation).max()
    )
    return np.diff(np.floor(np.r_[0, np.cumsum(shares(scale))] + 0.5)).astype(int)


def cut(allocation: np.ndarray, count: int, walls: np.ndarray) -> np.ndarray:
    """The edges of `count` strata of about equal total `allocation`, including `walls` and so both ends."""
    swing = 1 + _SWING * np.cos(np.cumsum(allocation) / allocation.sum() * count / _STRATA_PER_RADIAN)
    summed = np.r_[0, np.cumsum(allocation * swing)]
    counts = _counts(np.diff(summed[walls]), np.diff(walls), count)
    firsts, steps = np.r_[0, np.cumsum(counts)], np.arange(count + 1)
    edges = np.rint(np.interp(np.interp(steps, firsts, summed[walls]), summed, np.arange(len(summed))))
    # Every stratum needs a frame, so `edges - steps` may never fall, nor pass its value at the next wall.
    slack = np.minimum(edges - steps, (walls - firsts)[np.searchsorted(firsts, steps)])
    slack[firsts] = walls - firsts
    return np.maximum.accumulate(slack).astype(int) + steps


def sequence_walls(allocation: np.ndarray, count: int, starts: np.ndarray) -> np.ndarray:
    """As many of the sequences' `starts` as fit. A stratum across two drives would mix unlike frames."""
    summed, starts = np.r_[0, np.cumsum(allocation)], np.r_[starts, len(allocation)]
    place = summed[starts] / summed[-1] * count
    nearest_first = np.argsort(np.abs(place - np.rint(place)), kind="stable")
    return starts[nearest_first[np.unique(np.rint(place)[nearest_first], return_index=True)[1]]]


def draw(edges: np.ndarray, random: np.random.Generator, earlier: Sample | None = None) -> Sample:
    """An `earlier` sample, whose edges are among these, keeps its frames, and all chances stay even."""
    rows = random.integers(edges[:-1], edges[1:])
    if earlier is not None:
        rows[np.searchsorted(edges, earlier.rows, "right") - 1] = earlier.rows
    return Sample(edges, rows)


def design_variance(values: np.ndarray, edges: np.ndarray) -> float:
    """Of the stratified mean of `values`, known for every frame: Σ N_h² Var_h / N² (Cochran, 1977)."""
    sums, squares = (np.add.reduceat(part, edges[:-1]) for part in (values, values**2))
    return max(float(np.sum(np.diff(edges) * squares - sums**2)), 0) / len(values) ** 2


def as_strata(rows: np.ndarray, frames: int) -> tuple[np.ndarray, Sample]:
    """An order of all frames that puts one frame of a simple random sample in each of equal strata."""
    random, edges = np.random.default_rng(0), np.arange(len(rows) + 1) * frames // len(rows)
    sample, order = draw(edges, random), np.full(frames, -1)
    order[sample.rows] = random.permutation(rows)
    order[order < 0] = random.permutation(np.setdiff1d(np.arange(frames), rows))
    return order, sample


def looks_stratified(steps: np.ndarray) -> bool:
    """Whether frames with these steps between them seem drawn one from each stratum. A step of 0 is a break.

    Of two steps in a row, the first one's share has a standard deviation of 0 for a fixed stride, about 0.18
    for one frame a stratum, and 0.29 for a simple random sample, however the density drifts.
    """
    steps = steps // (np.gcd.reduce(steps) or 1)
    first, second = steps[:-1], steps[1:]
    usable = (first > 0) & (second > 0) & (first + second >= _MIN_SPAN)
    if usable.sum() < max(_MIN_PAIRS, len(steps) / 8) or np.mean(steps == 1) > 0.5:
        return False
    spans = (first + second)[usable]
    squares = (first[usable] / spans - 0.5) ** 2
    # In a simple random sample, the middle frame is equally likely at any place between the other two.
    at_random = np.mean((spans - 2) / spans) / 12
    return bool(at_random / 5 < squares.mean() < at_random * min(1 - _CLEARLY / np.sqrt(len(spans)), 0.7))
