"""Which labelled boxes show the same object. An object counts once, however long it stays in view."""

from itertools import pairwise

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS
from simgap.io.names import run_starts
from simgap.tasks.detection import kernels
from simgap.tasks.detection.coincidence import box_hashes

# Without a track, a box that overlaps one of the frame before by this IoU is taken for the same object.
_MIN_IOU = 0.3
# So many boxes are grouped within the processor's cache.
_BLOCK = 2**17


def _first_rows(*keys: pl.Series | np.ndarray) -> np.ndarray:
    """For each row, the first row with the same keys."""
    table = pl.DataFrame({str(at): key for at, key in enumerate(keys)})
    rows = table.with_row_index("row").select(pl.col("row").first().over(table.columns).cast(pl.Int32))
    return rows.to_series().to_numpy(writable=True)


def _track_codes(labels: pl.DataFrame) -> pl.Series:
    """One number for each sequence, track and class, which groups twice as quickly as the three."""
    code = pl.lit(0, pl.Int64)
    for name in ("sequence", "track", "class_id"):
        part = pl.col(name).to_physical().cast(pl.Int64).fill_null(-1)
        code = code * (part.max() - part.min() + 1) + part
    return labels.select(code).to_series()


def _blocks(sequences: pl.Series) -> list[int]:
    """The rows at which to cut, so that each sequence is whole in one block of about `_BLOCK` rows."""
    starts = run_starts(sequences.to_frame()).arg_true()
    if sequences.gather(starts).is_duplicated().any():
        return [0, len(sequences)]
    return [*starts.filter((starts // _BLOCK).is_first_distinct()), len(sequences)]


def identities(labels: pl.DataFrame, copies: np.ndarray) -> np.ndarray:
    """For each label, the row of its object's first box: by its track, or else by box continuity.

    The boxes of a repeated frame belong to the objects of its first copy, which `copies` names.
    """
    frame, class_id = (labels[name].cast(pl.Int32).to_numpy() for name in ("index", "class_id"))
    first, loose = np.arange(len(labels), dtype=np.int32), labels["track"].is_null().to_numpy(writable=True)
    for start, end in () if loose.all() else pairwise(_blocks(labels["sequence"])):
        own = _first_rows(_track_codes(labels[start:end]))
        first[start:end] = start + own
        # A track with two boxes in one frame is a placeholder, such as -1 for every box.
        loose[start:end] |= kernels.twice_in_a_frame(own, frame[start:end])[own]
    if len(rows := np.flatnonzero(loose & (class_id >= 0))):
        rows = rows[kernels.group(class_id[rows], class_id.max() + 1)[0]]
        boxes = labels.select(CORNERS)[rows].to_numpy(order="c")
        first[rows] = rows[kernels.continued(boxes, frame[rows], class_id[rows], _MIN_IOU)]
    repeated = np.bincount(copies, minlength=len(copies))[copies] > 1
    if repeated.any() and len(rows := np.flatnonzero(repeated[frame])):
        hashes = box_hashes(labels.select(CORNERS)[rows])
        first[rows] = first[rows[_first_rows(copies[frame[rows]], hashes, class_id[rows])]]
    return first
