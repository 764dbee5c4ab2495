"""What a frame's predictions alone say about how well the model did on it."""

import numpy as np
import polars as pl

from simgap.tasks.detection.matching import Matches
from simgap.tasks.detection.overlaps import nearest


def signs(matches: Matches, second: Matches | None, heights: np.ndarray) -> np.ndarray:
    """A row for each frame of the data set. The first column is the number of detections.

    They are few on purpose. With more, or with means over time, a forest learns to recognise the drives
    that it was calibrated on, and does worse on others.
    """
    boxes, frames = matches.scored_boxes(), matches.dataset.frames
    count, index, score = len(frames), boxes["index"].to_numpy().astype(int), pl.col("score")
    size = (pl.col("bottom") - pl.col("top")) / heights[index]
    own = (
        boxes.with_columns(size=size)
        .group_by("index")
        .agg(
            pl.len(),
            score.mean(),
            least=score.min(),
            most=score.max(),
            size=pl.mean("size"),
            smallest=pl.min("size"),
        )
    )
    table = np.zeros((count, 6))
    table[own["index"].to_numpy()] = own.drop("index").to_numpy()
    # Flicker: boxes that both neighbouring frames have and this one lacks are likely misses.
    sequence, lacking = frames["sequence"].rank("dense").to_numpy(), []
    for step in (-1, 1):
        target = np.clip(index + step, 0, count - 1)
        alone = nearest(boxes, boxes.with_columns(index=target), count)[1] < 0.3
        lacking.append(np.bincount(target, alone & (sequence[target] == sequence[index]), count))
    columns = [table, table[:, 0] / np.maximum(table[:, 0] + np.minimum(*lacking), 1)]
    if second:
        others = second.scored_boxes()
        for these, those in ((boxes, others), (others, boxes)):
            rows, weight = these["index"].to_numpy(), these["score"].to_numpy()
            agreed = np.bincount(rows, weight * (nearest(those, these, count)[1] >= 0.5), count)
            columns.append(agreed / np.maximum(np.bincount(rows, weight, count), 1e-9))
    return np.column_stack(columns)
