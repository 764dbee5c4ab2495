"""Correlations, with intervals that hold on consecutive frames or on a handful of simulators."""

import math
from dataclasses import dataclass

import numpy as np

from simgap.stats import variance
from simgap.stats.gap import Sampling
from simgap.stats.variance import MIN_FRAMES, Variance

_NEARLY_ONE = 1 - 1e-12
# Fisher's z of a rank correlation varies so much more (Fieller, Hartley and Pearson, 1957).
_RANK_FACTOR = 1.06
# Fisher's variance, 1 / (n - 3), is below 1 only past this many independent frames.
_MIN_INDEPENDENT = 4
_NORMAL_KURTOSIS = 3


@dataclass(frozen=True)
class Correlation:
    """`value` is NaN where a series is constant or too short."""

    value: float
    count: int
    # Estimates of the variance of Fisher's z. The widest decides, and with none nothing is known.
    variances: tuple[Variance, ...] = ()
    # How z moves with each frame.
    influence: np.ndarray | None = None

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        half = max((one.half_width(level) for one in self.variances), default=math.inf)
        z = np.arctanh(np.clip(self.value, -_NEARLY_ONE, _NEARLY_ONE))
        return float(min(np.tanh(z - half), self.value)), float(max(np.tanh(z + half), self.value))


def _fisher(independent: float, rank: bool, tails: float = 1) -> Variance:
    """Fisher's (1921) variance of z = arctanh(r), 1 / (n - 3), times the kurtosis over a normal one's."""
    return Variance(tails * (_RANK_FACTOR if rank else 1) / (independent - 3), math.inf)


def _ranks(series: np.ndarray) -> np.ndarray:
    """Within each row, from 1. Equal values share their mean rank."""
    found = (np.unique(row, return_inverse=True, return_counts=True) for row in series)
    return np.array([(counts.cumsum() - (counts - 1) / 2)[inverse] for _, inverse, counts in found])


def _within(values: np.ndarray, scenes: np.ndarray | None) -> np.ndarray:
    if scenes is None:
        return values - values.mean()
    return values - (np.bincount(scenes, values) / np.maximum(np.bincount(scenes), 1))[scenes]


def _unit(centred: np.ndarray, original: np.ndarray) -> np.ndarray:
    """At length 1. What rounding leaves of a constant becomes NaN."""
    length = np.linalg.norm(centred)
    return centred / (length if length > 1e-9 * np.linalg.norm(original) else np.nan)


def correlation(
    first: np.ndarray,
    second: np.ndarray,
    sampling: Sampling,
    *,
    rank: bool = False,
    controls: list[np.ndarray] | None = None,
) -> Correlation:
    """Pearson's, or with `rank` Spearman's, over the frames on which every series is finite.

    Given `controls`, even none, it is the partial correlation that holds them and the stated scene equal.
    The interval is tanh(z ± half-width), by the wider of the jackknife's variance and Fisher's. His rests on
    Bartlett's (1935) n (1 - r₁ r₂) / (1 + r₁ r₂) independent frames, for lag-1 correlations r₁ and r₂.
    """
    series = np.array([first, second, *(controls or ())], float)
    kept = np.isfinite(series).all(0)
    count, scenes = int(kept.sum()), None if sampling.scenes is None else sampling.scenes[kept]
    if count < MIN_FRAMES:
        return Correlation(math.nan, count)
    series = _ranks(series[:, kept]) if rank else series[:, kept]
    centred = np.array([_within(one, None if controls is None else scenes) for one in series])
    both, held = centred[:2].T, centred[2:].T
    x, y = map(_unit, (both - held @ np.linalg.lstsq(held, both)[0]).T, series)
    value = float(np.clip(x @ y, -1, 1))
    if math.isnan(value):
        return Correlation(value, count)
    # The jackknife leaves out each frame in turn, so a correlation that rests on a few outliers is loose.
    scale = count / (count - 1)
    rest = (1 - scale * x * x) * (1 - scale * y * y)
    # Bartlett's count of independent frames is the surer guide where two slow series meet by chance.
    times = np.array([variance.correlation_time(_within(one, scenes)) for one in (x, y)])
    persistence = np.prod((times - 1) / (times + 1))
    independent = count * (1 - persistence) / (1 + persistence) - len(held.T)
    if rest.min() < 1e-12 or independent <= _MIN_INDEPENDENT:
        return Correlation(value, count)
    without = np.arctanh(np.clip((value - scale * x * y) / np.sqrt(rest), -_NEARLY_ONE, _NEARLY_ONE))
    influence = without.mean() - without
    found = sampling.take(kept).variance(influence, np.ones(count))
    # Series with heavy tails can owe their correlation to rare events, which these frames may lack.
    tails = max(count * min(np.sum(x**4), np.sum(y**4)) / _NORMAL_KURTOSIS, 1)
    return Correlation(value, count, (found, _fisher(independent, rank, tails)), influence)


def advantage(first: Correlation, second: Correlation) -> tuple[float, float, float]:
    """`first` minus `second` on the same frames, and its 95% interval.

    Each arm is Zou's (2007) sqrt(a² + b² - 2 r a b), from the arms a and b of estimates that correlate by r.
    """
    estimate, shared = first.value - second.value, 0.0
    if first.influence is not None and second.influence is not None:
        lengths = np.linalg.norm(first.influence) * np.linalg.norm(second.influence)
        shared = float(first.influence @ second.influence / (lengths or 1))
    arms = [np.abs(np.subtract(one.interval(), one.value)) for one in (first, second)]
    below, above = np.sqrt(np.abs(arms[0] ** 2 + arms[1][::-1] ** 2 - 2 * shared * arms[0] * arms[1][::-1]))
    return estimate, float(estimate - below), float(estimate + above)


def across(first: np.ndarray, second: np.ndarray, *, rank: bool = False) -> tuple[float, float, float]:
    """The correlation over a few independent points, and its 95% interval by Fisher's z.

    The interval is tanh(arctanh(r) ± z / sqrt(n - 3)), so three points allow any value.
    """
    series = np.array([first, second], float)
    series = series[:, np.isfinite(series).all(0)]
    if (count := series.shape[1]) < 3:
        return math.nan, math.nan, math.nan
    x, y = (_unit(one - one.mean(), one) for one in (_ranks(series) if rank else series))
    value = float(np.clip(x @ y, -1, 1))
    # A few points fall into the same order by chance, so that counts as half a swap short of perfect.
    most = 1 - 6 / (count**3 - count) if rank else _NEARLY_ONE
    variances = (_fisher(count, rank),) if count > 3 else ()
    low, high = Correlation(float(np.clip(value, -most, most)), count, variances).interval()
    return value, min(low, value), max(high, value)
