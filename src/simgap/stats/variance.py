"""How far a sum over frames would move on other footage, when neighbouring frames are alike."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import fft, special

# Fewer frames cannot show how alike neighbours are.
FEWEST_FRAMES = 10
# From this many sequences, their spread alone is a good estimate.
_MANY_SEQUENCES = 50


@dataclass(frozen=True)
class Variance:
    value: float
    # Degrees of freedom of the estimate, for Student's t.
    freedom: float
    # How many stretches the footage has that are unlike each other.
    stretches: float

    def half_width(self, level: float) -> float:
        return float(special.stdtrit(self.freedom, (1 + level) / 2) * np.sqrt(self.value))


def total(parts: Iterable[Variance]) -> Variance:
    """Of a sum of independent parts, with Welch and Satterthwaite's degrees of freedom."""
    value, freedom, stretches = np.array([(part.value, part.freedom, part.stretches) for part in parts]).T
    shares = value / value.sum() if value.any() else np.ones(len(value))
    return Variance(value.sum(), max(1 / np.sum(shares**2 / freedom), 1), stretches.sum())


def groups(ids: np.ndarray) -> list[np.ndarray]:
    """The positions of each id, in their own order."""
    order = np.argsort(ids, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)


def correlation_time(values: np.ndarray) -> float:
    """After how many frames the series has forgotten itself: 1 if independent, (1 + r) / (1 - r) if AR(1)."""
    centred = values - values.mean()
    if np.abs(centred).max() <= 1e-9 * np.abs(values).max():
        return len(values)
    size = fft.next_fast_len(2 * len(values), real=True)
    covariance = fft.irfft(np.abs(fft.rfft(centred, size)) ** 2, size)[: len(values) // 2 * 2]
    # Geyer's initial monotone sequence: neighbouring lags in pairs, for as long as they stay positive.
    pairs = np.minimum.accumulate(np.maximum(covariance.reshape(-1, 2).sum(1) / covariance[0], 0))
    summed = max(2 * pairs.sum() - 1, 1)
    # Noise on top of a slow drift shrinks that sum but not the mean lag, so take the larger.
    return max(summed, 4 * np.sum(pairs * (2 * np.arange(len(pairs)) + 0.5)) / summed - 2)


def _of_run(influence: np.ndarray, exposure: np.ndarray) -> Variance:
    """From the slowest terms of a cosine transform, which are nearly independent whatever the correlation."""
    frames = len(influence)
    if frames < FEWEST_FRAMES:
        return Variance(0, 1, 1)
    time = correlation_time(influence)
    usable = min(frames / (3 * time - 1.5), max(8, 2 * frames**0.5))
    terms = max(round(usable), 2)
    power = np.mean(fft.dct(influence, norm="ortho")[1 : terms + 1] ** 2)
    # The spectrum falls across these terms. Undo the fall of an AR(1) series with 1.5 times the measured
    # time, as that time comes out too short when the footage is short.
    fall = np.pi * terms / frames * 1.5 * np.sqrt(time**2 - 1) / 2 + 1e-9
    # Where a few stretches hold most of the objects, they pull the estimate to themselves and count for less.
    summed, window = np.r_[0, np.cumsum(exposure)], int(min(2 * time, frames / 2))
    held = summed[window:] - summed[:-window]
    uneven = np.mean(held**2) / np.mean(held) ** 2 if held.any() else 1
    value = frames * power * fall / np.arctan(fall) * (1 + (uneven - 1) / terms)
    # With very few terms, even their number is in doubt.
    freedom = min(terms, usable * (1 - 3 / (usable + 1) ** 2))
    return Variance(value, max(freedom / uneven, 1), frames / time)


def with_spread(within: Variance, totals: np.ndarray, sizes: np.ndarray) -> Variance:
    """Add what the spread between sequences shows beyond the variance within them."""
    shares = sizes / sizes.sum() if np.count_nonzero(sizes) > 1 else np.full(len(sizes), 1 / len(sizes))
    between = np.sum((totals - shares * totals.sum()) ** 2 / (1 - shares))
    if between <= within.value:
        return within
    freedom = max(1 / np.sum(shares**2) - 1, 1)
    # The excess is known only as well as the spread itself is.
    doubt = 1 / freedom * (1 - (within.value / between) ** 2) + (within.value / between) ** 2 / within.freedom
    stretches = max(within.stretches * within.value / between, min(len(sizes), within.stretches))
    return Variance(between, 1 / doubt, stretches)


def _of_sequences(influence: np.ndarray, exposure: np.ndarray, sequences: np.ndarray) -> Variance:
    runs = groups(sequences)
    if len(runs) == 1:
        return _of_run(influence, exposure)
    within = Variance(0, 1, len(runs))
    if len(runs) < _MANY_SEQUENCES:
        within = total(_of_run(influence[run], exposure[run]) for run in runs)
    present = np.bincount(sequences) > 0
    return with_spread(
        within, np.bincount(sequences, influence)[present], np.bincount(sequences, exposure)[present]
    )


def of_sum(
    influence: np.ndarray, exposure: np.ndarray, sequences: np.ndarray, scenes: np.ndarray | None = None
) -> Variance:
    """The variance of `influence.sum()` over more footage like this, in this mix of `scenes`.

    `exposure` is how much each frame has to say, such as its number of objects.
    """
    if scenes is None:
        return _of_sequences(influence, exposure, sequences)
    parts = []
    # Scenes too short to have a variance of their own are taken together.
    for rows in groups(np.where(np.bincount(scenes)[scenes] < FEWEST_FRAMES, -1, scenes)):
        held = exposure[rows] if exposure[rows].any() else np.ones(len(rows))
        centred = influence[rows] - influence[rows].sum() * held / held.sum()
        parts.append(_of_sequences(centred, held, sequences[rows]))
    return total(parts)
