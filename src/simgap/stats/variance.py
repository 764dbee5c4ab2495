"""How far a sum over frames would move on other recordings, when neighbouring frames are alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

# Fewer frames cannot show how alike neighbours are.
MIN_FRAMES = 10
# From this many sequences, their spread alone is a good estimate.
_MANY_SEQUENCES = 50
# A few sequences often agree by chance although their like differ. So each past the first allows only this
# many degrees of freedom. At 2, the coverage of two sequences falls to 92.5% at worst.
_DEGREES_PER_SEQUENCE = 1.6
# A cosine term spans at least this many correlation times, so that the spectrum is nearly flat across them.
_TIMES_PER_TERM = 3
# Long series use 2 sqrt(frames) terms, which keeps drift that is slower than the measured time in view.
# Short ones may use this many all the same.
_MIN_TERM_LIMIT = 8
# The correlation time of a short series comes out too short, by up to this factor at 4 effective frames.
_TIME_BIAS = 1.5
# Correlation mostly ends within this many lags, which cost less one by one than all do by Fourier transform.
_FIRST_LAGS = 64
# Products of so many frames stay in the processor's cache, and BLAS starts no threads for them.
_BLOCK = 4096


@dataclass(frozen=True)
class Variance:
    value: float
    degrees_of_freedom: float

    def half_width(self, level: float) -> float:
        """Student's t quantile times the standard error, t((1 + level) / 2, df) sqrt(variance)."""
        return float(special.stdtrit(self.degrees_of_freedom, (1 + level) / 2) * np.sqrt(self.value))


def total(parts: Iterable[Variance]) -> Variance:
    """Of a sum of independent parts, with Satterthwaite's (1946) degrees of freedom, (Σ v)² / Σ (v² / df)."""
    parts = list(parts)
    value = sum(part.value for part in parts)
    spread = sum((part.value / value if value else 1) ** 2 / part.degrees_of_freedom for part in parts)
    return Variance(value, max(1 / spread, 1) if spread else math.inf)


def groups(ids: np.ndarray) -> list[np.ndarray]:
    """The positions of each id, in their own order."""
    order = ids.argsort(kind="stable")
    ordered = ids[order]
    ends = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(ids)]
    return [order[start:stop] for start, stop in pairwise(ends)]


def effective_count(weights: np.ndarray) -> float:
    """How many equal weights say as much as these: Kish's (1965) effective sample size, (Σ w)² / Σ w²."""
    squares = float(np.square(weights, dtype=float).sum())
    return float(weights.sum()) ** 2 / squares if squares else 0


