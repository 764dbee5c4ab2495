"""Boxes on a frame, and the labelled objects as the region that matters."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
import polars as pl

from simgap.core.dataset import Dataset
from simgap.core.examples import SCORED_NAME, Drawing, marks
from simgap.core.metric import Metric
from simgap.core.options import Options
from simgap.core.pictures import Baseline, Pictures, Regions, Table
from simgap.data.regions import from_boxes, from_masks
from simgap.tasks.detection.behaviour import AREA
from simgap.tasks.detection.cases import DetectionCases
from simgap.tasks.detection.kernels import FALSE, HIT, REGION
from simgap.tasks.detection.matching import COUNTS, SHORT_SIDE, Matches
from simgap.tasks.detection.metrics import Selection
from simgap.tasks.detection.paired_outputs import output_differences
from simgap.tasks.detection.translations import DetectionTranslations

_MAX_CLASSES = 20


def class_tables(dataset: Dataset, figures: Mapping[str, pl.Expr], unit: str = "") -> Iterator[Table]:
    """The commonest classes of the labels and of each model, with these figures by their headings."""
    predicted = (
        (f"predicted by {model}", dataset.predictions.filter(model=model)) for model in dataset.models
    )
    for title, boxes in chain([("labelled", dataset.objects)], predicted):
        found = (
            boxes.group_by("class").agg(pl.len(), **figures).sort("len", "class", descending=[True, False])
        )
        rows = [
            (name, f"{count:,}", *(f"{one:.1f}" for one in rest))
            for name, count, *rest in found.head(_MAX_CLASSES).iter_rows()
        ]
        rarer = f"and {len(found) - len(rows)} rarer classes" if len(found) > len(rows) else ""
        yield Table((title, "boxes", *figures), rows, "; ".join(filter(None, [rarer, unit])) or None)


class DetectionPictures(Pictures):
    legend = ("hit", "miss", "false positive", "ignored")
    measure_notes: Mapping[str, str] = {
        "prediction_error": "is the area of misses, false boxes and misfits, as a share of the image.",
        "confidence": "is the mean score of a frame’s detections.",
    }
    control_names = ("the labelled objects’ area",)
    translations = DetectionTranslations()
    cases = DetectionCases()
    output_differences = staticmethod(output_differences)

    def draw(self, scored: Matches, index: int) -> Drawing:
        labels = scored.labels.filter(index=index)
        boxes = scored.predictions.filter(pl.col("class_id") >= 0, index=index)
        hits = marks(boxes.filter(outcome=HIT), "hit")
        misses = marks(labels.filter(COUNTS, pl.col("prediction").is_null()), "miss", pl.col("class"))
        false = marks(
            boxes.filter(outcome=FALSE).sort("score", descending=True), "false positive", SCORED_NAME
        )
        regions = marks(labels.filter(role=REGION), "ignored")
        caption = f"{len(hits)} found, {len(misses)} missed, {len(false)} false"
        return Drawing([*regions, *false, *hits, *misses], caption)

    def regions(
        self, datasets: Sequence[Dataset], names: list[str], rules: Sequence[str | None]
    ) -> Sequence[Regions | None]:
        # Boxes cover more than masks do, so a mix would make a gap.
        masks = [from_masks(data, names) for data in datasets]
        return masks if all(masks) else [from_boxes(data, names) for data in datasets]

    def controls(self, scored: Matches, rows: np.ndarray) -> list[np.ndarray]:
        """The labelled objects' share of each frame. Errors and OC-TSS both grow with it."""
        if not (labelled := scored.dataset.frames["labelled"].to_numpy()).any():
            return []
        index, area = scored.labels.filter(COUNTS).select("index", AREA)
        shares = np.bincount(index.to_numpy(), area.to_numpy(), len(labelled)) / scored.dataset.sizes.prod(1)
        return [np.where(labelled, shares, np.nan)[rows]]

    def baseline(self, part: Selection, metric: Metric) -> Baseline:
        return Baseline(0, "a model that finds nothing")

    def content(self, part: Selection) -> np.ndarray:
        """A frame with one object swings furthest and shows least, so frames count by their objects."""
        return part.objects

    def describe_labels(self, dataset: Dataset) -> str:
        return f"{len(dataset.objects):,} objects, {dataset.boxes['ignore'].sum():,} ignore regions"

    def label_tables(self, dataset: Dataset) -> list[Table]:
        return list(class_tables(dataset, {"shortest side": SHORT_SIDE.min(), "median": SHORT_SIDE.median()}))

    def preview(self, dataset: Dataset, index: int, options: Options) -> Drawing:
        boxes = dataset.predictions.filter(pl.col("score") >= options.score_threshold, index=index)
        regions = marks(dataset.boxes.filter(index=index, ignore=True), "ignored")
        found = marks(boxes.sort("score", descending=True), "prediction", SCORED_NAME)
        labels = marks(dataset.objects.filter(index=index), "label", pl.col("class"))
        return Drawing([*regions, *found, *labels], "")
