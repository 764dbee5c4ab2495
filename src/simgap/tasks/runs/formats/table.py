"""A table of runs, as CSV, Parquet or from Python: one row a run, or one for each point of its path."""

import os
from pathlib import Path

import polars as pl

from simgap.core.comparison import REAL
from simgap.data.formats.table import SUFFIXES
from simgap.data.memory import as_table, in_memory
from simgap.data.source import Raw, Source, no_boxes
from simgap.errors import InputError, some
from simgap.io.columns import column_batches, column_names
from simgap.io.own_columns import MAX_OWN_COLUMNS
from simgap.io.stacking import stack
from simgap.io.text import refuse
from simgap.tasks.runs.columns import CHOSEN

DTYPES: dict[str, pl.DataType] = dict.fromkeys(("run", "scenario"), pl.String())


_DOMAIN = pl.col("domain").str.to_lowercase()


def _domains(rows: pl.DataFrame) -> list[str]:
    return rows.select(_DOMAIN.drop_nulls().unique(maintain_order=True)).to_series().to_list()


def domains_in(given: object) -> list[str]:
    """`real` and then the simulators, if this is a table of runs with those in its column domain."""
    table, path = (as_table(given), Path("<labels>")) if in_memory(given) else (None, Path())
    if isinstance(given, str | Path):
        path = Path(os.path.expanduser(given))  # noqa: PTH111 (an unknown user must not raise)
    if table is None and not (path.suffix.lower() in SUFFIXES and path.is_file()):
        return []
    if not {"run", "domain"} <= set(column_names(path, ("run",), table)):
        return []
    found = _domains(stack(column_batches(path, ("run",), {"domain": pl.String()}, table)))
    return sorted(found, key=lambda name: name != REAL) if REAL in found and len(found) > 1 else []


def _with_chosen(rows: pl.DataFrame, wanted: str | None, path: Path) -> pl.DataFrame:
    """Without `real` among its values, the column may as well hold the kind of road."""
    found = _domains(rows)
    if wanted is None:
        if REAL in found and len(found) > 1:
            remedy = "To compare them, give this table alone. To read one, name it with --variation."
            raise InputError(f"the table holds the runs of several domains ({some(found)})", remedy, path)
        return rows
    refuse(rows, _DOMAIN.is_null(), "the row names no domain", "Fill it in, or remove the row.")
    if wanted.lower() not in found:
        raise InputError(f"there is no domain {wanted}", f"Choose from {some(found)}.", path)
    return rows.with_columns((_DOMAIN == wanted.lower()).alias(CHOSEN), _DOMAIN)


def read_table(source: Source, path: Path, names: list[str]) -> Raw:
    """Every cell as text. A column's type is decided once all of it is read."""
    # A spreadsheet's or pandas' filler has no name, and `file` and `line` are the reader's own.
    names = [name for name in names if name not in ("", "file", "line") and not name.startswith("unnamed: ")]
    if len(names) > MAX_OWN_COLUMNS:
        raise InputError(f"the table has over {MAX_OWN_COLUMNS} columns", "Leave out those not needed.", path)
    unit = "frame" if "frame" in names and "run" not in names else "run"
    # The header is found by these, and a table of scenarios that lacks `run` is told so.
    required = [unit, *(name for name in DTYPES if name in names and name != unit)]
    rows = stack(column_batches(path, required, dict.fromkeys(names, pl.String()), source.table))
    rows = _with_chosen(rows, source.variant, path) if "domain" in names else rows
    return Raw(rows, no_boxes(), [path], task="runs")
