"""The gap between two domains, its interval and its verdict. One method serves every metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from simgap.stats import independent, limits, variance
from simgap.stats.clusters import Clusters
from simgap.stats.distinct import DistinctFrames
from simgap.stats.limits import Arms, longer, rounded
from simgap.stats.measure import Measure, Sampling
from simgap.stats.variance import Variance

__all__ = [
    "UNBOUNDED",
    "Gap",
    "Measure",
    "Sampling",
    "Verdict",
    "difference",
    "failure_span",
    "interval",
]

Verdict = Literal["equivalent", "different", "inconclusive"]
UNBOUNDED = -math.inf, math.inf


@dataclass(frozen=True)
class Gap:
    """`estimate` is `sim` minus `real`, and `low` to `high` its interval."""

    real: float
    sim: float
    estimate: float
    low: float
    high: float
    verdict: Verdict
    # How many independent frames would say as much. Paired data has one figure, given twice.
    real_effective_frames: float
    sim_effective_frames: float
    # Of the measured variance. The interval may reach further than these say.
    standard_error: float = math.nan
    degrees_of_freedom: float = math.nan


class _Reach(NamedTuple):
    """The arms that the measured variance asks for, and those of unseen failures. The longer hold."""

    measured: Arms
    unseen: Arms


class _Spread(NamedTuple):
    reach: _Reach
    variance: Variance
    # The real and the simulated side's.
    effective_frames: list[float]


_UNKNOWN = _Reach((math.inf, math.inf), (0, 0)), Variance(math.nan, math.nan)


def _of_runs(sides: Sequence[tuple[int, Measure, Sampling]], level: float) -> _Spread:
    """Of the sum of the `sides`, each with its sign, where the runs have no order."""
    if not all(math.isfinite(term.value) for _, side, _ in sides for _, term in side.terms()):
        return _Spread(*_UNKNOWN, [0] * len(sides))
    unused_id = max(int(one.clusters.max()) for _, _, one in sides if one.clusters is not None) + 1
    terms = []
    for own, side, sampling in sides:
        other = int(sampling is not sides[0][2])
        terms.append(
            [(sign, Clusters.of(term, sampling, other, unused_id)) for sign, term in side.terms(own)]
        )
    arms, measured = independent.spread([term for side in terms[::-1] for term in side], level)
    effective = [min(one.effective_runs for _, one in side) for side in terms]
    return _Spread(_Reach(arms, (0, 0)), measured, effective)


def _of_quantiles(sides: Sequence[tuple[int, Measure, Sampling]], level: float) -> _Spread:
    """The same on frames in time order. How alike paired frames are is ignored, which widens the interval."""
    signs, arms, effective = [], [], []
    for own, side, sampling in sides:
        for sign, term in side.terms(own):
            frames = DistinctFrames.of(replace(term, value=0), sampling)
            if frames.too_few or term.quantile is None:
                return _Spread(*_UNKNOWN, [0] * len(sides))
            student = Variance(1, frames.variance.degrees_of_freedom).half_width(level)
            count = frames.effective_frames * (limits.normal_quantile(level) / student) ** 2
            signs.append(sign)
            arms.append(term.quantile.arms(count, level))
        effective.append(frames.effective_frames)
    reach = _Reach(independent.recovered_quantiles(signs, arms, np.eye(len(signs))), (0, 0))
    return _Spread(reach, _UNKNOWN[1], effective)


def _other_spread(sides: Sequence[tuple[int, Measure, Sampling]], level: float) -> _Spread | None:
    """For what the delta method on frames in time order does not suit: runs, and quantiles."""
    if sides[0][2].clusters is not None:
        return _of_runs(sides, level)
    if any(term.quantile for _, side, _ in sides for _, term in side.terms()):
        return _of_quantiles(sides, level)
    return None


def _class_values(measure: Measure, classes: int) -> np.ndarray:
    """Each class's own score, or else the common value for all."""
    known = None if measure.support is None else measure.support.class_ap
    return known if known is not None and len(known) == classes > 1 else np.full(classes, measure.value)


