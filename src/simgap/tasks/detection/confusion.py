"""What objects were taken for, under the names that the files use."""

import numpy as np
import polars as pl

from simgap.tasks.detection.kernels import COUNTED, FALSE, HIT
from simgap.tasks.detection.matching import Matches
from simgap.tasks.detection.overlaps import best_first, match_boxes


def confusion(matches: Matches, frames: np.ndarray) -> pl.DataFrame:
    """Counts by `labelled` and `predicted` name, null for a miss or a box on nothing.

    Hits keep their partner. What is left is matched again without regard to class, unscored classes
    included; pairs in which neither side is scored are left out.
    """
    inside = np.zeros(len(matches.dataset.frames), bool)
    inside[frames] = True

    def rows(table: pl.DataFrame, *chosen: pl.Expr) -> pl.LazyFrame:
        return table.lazy().filter(pl.Series(inside).gather(table["index"]), *chosen)

    hits = rows(matches.predictions, pl.col("outcome") == HIT).select(
        labelled=pl.lit(matches.labels["class"]).gather("label"), predicted="class"
    )
    shared = "index", "class", "class_id", *matches.shape
    missed = rows(matches.labels, pl.col("role") == COUNTED, pl.col("prediction").is_null())
    labels = missed.select(*shared, "role").collect()
    boxes = rows(matches.predictions, pl.col("outcome") == FALSE).select(*shared, "score").collect()
    any_class = {"scored": pl.col("class_id") >= 0, "class_id": pl.lit(0)}
    labels, boxes = labels.with_columns(**any_class), boxes.with_columns(**any_class)
    options, count = matches.options, len(matches.dataset.frames)
    level = matches.levels(matches.classes or {"": []}, options)[:, :1].max(0)
    partner = match_boxes(labels, boxes, best_first(boxes), count, level, matches.similarity(options))[1]
    rest = (
        labels.select("scored", labelled="class", label=pl.int_range(pl.len(), dtype=pl.Int32))
        .join(boxes.select("scored", predicted="class").with_columns(label=partner), on="label", how="full")
        .filter(pl.any_horizontal("scored", "scored_right"))
    )
    names = "labelled", "predicted"
    counts = pl.concat([hits, rest.lazy().select(names)]).group_by(names).len("count")
    return counts.sort("count", *names, descending=[True, False, False]).collect()
