"""The misses and false positives behind each slice and each cause."""

from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from simgap.core.cases import Topic
from simgap.core.comparison import Comparison
from simgap.core.scenes import ALL
from simgap.tasks.detection.explain.content import Condition, is_of_labels, meets
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.findings import DetectionFindings
from simgap.tasks.detection.report import reasons

# On paired frames: only one side has a label there.
_LABELLED_ONCE = pl.col("label") != pl.col("other_label").fill_null(False)


def topics(
    comparison: Comparison, findings: DetectionFindings, failures: Sequence[pl.DataFrame]
) -> Iterator[Topic]:
    """The slices, and then the causes of all scenes together and the largest ones of single scenes."""
    key, found = (comparison.simulator, comparison.model), findings.explanation
    if not findings.causes:
        return
    slices = [(at, row) for at, row in enumerate(found.slices) if (row.simulator, row.model) == key]
    causes = [(at, row) for at, row in enumerate(findings.causes) if (row.simulator, row.model) == key]
    content = {
        basis.scene: [one for one in (*basis.uncovered, basis.shift) if one and is_of_labels(one)]
        for basis in found.bases
        if (basis.simulator, basis.model) == key
    }
    sides, named = LabelPair.of(comparison), chain((row.condition for _, row in slices), *content.values())
    columns = {name for one in named for name in meets(one, sides).meta.root_names()}
    # The label of each failure, and nulls for a false positive.
    labels = [
        sides.labels_at(side, own.select(pl.when("label").then("row")).to_series(), columns)
        for side, own in enumerate(failures)
    ]

    def within(scene: str, conditions: Sequence[Condition] = ()) -> list[pl.Series]:
        inside = [(own["scene"] == scene) | (scene == ALL) for own in failures]
        if not conditions:
            return inside
        chosen = pl.any_horizontal(meets(one, sides) for one in conditions)
        return [rows & table.select(chosen).to_series() for rows, table in zip(inside, labels, strict=True)]

    for at, row in slices:
        name = f"objects with {reasons.condition(row.condition)}"
        inside = within(row.scene, [row.condition])
        yield Topic(("explanation.slices", at), f"Slice: {name}", inside, f"{name}, as labelled")
    paired = comparison.frames[0].paired
    causes.sort(key=lambda one: (one[1].scene != ALL, not one[1].flagged, -abs(one[1].amount or 0)))
    for at, cause in (one for one in causes if not one[1].cannot_tell):
        subject = "all scenes" if cause.scene == ALL else cause.scene
        title = f"Cause: {cause.cause} in {subject}"
        conditions = content[cause.scene] if cause.cause == "content" else []
        # Without pairs, an object that a side does not label shows only as a false positive there.
        shown: pl.Expr | None = _LABELLED_ONCE if paired else ~pl.col("label")
        if cause.cause != "labels":
            shown = ~_LABELLED_ONCE if paired else None
        if conditions:
            subject = f"objects with {' or '.join(map(reasons.condition, conditions))} in {subject}"
            shown = None
        yield Topic(("causes", at), title, within(cause.scene, conditions), subject, shown)