def _bias(measure: Measure) -> float:
    if measure.support is None or measure.support.class_ap is None:
        return 0
    return limits.ap_bias(measure.support.class_ap, measure.support.counts)


def _own_reach(
    measure: Measure, frames: DistinctFrames, half: float, level: float, span: float | None, lowest: float
) -> _Reach:
    """Of one side's value, on the logit scale for a score and with Wilson's skew for anything else."""
    counts = frames.counts(measure.support)
    if span is None:
        measured = limits.logit_arms(measure.value, limits.with_hidden_variance(half, counts, level))
        return _Reach(measured, limits.unseen_arms(_class_values(measure, len(counts)), counts, 0, level))
    below, above = limits.skewed_arms(half, frames.jump_size, level)
    share, room = float(limits.unseen_share(counts.sum(), level)), measure.value - lowest
    return _Reach((min(below, room), above), (share * min(span, room), share * span))


def _ends(value: float, arms: Arms) -> tuple[float, float]:
    """An infinite value, such as a high quantile of times to collision, has no known limits."""
    return UNBOUNDED if math.isinf(value) else (value - arms[0], value + arms[1])


def interval(
    measure: Measure, sampling: Sampling, *, level: float = 0.95, span: float | None = None
) -> tuple[float, float]:
    """Of one value on its own, by the method of `difference`."""
    if other := _other_spread([(1, measure, sampling)], level):
        return _ends(measure.value, other.reach.measured)
    frames, (lowest, highest) = DistinctFrames.of(measure, sampling), (0, 1) if span is None else UNBOUNDED
    if frames.too_few:
        return lowest, highest
    arms = longer(*_own_reach(measure, frames, frames.variance.half_width(level), level, span, lowest))
    below, above = rounded(limits.with_bias(arms, _bias(measure), level), measure.rounding)
    return max(measure.value - below, lowest), min(measure.value + above, highest)


def _paired_reach(
    real: Measure, sim: Measure, frames: DistinctFrames, level: float, span: float | None
) -> _Reach:
    """Of the gap on paired frames. The allowance for unseen failures ignores how alike the sides are."""
    half, counts = frames.variance.half_width(level), frames.counts(real.support, sim.support)
    if span is None:
        half = limits.with_hidden_variance(half, counts, level, sides=2)
        gaps = _class_values(sim, len(counts)) - _class_values(real, len(counts))
        unseen = limits.unseen_arms(gaps, counts, -1, level)
    else:
        reach = span * float(limits.unseen_share(counts.sum(), level))
        unseen = reach, reach
    measured = limits.skewed_arms(half, frames.jump_size, level)
    return _Reach(rounded(measured, sim.rounding - real.rounding), unseen)


def _across_scenes(
    within: Variance, real: Measure, sim: Measure, sampling: tuple[Sampling, Sampling]
) -> Variance:
    """The variance `within` scenes, or the cluster-robust one of the scenes' gaps if that is larger."""
    first, second = sampling[0].scenes, sampling[1].scenes
    if first is None or second is None or np.ptp(first) == 0:
        return within
    totals, present = (
        np.bincount(second, sim.influence) - np.bincount(first, real.influence),
        np.unique(first),
    )
    return variance.with_spread(within, totals[present], np.bincount(first, real.exposure)[present])


def _unpaired_reach(
    measures: tuple[Measure, Measure],
    sides: list[DistinctFrames],
    half: float,
    level: float,
    span: float | None,
    lowest: float,
) -> _Reach:
    """Each side takes its share of the gap's `half` width, and the gap's arms are recovered from theirs."""
    summed = sum(frames.variance.value for frames in sides)
    halves = [half * math.sqrt(frames.variance.value / summed if summed else 0.5) for frames in sides]
    real, sim = (_own_reach(*side, level, span, lowest) for side in zip(measures, sides, halves, strict=True))
    if span is None:
        arms = limits.recovered(longer(*real), longer(*sim))
        arms = limits.with_bias(arms, _bias(measures[1]) - _bias(measures[0]), level)
    else:
        arms = limits.recovered(real.measured, sim.measured)
    return _Reach(
        rounded(arms, measures[1].rounding - measures[0].rounding), longer(real.unseen[::-1], sim.unseen)
    )


