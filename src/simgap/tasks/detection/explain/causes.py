"""Each gap split into labels, content and the rest, which add up to it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from simgap.core.advice import EXACT, NEGLIGIBLE, smooth
from simgap.core.comparison import Comparison, Number, Row, Scene
from simgap.core.scenes import ALL
from simgap.stats.gap import Gap, Measure
from simgap.tasks.detection.explain.content import Condition
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.explain.like_for_like import Mix, RealMix
from simgap.tasks.detection.explain.relabelling import Relabelled
from simgap.tasks.detection.explain.rules import Limit
from simgap.tasks.detection.explain.sample import Shortfall, with_step

# The rest of a gap is `appearance` only where the files record all that it could be instead.
Cause = Literal["labels", "content", "appearance", "unexplained"]
# The chance of flagging any cause where there is none. The slices have as much again.
FALSE_ALARMS = 0.025


class CauseRow(Row, frozen=True):
    cause: Cause
    amount: Number
    low: Number
    high: Number
    # Beyond chance, allowing for the number of scenes and causes, and large enough to matter.
    flagged: bool
    # Why the amount is unknown. Whatever it is then is unexplained.
    cannot_tell: str | None


class Basis(Row, frozen=True):
    """What was done to a scene to split its gap."""

    rule: list[Limit]
    dropped_regions: bool
    # Real conditions that the simulation lacks. Their objects are set aside, never extrapolated to.
    uncovered: list[Condition]
    # What the simulation is shortest of. A single scene has it only if its content is beyond chance.
    shift: Condition | None
    unrecorded: list[str]


def _row(
    scene: Scene,
    cause: Cause,
    measures: Sequence[Measure],
    level: float,
    obstacle: str | None = None,
    shortfall: Shortfall | None = None,
) -> CauseRow:
    """Only the rest has a `shortfall`: what a sample's gap lacks of the whole one's is unexplained."""
    real, sim = measures
    if reason := "a side has nothing to score" if math.isnan(sim.value - real.value) else obstacle:
        return CauseRow(*scene.key, cause, None, None, None, False, reason)

    def at(level: float) -> Gap:
        if shortfall is None:
            return scene.between(real, sim, span=EXACT, level=level)
        return shortfall.added_to(scene.between(real, sim, level=level), scene.margin)

    gap = at(0.95)
    large = abs(gap.estimate) >= NEGLIGIBLE * scene.margin
    flagged = (
        large and _excludes_zero(gap.low, gap.high) and _excludes_zero((sure := at(level)).low, sure.high)
    )
    return CauseRow(*scene.key, cause, gap.estimate, gap.low, gap.high, bool(flagged), None)


def _excludes_zero(low: Number, high: Number) -> bool:
    return (low or 0) > 0 or (high or 0) < 0


def _rows(
    given: Scene, ruled: Scene, mix: Mix, doubt: float, rest: Cause, shortfall: Shortfall, level: float
) -> list[CauseRow]:
    # AP moves in steps. Only the gap's own are kept, in the last part.
    stages = given.measures, ruled.measures, ruled.measures if mix.obstacle else mix.measures
    first, second, third = ([smooth(side) for side in stage] for stage in stages)
    labels = first[0] - second[0], first[1] - second[1]
    content = second[0] - third[0], replace(second[1] - third[1], rounding=doubt)
    left = [
        with_step(side, own.rounding)
        for side, own in zip(third, shortfall.stepped(given.measures), strict=True)
    ]
    rows = [
        _row(given, "content", content, level, mix.obstacle),
        _row(given, rest, left, level, None, shortfall),
    ]
    if ruled is given and rows[1].amount is not None:
        return [CauseRow(*given.key, "labels", 0.0, 0.0, 0.0, False, None), *rows]
    return [_row(given, "labels", labels, level), *rows]


def _smooth_gap(scene: Scene) -> float:
    real, sim = (side.value + side.rounding for side in scene.measures)
    return sim - real


def _with_orphans(scene: Scene, weights: list[np.ndarray]) -> Scene:
    real, sim = (
        replace(part, weight=part.weight * own[part.row])
        for part, own in zip((scene.real, scene.sim), weights, strict=True)
    )
    return replace(scene, real=real, sim=sim)


def _by_object(scene: Scene, orphan_weight: np.ndarray) -> Scene:
    """The mix scales the background by the frame, but predictions on deleted labels come by the object."""
    real, sim = scene.real.objects.mean(), scene.sim.objects.mean()
    if scene.metric.per_frame or not (real and sim):
        return scene
    factor = np.where(orphan_weight[scene.sim.row] == 1, 1, real / sim)
    return replace(scene, sim=replace(scene.sim, weight=scene.sim.weight * factor))


def causes(
    comparison: Comparison, relabelled: Relabelled, sides: LabelPair, shortfalls: Mapping[str, Shortfall]
) -> tuple[list[CauseRow], list[Basis]]:
    ruled, weights = relabelled.comparison.scenes, relabelled.orphan_weights
    weighed = wanted = ruled
    if any((own != 1).any() for own in weights):
        weighed = [_with_orphans(scene, weights) for scene in ruled]
        wanted = [_by_object(scene, weights[1]) for scene in weighed]
    if (after := relabelled.comparison) is comparison:
        mixes = RealMix.of(comparison, sides).mixes(wanted)
    else:
        mixes = RealMix(after, sides.under(after), relabelled=True).mixes(wanted)
    unrecorded, rows, bases = [] if "occlusion" in sides.shares else ["occlusion"], list[CauseRow](), []
    level = 1 - FALSE_ALARMS / (3 * len(ruled))
    for given, scene, with_orphans, mix in zip(comparison.scenes, ruled, weighed, mixes, strict=True):
        # The weight of predictions on deleted labels counts as content, but the model's keenness moves it
        # too, so the interval reaches to where content would be without it.
        doubt = _smooth_gap(with_orphans) - _smooth_gap(scene)
        rest: Cause = "unexplained" if unrecorded or mix.obstacle else "appearance"
        _, content, _ = own = _rows(given, scene, mix, doubt, rest, shortfalls[given.name], level)
        clear = given.name == ALL or _excludes_zero(content.low, content.high)
        rule, shift = relabelled.rules.get(given.name, []), mix.shifts[0] if clear and mix.shifts else None
        rows += own
        bases.append(Basis(*given.key, rule, relabelled.dropped_regions, mix.lacking, shift, unrecorded))
    return rows, bases
