"""What objects were taken for, under the names that the files use."""

import numpy as np
import polars as pl

from simgap.tasks.detection.kernels import COUNTED, FALSE, HIT
from simgap.tasks.detection.matching import Matches, best_first, match_boxes


def confusion(matches: Matches, frames: np.ndarray) -> pl.DataFrame:
    """Counts by `labelled` and `predicted` name, null for a miss or a box on nothing.

    Hits keep their partner. What is left is matched again without regard to class, unscored classes
    included; pairs in which neither side is scored are left out.
    """
    inside = np.zeros(len(matches.dataset.frames), bool)
    inside[frames] = True

    def rows(table: pl.DataFrame, chosen: pl.Expr, *columns: str) -> pl.DataFrame:
        kept = table.select(chosen).to_series() & pl.Series(inside).gather(table["index"])
        return table.select("class", *columns).filter(kept)

    hits = rows(matches.predictions, pl.col("outcome") == HIT, "label")
    missed, shared = (
        (pl.col("role") == COUNTED) & pl.col("prediction").is_null(),
        ("index", "class_id", *matches.shape),
    )
    labels = rows(matches.labels, missed, *shared, "role")
    boxes = rows(matches.predictions, pl.col("outcome") == FALSE, *shared, "score")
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
    found = pl.DataFrame(
        {"labelled": matches.labels["class"].gather(hits["label"]), "predicted": hits["class"]}
    )
    counts = (
        pl.concat([found, rest.select(found.columns)]).lazy().group_by(found.columns).len("count").collect()
    )
    return counts.sort("count", *found.columns, descending=[True, False, False])
