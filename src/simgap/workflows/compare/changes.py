"""`--baseline`: does each other model's change from it carry over from simulation to reality?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import polars as pl
from msgspec import structs

from simgap.core.change import Change, Direction
from simgap.core.check import Check, Verdict
from simgap.core.comparison import Comparison, Number, Scene
from simgap.core.requirements import subsets
from simgap.core.scenes import ALL
from simgap.core.subsets import own_options
from simgap.core.task import task_of
from simgap.io.names import NAME
from simgap.report.wording import digits, interval, signed
from simgap.workflows.prepare import Prepared

_ANY_MODEL = "one model"


class ChangeRow(msgspec.Struct, frozen=True, kw_only=True, rename={"class_": "class"}):
    """`real` and `sim` are the model's score minus the baseline's, and `gap` is `sim` minus `real`."""

    # That of the check whose score changes.
    name: str
    simulator: str
    baseline: str
    model: str
    scene: str
    class_: str | None
    where: str | None
    metric: str
    real: Number
    real_low: Number
    real_high: Number
    sim: Number
    sim_low: Number
    sim_high: Number
    gap: Number
    low: Number
    high: Number
    margin: float
    verdict: Verdict
    direction: Direction


def scored_checks(comparison: Comparison, checks: Sequence[Check]) -> dict[str, tuple[Check, Scene]]:
    """By name, each of its checks that has figures, with the scene and the metric that gave them."""
    own = {
        one.name: one
        for one in checks
        if (one.simulator, one.model) == (comparison.simulator, comparison.model)
    }
    found, task = {}, task_of(comparison.real.dataset)
    for subset in subsets(comparison):
        if (scene := subset.scene) and (check := own.get(subset.check.name)):
            if check.metric != scene.metric.name:
                scene = replace(scene, metric=task.metric(check.metric))
            found[check.name] = check, scene
    return found


def _check_thresholds(ready: Prepared, checks: Sequence[Check]) -> None:
    """A model whose predictions were cut at a higher score would seem worse for that alone."""
    settings = dict.fromkeys(own_options(ready.options, check) for check in checks)
    for dataset in ready.datasets:
        # The task compares one model's files, so here all models pass for one.
        files = [
            replace(
                dataset,
                name=f"{dataset.name} ({model})",
                predictions=dataset.predictions.filter(model=model).with_columns(
                    model=pl.lit(_ANY_MODEL, NAME)
                ),
                models=(_ANY_MODEL,),
            )
            for model in dataset.models
        ]
        for options in settings:
            notes = ready.task.scoring.check_files(_ANY_MODEL, files, options)
            ready.notes.extend(note for note in notes if note not in ready.notes)


def _row(change: Change, check: Check, untested: bool) -> ChangeRow:
    real, sim, gap = change.real, change.sim, change.gap
    return ChangeRow(
        name=check.name,
        simulator=check.simulator,
        baseline=change.before.key[1],
        model=change.after.key[1],
        scene=check.scene,
        class_=check.class_,
        where=check.where,
        metric=check.metric,
        real=real.estimate,
        real_low=real.low,
        real_high=real.high,
        sim=sim.estimate,
        sim_low=sim.low,
        sim_high=sim.high,
        gap=gap.estimate,
        low=gap.low,
        high=gap.high,
        margin=change.after.margin,
        verdict="untested" if untested else gap.verdict,
        direction="unknown" if untested else change.direction,
    )


def _within(row: ChangeRow) -> str:
    return "" if row.name == ALL else f" {'in' if row.name == row.scene else 'for'} {row.name}"


def in_words(row: ChangeRow, higher_is_better: bool | None) -> str:
    """The direction of a change, with its figures."""
    up, down = {True: ("better", "worse"), False: ("worse", "better"), None: ("higher", "lower")}[
        higher_is_better
    ]
    decimals, sides = digits(row.real, row.sim), []
    for value, low, high in ((row.real, row.real_low, row.real_high), (row.sim, row.sim_low, row.sim_high)):
        way = up if (low or 0) > 0 else down if (high or 0) < 0 else "not clearly different"
        sides.append((way, f"{signed(value, decimals)}, {interval(low, high, decimals)}"))
    (real, real_figures), (sim, sim_figures) = sides
    opening = {
        "reversed": "is reversed",
        "same": "goes the same way",
        "unknown": "is not shown to go the same way",
    }
    return (
        f"The change from {row.baseline} to {row.model}{_within(row)} {opening[row.direction]}: "
        f"{row.model} is {real} in reality ({real_figures}) and {sim} in simulation ({sim_figures})."
    )


def _checks(row: ChangeRow, change: Change, level: Check, reason: str | None) -> Iterator[Check]:
    shared = ("simulator", "model", "scene", "class_", "where", "metric", "real", "sim", "gap", "low", "high")
    check = Check(
        name=f"change from {row.baseline}{_within(row)}",
        baseline=row.baseline,
        **{name: getattr(row, name) for name in shared},
        iou=level.iou,
        confidence=level.confidence,
        side=level.side,
        margin=row.margin,
        verdict=row.verdict,
        reason=reason,
        further_data=change.after.further_data_for(change.gap) if row.verdict == "inconclusive" else None,
    )
    yield check
    if row.direction == "reversed" and row.verdict != "different":
        # A clear reversal leads to the wrong release even where it is smaller than the margin.
        yield structs.replace(
            check, name=f"direction of the {check.name}", verdict="different", further_data=None
        )


def changes(
    ready: Prepared, comparisons: Sequence[Comparison], checks: Sequence[Check]
) -> tuple[list[ChangeRow], list[Check]]:
    """A row for each of the other models' `checks` that the baseline has too, and the rows' own checks."""
    scored = {(one.simulator, one.model): one for one in comparisons}
    if (baseline := ready.options.baseline) is None:
        return [], []
    pairs = []
    for (simulator, model), comparison in scored.items():
        before = scored_checks(scored[simulator, baseline], checks)
        own = {} if model == baseline else scored_checks(comparison, checks)
        # A distance from reality is no score of the model.
        scores = [name for name in own if name in before and not own[name][1].metric.real_is_floor]
        pairs += [(before[name], own[name]) for name in scores]
    _check_thresholds(ready, [check for _, (check, _) in pairs])
    rows, added = [], list[Check]()
    for (first, old), (second, new) in pairs:
        doubted = next((one for one in (second, first) if one.verdict == "untested"), None)
        change = Change(old if first.metric == second.metric else replace(old, metric=new.metric), new)
        rows.append(row := _row(change, second, doubted is not None))
        added += _checks(
            row, change, second, doubted.reason if doubted else in_words(row, new.metric.higher_is_better)
        )
    return rows, added
