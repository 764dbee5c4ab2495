"""Which checks a comparison has: the stated ones or else the default ones, and those of `--by`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl
from msgspec import structs

from simgap.core.breakdown import Breakdown
from simgap.core.check import Check, Doubt
from simgap.core.comparison import Comparison
from simgap.core.conditions import columns_in
from simgap.core.dataset import Dataset
from simgap.core.metric import Metric
from simgap.core.options import Options, StatedCheck
from simgap.core.scenes import ALL, SceneFrames, scene_names
from simgap.core.subsets import Subset, columns_of, not_among, subset
from simgap.core.task import Task, task_of
from simgap.errors import InputError


def _name(stated: StatedCheck) -> str:
    """Such as `recall of pedestrian in night where distance < 15 at iou 0.7`."""
    words = [
        " of ".join(filter(None, [stated.metric, stated.class_])),
        stated.scene and (f"in {stated.scene}" if stated.metric or stated.class_ else stated.scene),
        stated.where and f"where {stated.where}",
        stated.iou and f"at iou {stated.iou:g}",
        stated.confidence is not None and f"at confidence {stated.confidence:g}",
    ]
    return " ".join(word for word in words if word).removeprefix("where ") or ALL


def refuse_min_score(min_score: float | None, metric: Metric) -> None:
    if min_score is None:
        return
    metric.require_direction("--min-score")
    if not metric.bounds[0] <= min_score <= metric.bounds[1]:
        remedy = (
            f"Give a value of {metric.title}, which runs from {metric.bounds[0]:g} to {metric.bounds[1]:g}."
        )
        raise InputError(f"min_score is {min_score:g}", remedy)


def _refuse_settings(options: Options, task: Task) -> None:
    metric = task.metric(options.metric)
    refuse_min_score(options.min_score, metric)
    if options.side == "optimistic":
        metric.require_direction("--side optimistic")
    if options.basis == "like-for-like" and not task.scoring.has_like_for_like:
        raise InputError(f"{task.name} data has no like-for-like gap", "Drop --basis like-for-like.")


def _unscored(stated: StatedCheck, options: Options, datasets: Sequence[Dataset]) -> Check:
    """With whatever it leaves out taken from the run's options."""
    task = task_of(datasets[0])
    metric, of_run = task.metric(stated.metric or options.metric), task.metric(options.metric)
    # The run's margin and minimum carry over from one score to another, but not to other units.
    scores = all(
        one.bounds[1] == 1 and one.higher_is_better and not one.has_units for one in (metric, of_run)
    )
    alike = scores or metric.name == of_run.name
    inherited = (options.margin, options.min_score) if alike else (None, None)
    own = replace(
        options,
        checks=(),
        metric=metric.name,
        iou=options.iou if stated.iou is None else stated.iou,
        confidence=options.confidence if stated.confidence is None else stated.confidence,
        margin=inherited[0] if stated.margin is None else stated.margin,
        min_score=inherited[1] if stated.min_score is None else stated.min_score,
        side=stated.side or options.side,
        basis=stated.basis or options.basis,
    )
    if stated.where is not None and not columns_in(stated.where):
        raise InputError("its condition names no column", "Write one, or leave `where` out.")
    _refuse_settings(own, task)
    return structs.replace(
        Check.unscored("", None, own),
        margin=metric.margin_on(datasets, own.margin),
        name=stated.name or _name(stated),
        scene=stated.scene or ALL,
        class_=stated.class_ and stated.class_.strip().lower(),
        where=stated.where,
        iou=stated.iou,
        confidence=stated.confidence,
    )


def stated_checks(options: Options, datasets: Sequence[Dataset]) -> list[Check]:
    """Unscored, and for no model yet. It can refuse a mistake before any model has run."""
    found = []
    for stated in options.checks:
        try:
            found.append(_unscored(stated, options, datasets))
        except InputError as error:
            raise InputError(
                f"in the check {stated.name or _name(stated)}, {error.problem}", error.remedy
            ) from error
    if options.by or not found:
        _refuse_settings(options, task_of(datasets[0]))
    for text in options.by:
        Breakdown.parse(text)
    _refuse_repeats(found)
    return found


def _refuse_repeats(checks: list[Check]) -> None:
    for name, count in Counter(check.name for check in checks).items():
        if count > 1:
            raise InputError(f"{count} checks are called {name}", "Give each a name of its own.")


