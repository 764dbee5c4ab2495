"""Batches of rows to one table, without ever holding two copies of it."""

from collections.abc import Iterable

import numpy as np
import polars as pl

# Floats without gaps are appended to bytes. Those grow in place, and the batch's memory serves the next.
_Piece = pl.Series | bytearray


def _append(pieces: list[_Piece], column: pl.Series) -> None:
    if column.dtype != pl.Float64 or column.has_nulls():
        pieces.append(column)
        return
    if not pieces or not isinstance(store := pieces[-1], bytearray):
        pieces.append(store := bytearray())
    for chunk in column.get_chunks():
        store += chunk.to_numpy().data


def _joined(pieces: list[_Piece]) -> pl.Series:
    return pl.concat(
        [pl.Series(np.frombuffer(one)) if isinstance(one, bytearray) else one for one in pieces], rechunk=True
    )


def stack(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Each column is in one piece, and null in the batches that lack it."""
    dtypes: dict[str, pl.DataType] = {}
    columns: dict[str, list[_Piece]] = {}
    count = 0
    for batch in batches:
        for column in batch:
            if column.name not in columns:
                dtypes[column.name] = column.dtype
                columns[column.name] = [column.clear(count)] if count else []
            _append(columns[column.name], column)
        for name in columns.keys() - batch.columns:
            columns[name].append(pl.Series(dtype=dtypes[name]).clear(len(batch)))
        count += len(batch)
    return pl.DataFrame({name: _joined(columns.pop(name)) for name in dtypes})
