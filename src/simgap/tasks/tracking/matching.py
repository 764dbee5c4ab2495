"""The boxes that count, and which of them are hits, misses, false positives and identity switches."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, Dataset
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options
from simgap.core.scored import ObjectFilter
from simgap.io.text import refuse
from simgap.tasks.detection.attributes import attributes
from simgap.tasks.detection.classes import class_index
from simgap.tasks.detection.kernels import COUNTED, EVERY_CLASS, FALSE, HIT, IGNORED, REGION, SPARE
from simgap.tasks.detection.label_rules import ruled_tables
from simgap.tasks.detection.matching import COUNTS, SHORT_SIDE, Matches, label_roles
from simgap.tasks.detection.metrics import ranges
from simgap.tasks.detection.min_size import min_sizes
from simgap.tasks.detection.overlaps import corners, frame_starts
from simgap.tasks.tracking import assignment
from simgap.tasks.tracking.assignment import EPSILON, Pairs
from simgap.tasks.tracking.metrics import METRICS, Boxes
from simgap.tasks.tracking.reading import refuse_repeated_tracks

SWITCH = "identity switch"
# The classes of KITTI's tracking benchmark, each with the one that may be taken for it.
KITTI_CLASSES = {"car": "van", "pedestrian": "person_sitting"}
_KITTI_MIN_HEIGHT = 25
# A box that matches nothing is passed over if more than this share of it lies in an ignore region.
_IN_REGION = 0.5
# The time that motrics takes grows with the cube of the tracks. So it gets this many sets of them at once,
# none of which overlaps another, and that changes no count.
_BATCH = 200
_OWN, _COUNTED = pl.col("class_id") >= 0, pl.col("outcome") != IGNORED


@dataclass(frozen=True)
class Tracks(Matches):
    """Labels also have the `predicted_track` that hit them and, at a switch, the `previous_track`."""

    # What motrics has counted so far. Scenes, classes and filters mostly ask for the same sequences.
    totals: dict[bytes, np.ndarray] = field(default_factory=dict)

    @property
    def metric(self) -> Metric:
        return METRICS[self.options.metric]

    @cached_property
    def _rows(self) -> pl.DataFrame:
        shared = "index", "row", "sequence", "class_id", *CORNERS, "_identity", "_component"
        labels = self.labels.with_row_index("row").filter(COUNTS)
        labels = labels.select(*shared, pl.col("_history").struct.unnest(), is_label=True)
        boxes = self.predictions.with_row_index("row", len(self.labels)).filter(_OWN, _COUNTED)
        boxes = boxes.select(
            *shared, is_label=False, wrong=pl.col("outcome") == FALSE, switch=False, waiting=False
        )
        rows = pl.concat([labels, boxes], how="diagonal").fill_null(0).sort("index", maintain_order=True)
        rows = rows.with_columns(batch=pl.col("_component").is_first_distinct().cum_sum() // _BATCH)
        rows = rows.with_columns(pl.col("batch").first().over("_component"))
        group = pl.col("row").first().over("sequence", "class_id", "batch")
        return rows.with_columns(group=group).rename({"_identity": "identity"})

    @cached_property
    def _starts(self) -> np.ndarray:
        return frame_starts(self._rows, len(self.dataset.frames))

    def select(self, frames: np.ndarray) -> Boxes:  # type: ignore[override]
        rows, counts = ranges(self._starts, frames), self._starts[frames + 1] - self._starts[frames]
        table = self._rows[rows].with_columns(index=np.repeat(np.arange(len(frames)), counts))
        return Boxes(np.ones(len(frames)), table, self.options.iou, self.totals)

    select_for_interval = select  # type: ignore[assignment]

    def of_objects(self, chosen: ObjectFilter) -> Self:
        """Nothing is matched anew, so that a track keeps its past when it enters the filter."""
        inside = chosen.keeps_labels(attributes(self.labels.lazy(), self))
        # A prediction goes with the object that it hit, and a false one by what it says of itself.
        kept = inside.gather(self.predictions["label"])
        kept = kept.fill_null(chosen.keeps_predictions(attributes(self.predictions.lazy(), self)))
        role = pl.when(~inside & (self.labels["role"] == COUNTED)).then(SPARE).otherwise("role")
        outcome = pl.when(kept).then("outcome").otherwise(IGNORED)
        return replace(
            self,
            labels=self.labels.with_columns(role=role),
            predictions=self.predictions.with_columns(outcome=outcome),
        )

    def behaviour(self) -> dict[str, np.ndarray]:
        return {}

    def table(self, start: int = 0, stop: int = 2**31) -> pl.DataFrame:
        _, label, prediction = self.table_rows(start, stop)
        table = (
            super()
            .table(start, stop)
            .with_columns(
                predicted_track=self.predictions["track"].gather(prediction),
                previous_track=self.labels["previous_track"].gather(label.set(prediction.is_null(), None)),
            )
        )
        switch = pl.when(pl.col("previous_track").is_not_null()).then(pl.lit(SWITCH))
        return table.with_columns(outcome=switch.otherwise("outcome"))


def roles(dataset: Dataset, classes: ClassMap, options: Options) -> pl.DataFrame:
    """The labels with their `class_id` and `role`, under KITTI's rules if those are asked for."""
    labels = label_roles(dataset, classes, options)
    if not options.protocol:
        return labels
    names = {name: at for at, members in enumerate(classes.values()) for name in members}
    near = {like: names[name] for name, like in KITTI_CLASSES.items() if name in names and like not in names}
    taken = pl.col("class").replace_strict(near, default=None, return_dtype=pl.Int32)
    # KITTI's last grade of occlusion is read as unknown.
    unknown = pl.col("occlusion").is_null() & (pl.col("occlusion").count() > 0)
    spare = (taken.is_not_null() | unknown | (pl.col("truncation") > 0)) & (pl.col("role") == COUNTED)
    return labels.with_columns(
        class_id=pl.coalesce(taken, "class_id"), role=pl.when(spare).then(SPARE).otherwise("role")
    )