def _of_frames(
    real: Measure,
    sim: Measure,
    sampling: Sampling | tuple[Sampling, Sampling],
    level: float,
    span: float | None,
    scenes_vary: bool,
    lowest: float,
) -> _Spread:
    if isinstance(sampling, Sampling):
        sides = [DistinctFrames.of(sim - real, sampling, (real, sim))] * 2
    else:
        sides = [DistinctFrames.of(real, sampling[0]), DistinctFrames.of(sim, sampling[1])]
    effective = [side.effective_frames for side in sides]
    if sides[0].too_few or sides[1].too_few or span == 0 or math.isnan(sim.value - real.value):
        return _Spread(*_UNKNOWN, effective)
    if isinstance(sampling, Sampling):
        return _Spread(_paired_reach(real, sim, sides[0], level, span), sides[0].variance, effective)
    joint = variance.total(side.variance for side in sides)
    joint = _across_scenes(joint, real, sim, sampling) if scenes_vary else joint
    reach = _unpaired_reach((real, sim), sides, joint.half_width(level), level, span, lowest)
    return _Spread(reach, joint, effective)


def difference(
    real: Measure,
    sim: Measure,
    sampling: Sampling | tuple[Sampling, Sampling],
    *,
    margin: float,
    level: float = 0.95,
    span: float | None = None,
    scenes_vary: bool = False,
    bounds: tuple[float, float] = UNBOUNDED,
) -> Gap:
    """The gap on one `Sampling` of paired frames, or on the two domains' own.

    The verdict is that of Schuirmann's (1987) two one-sided tests (TOST): the domains are equivalent if the
    whole interval lies within ± `margin`. The interval is the delta method's, gap ± t sqrt(Var Σ influence).
    It is then skewed, and widened to allow for failures too rare to have been seen.

    Values are scores from 0 to 1 unless `span` says how far a failure moves a frame's value. Then they lie
    within `bounds`. With `scenes_vary`, the scenes of unpaired frames are drives among other possible ones,
    so their spread counts. Runs, whose `Sampling` has clusters, get the methods of `independent` instead.
    """
    estimate = sim.value - real.value
    both = (sampling, sampling) if isinstance(sampling, Sampling) else sampling
    reach, measured, effective = _other_spread([(-1, real, both[0]), (1, sim, both[1])], level) or _of_frames(
        real, sim, sampling, level, span, scenes_vary, bounds[0]
    )
    below, above = longer(*reach)
    limit = 1 if span is None and both[0].clusters is None else bounds[1] - bounds[0]
    low, high = (float(min(max(end, -limit), limit)) for end in _ends(estimate, (below, above)))
    verdict: Verdict = "inconclusive"
    if -margin <= low and high <= margin:
        verdict = "equivalent"
    elif low > margin or high < -margin:
        verdict = "different"
    error, degrees = math.sqrt(measured.value), float(measured.degrees_of_freedom)
    return Gap(
        real.value, sim.value, estimate, low, high, verdict, effective[0], effective[1], error, degrees
    )


def failure_span(*sides: np.ndarray) -> float:
    """How far a failure is taken to move a frame's value, where only the values seen can say.

    It is the distance from the median to the furthest level that a side holds for half a correlation time,
    since a briefer peak is not the failure of a whole block. For values of 0 and 1, it is their whole range.
    """
    series = [one for side in sides if len(one := side[~np.isnan(side)])]
    if not series:
        return 0
    values = np.sort(np.concatenate(series))
    median, furthest = values[(len(values) - 1) // 2], 0.0
    for one in series:
        length = max(int(variance.correlation_time(one, drift=False) / 2), 1)
        furthest = max(furthest, np.abs(variance.block_sums(one, length) / length - median).max())
    return float(min(furthest, values[-1] - values[0]))
