"""Boxes are matched once, here. Every score, count and picture comes from the result."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self, TypeVar

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, DONT_CARE, Dataset
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options
from simgap.core.scored import ObjectFilter, Scored
from simgap.core.task import task_of
from simgap.data.scenes import frame_copies
from simgap.tasks.detection import coincidence, kernels, protocols
from simgap.tasks.detection.attributes import attributes, narrowed
from simgap.tasks.detection.behaviour import detection_error, mean_score
from simgap.tasks.detection.classes import class_index
from simgap.tasks.detection.identities import identities
from simgap.tasks.detection.kernels import (
    COUNTED,
    EVERY_CLASS,
    FALSE,
    HIT,
    IGNORED,
    IOU_2D,
    REGION,
    SPARE,
)
from simgap.tasks.detection.label_rules import ruled_labels, ruled_tables
from simgap.tasks.detection.metrics import MAP, METRICS, Selection, ones
from simgap.tasks.detection.min_size import min_sizes
from simgap.tasks.detection.overlaps import (
    BOXES_AT_ONCE,
    as_int32,
    best_first,
    frame_pieces,
    frame_starts,
    match_boxes,
)
from simgap.threads import cached, in_threads

# After the chosen IoU come COCO's ten, for `map`.
_COCO_LEVELS = np.linspace(0.5, 0.95, 10)
SHORT_SIDE = pl.min_horizontal(pl.col("right") - pl.col("left"), pl.col("bottom") - pl.col("top"))


def _too_small(dataset: Dataset, boxes: pl.DataFrame, options: Options) -> pl.Expr:
    if options.min_size:
        return SHORT_SIDE < min_sizes(dataset, boxes, options)
    return (pl.col("right") < pl.col("left")) | (pl.col("bottom") < pl.col("top"))


def _neutral(options: Options) -> pl.Expr:
    return pl.col("class").is_in(options.neutral) if options.neutral else pl.lit(False)


def _label_key(name: str, classes: ClassMap, options: Options) -> tuple[object, ...]:
    """For `Dataset.memo`, which keeps what all models share."""
    return name, tuple((one, *members) for one, members in classes.items()), options


def label_roles(dataset: Dataset, classes: ClassMap, options: Options) -> pl.DataFrame:
    """The labels, with `class_id` (the scored class's position, or -1) and `role` (whether they count)."""
    if (key := _label_key("roles", classes, options)) not in dataset.memo:
        dataset.memo[key] = _label_roles(dataset, classes, options)
    labels: pl.DataFrame = dataset.memo[key]
    return labels


def _label_roles(dataset: Dataset, classes: ClassMap, options: Options) -> pl.DataFrame:
    boxes, neutral = dataset.boxes if options.ignore_regions else dataset.objects, _neutral(options)
    spare = pl.col("difficult") | neutral | _too_small(dataset, boxes, options)
    labels = boxes.with_columns(
        class_id=pl.when((pl.col("class") == DONT_CARE) | neutral)
        .then(EVERY_CLASS)
        .otherwise(class_index(classes)),
        role=pl.when("ignore").then(pl.lit(REGION, pl.Int8)).when(spare).then(SPARE).otherwise(COUNTED),
    )
    return ruled_labels(protocols.of(options).labels(labels, dataset, classes), dataset, options)


COUNTS = (pl.col("class_id") >= 0) & (pl.col("role") == COUNTED)
# The predictions that are counted and drawn. Only AP also uses the weak ones.
DETECTED = (pl.col("class_id") >= 0) & ~pl.col("weak")


@dataclass(frozen=True)
class Matches(Scored):
    """One model on one data set.

    `labels` have `class_id`, `role` and `prediction` (the row that hit them). `predictions` have `class_id`,
    `outcome`, `label` (the row that they matched) and `iou`. Both keep the boxes of unscored classes.
    In both tables, a prediction that is `weak`, with a score under the threshold, hits nothing.
    """

    labels: pl.DataFrame
    predictions: pl.DataFrame
    # Of all predictions at each of `levels`. The last row is the table's `outcome`.
    outcomes: np.ndarray
    # The rows of scored classes, by class and then by falling score.
    ranked: np.ndarray
    # Whether the labels have the classes and corners that `label_roles` gave them, whatever the model.
    shared_labels: bool = field(default=False, kw_only=True)

    # The columns of a box in `table`.
    shape: ClassVar[tuple[str, ...]] = CORNERS

    @property
    def metric(self) -> Metric:
        return task_of(self.dataset).metric(self.options.metric)

    @property
    def metrics(self) -> dict[str, Metric]:
        """All that this one matching gives."""
        return METRICS

    @staticmethod
    def similarity(options: Options) -> int:
        return IOU_2D

    @staticmethod
    def levels(classes: ClassMap, options: Options) -> np.ndarray:
        """The least similarities of a match, with a row for each class. The first gives the counts."""
        return np.array([[iou, *_COCO_LEVELS] for iou in protocols.of(options).ious(classes, options)])

    @staticmethod
    def order(boxes: pl.DataFrame, options: Options) -> np.ndarray:
        return best_first(boxes)

    def _with_ap(self, whole: Selection) -> Selection:
        """As the kind of selection that sums up AP in the right way."""
        return protocols.of(self.options).selection(whole, self.predictions)

    @cached
    def _whole(self) -> Selection:
        frames = len(self.dataset.frames)
        counted = self.labels.lazy().with_row_index("row").filter(COUNTS).select("row", "index", "class_id")
        objects, ranked = counted.collect(), self.ranked.astype(np.int32, copy=False)
        class_id = as_int32(self.predictions["class_id"])
        whole = Selection(
            frame_weight=np.ones(frames),
            outcomes=self.outcomes,
            row=ranked,
            frame=as_int32(self.predictions["index"])[ranked],
            weight=ones(len(ranked)),
            class_starts=np.array(
                [bisect_left(ranked, at, key=class_id.item) for at in range(len(self.classes) + 1)], np.int32
            ),
            object_row=as_int32(objects["row"]).copy(),
            object_class_id=objects["class_id"].cast(pl.Int16).to_numpy(writable=True),
            object_weight=ones(len(objects)),
            object_starts=frame_starts(objects, frames).astype(np.int32),
        )
        return self._with_ap(whole)

    def select(self, frames: np.ndarray) -> Selection:
        """What the metrics need of these frames, in this order."""
        return self._whole.take(frames)

    def release(self) -> None:
        vars(self).pop("_whole", None)

    @cached
    def copies(self) -> np.ndarray:
        return frame_copies(self.dataset, self.model)

    @cached
    def identities(self) -> np.ndarray:
        """For each label, the row of its object's first box."""
        key = _label_key("identities", self.classes, self.options)
        memo = self.dataset.memo if self.shared_labels else {}
        if key not in memo:
            memo[key] = identities(self.labels, coincidence.label_copies(self.dataset))
        found: np.ndarray = memo[key]
        return found

    def select_for_interval(self, frames: np.ndarray) -> Selection:
        return replace(self.select(frames), identities=self.identities)

    def rematched(self, labels: pl.DataFrame, predictions: pl.DataFrame, *, only_roles: bool = False) -> Self:
        """With the same rows, but other roles, classes or corners. It has mAP only as its own metric."""
        given = self.dataset, self.model, self.classes, self.options
        found = match_tables(*given, labels, predictions, type(self), coco_levels=self.metric is MAP)
        return replace(found, shared_labels=self.shared_labels and only_roles)

    def object_table(self) -> pl.LazyFrame:
        return attributes(self.labels.lazy().filter(COUNTS), self)

    def of_objects(self, chosen: ObjectFilter) -> Self:
        return self.rematched(*narrowed(self.labels, self.predictions, self, chosen), only_roles=True)

    def scored_boxes(self) -> pl.DataFrame:
        """Where the predictions of scored classes are, and how sure."""
        return self.predictions.lazy().filter(DETECTED).select("index", *CORNERS, "score").collect()

    def _rows_of(self, table: pl.DataFrame, start: int, stop: int) -> pl.DataFrame:
        return table[slice(*table["index"].search_sorted(pl.Series([start, stop], dtype=pl.UInt32)))]

    def behaviour(self) -> dict[str, np.ndarray]:
        areas, boxes = self.dataset.sizes.prod(1), len(self.labels) + len(self.predictions)
        missed = COUNTS & pl.col("prediction").is_null()

        def of_piece(ends: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
            index = (pl.col("index") - ends[0]).alias("index")
            labels = self._rows_of(self.labels, *ends).lazy().filter(missed).select(index, *CORNERS).collect()
            found = self._rows_of(self.predictions, *ends).with_columns(index)
            detected = found.lazy().filter(DETECTED).select("index", "score").collect()
            own = areas[slice(*ends)]
            return detection_error(labels, self.labels, found, own), mean_score(detected, len(own))

        found = in_threads(of_piece, frame_pieces(len(areas), boxes, 16 * BOXES_AT_ONCE), boxes)
        return dict(zip(("prediction_error", "confidence"), np.concatenate(found, axis=1), strict=True))

    def table_rows(self, start: int, stop: int) -> pl.DataFrame:
        """For each row of `table`, its frame's `index`, and its row in the predictions and in the labels."""
        labels, found = (
            self._rows_of(boxes, start, stop).with_row_index("row", boxes["index"].search_sorted(start))
            for boxes in (self.labels, self.predictions)
        )
        missed = COUNTS & pl.col("prediction").is_null()
        parts = [
            found.lazy().filter(DETECTED).select("index", pl.col("label").cast(pl.UInt32), prediction="row"),
            labels.lazy().filter(missed).select("index", label="row"),
        ]
        rows = pl.concat(parts, how="diagonal").collect().rechunk()
        # It has two runs that are in order already, which NumPy merges and Polars would sort.
        return rows[np.argsort(rows["index"].to_numpy(), kind="stable")]

    def table(self, start: int = 0, stop: int = 2**31) -> pl.DataFrame:
        """A row for each hit, miss, false positive and ignored prediction in this range of frames."""
        index, label, prediction = self.table_rows(start, stop)
        box = ["class", *self.shape]
        traits = ["track", "occlusion", "truncation", "distance", *self.dataset.own_columns("boxes")]
        own = [name for name in traits if name in self.predictions.columns]
        labels = self.labels.select("class_id", *box, *traits)[label]
        found = self.predictions.select("class_id", "outcome", *box, "score", "iou", *own)[prediction]
        # Without a label, what the prediction says of itself stands in.
        labels = labels.with_columns(
            pl.when(label.is_null()).then(found[name]).otherwise(name).alias(name) for name in own
        )
        classes = pl.Series("class", list(self.classes), pl.String)
        words = {HIT: "hit", FALSE: "false positive", IGNORED: "ignored", None: "miss"}
        return found.select(
            index,
            classes.gather(found["class_id"].fill_null(labels["class_id"])),
            pl.col("outcome").replace_strict(words, return_dtype=pl.String),
            pl.col("class").alias("predicted_class"),
            *self.shape,
            "score",
            "iou",
            *labels.select(pl.col(box).name.prefix("label_"), *traits),
        )


SomeMatches = TypeVar("SomeMatches", bound=Matches)


def match(dataset: Dataset, model: str, classes: ClassMap, options: Options) -> Matches:
    """By the similarity of the data set's task."""
    scored = task_of(dataset).scoring.score(dataset, model, classes, options)
    assert isinstance(scored, Matches)
    return scored


def match_as(
    kind: type[SomeMatches], dataset: Dataset, model: str, classes: ClassMap, options: Options
) -> SomeMatches:
    lowest = options.lowest_score(task_of(dataset).metric(options.metric))
    boxes = dataset.predictions_of(model).filter(pl.col("score") >= lowest)
    boxes = boxes.with_columns(
        class_id=class_index(classes),
        excused=_too_small(dataset, boxes, options) | _neutral(options),
        weak=pl.col("score") < options.score_threshold,
    )
    boxes = protocols.of(options).predictions(boxes, dataset)
    shared = label_roles(dataset, classes, options)
    labels, boxes = ruled_tables(shared, boxes, options)
    matches = match_tables(dataset, model, classes, options, labels, boxes, kind)
    return replace(matches, shared_labels=labels is shared)


def match_tables(
    dataset: Dataset,
    model: str,
    classes: ClassMap,
    options: Options,
    labels: pl.DataFrame,
    boxes: pl.DataFrame,
    kind: type[SomeMatches],
    *,
    coco_levels: bool = True,
) -> SomeMatches:
    """A prediction that is `excused` may hit, but is never a false positive."""
    order, levels = kind.order(boxes, options), kind.levels(classes or {"": []}, options)
    if not coco_levels and kind.similarity(options) == IOU_2D:
        levels = levels[:, :1]
    class_id = as_int32(boxes["class_id"])[order]
    if class_id.min(initial=0) < 0:
        order, class_id = order[class_id >= 0], class_id[class_id >= 0]
    ranked = order[kernels.group(class_id, len(classes))[0]]
    del class_id

    def matched_in(order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return match_boxes(labels, boxes, order, len(dataset.frames), levels, kind.similarity(options))

    outcomes, partner, overlap = protocols.of(options).matched(matched_in, order, boxes)
    if boxes["excused"].any():
        excused = boxes["excused"].to_numpy()
        for level in outcomes:
            level += IGNORED * (excused & (level == FALSE)).view(np.int8)
    # Better scores match first, so leaving out the weak predictions changes nothing for the others.
    outcomes[-1] = np.where(boxes["weak"].to_numpy(), np.int8(IGNORED), outcomes[0])
    # The last place takes what no label does.
    hit_by = np.full(len(labels) + 1, -1, np.int32)
    hit_by[np.where(outcomes[-1] == HIT, partner, -1)] = np.arange(len(boxes), dtype=np.int32)
    matched = pl.col("label") >= 0
    return kind(
        dataset,
        model,
        options,
        classes,
        labels.with_columns(prediction=hit_by[:-1]).with_columns(
            pl.when(pl.col("prediction") >= 0).then("prediction")
        ),
        boxes.with_columns(outcome=outcomes[-1], label=partner, iou=overlap).with_columns(
            pl.when(matched).then(pl.col("label", "iou"))
        ),
        outcomes,
        ranked,
    )
