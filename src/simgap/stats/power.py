"""How much more data an inconclusive equivalence test needs."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from simgap.stats.gap import Gap

POWER = 0.8
# The multiples of the present data that are tried.
_FACTORS = np.geomspace(1.1, 10_000, 200)
# The standard error is itself an estimate. The range spans these quantiles of its confidence distribution.
_QUANTILES = (0.5, 0.95)
# What an interval adds for unseen failures is doubt about the gap too. It counts as so many standard errors.
_EXCESS_IN_ERRORS = 4
# Before any data, a gap is taken to be within about so many margins. A larger one only shows sooner.
_PRIOR_MARGINS = 2


class Growth(NamedTuple):
    """Multiples of the present data. None where no practicable amount will do."""

    least: float | None
    most: float | None
    # To pass, if the true gap is zero.
    without_gap: float | None


def _first(chances: np.ndarray) -> float | None:
    return float(_FACTORS[np.argmax(chances >= POWER)]) if (chances >= POWER).any() else None


def growth(gap: Gap, lower: float, upper: float, level: float = 0.95) -> Growth:
    """The data for an 80% chance that the interval comes to lie within `lower` to `upper`, or outside.

    The chance is the predictive power (Spiegelhalter, Freedman and Blackburn, 1986): the power averaged over
    the gaps that the present data allow. The power at the measured gap alone swings wildly near the margin.
    With k times the data, the new share 1 - 1/k of the estimate comes from the normal posterior. The
    interval's measured part shrinks to t(k df) se / sqrt(k), and its allowance for rare failures as 1 / k.
    """
    error, degrees = gap.standard_error, gap.degrees_of_freedom
    arms = np.array([[gap.estimate - gap.low], [gap.high - gap.estimate]])
    if not (math.isfinite(error) and np.isfinite(arms).all()):
        return Growth(None, None, None)
    tail = (1 + level) / 2
    excess = np.maximum(arms - special.stdtrit(degrees, tail) * error, 0)
    shrinking = special.stdtrit(degrees * _FACTORS, tail) / np.sqrt(_FACTORS)

    def chances(
        error: float, centre: np.ndarray | float, spread: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of passing, and of failing."""
        below, above = shrinking * error + excess / _FACTORS

        def under(limit: np.ndarray) -> np.ndarray:
            return special.ndtr((limit - centre) / np.maximum(spread, 1e-300))

        inside = np.maximum(under(upper - above) - under(lower + below), 0)
        return inside, under(lower - above) + 1 - under(upper + below)

    ends, prior = [], (_PRIOR_MARGINS * min(-lower, upper)) ** 2
    for quantile in _QUANTILES:
        likely = error * math.sqrt(degrees / special.chdtri(degrees, quantile))
        variance = (likely + excess.max() / _EXCESS_IN_ERRORS) ** 2
        kept, added = prior / (prior + variance), 1 - 1 / _FACTORS
        centre = gap.estimate * (1 / _FACTORS + added * kept)
        spread = np.sqrt(variance * (added**2 * kept + added / _FACTORS))
        ends.append(_first(np.add(*chances(likely, centre, spread))))
    passing, _ = chances(error, 0, error / np.sqrt(_FACTORS))
    return Growth(ends[0], ends[1], _first(passing) if gap.low <= 0 <= gap.high else None)
