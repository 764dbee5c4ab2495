"""Which boxes of two tables overlap, and their greedy matching. It knows nothing of data sets or options."""

from itertools import pairwise

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, IMAGE_CORNERS, SOLID
from simgap.tasks.detection import kernels
from simgap.tasks.detection.kernels import CENTRE, IOU_2D
from simgap.threads import in_threads

# Work goes by pieces of about so many boxes, whose copies stay in the processor's cache.
BOXES_AT_ONCE = 2**15


def as_int32(column: pl.Series) -> np.ndarray:
    """Read-only, and without a copy."""
    values = column.to_numpy()
    return values.view(np.int32) if values.dtype == np.uint32 else values.astype(np.int32, copy=False)


def corners(boxes: pl.DataFrame) -> np.ndarray:
    return boxes.select(CORNERS).to_numpy(order="c", writable=True)


def frame_starts(boxes: pl.DataFrame, frames: int) -> np.ndarray:
    return np.searchsorted(boxes["index"].to_numpy(), np.arange(frames + 1, dtype=np.uint32))


def nearest(labels: pl.DataFrame, boxes: pl.DataFrame, frames: int) -> tuple[np.ndarray, np.ndarray]:
    """For each box, the row of `labels` that it overlaps most, whatever its class, and their IoU."""
    starts = frame_starts(labels, frames)
    return kernels.nearest(corners(labels), starts, corners(boxes), as_int32(boxes["index"]).copy())


def best_first(boxes: pl.DataFrame) -> np.ndarray:
    """Rows by falling score. Ties keep their order, as in COCO."""
    # NumPy sorts plain integers several times as fast as it finds a stable order. So the leading bits of each
    # score are joined with its row, and the few scores that differ only in the other bits are mended after.
    scores = boxes["score"].cast(pl.Float64).fill_null(np.inf).to_numpy()
    keys, row_bits = (0 - scores).view(np.int64), (1 << len(scores).bit_length()) - 1
    np.bitwise_xor(keys, np.iinfo(np.int64).max, out=keys, where=keys < 0)
    keys &= ~row_bits
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    keys &= row_bits
    order, scores = keys.astype(np.int32), scores[keys]
    return order[np.argsort(-scores, kind="stable")] if (scores[1:] > scores[:-1]).any() else order


def frame_pieces(frames: int, boxes: int, size: int = BOXES_AT_ONCE) -> list[tuple[int, int]]:
    """The first frame of each piece of about `size` boxes, and the frame after its last."""
    return list(pairwise([*range(0, max(frames, 1), frames * size // (boxes + 1) + 1), frames]))


def match_boxes(
    labels: pl.DataFrame,
    boxes: pl.DataFrame,
    order: np.ndarray,
    frames: int,
    levels: np.ndarray,
    similarity: int = IOU_2D,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Match the `order` rows of `boxes`, in that order, to `labels`, which come by frame.

    `levels` are the least similarities: one row for all classes, or one for each. The outcomes have a row for
    each level, and a last one that is left to the caller.
    """
    by_frame, box_starts = kernels.group(as_int32(boxes["index"])[order], frames)
    class_id, label_starts = as_int32(boxes["class_id"]), frame_starts(labels, frames)
    if levels.ndim == 1:
        levels = np.tile(levels, (class_id.max(initial=0) + 1, 1))
    levels = levels if similarity == CENTRE else np.minimum(levels, 1 - 1e-10)
    shape = CORNERS if similarity == IOU_2D else (*IMAGE_CORNERS, *SOLID)
    label_shape, box_shape = ([table[name].to_numpy() for name in shape] for table in (labels, boxes))
    label_class, role = as_int32(labels["class_id"]), labels["role"].to_numpy()
    outcomes = np.zeros((levels.shape[1] + 1, len(boxes)), np.int8)
    partner, overlap = np.full(len(boxes), -1, np.int32), np.zeros(len(boxes))

    def match_piece(ends: tuple[int, int]) -> None:
        own, starts = (one[ends[0] : ends[1] + 1] for one in (label_starts, box_starts))
        held, rows = slice(own[0], own[-1]), order[by_frame[starts[0] : starts[-1]]].astype(np.intp)
        kernels.match(
            np.stack([column[held] for column in label_shape], axis=1, dtype=float),
            label_class[held].copy(),
            role[held].astype(np.int8),
            own - own[0],
            np.stack([column[rows] for column in box_shape], axis=1, dtype=float),
            class_id[rows],
            starts - starts[0],
            levels,
            None if similarity == IOU_2D else similarity,
            rows,
            own[0],
            outcomes,
            partner,
            overlap,
        )

    in_threads(match_piece, frame_pieces(frames, len(order)), len(order))
    return outcomes, partner, overlap
