"""Gathers the checks of a comparison, with every doubt about its inputs."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from simgap.bars import progress
from simgap.core.check import Check, Checklist, Doubt
from simgap.core.comparison import Comparison, Row, Scene, for_scenes, sided
from simgap.core.like_for_like import LikeForLike
from simgap.core.requirements import stated_checks, subsets
from simgap.core.scenes import ALL
from simgap.core.scoring import Scoring
from simgap.core.subsets import Subset, matches_nothing, own_options
from simgap.workflows import doubts
from simgap.workflows.compare.choosing.choice import Choice
from simgap.workflows.compare.ranking import Ranking
from simgap.workflows.coverage import missing_frames
from simgap.workflows.estimate.planned_doubts import plan_doubts, unsampled_classes
from simgap.workflows.prepare import Prepared

SomeRow = TypeVar("SomeRow", bound=Row)
# The chance that any drive fails the gate although none has a gap beyond the margin.
_FALSE_ALARMS = 0.05
_NARROWED = (
    "The verdict covers only the stated checks. They replace the default ones, "
    "of all frames together, each scene and each class."
)


def _doubts(comparison: Comparison, ready: Prepared) -> Iterator[Doubt]:
    real, sim = (ready.loaded[at] for at in (0, ready.domains.index(comparison.simulator)))
    if comparison.model in ready.ran:
        yield from doubts.same_images(real.image_digest, sim.image_digest)
    else:
        yield from doubts.same_predictions(comparison)
        yield from ready.task.scoring.missing_predictions(comparison)
    for side in (real, sim):
        yield from doubts.missing_answers(side.dataset, comparison.model)
    yield from doubts.unknown_order(real.dataset, sim.dataset)
    yield from plan_doubts(comparison)


def _changed_content(comparison: Comparison, choices: Sequence[Choice]) -> Iterator[Doubt]:
    """A translation that erases what the model finds can close the gap without being any more real."""
    name = comparison.simulator
    for rank in (one for choice in choices if choice.model == comparison.model for one in choice.standings):
        if rank.name == name and rank.fidelity and rank.fidelity.flags:
            finding = f"The translation {name} {' and '.join(rank.fidelity.flags)} what the model reacts to."
            yield Doubt("changed-content", finding, "Choose another translator", name)


def _like_for_like(comparison: Comparison, scene: Scene, scoring: Scoring) -> LikeForLike:
    if LikeForLike not in comparison.memo:
        comparison.memo[LikeForLike] = scoring.like_for_like(comparison)
    found: LikeForLike = comparison.memo[LikeForLike](scene)
    return found


def _check_of(fair: LikeForLike, scene: Scene, class_: str | None) -> Check:
    gap = sided(fair.gap, scene.margin, scene.side, scene.metric)
    return replace(Check.of(scene, class_, gap), basis="like-for-like").noting(fair.caveat)


def _scored(part: Subset, scene: Scene, scoring: Scoring) -> tuple[Check, list[Doubt]]:
    """With its figures and verdict, on its basis, and the doubts that these raise."""
    wanted, comparison = part.check, part.comparison
    check, found = scoring.check(scene, wanted.class_), list[Doubt]()
    if wanted.basis == "like-for-like" and check.metric == scene.metric.name:
        fair = _like_for_like(comparison, scene, scoring)
        check = _check_of(fair, scene, wanted.class_)
        if fair.untested:
            found.append(Doubt("uncovered", fair.untested, "Simulate what is lacking", wanted.name))
    check = replace(check, name=wanted.name, where=wanted.where, iou=wanted.iou, confidence=wanted.confidence)
    if check.verdict != "different":
        found += scoring.doubts(scene, check.subject)
    return check.noting(*part.notes), found


def _outliers(comparison: Comparison, scoring: Scoring, pooled: Check) -> list[Check]:
    """Opposite gaps can cancel, between drives or between a scene's classes.

    These are `different` even at Bonferroni's level for their number. The others are no checks.
    """
    others, stated = comparison.scenes[1:], comparison.stated_scenes
    if len(others) < 2:
        return []

    def parts(scene: Scene) -> Iterable[tuple[str | None, Scene]]:
        return scoring.by_class(comparison, scene) if stated else [(None, scene)]

    # They are made twice, since all of them at once would be another copy of the data.
    count = sum(1 for scene in others for _ in parts(scene))
    level = 1 - _FALSE_ALARMS / max(count, 1)
    reason = f"It stays different after Bonferroni’s correction for {count:,} such comparisons."
    reweighted = pooled.basis == "like-for-like"

    def outliers(whole: Scene) -> Iterator[Check]:
        for class_, scene in parts(whole):
            fair = _like_for_like(comparison, scene, scoring) if reweighted else None
            real, sim = (one.value for one in fair.measures) if fair else scene.values
            if not abs(sim - real) > scene.margin:
                continue
            gap = scene.between(*(fair or scene).measures, span=scene.span, level=level)
            if sided(gap, scene.margin, scene.side, scene.metric).verdict == "different":
                scene = scene if scene.min_score is None else dataclasses.replace(scene, min_score=None)
                yield (_check_of(fair, scene, class_) if fair else Check.of(scene, class_)).noting(reason)

    # The like-for-like fits share their memory, and so take no threads.
    return (
        [one for scene in others for one in outliers(scene)] if reweighted else for_scenes(outliers, others)
    )


def _figures(check: Check) -> tuple[object, ...]:
    return check.simulator, check.model, check.class_, check.metric, check.real, check.sim, check.low


def _missing(
    comparison: Comparison, ready: Prepared, pooled: Check, within: np.ndarray | None = None
) -> Iterator[tuple[Check, Doubt]]:
    """The real scenes and frames that were not compared."""
    real, sim = comparison.real.dataset, comparison.sim.dataset
    # A translation is judged on the frames that its translator has not learned from.
    held_out = ready.lineages[ready.domains.index(comparison.simulator) - 1].record is not None
    for check, doubt in missing_frames(real, sim, comparison.layout, pooled, within):
        if not (held_out and doubt.name == "missing-frames"):
            yield check, doubt


def _lacking(part: Subset, ready: Prepared, classes: Sequence[tuple[Check, Doubt]]) -> Iterator[Doubt]:
    """What is missing of a stated or filtered check's data. The default checks have further ones for that."""
    check, comparison = part.check, part.comparison
    for within in part.real_frames:
        yield from (doubt for _, doubt in _missing(comparison, ready, check, within))
        yield from doubts.missing_answers(ready.loaded[0].dataset, comparison.model, within)
    if not part.real_frames:
        return
    # A filter counts the classes among its own objects, where the task lists them.
    counted = check.where and comparison.real.object_table() is not None
    for lacking, doubt in (*(() if counted else classes), *unsampled_classes(comparison, check)):
        same_scene = ALL in (check.scene, lacking.scene) or check.scene == lacking.scene
        if same_scene and check.class_ in (None, lacking.class_):
            yield doubt


