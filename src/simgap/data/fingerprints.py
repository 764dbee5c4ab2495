"""Hashes of what some frames hold. They depend neither on where the files lie nor on the order of rows."""

from pathlib import Path

import numpy as np
import polars as pl
import xxhash

from simgap.core.dataset import BOXES, EXTRA_BOX_COLUMNS, Dataset
from simgap.core.task import task_of
from simgap.io.names import positions
from simgap.runtime.digests import bytes_digest, digest, file_digest

# Any large odd number spreads a changed bit. This one is 2^64 over the golden ratio.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Blocks of so many rows need no fresh memory.
_BLOCK = 2**17
_PLACES = ("index", "sequence", "frame")


def _of_texts(texts: pl.Series) -> np.ndarray:
    """Polars' own hashes may change with its version."""
    encoded = texts.cast(pl.String).fill_null("").cast(pl.Binary).to_list()
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64, len(encoded))


def _bits(column: pl.Series) -> np.ndarray:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).fill_nan(None).fill_null(np.inf).to_numpy().view(np.uint64)
    if column.dtype == pl.String:
        runs = column.rle().struct
        return np.repeat(_of_texts(runs["value"]), runs["len"].to_numpy())
    column = column.fill_null("")
    names = column.unique(maintain_order=True)
    return _of_texts(names)[positions(column, names).to_numpy()]


def _row_hashes(table: pl.DataFrame, start: np.ndarray | None = None) -> np.ndarray:
    hashes = np.zeros(len(table), np.uint64) if start is None else start
    for column in filter(pl.Series.count, table):
        for at in range(0, len(table), _BLOCK):
            block = hashes[at : at + _BLOCK]
            block ^= _bits(column[at : at + _BLOCK])
            block *= _MULTIPLIER
            block ^= block >> np.uint64(29)
    return hashes


def _contents(paths: pl.Series) -> pl.Series:
    found = [file_digest(path) if path and Path(path).is_file() else None for path in paths]
    return pl.Series(paths.name, found, dtype=pl.String)


def _of_all(hashes: np.ndarray) -> str:
    return bytes_digest(np.sort(hashes).tobytes())


def label_fingerprint(dataset: Dataset, rows: np.ndarray) -> str:
    """Of the names and labels of the frames at these ascending indexes."""
    dataset = dataset if len(rows) == len(dataset.frames) else dataset.take(rows)
    reading = task_of(dataset).reading
    frames = dataset.frames.select(*reading.test_keys, *reading.label_columns)
    frames = frames.with_columns(_contents(frames[name]) for name in ("mask", "legend") if name in frames)
    named, boxes = _row_hashes(frames), dataset.boxes
    labels = [name for name in (*BOXES, *EXTRA_BOX_COLUMNS) if name in boxes and name not in _PLACES]
    return digest(
        _of_all(pl.Series(named).unique().to_numpy()),
        _of_all(_row_hashes(boxes.select(labels), named[boxes["index"].to_numpy()])),
    )


def image_fingerprint(dataset: Dataset, rows: np.ndarray) -> str:
    frames = dataset.frames.select("sequence", "frame", "image")[rows]
    return _of_all(_row_hashes(frames.with_columns(_contents(frames["image"]))))
