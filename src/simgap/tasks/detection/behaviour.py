"""A detector's prediction error and confidence in each frame (Lambertenghi and Stocco, 2024)."""

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS
from simgap.tasks.detection.kernels import FALSE, HIT

AREA = (pl.col("right") - pl.col("left")) * (pl.col("bottom") - pl.col("top"))


def _sums(boxes: pl.DataFrame, values: pl.Expr, frames: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the values in each frame, and their number."""
    index = boxes["index"].to_numpy()
    return np.bincount(index, boxes.select(values).to_series().to_numpy(), frames), np.bincount(
        index, minlength=frames
    )


def detection_error(
    missed: pl.DataFrame, labels: pl.DataFrame, predictions: pl.DataFrame, areas: np.ndarray
) -> np.ndarray:
    """0.4 × false area + 0.4 × missed area + 0.2 × the hits' mean difference in area, over the image's."""
    boxes, frames = predictions.select("index", "class_id", "outcome", "label", area=AREA), len(areas)
    boxes = boxes.filter(pl.col("class_id") >= 0)
    hits = boxes.filter(outcome=HIT)
    hits = hits.with_columns(true=labels.select(CORNERS)[hits["label"]].select(AREA).to_series())
    misfit, count = _sums(hits, (pl.col("area") - pl.col("true")).abs(), frames)
    unmatched = _sums(boxes.filter(outcome=FALSE), pl.col("area"), frames)[0] + _sums(missed, AREA, frames)[0]
    return (0.4 * unmatched + 0.2 * misfit / np.maximum(count, 1)) / areas


def mean_score(predictions: pl.DataFrame, frames: int) -> np.ndarray:
    """NaN for a frame with no detections."""
    total, count = _sums(predictions, pl.col("score"), frames)
    return np.divide(total, count, out=np.full(frames, np.nan), where=count > 0)