def _add(
    checklist: Checklist, comparison: Comparison, ready: Prepared, pooled: Check, choices: Sequence[Choice]
) -> None:
    scoring, about = ready.task.scoring, list(_doubts(comparison, ready))
    real, sim = comparison.real.dataset, comparison.sim.dataset
    classes = list(
        scoring.missing_classes(real, sim, comparison.layout, ready.classes, ready.options, pooled)
    )
    stated = {check.name for check in stated_checks(ready.options, [real, sim])}
    # Each scene keeps its gap, and here they can share two cores.
    for_scenes(lambda scene: [scene.gap], [part.scene for part in subsets(comparison) if part.scene])
    for part in subsets(comparison):
        if part.scene is None or (part.optional and part.optional.is_waived(checklist.allowed)):
            checklist.add_missing(part.check, part.optional or part.doubts[0])
            continue
        check, own = _scored(part, part.scene, scoring)
        # Without real objects, the task compares something else. That is no answer to a stated requirement.
        if check.name in stated and check.metric != part.check.metric and check.verdict != "different":
            raise matches_nothing(part.check, "objects")
        if check.verdict != "different":
            own += _changed_content(comparison, choices)
        if part.optional and check.verdict != "equivalent":
            check = check.noting(part.optional.reason)
        ready.notes.extend(note for note in part.notes if note not in ready.notes)
        checklist.add(check, [*about, *part.doubts, *_lacking(part, ready, classes), *own])
    if not stated:
        # A check of --by may hold the very frames of a drive.
        failed = {_figures(one) for one in checklist.checks if one.verdict == "different"}
        for check in _outliers(comparison, scoring, pooled):
            if _figures(check) not in failed:
                checklist.add(check, about)
        for check, doubt in (
            *_missing(comparison, ready, pooled),
            *classes,
            *unsampled_classes(comparison, pooled),
        ):
            checklist.add_missing(check, doubt)


