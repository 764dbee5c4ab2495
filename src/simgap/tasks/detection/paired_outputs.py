"""How a detector's outputs on two paired frames differ. No label is read."""

from dataclasses import replace

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS
from simgap.tasks.detection.kernels import COUNTED
from simgap.tasks.detection.matching import DETECTED, Matches, match_tables
from simgap.tasks.detection.similarity import overlap

# Boxes from this score stand in for labels.
SURE = 0.9
# Stand-ins that overlap this much are one object.
SAME_OBJECT = 0.3


def _boxes(matches: Matches, rows: np.ndarray) -> pl.DataFrame:
    """Of the scored classes, in shares of the frame. `index` is the pair's position."""
    width, height = matches.dataset.sizes[rows].T
    pairs = pl.DataFrame({"row": rows.astype(np.uint32), "width": width, "height": height}).with_row_index()
    boxes = matches.predictions.filter(DETECTED).select(
        *CORNERS, "score", "class_id", "excused", "weak", row="index"
    )
    return (
        pairs.drop_nans()
        .join(boxes, on="row", maintain_order="left_right")
        .with_columns(pl.col("left", "right") / pl.col("width"), pl.col("top", "bottom") / pl.col("height"))
    )


def _stand_ins(own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """One sure box for each object: the frame's own where it has one, and otherwise the paired frame's."""
    sure = pl.concat(side.sort("score", descending=True, maintain_order=True) for side in (own, other))
    sure = sure.filter(pl.col("score") >= SURE, ~pl.col("excused")).with_row_index("rank")
    repeats = sure.join(sure, on=["index", "class_id"], suffix="_other").filter(
        pl.col("rank_other") < pl.col("rank"), overlap("_other") >= SAME_OBJECT
    )
    return sure.join(repeats, on="rank", how="anti").sort("index", "rank")


def _error(like: Matches, pairs: int, boxes: pl.DataFrame, labels: pl.DataFrame) -> np.ndarray:
    """The prediction error of these boxes in each pair, were those the labels."""
    frames = pl.select(index=pl.int_range(pairs), width=1, height=1, image=pl.lit(None, pl.String))
    counted = labels.with_columns(role=pl.lit(COUNTED, pl.Int8))
    dataset = replace(like.dataset, frames=frames)
    matches = match_tables(
        dataset, like.model, like.classes, like.options, counted, boxes, Matches, coco_levels=False
    )
    return matches.behaviour()["prediction_error"]


def output_differences(
    real: Matches, sim: Matches, real_rows: np.ndarray, sim_rows: np.ndarray
) -> dict[str, np.ndarray]:
    first, second, pairs = _boxes(real, real_rows), _boxes(sim, sim_rows), len(real_rows)
    errors = [
        _error(real, pairs, own, _stand_ins(own, other)) for own, other in ((first, second), (second, first))
    ]
    unsized = np.isnan(real.dataset.sizes[real_rows, 0] + sim.dataset.sizes[sim_rows, 0])
    found = {
        "disagreement": _error(real, pairs, second, first.filter(~pl.col("excused"))),
        "twin_error": np.abs(errors[1] - errors[0]),
    }
    return {name: np.where(unsized, np.nan, values) for name, values in found.items()}
