"""The share of a gap that a candidate closes, with Fieller's interval."""

from dataclasses import dataclass

import scipy  # Its parts load on first use.

from simgap.core.comparison import Scene
from simgap.stats.gap import Measure

# If the candidate's gap could be this many times the raw one, that is too near zero to divide by.
_MAX_RATIO = 200


@dataclass(frozen=True)
class Share:
    """1 closes the gap and 0 leaves it. Below 0 it has grown. Overshooting counts as falling short does."""

    estimate: float
    low: float
    high: float


def _mix(first: Measure, second: Measure, times: float) -> Measure:
    """The first less so many times the second, on the same frames."""
    return Measure(
        first.value - times * second.value,
        first.influence - times * second.influence,
        first.exposure,
        first.rounding - times * second.rounding,
    )


def share_closed(raw: Scene, candidate: Scene, level: float = 0.95) -> Share | None:
    """share = 1 - |candidate's gap / raw gap|, with Fieller's (1954) interval for the ratio.

    A ratio r lies inside if the interval of (candidate's gap - r * raw gap) holds zero. Both scenes are of
    the same frames. The result is None where the raw gap cannot be told from zero.
    """
    (real, sim), translated = raw.measures, candidate.measures[1]
    gap = raw.between(real, sim, span=raw.span, level=level)
    if not (gap.low > 0 or gap.high < 0):
        return None
    ratio = (translated.value - real.value) / gap.estimate
    # A mix of scores is no score, so it cannot take the skewed limits that unpaired scores get.
    span = max(raw.span, candidate.span or 0) if raw.span else None if raw.paired else 1

    def beyond(times: float) -> float:
        left = raw.between(_mix(real, real, times), _mix(translated, sim, times), span=span, level=level)
        return max(left.low, -left.high)

    ends = []
    for step in (-0.25, 0.25):
        inside = ratio
        while beyond(ratio + step) <= 0:
            if abs(step) > _MAX_RATIO:
                return None
            inside, step = ratio + step, step * 2
        ends.append(
            scipy.optimize.brentq(beyond, inside, ratio + step, xtol=1e-3) if beyond(inside) < 0 else inside
        )
    least = 0 if ends[0] < 0 < ends[1] else min(map(abs, ends))
    return Share(1 - abs(ratio), 1 - max(map(abs, ends)), 1 - least)