def _check_files(ready: Prepared) -> Iterator[str]:
    """Files that were cut at a score may serve the run's own setting, and not that of a stated check."""
    settings = dict.fromkeys(
        own_options(ready.options, one) for one in stated_checks(ready.options, ready.datasets)
    )
    for options in (one for one in settings if one != ready.options):
        for model in (name for name in ready.datasets[0].models if name not in ready.ran):
            yield from ready.task.scoring.check_files(model, ready.datasets, options)


def _reversed_order(ranking: Ranking, ready: Prepared) -> Check:
    better, worse = ranking.reversed[0]
    within = "" if ranking.within == ALL else f" in {ranking.within}"
    return replace(
        Check.unscored(ranking.simulator, None, ready.options),
        name=f"the order of the models{within}",
        scene=ranking.within,
        basis="as-is",
        side="both",
        min_score=None,
        verdict="different",
        reason=f"{better} clearly beats {worse} in reality{within}, and clearly loses in simulation.",
    )


def list_checks(
    ready: Prepared, comparisons: Sequence[Comparison], rankings: Sequence[Ranking], choices: Sequence[Choice]
) -> Checklist:
    checklist, checked = Checklist(ready.options.allow), {ALL}
    for comparison in progress(comparisons, "Judging the checks"):
        pooled = Check.unscored(comparison.simulator, comparison.model, ready.options)
        if comparison.scenes:
            _add(checklist, comparison, ready, pooled, choices)
            checked |= {scene.name for scene in comparison.stated_scenes}
        elif any(other.scenes for other in comparisons):
            reason = f"{comparison.simulator} has no labelled frames to compare. Label it, or leave it out."
            checklist.add(replace(pooled, reason=reason))
    if ready.options.checks:
        ready.notes.extend([_NARROWED, *dict.fromkeys(_check_files(ready))])
        return checklist
    for ranking in rankings:
        if ranking.of == "models" and ranking.reversed and ranking.within in checked:
            checklist.add(_reversed_order(ranking, ready))
    return checklist


def as_checked(rows: Sequence[SomeRow], checks: Sequence[Check]) -> list[SomeRow]:
    """A row is `untested` if its check is. A drive has no check of its own, and follows the pooled one."""
    verdicts = {(one.simulator, one.model, one.scene): one.verdict for one in checks if one.name == one.scene}
    # Stated checks may have no pooled one among them. A doubt about the inputs leaves them all untested.
    tested = {(one.simulator, one.model) for one in checks if one.verdict != "untested"}

    def is_untested(row: SomeRow) -> bool:
        unstated = None if (row.simulator, row.model) in tested else "untested"
        pooled = verdicts.get((row.simulator, row.model, ALL), unstated)
        return verdicts.get((row.simulator, row.model, row.scene), pooled) == "untested"

    return [replace(row, verdict="untested") if is_untested(row) else row for row in rows]