def _positive_pairs(centred: np.ndarray) -> np.ndarray:
    """The autocorrelations summed in pairs of lags, up to the first sum that is not positive."""
    frames = len(centred)
    for lags in (min(_FIRST_LAGS, frames // 2 * 2), frames // 2 * 2):
        if lags <= _FIRST_LAGS:
            padded, covariance = np.concatenate([centred, np.zeros(lags - 1)]), np.zeros(lags)
            for at in range(0, frames, _BLOCK):
                covariance += np.correlate(padded[at : at + _BLOCK + lags - 1], centred[at : at + _BLOCK])
        else:
            size = min(factor << ((2 * frames - 1) // factor).bit_length() for factor in (2, 3, 5))
            covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, size)) ** 2, size)[:lags]
        pairs = (covariance[::2] + covariance[1::2]) / covariance[0]
        if pairs[end := (pairs <= 0).argmax()] <= 0:
            return pairs[:end]
    return pairs


def correlation_times(values: np.ndarray) -> tuple[float, float]:
    """The integrated autocorrelation time, 1 + 2 Σ r(lag): 1 if independent, (1 + r) / (1 - r) if AR(1).

    The sum is Geyer's (1992) initial monotone sequence: lags in pairs, for as long as they stay positive.
    Noise on top of a slow drift shrinks that sum but not the mean lag. So the second time, which allows for
    drift, is at least that of an AR(1) series with the same mean lag.
    """
    mean, low, high = float(values.sum()) / len(values), float(values.min()), float(values.max())
    if max(high - mean, mean - low) <= 1e-9 * max(high, -low):
        return len(values), len(values)
    pairs = np.minimum.accumulate(_positive_pairs(values - mean))
    summed = max(2 * float(pairs.sum()) - 1, 1)
    return summed, max(summed, 4 * float(pairs @ np.arange(0.5, 2 * len(pairs), 2)) / summed - 2)


def correlation_time(values: np.ndarray, *, drift: bool = True) -> float:
    return correlation_times(values)[drift]


def block_sums(values: np.ndarray, length: int) -> np.ndarray:
    """Of every run of `length` consecutive values."""
    summed = np.zeros(len(values) + 1)
    values.cumsum(out=summed[1:])
    return summed[length:] - summed[:-length]


def jump_size(influence: np.ndarray, time: float) -> float:
    """The sum's third cumulant over its second, Σ b³ / Σ b², from moving blocks b of one correlation `time`.

    It is 0 for a symmetric sum, and the size of a failure where the sum consists of a few rare ones.
    """
    blocks = block_sums(influence, int(min(time, len(influence) / 2)))
    squares = blocks * blocks
    return float((squares * blocks).sum() / second) if (second := squares.sum()) else 0


def _cosine_terms(values: np.ndarray, terms: int) -> np.ndarray:
    """The orthonormal DCT-II's slowest terms after the mean, by Makhoul's (1980) one Fourier transform."""
    spectrum = np.fft.fft(np.concatenate([values[::2], values[1::2][::-1]]))[1 : terms + 1]
    turns = np.exp(np.arange(1, terms + 1) * (-0.5j * math.pi / len(values)))
    return (spectrum * turns).real * math.sqrt(2 / len(values))


def _of_run(influence: np.ndarray, exposure: np.ndarray) -> Variance:
    """The equal-weighted cosine estimator (Müller, 2007; Lazarus, Lewis, Stock and Watson, 2018).

    The slowest terms c of a cosine transform are nearly independent whatever the correlation. The variance is
    frames × mean(c²), with as many degrees of freedom as terms.
    """
    frames = len(influence)
    if frames < MIN_FRAMES:
        return Variance(0, 1)
    time = correlation_time(influence)
    usable = min(frames / (_TIMES_PER_TERM * (time - 0.5)), max(_MIN_TERM_LIMIT, 2 * frames**0.5))
    terms = max(round(usable), 2)
    cosines = _cosine_terms(influence, terms)
    power = float(cosines @ cosines) / terms
    # Across these terms, the spectrum of an AR(1) series averages arctan(fall) / fall of its peak.
    fall = math.pi * terms / frames * _TIME_BIAS * math.sqrt(time**2 - 1) / 2 + 1e-9
    # Where a few blocks hold most of the objects, they dominate the estimate and their residuals shrink.
    held = block_sums(exposure, int(min(2 * time, frames / 2)))
    uneven = len(held) / (effective_count(held) or len(held))
    value = frames * power * fall / math.atan(fall) * (1 + (uneven - 1) / terms)
    # With very few terms, even their number is in doubt. The discount is a third at 2 terms and 2% at 10.
    degrees_of_freedom = min(terms, usable * (1 - _TIMES_PER_TERM / (usable + 1) ** 2))
    return Variance(value, max(degrees_of_freedom / uneven, 1))


def with_spread(within: Variance, totals: np.ndarray, sizes: np.ndarray) -> Variance:
    """The larger of the variance within sequences and the one that the spread of their `totals` shows.

    The second is the cluster-robust variance with Bell and McCaffrey's (2002) correction,
    Σ (total - its share of the sum)² / (1 - share), with one degree of freedom less than there are sequences.
    """
    shares = sizes / sizes.sum() if np.count_nonzero(sizes) > 1 else np.full(len(sizes), 1 / len(sizes))
    between = np.sum((totals - shares * totals.sum()) ** 2 / (1 - shares))
    within_degrees = min(within.degrees_of_freedom, _DEGREES_PER_SEQUENCE * (len(sizes) - 1))
    if between <= within.value:
        return Variance(within.value, within_degrees)
    # The excess is known only as well as the spread itself is.
    known, between_degrees = (within.value / between) ** 2, max(effective_count(shares) - 1, 1)
    return Variance(between, 1 / ((1 - known) / between_degrees + known / within_degrees))


def _of_sequences(influence: np.ndarray, exposure: np.ndarray, sequences: np.ndarray) -> Variance:
    """The sum of the sequences' own variances, or the variance between them if that is larger."""
    if sequences.min() == sequences.max():
        return _of_run(influence, exposure)
    within, present = Variance(0, 1), np.bincount(sequences) > 0
    if present.sum() < _MANY_SEQUENCES:
        within = total(_of_run(influence[run], exposure[run]) for run in groups(sequences))
    return with_spread(
        within, np.bincount(sequences, influence)[present], np.bincount(sequences, exposure)[present]
    )


def of_sum(
    influence: np.ndarray, exposure: np.ndarray, sequences: np.ndarray, scenes: np.ndarray | None = None
) -> Variance:
    """The variance of `influence.sum()` over other recordings like this, with `scenes` as fixed strata.

    `exposure` is how much each frame has to say, such as its number of objects.
    """
    if scenes is None:
        return _of_sequences(influence, exposure, sequences)
    parts = []
    # Scenes too short to have a variance of their own are taken together.
    for rows in groups(np.where(np.bincount(scenes)[scenes] < MIN_FRAMES, -1, scenes)):
        own, held = influence[rows], exposure[rows]
        held = held if held.any() else np.ones(len(rows))
        centred = own - own.sum() * held / held.sum()
        parts.append(_of_sequences(centred, held, sequences[rows]))
    return total(parts)
