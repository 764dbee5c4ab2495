"""Score and exact intervals for rates. Counts need not be whole, so that effective ones fit too."""

import math

import scipy  # Its parts load on first use, and few runs need `optimize`.
from scipy import special

from simgap.stats.limits import Arms, normal_quantile

# Up to this many events, Wilson's limit on the side of zero is too near (Brown, Cai and DasGupta, 2001).
_FEW_EVENTS = 2 + 1e-6
# With fewer runs than this, it is so at any count.
_FEW_RUNS = 15
# The exact limit that mends it may miss this share as often as the whole interval: 4% at a level of 95%.
_EXACT_MISSES = 0.8


def _exact_lower(rate: float, runs: float, tail: float) -> float:
    events = rate * runs
    return float(special.betaincinv(events, runs - events + 1, tail)) if events > 1e-9 else 0


def exact_arms(rate: float, runs: float, level: float) -> Arms:
    """Clopper and Pearson's (1934).

    >>> [round(arm, 3) for arm in exact_arms(0.0, 30, 0.95)]
    [0.0, 0.116]
    """
    below, above = (share - _exact_lower(share, runs, (1 - level) / 2) for share in (rate, 1 - rate))
    return below, above


def wilson_arms(rate: float, runs: float, level: float) -> Arms:
    """Wilson's (1927) score interval, which reaches to an exact limit where events or runs are few."""
    z = normal_quantile(level)

    def arm(share: float) -> float:
        events = share * runs
        lower = (events + z**2 / 2 - z * math.sqrt(events * (1 - share) + z**2 / 4)) / (runs + z**2)
        if events <= _FEW_EVENTS or runs < _FEW_RUNS:
            lower = min(lower, _exact_lower(share, runs, _EXACT_MISSES * (1 - level)))
        return share - max(lower, 0)

    return arm(rate), arm(1 - rate)


def tango_arms(gap: float, variance: float, pairs: float, level: float) -> Arms:
    """Tango's (1998) score interval for a difference of paired rates, from its `variance`.

    The pairs are taken to differ by -1, 0 or 1, in the shares that give this mean and variance. So the
    interval also allows for disagreements that have not been seen.
    """
    z, discordant = normal_quantile(level), min(max(pairs * variance + gap**2, abs(gap)), 1)

    def arm(seen: float) -> float:
        def excess(true: float) -> float:
            # The share of pairs at -1 that is most likely, if the difference is `true`.
            linear, constant = (2 - seen) * true - discordant, (discordant - seen) / 2 * true * (1 - true)
            negative = (math.sqrt(max(linear**2 + 8 * constant, 0)) - linear) / 4
            return true - seen - z * math.sqrt(max(2 * negative + true * (1 - true), 0) / pairs)

        start = seen + 1e-9
        return 0 if start >= 1 or excess(start) >= 0 else scipy.optimize.brentq(excess, start, 1) - seen

    return arm(-gap), arm(gap)
