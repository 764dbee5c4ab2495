"""How far below and above an estimate its interval reaches. A pair of such distances is called its arms."""

import math

import numpy as np
from scipy import special

Arms = tuple[float, float]

# The variance of a value from 0 to 1 is at most a quarter (Popoviciu's inequality).
MAX_SCORE_VARIANCE = 0.25
# AP from n objects is too high by up to this share of itself, times n to this power. A lone hit with one
# false positive expected above it gains 0.3, and the maximum over a noisy precision curve fades as n^(-2/3).
_AP_BIAS, _AP_BIAS_POWER = 0.3, -2 / 3


def normal_quantile(level: float) -> float:
    """The z of a two-sided interval: 1.96 at a level of 0.95."""
    return float(special.ndtri((1 + level) / 2))


def unseen_share(count: np.ndarray | float, level: float) -> np.ndarray:
    """The share of a population that `count` independent draws can all have missed.

    This is Clopper and Pearson's (1934) upper limit after no events, 1 - ((1 - level) / 2)^(1 / count).

    >>> round(float(unseen_share(72, 0.95)), 3)
    0.05
    """
    return 1 - ((1 - level) / 2) ** (1 / np.maximum(count, 1))


def longer(first: Arms, second: Arms) -> Arms:
    return max(first[0], second[0]), max(first[1], second[1])


def rounded(arms: Arms, rounding: float) -> Arms:
    """For a value that moves in steps. The variance is the smooth value's, so reach around that too."""
    return arms[0] + max(-rounding, 0), arms[1] + max(rounding, 0)


def logit_arms(value: float, half: float) -> Arms:
    """Of a score from 0 to 1, by the delta method: expit(logit(value) ± half / (value (1 - value)))."""
    if not 1e-9 < value < 1 - 1e-9:
        return 0, 0
    middle, reach = special.logit(value), half / (value * (1 - value))
    return float(value - special.expit(middle - reach)), float(special.expit(middle + reach) - value)


def skewed_arms(half: float, jump: float, level: float) -> Arms:
    """Of a sum whose terms have a long tail. `jump` is its third cumulant over its second.

    A sum of rare jumps has a variance that grows by `jump` times its own growth. Solving for the far limit
    gives Wilson's (1927) score limit, c + sqrt(half² + c²) with c = z² |jump| / 2. The near arm stays `half`,
    since jumps of the other sign may have been missed.
    """
    shift = normal_quantile(level) ** 2 * abs(jump) / 2
    far = shift + math.hypot(half, shift)
    return (half, far) if jump > 0 else (far, half)


def recovered(real: Arms, sim: Arms) -> Arms:
    """Of sim minus real, from the arms of independent terms: Zou and Donner's (2008) variance recovery."""
    return math.hypot(sim[0], real[1]), math.hypot(sim[1], real[0])


def unseen_arms(values: np.ndarray, counts: np.ndarray, lowest: float, level: float) -> Arms:
    """Of the mean of classes' `values`, if the objects that each class has not shown had `lowest`, or 1.

    A class with the unseen share u moves by u (value - lowest) or u (1 - value). Classes add in squares.
    """
    shares = unseen_share(counts, level) / len(counts)
    return math.hypot(*shares * (values - lowest)), math.hypot(*shares * (1 - values))


def with_hidden_variance(half: float, counts: np.ndarray, level: float, sides: int = 1) -> float:
    """The half-width of a mean over K classes, with the variance that their objects cannot show.

    Each class is centred on its own score, which hides 1 / n of the variance σ² / n of its n objects, and all
    of it for a single object. The measured variance allows for one such centring, which leaves
    (1 - 1 / K) Σ σ² / (n K)², with σ² at its largest, on each of the `sides`.
    """
    classes = len(counts)
    hidden = sides * (1 - 1 / classes) * MAX_SCORE_VARIANCE * (1 / (counts * classes) ** 2).sum()
    return math.hypot(half, normal_quantile(level) * math.sqrt(hidden))


def ap_bias(values: np.ndarray, counts: np.ndarray) -> float:
    """How far the mean of the classes' AP may lie above what plenty of objects would give."""
    return _AP_BIAS * float(values @ counts**_AP_BIAS_POWER) / len(values)


def with_bias(arms: Arms, bias: float, level: float) -> Arms:
    """For an estimate too high by `bias`, the arm towards the truth is z root mean squared errors."""
    reach = normal_quantile(level) * bias
    return math.hypot(arms[0], max(reach, 0)), math.hypot(arms[1], min(reach, 0))
