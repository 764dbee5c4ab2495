"""Text that repeats over many rows, such as the names of frames and classes."""

from collections.abc import Callable

import numpy as np
import polars as pl

# Names that repeat over millions of boxes take four bytes each. Cast them to String for `.str` or a join.
NAME = pl.Categorical()


def run_starts(table: pl.DataFrame) -> pl.Series:
    """Whether each row differs from the one before it."""
    return table.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))).to_series()


def by_runs(table: pl.DataFrame, work: Callable[[pl.DataFrame], pl.Series]) -> pl.Series:
    """A value for each row. A frame's boxes mostly stand together, so `work` gets only the first of them."""
    starts = run_starts(table).arg_true()
    if len(starts) > len(table) / 2 or starts.first() != 0:
        return work(table)
    lengths = np.diff(starts.to_numpy(), append=len(table))
    found = work(table[starts])
    if found.dtype.is_numeric() and not found.has_nulls():
        return pl.Series(found.name, found.to_numpy().repeat(lengths))
    return found.gather(np.repeat(np.arange(len(starts), dtype=np.uint32), lengths))


def as_names(values: pl.Series) -> pl.Series:
    return by_runs(values.to_frame(), lambda runs: runs.to_series().cast(pl.String).cast(NAME))


def positions(names: pl.Series, among: pl.Series) -> pl.Series:
    """Where each name stands among distinct ones, or null. The codes of `NAME`s serve as an index."""
    known, codes = among.to_physical().to_numpy(), names.to_physical()
    table = np.full(max(known.max(initial=0), codes.fill_null(0).to_numpy().max(initial=0)) + 1, -1, np.int32)
    table[known] = np.arange(len(known))
    return pl.Series(table).cast(pl.UInt32, strict=False).gather(codes)


def matches_any(names: pl.Series, pattern: str) -> bool:
    if names.dtype == NAME:
        names = names.unique(maintain_order=True).cast(pl.String)
    return names.str.contains(pattern).any()


def each_once(names: pl.Series, change: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """Change text, working out each distinct name only once. Text keeps its type."""
    given = names.unique(maintain_order=True).drop_nulls()
    text = given.cast(pl.String)
    changed = text.to_frame("name").select(change(pl.col("name"))).to_series()
    if changed.dtype == pl.String:
        if changed.equals(text):
            return names
        changed = changed.cast(names.dtype)
    if len(given) == len(names):
        return changed.alias(names.name)
    return names.replace_strict(given, changed, default=None, return_dtype=changed.dtype)
