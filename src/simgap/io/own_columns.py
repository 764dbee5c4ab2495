"""The user's own columns, such as weather or speed, on their way from a file to a data set."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import polars as pl

from simgap.io.names import each_once
from simgap.io.stacking import stack
from simgap.io.text import is_finite, with_decimal_commas

# A reader marks them with this prefix, so that none can pass for a column that has a meaning.
OWN = "own."
MAX_OWN_COLUMNS = 100
YES_OR_NO = {"true": True, "yes": True, "false": False, "no": False}
_NO_VALUE = ("na", "n/a", "#n/a", "nan", "null", "-", "?")
# For each frame whose rows disagree, so many must agree, or the column is the objects'.
_MIN_FRAMES_PER_SLIP = 20
# As numbers, these would lose their leading zeros or their last digits.
_IDENTIFIER = r"^(0\d+|\d{16,})$"


def own_names(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Each of a table's other columns, with its marked name. A spreadsheet's or pandas' filler is none."""
    names = [name for name in names if name and name not in known and not name.startswith("unnamed: ")]
    return {name: OWN + name for name in names[:MAX_OWN_COLUMNS] if names.count(name) == 1}


def marked(table: pl.DataFrame) -> list[str]:
    return [name for name in table.columns if name.startswith(OWN)]


def own_table(records: Sequence[Mapping[str, Any] | None], known: Collection[str] = ()) -> list[pl.Series]:
    """The marked columns of one mapping a row. Lists and nested mappings are left out."""
    keys = dict.fromkeys(key for record in records if record for key in record)
    spelled = {key.strip().lower(): key for key in keys}
    if len(spelled) < len(keys):  # Such as `Weather` on some rows and `weather` on others.
        folded = [{key.strip().lower(): cell for key, cell in (one or {}).items()} for one in records]
        return own_table(folded, known)
    columns = []
    for name, mark in own_names(spelled, known).items():
        cells = (record.get(spelled[name]) if record else None for record in records)
        texts = [str(cell).strip() or None if isinstance(cell, str | int | float) else None for cell in cells]
        columns.append(pl.Series(mark, texts, pl.String))
    return columns


def stack_with_own(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One table from batches that each have the marked columns of their own rows."""
    seen: dict[str, None] = {}

    def limited(batch: pl.DataFrame) -> pl.DataFrame:
        seen.update(dict.fromkeys(marked(batch)))
        return batch.drop(set(marked(batch)).difference(islice(seen, MAX_OWN_COLUMNS)))

    return stack(map(limited, batches))


def _folded(text: pl.Expr) -> pl.Expr:
    """As a condition sees it."""
    text = text.str.strip_chars().str.to_lowercase()
    return pl.when(~text.is_in(("", *_NO_VALUE))).then(text)


def _narrowed(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.Int64) if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else numbers


def typed(column: pl.Series) -> pl.Series:
    """Whole numbers, numbers or yes/no, if every cell is one. Otherwise text."""
    column = column.cast(pl.String)
    # Measurements are nearly all distinct, and as plain numbers they need none of the work below.
    numbers = column.cast(pl.Float64, strict=False)
    if 0 < numbers.count() == column.count() and is_finite(numbers):
        return column if column.str.contains(_IDENTIFIER).any() else _narrowed(numbers)
    texts = column.unique().drop_nulls()
    folded = pl.select(_folded(pl.lit(texts))).to_series()
    column = column.replace(texts.filter(folded.is_null()), None)
    # In a column of text, `none` is a value, as of rain.
    texts = texts.filter(folded != "none")
    if texts.is_empty() or texts.str.contains(_IDENTIFIER).any():
        return column
    if texts.str.to_lowercase().is_in(list(YES_OR_NO)).all():
        return each_once(column, lambda text: text.str.to_lowercase().replace_strict(YES_OR_NO, default=None))
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        numbers = with_decimal_commas(texts.to_frame("cell"), ["cell"]).to_series()
    if numbers.has_nulls():
        return column
    numbers = _narrowed(numbers)
    return column.replace_strict(texts, numbers, default=None, return_dtype=numbers.dtype)


def frame_values(name: str, keys: list[str], rows: pl.DataFrame, boxes: pl.DataFrame) -> pl.Series | None:
    """For each of a table's `rows`, its frame's value. None if the column is that of the `boxes` among them.

    As the objects' column, weather would no longer place false positives. So a few blank or mistyped cells do
    not make it one. A frame whose rows disagree has no value.
    """
    # For most columns of objects, the first frames hold more disagreement than slips could explain.
    mixed = (_by_frame(name, keys, boxes.head(len(boxes) // 8))["values"] > 1).sum()
    if mixed and _MIN_FRAMES_PER_SLIP * mixed > boxes.select(keys).n_unique():
        return None
    distinct = rows.select(*keys, name).unique(maintain_order=True)
    varies = distinct.select(keys).is_duplicated()
    if not varies.any():
        # With one object a frame, only the frames without any can tell.
        empty = distinct.join(boxes.select(keys), on=keys, how="anti", nulls_equal=True)
        told = empty.is_empty() or empty[name].count() or boxes.select(keys).is_duplicated().any()
        return rows[name] if told else None
    if varies.all() or not _only_slips(name, keys, boxes):
        return None
    cell = _folded(pl.col(name))
    value = pl.when(cell.drop_nulls().n_unique() == 1).then(pl.col(name).filter(cell.is_not_null()).first())
    mended = distinct.filter(varies).group_by(keys).agg(value)
    values = pl.concat([distinct.filter(~varies), mended])
    return rows.select(keys).join(values, on=keys, how="left", nulls_equal=True, maintain_order="left")[name]


def _by_frame(name: str, keys: list[str], boxes: pl.DataFrame) -> pl.DataFrame:
    cell = pl.col("cell")
    return (
        boxes.select(*keys, cell=each_once(boxes[name], _folded))
        .group_by(keys)
        .agg(
            cell.drop_nulls().first(), rows=pl.len(), known=cell.count(), values=cell.drop_nulls().n_unique()
        )
    )


def _only_slips(name: str, keys: list[str], boxes: pl.DataFrame) -> bool:
    frames = _by_frame(name, keys, boxes)
    agreeing, mixed = frames.filter(pl.col("known") > 1, values=1)["cell"], (frames["values"] > 1).sum()
    # A rare attribute of objects leaves most frames in agreement too, but on its usual value alone.
    telling = len(agreeing) - agreeing.unique_counts().to_numpy().max(initial=0)
    if telling >= _MIN_FRAMES_PER_SLIP * max(mixed, 1):
        return True
    patchy = frames.filter(pl.col("known") < pl.col("rows"), values=1)
    return not mixed and len(agreeing) >= _MIN_FRAMES_PER_SLIP * len(patchy)
