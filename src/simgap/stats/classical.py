"""The papers' tests. They take frames as independent, so they are reported and never decide a verdict.

`scipy.stats` has them too, but importing it would add a third to a small run.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import special

ALPHA = 0.05
# The Shapiro-Wilk p-value is not accurate past this, so longer series are thinned evenly.
_MAX_FOR_SHAPIRO = 5000
# The Kolmogorov-Smirnov p-value is exact up to these sizes of the smaller and the larger sample.
_MAX_EXACT_SMALLER, _MAX_EXACT_LARGER = 1000, 100_000


@dataclass(frozen=True)
class Classical:
    """Two-sided p-values. Cohen's d is sim minus real over the pooled standard deviation."""

    welch_p: float = math.nan
    paired_t_p: float = math.nan
    ks: float = math.nan
    ks_p: float = math.nan
    real_shapiro_p: float = math.nan
    sim_shapiro_p: float = math.nan
    cohens_d: float = math.nan
    power: float = math.nan


def _polynomial(x: float, *coefficients: float) -> float:
    return sum(one * x**power for power, one in enumerate(coefficients))


@lru_cache(64)
def _shapiro_weights(size: int) -> np.ndarray:
    scores = special.ndtri((np.arange(size) + 0.625) / (size + 0.25))
    weights = scores / np.linalg.norm(scores)
    if size > 3:
        corrections = (
            _polynomial(size**-0.5, 0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
            _polynomial(size**-0.5, 0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
        )
        outer = 2 if size > 5 else 1
        ends, middle = weights[-outer:] + corrections[-outer:], scores[outer:-outer]
        weights = np.concatenate(
            [-ends[::-1], middle * np.sqrt((1 - 2 * ends @ ends) / (middle @ middle)), ends]
        )
    return weights


def _shapiro_wilk(values: np.ndarray) -> float:
    """The p-value, by Royston's approximations (1992, Statistics and Computing 2, 117-119)."""
    values = np.sort(values[:: -(-len(values) // _MAX_FOR_SHAPIRO)])
    if values[0] == values[-1]:
        return math.nan
    size, values = len(values), values - values.mean()
    w = min((_shapiro_weights(size) @ values) ** 2 / (values @ values), 1 - 1e-16)
    if size == 3:
        return max(6 / math.pi * math.asin(w**0.5) - 2, 0)
    if size < 12:
        normal = -math.log(0.459 * size - 2.273 - math.log1p(-w))
        mean = _polynomial(size, 0.544, -0.39978, 0.025054, -0.0006714)
        log_spread = _polynomial(size, 1.3822, -0.77857, 0.062767, -0.0020322)
    else:
        normal = math.log1p(-w)
        mean = _polynomial(math.log(size), -1.5861, -0.31082, -0.083751, 0.0038915)
        log_spread = _polynomial(math.log(size), -0.4803, -0.082676, 0.0030302)
    return float(special.ndtr((mean - normal) / math.exp(log_spread)))


def _share_within(m: int, n: int, apart: int) -> float:
    """The share of all orders of two samples that never get so far apart (Hodges, 1958)."""
    diagonal, orders, log_scale = n * np.arange(m + 1), np.eye(1, n + 1)[0], 0.0
    starts, stops = ((diagonal - apart) // m + 1).clip(0), -(-(diagonal + apart) // m)
    for row, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
        band = orders[start:stop]
        np.add.accumulate(band, out=band)
        if not row % 32 and (largest := band.max(initial=0)):  # The counts would soon overflow.
            band /= largest
            log_scale += math.log(largest)
    return math.exp(math.log(orders[-1]) + log_scale - math.log(math.comb(m + n, m))) if orders[-1] else 0


def kolmogorov_smirnov(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The greatest distance between two samples' distribution functions, and its p-value."""
    few, many = sorted((np.sort(first), np.sort(second)), key=len)
    m, n, both = len(few), len(many), np.concatenate([few, many])
    apart = int(np.abs(n * few.searchsorted(both, "right") - m * many.searchsorted(both, "right")).max())
    if m > _MAX_EXACT_SMALLER or n > _MAX_EXACT_LARGER:
        return apart / (m * n), float(special.kolmogorov(apart / math.sqrt(m * n * (m + n))))
    return apart / (m * n), max(1 - _share_within(m, n, apart), 0)


def _p_and_power(effect: float, *samples: np.ndarray) -> tuple[float, float]:
    """Of the t-test. The power is that for normal samples with these sizes, spreads and this difference."""
    variances = [one.var(ddof=1) / len(one) for one in samples]
    if not (variance := sum(variances)):
        return 0 if effect else math.nan, math.nan
    t = abs(effect) / math.sqrt(variance)
    degrees = 1 / sum(
        (own / variance) ** 2 / (len(one) - 1) for own, one in zip(variances, samples, strict=True)
    )
    # A tail that is too small for SciPy to compute comes as NaN.
    limit = -special.stdtrit(degrees, ALPHA / 2)
    missed, wrong = np.fmax(special.nctdtr(degrees, t, (limit, -limit)), 0)
    return float(2 * special.stdtr(degrees, -t)), float(1 - missed + wrong)


def t_tests(real: np.ndarray, sim: np.ndarray, *, paired: bool) -> Classical:
    """Welch's and the paired t-test, Cohen's d and the power. NaN marks a frame without a value."""
    differences = _known(sim - real) if paired else np.empty(0)
    real, sim = _known(real), _known(sim)
    if min(len(real), len(sim)) < 3:
        return Classical()
    effect = sim.mean() - real.mean()
    (welch_p, power), paired_p = _p_and_power(effect, real, sim), math.nan
    if len(differences) >= 3:
        paired_p, power = _p_and_power(differences.mean(), differences)
    pooled = (len(real) * real.var() + len(sim) * sim.var()) / (len(real) + len(sim) - 2)
    with np.errstate(all="ignore"):  # Constant series give NaN, which is reported as such.
        return Classical(welch_p, paired_p, cohens_d=float(effect / np.sqrt(pooled)), power=power)


def classical_tests(real: np.ndarray, sim: np.ndarray, *, paired: bool) -> Classical:
    """The `t_tests`, with Kolmogorov-Smirnov and Shapiro-Wilk."""
    found, real, sim = t_tests(real, sim, paired=paired), _known(real), _known(sim)
    if min(len(real), len(sim)) < 3:
        return found
    ks, ks_p = kolmogorov_smirnov(real, sim)
    return replace(
        found, ks=ks, ks_p=ks_p, real_shapiro_p=_shapiro_wilk(real), sim_shapiro_p=_shapiro_wilk(sim)
    )


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]