def _tables(
    dataset: Dataset, model: str, classes: ClassMap, options: Options
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Labels and predictions, each with a number for its track as `_identity`."""
    boxes, file = dataset.predictions.filter(model=model), pl.lit(f"{model} on {dataset.name}")
    if options.confidence is not None:
        problem = "--confidence needs scores, and a prediction has none"
        refuse(boxes.with_columns(file=file), pl.col("score").is_null(), problem, "Drop --confidence.")
        boxes = boxes.filter(pl.col("score") >= options.confidence)
    # Where nothing is labelled, a box must not count against the rest of its track.
    boxes = boxes.filter(dataset.frames["labelled"].gather(boxes["index"]))
    small = SHORT_SIDE < min_sizes(dataset, boxes, options)
    if options.protocol:
        small |= pl.col("bottom") - pl.col("top") <= _KITTI_MIN_HEIGHT
    boxes = boxes.with_columns(
        class_id=class_index(classes), excused=small | pl.col("class").is_in(options.neutral), weak=False
    )
    labels, boxes = ruled_tables(roles(dataset, classes, options), boxes, options)
    counted = labels.filter(COUNTS).with_columns(file=pl.lit(str(dataset.path or dataset.name)))
    remedy = "Give each labelled object its id as `track`, or leave its class out of --classes."
    refuse(counted, pl.col("track").is_null(), "a labelled {class} has no track", remedy)
    if any(len(members) > 1 for members in classes.values()):
        refuse_repeated_tracks(counted, "class_id")
        refuse_repeated_tracks(boxes.filter(_OWN).with_columns(file=file), "class_id")
    first = pl.col("_identity").first().over("sequence", "track", "class_id")
    labels, boxes = (
        one.with_row_index("_identity").with_columns(first.cast(pl.Int64)) for one in (labels, boxes)
    )
    return labels, boxes


def _pairs(labels: pl.DataFrame, boxes: pl.DataFrame, frames: int, iou: float) -> tuple[Pairs, np.ndarray]:
    """The overlaps of the labels and boxes that count, and a mask of those boxes."""
    role, frame = labels["role"].to_numpy(), boxes["index"].to_numpy().astype(np.int64)
    label_class, box_class = labels["class_id"].to_numpy(), boxes["class_id"].to_numpy()
    given = corners(labels), role == REGION, frame_starts(labels, frames), corners(boxes), frame
    label, box, overlap = assignment.overlaps(*given)
    alike = (label_class[label] == box_class[box]) | (label_class[label] == EVERY_CLASS)
    pairs = Pairs(frame[box], label, box, overlap).take(alike & (box_class[box] >= 0))
    regions, pairs = pairs.take(role[pairs.label] == REGION), pairs.take(role[pairs.label] != REGION)
    kept = ~boxes["excused"].to_numpy() & (box_class >= 0)
    kept[regions.box[regions.iou > _IN_REGION + EPSILON]] = False
    for matched in map(assignment.best_pairs, _by_class(pairs, box_class, iou).values()):
        kept[matched.box] = role[matched.label] == COUNTED
    return pairs.take(kept[pairs.box] & (role[pairs.label] == COUNTED)), kept


def _by_class(pairs: Pairs, box_class: np.ndarray, iou: float) -> dict[int, Pairs]:
    pairs = pairs.take(pairs.iou >= iou - EPSILON)
    own = box_class[pairs.box]
    return {at: pairs.take(own == at) for at in np.flatnonzero(np.bincount(own)).tolist()}


def _with_history(labels: pl.DataFrame, boxes: pl.DataFrame) -> pl.DataFrame:
    """With what the rest of its track says of each label. `_history` has the columns that `Boxes` needs."""
    length = _COUNTED.sum().over("_identity")
    boxes = boxes.select(found="track", partner="_identity", overlap="iou", partner_length=length)
    rows = labels.select("_identity", track_length=COUNTS.sum().over("_identity"))
    rows = rows.hstack(boxes.select(pl.all().gather(labels["prediction"])))
    found, earlier, shared, hit = (
        *map(pl.col, ("found", "earlier", "shared")),
        pl.col("partner").is_not_null(),
    )
    rows = rows.with_columns(
        earlier=found.forward_fill().shift().over("_identity"),
        shared=pl.when(hit).then(pl.len().over("_identity", "partner")),
    )
    history = pl.struct(
        "overlap",
        "track_length",
        wrong=~hit,
        switch=found.ne(earlier).fill_null(False),
        waiting=~hit & earlier.is_null(),
        association=shared / (pl.col("track_length") + pl.col("partner_length") - shared),
        purity=shared / pl.max_horizontal(hit.sum().over(name) for name in ("_identity", "partner")),
    )
    previous = pl.when(found != earlier).then(earlier)
    return labels.with_columns(rows.select(predicted_track=found, previous_track=previous, _history=history))


def match(dataset: Dataset, model: str, classes: ClassMap, options: Options) -> Tracks:
    (labels, boxes), frames = _tables(dataset, model, classes, options), len(dataset.frames)
    pairs, kept = _pairs(labels, boxes, frames, options.iou)
    counted = labels.filter(COUNTS), boxes.filter(kept)
    tracks = labels["_identity"].to_numpy(), boxes["_identity"].to_numpy()
    hit_by, hit, overlap = np.full(len(labels), -1), np.full(len(boxes), -1), np.full(len(boxes), np.nan)
    for at, own in _by_class(pairs, boxes["class_id"].to_numpy(), options.iou).items():
        held = [np.bincount(one.filter(class_id=at)["index"], minlength=frames) > 0 for one in counted]
        found = assignment.clear(own, tracks, np.cumsum(held[0] & held[1]))
        hit_by[found.label], hit[found.box], overlap[found.box] = found.box, found.label, found.iou
    outcome = np.where(kept, np.where(hit >= 0, HIT, FALSE), IGNORED).astype(np.int8)
    boxes = boxes.with_columns(
        outcome=outcome, label=pl.Series(hit).replace(-1, None), iou=pl.Series(overlap, nan_to_null=True)
    )
    labels = _with_history(labels.with_columns(prediction=pl.Series(hit_by).replace(-1, None)), boxes)
    components = assignment.components(pairs, tracks)
    labels, boxes = (
        labels.with_columns(_component=components[0]),
        boxes.with_columns(_component=components[1]),
    )
    scored = np.flatnonzero(boxes["class_id"] >= 0)
    return Tracks(dataset, model, options, classes, labels, boxes, outcome[None], scored)
