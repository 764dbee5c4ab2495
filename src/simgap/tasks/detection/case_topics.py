"""The misses and false positives behind each slice and each cause."""

from collections.abc import Iterator, Sequence

import polars as pl

from simgap.core.cases import Topic
from simgap.core.comparison import Comparison
from simgap.core.scenes import ALL
from simgap.tasks.detection.explain.content import Condition, meets
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.findings import DetectionFindings
from simgap.tasks.detection.report import reasons

# Among many scenes, the gallery has room for the causes of those with the largest ones.
_MAX_SCENES = 13
# On paired frames: only one side has a label there.
_LABELLED_ONCE = pl.col("label") != pl.col("other_label").fill_null(False)


def topics(
    comparison: Comparison, findings: DetectionFindings, failures: Sequence[pl.DataFrame]
) -> Iterator[Topic]:
    key, found = (comparison.simulator, comparison.model), findings.explanation
    if not findings.causes:
        return
    sides = LabelPair.of(comparison)
    # The label of each failure, and nulls for a false positive.
    labels = [
        sides.labels_at(side, own.select(pl.when("label").then("row")).to_series())
        for side, own in enumerate(failures)
    ]

    def within(scene: str, conditions: Sequence[Condition] = ()) -> list[pl.Series]:
        inside = [(own["scene"] == scene) | (scene == ALL) for own in failures]
        if not conditions:
            return inside
        chosen = pl.any_horizontal(meets(one, sides) for one in conditions)
        return [rows & table.select(chosen).to_series() for rows, table in zip(inside, labels, strict=True)]

    for at, row in enumerate(found.slices):
        if (row.simulator, row.model) == key:
            name = f"objects with {reasons.condition(row.condition)}"
            inside = within(row.scene, [row.condition])
            yield Topic(("explanation.slices", at), f"Slice: {name}", inside, f"{name}, as labelled")
    bases = {one.scene: one for one in found.bases if (one.simulator, one.model) == key}
    paired = comparison.scenes[0].paired
    causes = [(at, one) for at, one in enumerate(findings.causes) if (one.simulator, one.model) == key]
    largest = sorted(
        causes, key=lambda one: (one[1].scene != ALL, not one[1].flagged, -abs(one[1].amount or 0))
    )
    scenes = list(dict.fromkeys(cause.scene for _, cause in largest))[:_MAX_SCENES]
    for at, cause in causes:
        if cause.scene not in scenes or cause.cannot_tell:
            continue
        subject, basis = "all scenes" if cause.scene == ALL else cause.scene, bases[cause.scene]
        title, conditions = f"Cause: {cause.cause} in {subject}", list[Condition]()
        # Without pairs, an object that a side does not label shows only as a false positive there.
        shown: pl.Expr | None = _LABELLED_ONCE if paired else ~pl.col("label")
        if cause.cause != "labels":
            shown = ~_LABELLED_ONCE if paired else None
        if cause.cause == "content":
            conditions = [*basis.uncovered, *filter(None, [basis.shift])]
        if conditions:
            subject = f"objects with {' or '.join(map(reasons.condition, conditions))} in {subject}"
            shown = None
        yield Topic(("causes", at), title, within(cause.scene, conditions), subject, shown)
