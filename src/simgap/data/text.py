"""Text files to rows and rows to numbers, with the file and line of whatever is wrong."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import polars as pl
from defusedxml import DefusedXmlException, ElementTree

from simgap.errors import InputError

# Files other than tables are parsed whole, in several times their size of memory.
MOST_BYTES = 2**31
MOST_FRAMES = 10_000_000


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("the text is not UTF-8", "Save the file as UTF-8.", path, line) from error
    except RecursionError as error:
        raise InputError("the file is nested too deeply", "Export it again.", path) from error
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", "Check the path.", path) from error


def read_bytes(path: Path) -> bytes:
    with reading(path):
        if path.stat().st_size > MOST_BYTES:
            raise InputError("the file is larger than 2 GiB", "Convert it to a plain table in Parquet.", path)
        return path.read_bytes()


def read_text(path: Path) -> str:
    with reading(path):
        return read_bytes(path).decode("utf-8-sig")


def head(path: Path) -> str:
    """Enough of the file's start to recognise it by."""
    with reading(path), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(2**16)


def first_fields(paths: Iterable[Path]) -> Iterator[list[str]]:
    """The first row of each file that has one."""
    for path in paths:
        if text := head(path).strip():
            yield text.splitlines()[0].split()


def read_xml(path: Path) -> Element:
    try:
        return ElementTree.fromstring(read_bytes(path))
    except ParseError as error:
        raise InputError(
            f"the XML is broken ({error})", "Export it again.", path, error.position[0]
        ) from error
    except DefusedXmlException as error:
        raise InputError("the XML declares entities", "Remove its DOCTYPE.", path) from error


def xml_root(path: Path) -> str:
    tag = re.search(r"<([A-Za-z][\w.-]*)", re.sub(r"(?s)<!--.*?-->", "", head(path)))
    return tag[1].lower() if tag else ""


def read_rows(paths: Sequence[Path]) -> pl.DataFrame:
    """The non-empty lines of space-separated files: `file`, `line`, `fields` and their `count`."""
    table = pl.DataFrame(
        {"file": [str(path) for path in paths], "text": [read_text(path) for path in paths]},
        schema={"file": pl.String, "text": pl.String},
    )
    return (
        table.with_columns(pl.col("text").str.replace_all(r"\r\n?", "\n").str.split("\n"))
        .with_columns(line=pl.int_ranges(1, pl.col("text").list.len() + 1))
        .explode("text", "line")
        .select("file", "line", fields=pl.col("text").str.extract_all(r"\S+"))
        .with_columns(count=pl.col("fields").list.len())
        .filter(pl.col("count") > 0)
    )


def name_fields(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    fields = (pl.col("fields").list.get(at, null_on_oob=True).alias(name) for at, name in enumerate(names))
    return rows.select("file", "line", *fields)


def text_table(rows: list[Mapping[str, object]], columns: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), strict=False)


def refuse(rows: pl.DataFrame, wrong: pl.Expr | pl.Series, problem: str, remedy: str) -> None:
    """Raise for the first wrong row. `problem` may name its columns in braces."""
    found = rows.filter(wrong)
    if len(found):
        row = found.row(0, named=True)
        where = "" if row.get("line") or not row.get("frame") else f" on frame {row['frame']}"
        raise InputError(problem.format_map(row) + where, remedy, row.get("file"), row.get("line"))


def to_numbers(rows: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Parse those of the named columns that the table has. Empty cells stay null."""
    names = [name for name in names if name in rows.columns]
    parsed = rows.select(pl.col(names).cast(pl.Float64, strict=False))
    if any(parsed[name].null_count() > rows[name].null_count() for name in names):
        parsed = _with_decimal_commas(rows, names)
    for name in names:
        wrong = rows[name].is_not_null() & ~parsed[name].is_finite().fill_null(False)
        if wrong.any():
            refuse(rows, wrong, f"{name} is {{{name}!r}}, which is not a number", "Write it as in 1234.5.")
    return rows.with_columns(parsed)


def _with_decimal_commas(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Commas count as decimal marks only where they cannot be separators of thousands."""
    cells = rows.select(pl.col(names).cast(pl.String).str.strip_chars())
    every = pl.concat(cells.get_columns())
    commas = every.filter(every.str.contains(",", literal=True))
    if (
        not every.str.contains(".", literal=True).any()
        and not commas.str.contains(r"^-?[1-9]\d{0,2},\d{3}$").all()
    ):
        cells = cells.select(pl.all().str.replace(",", ".", literal=True))
    return cells.cast(pl.Float64, strict=False)


def to_frame_numbers(rows: pl.DataFrame, name: str = "frame") -> pl.DataFrame:
    rows, number = to_numbers(rows, [name]), pl.col(name)
    refuse(
        rows,
        number.is_null() | (number % 1 != 0) | ~number.is_between(0, MOST_FRAMES),
        f"{{{name}}} is no frame number",
        f"Frames are counted in whole numbers from 0 to {MOST_FRAMES:,}.",
    )
    return rows.cast({name: pl.Int64})