def lowest_score(options: Options, metrics: Mapping[str, Metric]) -> float:
    """The lowest score that the run or any of its checks uses, and so that a model must report."""
    return min(
        options.lowest_score(metrics.get(stated.metric or "", metrics[options.metric]))
        if stated.confidence is None
        else stated.confidence
        for stated in (StatedCheck(), *options.checks)
    )


def _placed(check: Check, comparison: Comparison) -> Check:
    """For this model and simulator, with its scene as the data spells it."""
    classes = list(comparison.real.classes)
    if check.class_ and check.class_ not in classes:
        raise not_among(check.class_, "scored class", classes)
    names = [
        *scene_names(comparison.real.dataset.frames).unique(),
        *(one.name for one in comparison.layout.scenes),
    ]
    scenes = {name.lower(): name for name in names}
    if (scene := check.scene if check.scene in names else scenes.get(check.scene.strip().lower())) is None:
        raise not_among(check.scene, "real scene", sorted(scenes.values()))
    return structs.replace(check, simulator=comparison.simulator, model=comparison.model, scene=scene)


def _defaults(comparison: Comparison, unscored: Check) -> Iterator[Subset]:
    """Of all frames together, each stated scene and each class."""
    scenes = {scene.name: scene for scene in (comparison.scenes[0], *comparison.stated_scenes)}
    for name, scene in scenes.items():
        yield Subset(structs.replace(unscored, name=name, scene=name), comparison, scene)
    for class_, scene in task_of(comparison.real.dataset).scoring.by_class(comparison, scenes[ALL]):
        # Changes and forecasts find a check by its name.
        name = f"class {class_}" if class_ in scenes else class_
        yield Subset(structs.replace(unscored, name=name, class_=class_), comparison, scene)


def _broken_down(comparison: Comparison, by: Breakdown, unscored: Check) -> Iterator[Subset]:
    real, _ = columns_of(comparison, [by.column], "--by")
    rows = real.table_of(by.column).select("index", value=pl.col(by.column)).collect()
    labelled = by.groups(rows.filter(comparison.real.dataset.frames["labelled"][rows["index"]])["value"])
    # Rows without a value cast no doubt on the other groups if they have a check of their own.
    nulls = by.unknown not in dict(labelled).values()
    for name, where in by.groups(rows["value"]):
        check = structs.replace(unscored, name=name, where=where)
        if (name, where) in labelled:
            found = subset(comparison, check, nulls=nulls, rare_classes=check.min_score is not None)
            finding = f"Some real data has no {by.column}."
            optional = Doubt("unknown-values", finding, "Fill it in", by.column)
            yield replace(found, optional=optional) if where == by.unknown else found
        elif where != by.unknown:
            doubt = Doubt("missing-subset", f"No real frame of {name} is labelled.", "Label some", name)
            yield Subset(check, comparison, None, [doubt])


def _without_min_score(part: Subset) -> Subset:
    """The baseline is not up for release, and may be what a new model has to mend."""
    if part.check.min_score is None:
        return part
    scene = part.scene and replace(part.scene, min_score=None)
    return replace(part, check=structs.replace(part.check, min_score=None), scene=scene)


def subsets(comparison: Comparison) -> list[Subset]:
    """What each check of this model and simulator is about. The names are the same for every model."""
    if subsets not in comparison.memo:
        options, found = comparison.real.options, []
        unscored = Check.unscored(comparison.simulator, comparison.model, options)
        if comparison.scenes:
            stated = stated_checks(options, [comparison.real.dataset, comparison.sim.dataset])
            found = [subset(comparison, _placed(check, comparison)) for check in stated]
            found = found or list(_defaults(comparison, unscored))
            for by in map(Breakdown.parse, dict.fromkeys(options.by)):
                found += _broken_down(comparison, by, unscored)
            _refuse_repeats([one.check for one in found])
        if comparison.model == options.baseline:
            found = [_without_min_score(one) for one in found]
        comparison.memo[subsets] = found
    return list(comparison.memo[subsets])


def checked_frames(comparison: Comparison) -> list[tuple[Check, Comparison, SceneFrames | None]]:
    """The part of each of the `subsets` that takes little memory, and so outlasts `release`."""
    if checked_frames not in comparison.memo:
        found = [(one.check, one.comparison, one.scene and one.scene.frames) for one in subsets(comparison)]
        comparison.memo[checked_frames] = found
    return list(comparison.memo[checked_frames])


def release(comparison: Comparison) -> None:
    """Free the scenes of the comparison and of all its checks."""
    for _, own, _ in checked_frames(comparison):
        own.release()
    comparison.memo.pop(subsets, None)
    comparison.release()
