"""Text with separators to cells, a batch of rows at a time, so that a large file is never whole in memory."""

import csv
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from simgap.bars import step
from simgap.errors import InputError
from simgap.io.names import NAME
from simgap.io.text import head, is_finite, open_utf8, read_text, reading, refuse

SEPARATORS = ",;\t|"
BATCH_BYTES = 2**23


class Layout(NamedTuple):
    """Where the rows start, what parts their cells, and a name for each cell."""

    first_line: int
    separator: str
    names: list[str]


def find_header(path: Path, *columns: str) -> Layout | None:
    """From the row with most of these columns. Titles may precede it."""
    best, most = None, 0
    for number, line in enumerate(head(path).replace("\0", "").split("\n")[:100], 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [name.strip().lower() for name in cells]
            if (count := len(set(columns) & set(names))) > most and (
                sum(map(bool, names)) > 1 or names == ["frame"]
            ):
                best, most = Layout(number + 1, separator, names), count
    return best


def _block(file: io.BufferedIOBase) -> bytes:
    """The next whole rows. Their end is found first, so that they are copied only once."""
    start = file.tell()
    file.seek(BATCH_BYTES, io.SEEK_CUR)
    size = BATCH_BYTES + len(file.readline())
    file.seek(start)
    parts = [file.read(size)]
    quotes = b'"' in parts[0] and parts[0].count(b'"')
    while quotes % 2 and parts[-1]:  # A quoted cell may span lines.
        parts.append(file.readline())
        quotes += parts[-1].count(b'"')
    return b"".join(parts)


def _blocks(path: Path, skipped: int) -> Iterator[bytes]:
    """Whole rows, with every kind of line ending as a newline."""
    with reading(path), open_utf8(path) as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        start = b"".join(file.readline() for _ in range(skipped))
        file.seek(len(title := b"".join(start.splitlines(keepends=True)[:skipped])))
        _check_encoding(title, path)
        with step(f"Reading {path.name}", total=size, in_bytes=True) as work:
            while block := _block(file):
                _check_encoding(block, path)
                yield _with_newlines(block) if b"\r" in block else block
                work.done = file.tell()


def _with_newlines(block: bytes) -> bytes:
    codes = np.frombuffer(block, np.uint8)
    # Removing one byte is several times as quick as replacing two.
    if (codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip") == ord("\n")).all():
        return block.replace(b"\r", b"")
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _check_encoding(part: bytes, path: Path) -> None:
    try:
        if not part.isascii():
            part.decode()
    except UnicodeDecodeError:
        read_text(path)  # This raises with the line, counted from the file's start.
        raise


def _parse(content: bytes, separator: str, dtypes: list[pl.DataType], line: int) -> pl.DataFrame:
    # Names are made more quickly afterwards than cell by cell.
    rows = pl.read_csv(
        content, separator=separator, has_header=False, raise_if_empty=False, truncate_ragged_lines=True,
        schema={str(at): pl.String() if dtype == NAME else dtype for at, dtype in enumerate(dtypes)},
        extra_columns="ignore", missing_columns="insert", row_index_name="line", row_index_offset=line,
    )  # fmt: skip
    return rows.cast({str(at): NAME for at, dtype in enumerate(dtypes) if dtype == NAME})


def cell_batches(path: Path, layout: Layout, wanted: Mapping[str, pl.DataType]) -> Iterator[pl.DataFrame]:
    """The wanted columns, with `line`. Where a number is not written plainly, its batch comes as text."""
    line, separator, names = layout
    # One more than the header has, to notice rows that are too long.
    dtypes = [*(wanted.get(name, pl.String()) for name in names), pl.String()]
    as_text = [pl.String() if dtype.is_numeric() else dtype for dtype in dtypes]
    for content in _blocks(path, line - 1):
        try:
            try:
                rows = _parse(content, separator, dtypes, line)
            except pl.exceptions.ComputeError:
                rows = None
            if rows is None or not all(is_finite(cells) for cells in rows if cells.dtype.is_float()):
                rows = _parse(content, separator, as_text, line)
        except pl.exceptions.PolarsError as error:
            problem = f"the table cannot be parsed ({str(error).splitlines()[0][:200]})"
            raise InputError(problem, "Check its quotation marks.", path) from error
        rows = rows.with_columns(file=pl.lit(str(path), NAME))
        line += len(rows)
        spare = pl.col(str(len(names)))
        refuse(
            rows.filter(spare.is_not_null()),
            spare.str.strip_chars() != "",
            "the row has more cells than the header",
            "Put quotation marks around cells that hold the separator, or use decimal points.",
        )
        kept = (pl.col(str(at)).alias(name) for at, name in enumerate(names) if name in wanted)
        yield rows.select(*kept, "file", "line")
