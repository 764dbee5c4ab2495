"""The scores behind a gap: every metric and count, the curves, and what objects were taken for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simgap.core.comparison import REAL, Comparison, Number, Row, Scene, for_scenes, percentiles
from simgap.core.gaps import GapRow, gaps
from simgap.tasks.detection.confusion import confusion
from simgap.tasks.detection.kernels import FALSE, HIT, REGION
from simgap.tasks.detection.matching import match
from simgap.tasks.detection.metrics import AP, RECALL, Selection, mean_of_known, ones


class ScoreRow(Row, frozen=True):
    domain: str
    # None for all classes together.
    kind: str | None
    frames: int
    objects: int
    predictions: int
    hits: int
    false_positives: int
    misses: int
    metrics: dict[str, Number]


class ShapeRow(Row, frozen=True):
    """What the charts need of one domain."""

    domain: str
    # The 5th, 25th, 50th, 75th and 95th percentile of the per-frame score.
    percentiles: list[float]
    precision_at_recall: list[float]


class ConfusionRow(Row, frozen=True):
    domain: str
    labelled: str | None
    predicted: str | None
    count: int


def gaps_without_regions(comparison: Comparison) -> Iterator[GapRow]:
    """Where only one side has ignore regions."""
    sides = comparison.real, comparison.sim
    regions = [((side.labels["class_id"] != -1) & (side.labels["role"] == REGION)).any() for side in sides]
    if sum(regions) == 1:
        real, sim = (
            match(side.dataset, side.model, side.classes, replace(side.options, ignore_regions=False))
            if has
            else side
            for side, has in zip(sides, regions, strict=True)
        )
        yield from gaps(replace(comparison, real=real, sim=sim))


def _counts(part: Selection, weak: np.ndarray) -> np.ndarray:
    """Unweighted, for each class: its objects, predictions, hits and false positives."""
    masks = ~weak[part.row], part.outcome == HIT, part.outcome == FALSE
    classes = list(map(part.class_rows, range(part.class_count)))
    found = [[np.count_nonzero(mask[rows]) for rows in classes] for mask in masks]
    plain = replace(part, object_weight=ones(len(part.object_row))) if part.object_weight.strides[0] else part
    return np.array([plain.objects_by_class, *found], int).T


def scores(comparison: Comparison) -> list[ScoreRow]:
    names, metrics = list(comparison.real.classes), comparison.real.metrics
    weak = [side.predictions["weak"].to_numpy() for side in (comparison.real, comparison.sim)]

    def rows(scene: Scene[Selection]) -> Iterator[ScoreRow]:
        shared = scene.real.shared_classes(scene.sim)
        for side, (domain, part) in enumerate(scene.sides):
            mixed, counts = scene.alike(RECALL)[side], _counts(part, weak[side])
            values = {}
            for name, metric in metrics.items():
                pooled, by_class = metric.by_class(mixed)
                values[name] = [
                    mean_of_known(by_class[shared]) if metric.over_classes else pooled,
                    *by_class.tolist(),
                ]
            table = [counts.sum(0).tolist(), *counts.tolist()]
            present = np.flatnonzero(counts[:, 0] + part.predictions_by_class) + 1
            for at in (0, *present) if len(names) > 1 else (0,):
                objects, predictions, hits, false = table[at]
                kind, found = names[at - 1] if at else None, {name: one[at] for name, one in values.items()}
                yield ScoreRow(
                    *scene.key,
                    domain,
                    kind,
                    len(part),
                    objects,
                    predictions,
                    hits,
                    false,
                    objects - hits,
                    found,
                )

    return for_scenes(rows, comparison.scenes)


def shapes(comparison: Comparison) -> list[ShapeRow]:
    def rows(scene: Scene[Selection]) -> Iterator[ShapeRow]:
        for (domain, part), alike in zip(scene.sides, scene.alike(AP), strict=True):
            values, curve = part.frame_values(scene.metric.frame_metric), alike.precision_curve()
            yield ShapeRow(*scene.key, domain, percentiles(values), np.round(curve, 4).tolist())

    return for_scenes(rows, comparison.scenes)


def confusions(comparison: Comparison) -> Iterator[ConfusionRow]:
    for scene in comparison.scenes[:1]:
        for domain, matches, frames in (
            (REAL, comparison.real, scene.frames.real),
            (comparison.simulator, comparison.sim, scene.frames.sim),
        ):
            yield from (
                ConfusionRow(*scene.key, domain, *row) for row in confusion(matches, frames).iter_rows()
            )
