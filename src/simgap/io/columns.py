"""The named columns of a CSV file, a Parquet file or a table in memory, trimmed and checked."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from simgap.bars import progress
from simgap.errors import InputError, some
from simgap.io.delimited import Layout, cell_batches, find_header
from simgap.io.limits import MAX_ROWS
from simgap.io.names import NAME, as_names, each_once, matches_any
from simgap.io.spreadsheets import unguarded
from simgap.io.stacking import stack
from simgap.io.text import check_size, read_text, refuse, to_numbers

BATCH_ROWS = 2**19
_PLACE = ("file", "line")
# Every cell that `tidy` changes has one of these.
_UNTIDY = r"^$|^\s|\s$|['`]"
_TOTAL = r"(?i)^((grand |sub)?totals?|sum|average|mean):?$"

Dtypes = Mapping[str, pl.DataType]


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


@contextmanager
def _typed(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        problem = f"the table cannot be read ({str(error).splitlines()[0][:200]})"
        raise InputError(problem, "Write it again, with plain text and numbers.", path) from error


def _lazy(path: Path, table: pl.DataFrame | None) -> pl.LazyFrame:
    if table is not None:
        return table.lazy()
    check_size(path)
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def column_names(path: Path, known: Collection[str], table: pl.DataFrame | None = None) -> list[str]:
    """In lower case. `known` names tell a header from a title. A `table` stands in for the file."""
    if table is None and not _is_parquet(path):
        return layout.names if (layout := find_header(path, *known)) else []
    with _typed(path):
        schema = _lazy(path, table).collect_schema()
    return [name.strip().lower() for name, dtype in schema.items() if name in known or _is_plain(dtype)]


def _is_plain(dtype: pl.DataType) -> bool:
    """Lists, pictures and the like cannot be a column of ours, nor be filtered on."""
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration))


def _typed_batches(path: Path, table: pl.DataFrame | None, wanted: Dtypes) -> Iterator[pl.DataFrame]:
    with _typed(path):
        scan = _lazy(path, table)
        if (count := scan.select(pl.len()).collect().item()) > MAX_ROWS:
            raise InputError(f"the table has more than {MAX_ROWS:,} rows", "Split it by scene.", path)
        columns = []
        for at, (given, dtype) in enumerate(scan.collect_schema().items()):
            if (name := given.strip().lower()) in wanted:
                cells = pl.nth(at).fill_nan(None) if dtype.is_float() else pl.nth(at)
                as_number = dtype.is_numeric() and wanted[name].is_numeric()
                as_name = wanted[name] == NAME and (dtype.is_integer() or dtype == NAME)
                columns.append(
                    (cells if as_name else cells.cast(pl.Float64 if as_number else pl.String)).alias(name)
                )
        for start in progress(range(0, count, BATCH_ROWS), f"Reading {path.name}"):
            rows = scan.slice(start, BATCH_ROWS).select(columns).collect()
            named = (as_names(cells) for cells in rows if wanted[cells.name] == NAME)
            yield rows.with_columns(*named, file=pl.lit(str(path), NAME))


def tidy(rows: pl.DataFrame, numbers: Iterable[str], *, guarded: bool = False) -> pl.DataFrame:
    """Text trimmed, empty cells null, empty rows gone, and numbers parsed."""

    def trim(text: pl.Expr) -> pl.Expr:
        text = (unguarded(text) if guarded else text).str.strip_chars()
        return pl.when(~text.is_in(["", "```"])).then(text)  # The latter ends a table pasted from a chat.

    cells = [column for column in rows if column.name not in _PLACE]
    untidy = [one for one in cells if not one.dtype.is_numeric() and matches_any(one, _UNTIDY)]
    rows = rows.with_columns(each_once(column, trim) for column in untidy) if untidy else rows
    if all(rows[column.name].has_nulls() for column in cells):
        rows = rows.filter(pl.any_horizontal(pl.exclude(_PLACE).is_not_null()))
    return to_numbers(rows, numbers)


def column_batches(
    path: Path, required: Collection[str], wanted: Dtypes, table: pl.DataFrame | None = None
) -> Iterator[pl.DataFrame]:
    """At least one batch of those wanted columns that there are, with `file` and, for text, `line`."""
    layout: Layout | None = None
    if table is None and not _is_parquet(path) and not (layout := find_header(path, *required)):
        read_text(path)  # Another encoding is the likeliest cause, and has its own message.
        raise InputError("no header row was found", f"Name the columns: {', '.join(required)}.", path, 1)
    names = layout.names if layout else column_names(path, required, table)
    line = layout.first_line - 1 if layout else None
    if missing := [name for name in required if name not in names]:
        remedy = f"The table needs {', '.join(required)}."
        raise InputError(f"there is no column {some(missing)}", remedy, path, line)
    if twice := [name for name, count in Counter(names).items() if count > 1 and name in wanted]:
        raise InputError(f"two columns are called {twice[0]}", "Remove one.", path, line)
    numbers = [name for name, dtype in wanted.items() if dtype.is_numeric()]
    schema = {name: wanted[name] for name in names if name in wanted} | {"file": NAME}
    last = pl.DataFrame(schema=schema | ({"line": pl.UInt32()} if layout else {}))
    yield last
    for batch in cell_batches(path, layout, wanted) if layout else _typed_batches(path, table, wanted):
        if len(batch := tidy(batch, numbers, guarded=bool(layout))):
            last = batch.tail(1)
            yield batch
    refuse_total(last)


def refuse_total(rows: pl.DataFrame) -> None:
    summed = pl.any_horizontal(pl.exclude(_PLACE).cast(pl.String).str.contains(_TOTAL))
    refuse(rows.tail(1), summed, "the last row looks like a total", "Remove it.")


def read_columns(path: Path, required: tuple[str, ...], optional: tuple[str, ...]) -> pl.DataFrame:
    """The named columns as text, with `file` and `line`, trimmed and without empty rows."""
    rows = stack(column_batches(path, required, dict.fromkeys((*required, *optional), pl.String())))
    return rows.cast({"file": pl.String})
