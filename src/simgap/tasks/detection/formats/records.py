"""Rows that a reader makes one by one, to a table, without ever holding them all as Python objects."""

from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

from simgap.core.dataset import BOXES, FRAMES, NAME
from simgap.io.stacking import stack

_DTYPES = (
    FRAMES
    | BOXES
    | dict.fromkeys(("score", "width", "height"), pl.Float64())
    | dict.fromkeys(("file", "camera"), NAME)
)
_BATCH = 2**13


def _table(rows: Iterable[Sequence[object]], schema: pl.Schema) -> pl.DataFrame:
    batches, rows = [schema.to_frame()], iter(rows)
    while batch := list(islice(rows, _BATCH)):
        batches.append(pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col"))
    return stack(batches)


def record_table(rows: Iterable[Sequence[object]], names: Sequence[str]) -> pl.DataFrame:
    return _table(rows, pl.Schema({name: _DTYPES[name] for name in names}))


def text_rows(rows: Iterable[Sequence[str | None]], names: Sequence[str]) -> pl.DataFrame:
    """Every cell but the `file` is trimmed, and null if it is empty."""
    text = pl.exclude("file").str.strip_chars()
    return _table(rows, pl.Schema(dict.fromkeys(names, pl.String))).with_columns(
        pl.when(text != "").then(text)
    )


def frame_table(rows: Iterable[Sequence[object]], names: Sequence[str]) -> pl.DataFrame:
    return record_table(rows, names).cast({NAME: pl.String})
