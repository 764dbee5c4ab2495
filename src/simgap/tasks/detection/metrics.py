"""Detection metrics, each as a value and every frame's influence on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simgap.core.metric import Metric
from simgap.core.scored import Part
from simgap.stats.measure import Measure, Support
from simgap.tasks.detection import kernels
from simgap.tasks.detection.kernels import RECALLS
from simgap.threads import cached


def ones(count: int) -> np.ndarray:
    """Weights that take no memory, and cannot be written to."""
    return np.broadcast_to(1.0, count)


def _compact(weight: np.ndarray) -> np.ndarray:
    """As the kernels take it."""
    return weight if weight.strides[0] else weight[:1].copy()


def _at(weight: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return weight[rows] if weight.strides[0] else weight[: len(rows)]


def ranges(starts: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The positions that make up these groups, one group after the other."""
    sizes = starts[groups + 1] - starts[groups]
    return np.arange(sizes.sum()) + np.repeat(starts[groups] - (np.cumsum(sizes) - sizes), sizes)


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where each group begins, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int32)
    sizes.cumsum(out=starts[1:])
    return starts


class Counts(NamedTuple):
    """Summed weights, for each frame or for each class."""

    objects: np.ndarray
    false_positives: np.ndarray
    hits: np.ndarray


@dataclass(frozen=True)
class Selection(Part):
    """Some frames' predictions, by class and falling score, and their objects, by frame.

    `row` and `object_row` point into the match table, and frames count within the selection. Positions are
    int32 and classes int16, which saves memory and keeps the kernels to one signature.
    """

    frame_weight: np.ndarray
    outcomes: np.ndarray
    row: np.ndarray
    frame: np.ndarray
    weight: np.ndarray
    class_starts: np.ndarray
    object_row: np.ndarray
    object_class_id: np.ndarray
    object_weight: np.ndarray
    object_starts: np.ndarray
    # For each row of the labels, a number that the boxes of one object share. None where nothing says.
    identities: np.ndarray | None = None

    @property
    def class_count(self) -> int:
        return len(self.class_starts) - 1

    @property
    def class_id(self) -> np.ndarray:
        return np.repeat(np.arange(self.class_count, dtype=np.int16), self.predictions_by_class)

    @property
    def predictions_by_class(self) -> np.ndarray:
        return self.class_starts[1:] - self.class_starts[:-1]

    @cached
    def object_frame(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.object_starts))

    @cached
    def outcome(self) -> np.ndarray:
        """As the counts see it, for which a prediction under the score threshold is ignored."""
        return self.outcomes[-1][self.row]

    def class_rows(self, class_id: int) -> slice:
        return slice(self.class_starts[class_id], self.class_starts[class_id + 1])

    def _objects_at(self, kept: np.ndarray, starts: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "object_row": self.object_row[kept],
            "object_class_id": self.object_class_id[kept],
            "object_weight": _at(self.object_weight, kept),
            "object_starts": starts,
        }

    @cached
    def _by_frame(self) -> tuple[np.ndarray, np.ndarray]:
        return kernels.group(self.frame, len(self))

    def take(self, frames: np.ndarray) -> "Selection":
        if len(frames) == len(self) and (np.diff(frames) == 1).all():
            return self
        order, starts = self._by_frame
        # Each prediction's position carries its new frame through the sort.
        keys = order[ranges(starts, frames)].astype(np.int64) << 32
        keys |= np.repeat(np.arange(len(frames)), starts[frames + 1] - starts[frames])
        keys.sort()
        kept, objects = keys >> 32, self.object_starts[frames + 1] - self.object_starts[frames]
        return replace(
            self,
            frame_weight=self.frame_weight[frames],
            row=self.row[kept],
            frame=keys.astype(np.int32),
            weight=_at(self.weight, kept),
            class_starts=kept.searchsorted(self.class_starts).astype(np.int32),
            **self._objects_at(ranges(self.object_starts, frames), starts_of(objects)),
        )

    def of_classes(self, chosen: np.ndarray) -> "Selection":
        """Only the classes that are true in `chosen`."""
        if chosen.all():
            return self
        if len(classes := np.flatnonzero(chosen)) == 1:
            # A slice copies nothing.
            rows, objects = self.class_rows(classes[0]), self.object_class_id == int(classes[0])
            row, frame, weight = self.row[rows], self.frame[rows], self.weight[rows]
        else:
            kept, objects = ranges(self.class_starts, classes), chosen[self.object_class_id]
            row, frame, weight = self.row[kept], self.frame[kept], _at(self.weight, kept)
        kept = np.flatnonzero(objects)
        return replace(
            self,
            row=row,
            frame=frame,
            weight=weight,
            class_starts=starts_of(self.predictions_by_class * chosen),
            **self._objects_at(kept, kept.searchsorted(self.object_starts).astype(np.int32)),
        )

    def weighted(self, frame_weight: np.ndarray) -> "Selection":
        factors = np.asarray(frame_weight, float)
        weight, object_weight = factors[self.frame], np.repeat(factors, np.diff(self.object_starts))
        weight *= self.weight
        object_weight *= self.object_weight
        return replace(
            self, frame_weight=self.frame_weight * factors, weight=weight, object_weight=object_weight
        )

    def with_objects_as_frames(
        self, frame: np.ndarray, weight: np.ndarray, object_weight: np.ndarray, frame_weight: np.ndarray
    ) -> "Selection":
        """Object i is alone in frame i, and further frames have none. A measure then has its influence."""
        starts = np.minimum(np.arange(len(frame_weight) + 1, dtype=np.int32), len(self.object_row))
        weights = {"weight": weight, "object_weight": object_weight, "frame_weight": frame_weight}
        return replace(self, frame=frame, object_starts=starts, **weights)

    def shared_classes(self, other: "Selection") -> np.ndarray:
        """Those that a mean over classes keeps. All, if a side has no objects at all."""
        own, others = self.objects_by_class > 0, other.objects_by_class > 0
        return own & others if own.any() and others.any() else np.ones(self.class_count, bool)

    def alike(self, other: "Selection", metric: Metric) -> tuple["Selection", "Selection"]:
        """For a mean over classes, both with only the classes that both have."""
        if not metric.over_classes:
            return self, other
        shared = self.shared_classes(other)
        real, sim = (
            side.of_classes(shared | ((side.objects_by_class == 0) & (side.predictions_by_class == 0)))
            for side in (self, other)
        )
        return real, sim

    def unshared_classes(self, other: "Selection") -> np.ndarray:
        return np.flatnonzero((self.objects_by_class > 0) != (other.objects_by_class > 0))

    def exposure(self, metric: Metric) -> np.ndarray:
        return self.objects if metric.over_classes else super().exposure(metric)

    def columns(self) -> dict[str, np.ndarray]:
        counts = {"objects": self.objects, "hits": self.hits, "false_positives": self.false_positives}
        counts["misses"] = self.objects - self.hits
        scores = dict(zip(("frame_ap", "frame_precision"), self.frame_scores[0], strict=True))
        return scores | {name: np.rint(self.unweighted(one)).astype(np.int32) for name, one in counts.items()}

    def unweighted(self, counts: np.ndarray) -> np.ndarray:
        return np.divide(counts, self.frame_weight, out=np.zeros(len(self)), where=self.frame_weight > 0)

    def object_totals(self, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the objects' weights times their class's factor: by frame, and by class."""
        weight = _compact(self.object_weight)
        return kernels.object_totals(self.object_class_id, weight, self.object_starts, factors)

    @cached
    def _objects(self) -> tuple[np.ndarray, np.ndarray]:
        return self.object_totals(np.ones(self.class_count))

    def _outcome_totals(self, frames: int) -> tuple[np.ndarray, np.ndarray]:
        return kernels.outcome_totals(
            self.outcome, _compact(self.weight), self.frame, self.class_starts, frames
        )

    @cached
    def frame_counts(self) -> Counts:
        return Counts(self.objects, *self._outcome_totals(len(self))[0])

    @cached
    def class_counts(self) -> Counts:
        return Counts(self.objects_by_class, *self._outcome_totals(0)[1])

    @property
    def objects(self) -> np.ndarray:
        return self._objects[0]

    @property
    def objects_by_class(self) -> np.ndarray:
        return self._objects[1]

    @property
    def hits(self) -> np.ndarray:
        return self.frame_counts.hits

    @property
    def false_positives(self) -> np.ndarray:
        return self.frame_counts.false_positives

    def _squared_sizes(self, weight: np.ndarray) -> np.ndarray:
        ids = self.object_row if self.identities is None else self.identities[self.object_row]
        return kernels.squared_sizes(ids, self.object_class_id, _compact(weight), self.class_count)

    @cached
    def independent_objects(self) -> np.ndarray:
        """For each class, Kish's effective number of objects, where each weighs as much as its boxes."""
        return self.objects_by_class**2 / np.maximum(self._squared_sizes(self.object_weight), 1e-300)

    def effective_objects(self, weight: np.ndarray) -> float:
        """The same for all classes together, under these weights."""
        return float(weight.sum() ** 2 / max(self._squared_sizes(weight).sum(), 1e-300))

    def pooled(self, measure: Measure, *, by_frame: bool = False) -> Measure:
        """With the support of all classes together. `by_frame` is for a mean over frames."""
        weight, whole = self.object_weight, self.objects.sum()
        if not whole:
            return measure
        if by_frame:
            each = self.frame_weight / np.maximum(self.objects, 1e-300)
            weight = weight * np.repeat(each, np.diff(self.object_starts))
        # Precision rests on the predictions, which may be of only a few of the objects.
        share = 1 if by_frame else min(measure.exposure.sum() / whole, 1)
        count = share * self.effective_objects(weight)
        return replace(measure, support=Support(np.array([count]), self.identities is not None))

    def class_aps(self, level: int) -> np.ndarray:
        """NaN for a class without objects."""
        return self._coco_aps(level, np.empty(0))

    def _coco_aps(self, level: int, curve: np.ndarray) -> np.ndarray:
        ranked = self.outcomes[level], self.row, _compact(self.weight), self.class_starts
        return kernels.class_aps(*ranked, self.objects_by_class, curve)

    def precision_curve(self) -> list[float]:
        """The best precision at or past each of the 101 recalls, averaged over classes. Its mean is `ap`."""
        curve, classes = np.zeros(len(RECALLS)), np.count_nonzero(self.objects_by_class)
        self._coco_aps(0, curve)
        return (curve / classes).tolist() if classes else []

    def add_influence(self, level: int, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Adds what each frame's predictions do to the sum of the classes' AP.

        Gives each class's AP without its steps, and how far that falls with each further object.
        """
        ranked = self.outcomes[level][self.row], _compact(self.weight), self.frame, self.class_starts
        areas = kernels.add_influence(*ranked, self.objects_by_class, influence)
        return areas, areas / np.maximum(self.objects_by_class, 1e-300)

    def mean_aps(self, levels: range) -> np.ndarray:
        """Each class's, over these levels of IoU."""
        if levels not in self._mean_aps:
            self._mean_aps[levels] = sum(map(self.class_aps, levels), np.zeros(self.class_count)) / len(
                levels
            )
        return self._mean_aps[levels]

    @cached
    def _mean_aps(self) -> dict[range, np.ndarray]:
        return {}

    @cached
    def frame_scores(self) -> tuple[np.ndarray, np.ndarray]:
        """A row for AP and one for precision: by frame, and by class. NaN where there is nothing to score."""
        order, starts = kernels.group(self.frame, len(self))
        row = self.row[order]
        boxes = self.outcomes[0][row], self.outcomes[-1][row], _compact(_at(self.weight, order))
        objects = _compact(self.object_weight), self.object_class_id, self.object_starts
        return kernels.frame_scores(
            *boxes, self.class_id[order], starts, *objects, self.frame_weight, self.class_count
        )


def mean_of_known(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.sum()) / len(known) if len(known) else math.nan


def _average_precision(part: Selection, levels: range) -> Measure:
    influence, held = np.zeros(len(part)), part.objects_by_class > 0
    if not held.any():
        return Measure(np.nan, influence, part.objects)
    areas, falls = np.sum([part.add_influence(level, influence) for level in levels], axis=0)
    influence -= part.object_totals(falls)[0]
    class_ap = part.mean_aps(levels)[held]
    value, terms = mean_of_known(class_ap), len(levels) * len(class_ap)
    influence /= terms
    support = Support(part.independent_objects[held], part.identities is not None, class_ap)
    return Measure(value, influence, part.objects, areas.sum() / terms - value, support)


def average_precision(name: str, title: str, levels: range) -> Metric:
    """The mean over these levels of IoU, and over the classes that have objects."""
    return Metric(
        name,
        title,
        partial(_average_precision, levels=levels),
        stand_in=FRAME_AP,
        by_class=lambda part: (mean_of_known(part.mean_aps(levels)), part.mean_aps(levels)),
        over_classes=True,
        ranks_predictions=True,
    )


def _mean_over_frames(name: str, title: str, row: int) -> Metric:
    def mean(part: Selection) -> Measure:
        return Measure.mean(part.frame_scores[0][row], part.frame_weight)

    return Metric(
        name,
        title,
        lambda part: part.pooled(mean(part), by_frame=True),
        lambda part: part.frame_scores[0][row],
        by_class=lambda part: (mean(part).value, part.frame_scores[1][row]),
    )


def _ratio(name: str, title: str, terms: Callable[[Counts], tuple[np.ndarray, np.ndarray]]) -> Metric:
    def by_class(part: Selection) -> tuple[float, np.ndarray]:
        above, below = terms(part.class_counts)
        with np.errstate(invalid="ignore"):
            return float(above.sum() / below.sum()), above / below

    def measure(part: Selection) -> Measure:
        return part.pooled(Measure.ratio(*terms(part.frame_counts)))

    return Metric(name, title, measure, stand_in=FRAME_AP, by_class=by_class)


def _false_positives_by_class(part: Selection) -> tuple[float, np.ndarray]:
    rates = part.class_counts.false_positives / part.frame_weight.sum()
    return float(rates.sum()), rates


FRAME_AP = replace(_mean_over_frames("frame-ap", "frame AP", 0), ranks_predictions=True)
FRAME_PRECISION = _mean_over_frames("frame-precision", "frame precision", 1)
AP = average_precision("ap", "AP", range(1))
MAP = average_precision("map", "mAP", range(1, 11))
PRECISION = _ratio("precision", "precision", lambda of: (of.hits, of.hits + of.false_positives))
RECALL = _ratio("recall", "recall", lambda of: (of.hits, of.objects))
F1 = _ratio("f1", "F1", lambda of: (2 * of.hits, of.hits + of.false_positives + of.objects))
FALSE_POSITIVES = Metric(
    "false-positives-per-frame",
    "false positives per frame",
    lambda part: Measure.ratio(part.false_positives, part.frame_weight),
    lambda part: part.unweighted(part.false_positives),
    by_class=_false_positives_by_class,
    higher_is_better=False,
    bounds=(0, math.inf),
)
METRICS = {
    metric.name: metric
    for metric in (AP, MAP, PRECISION, RECALL, F1, FRAME_AP, FRAME_PRECISION, FALSE_POSITIVES)
}
