"""Text files to rows and rows to numbers, with the file and line of whatever is wrong."""

import codecs
import io
import math
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from json import detect_encoding
from pathlib import Path

import polars as pl

from simgap.bars import progress
from simgap.errors import InputError
from simgap.io.limits import MAX_BYTES, MAX_FRAMES

_EDGES, _SPACED = " \t\xa0,;|", r"[\s;|]"
# In a row that has any of these, a comma within a number is its decimal mark.
_BETWEEN = r"\s*[;|]\s*|,\s+|\s{2,}|[^\S ]"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"the text is not {error.encoding.upper().removesuffix('-SIG')}"
        raise InputError(problem, "Save the file as UTF-8.", path, line) from error
    except RecursionError as error:
        raise InputError("the file is nested too deeply", "Export it again.", path) from error
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", "Check the path.", path) from error


def check_size(path: Path, max_bytes: int = MAX_BYTES) -> int:
    with reading(path):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # A pipe or a device may never end.
        raise InputError("this is not a plain file", "Check the path.", path)
    if status.st_size > max_bytes:
        size = f"{max_bytes >> 30} GiB" if max_bytes >> 30 else f"{max_bytes >> 20} MiB"
        remedy = "Check that it is the right file. Labels this large fit in a Parquet table."
        raise InputError(f"the file is larger than {size}", remedy, path)
    return status.st_size


def read_bytes(path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    check_size(path, max_bytes)
    with reading(path), io.FileIO(path) as file:
        return file.readall()


def decoded(content: bytes, path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32. A code page is refused, since a guess at one could misread a name."""
    with reading(path):
        return content.decode(detect_encoding(content))


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    return decoded(read_bytes(path, max_bytes), path)


def read_utf8(path: Path) -> bytes:
    """For parsers that take UTF-8 and check it themselves."""
    content = read_bytes(path)
    # These two names mean a byte-order mark. Without one, zero bytes are more likely damage.
    if detect_encoding(content) in ("utf-16", "utf-32"):
        return read_text(path).encode()
    return content.removeprefix(codecs.BOM_UTF8)


def open_utf8(path: Path) -> io.BufferedIOBase:
    """To read a part at a time. Only a file in another encoding is whole in memory."""
    check_size(path)
    if detect_encoding(first_bytes(path, 4)).startswith("utf-8"):
        return path.open("rb")
    return io.BytesIO(read_text(path).encode())


def first_bytes(path: Path, count: int = 2**16) -> bytes:
    check_size(path, 2**63)
    with reading(path), path.open("rb") as file:
        return file.read(count)


def head(path: Path) -> str:
    """Enough of the file's start to recognise it by."""
    content = first_bytes(path)
    return content.decode(detect_encoding(content), "replace").replace("\r\n", "\n").replace("\r", "\n")


def first_fields(paths: Iterable[Path]) -> Iterator[list[str]]:
    """The first row of each file that has one, split as `read_rows` does."""
    for path in paths:
        lines = (line.replace('"', "").strip(_EDGES) for line in head(path).split("\n"))
        if first := next((line for line in lines if line and line[0] != "#"), None):
            yield re.sub(_BETWEEN if re.search(_SPACED, first) else ",", " ", first).split(" ")


def read_rows(paths: Sequence[Path]) -> pl.DataFrame:
    """The lines of space-separated files, but empty ones and comments: `file`, `line`, `fields`, `count`.

    A spreadsheet may have put semicolons or commas between the fields instead.
    """
    texts = [read_text(path) for path in progress(paths, "Reading text files")]
    table = pl.DataFrame(
        {"file": [str(path) for path in paths], "text": texts},
        schema={"file": pl.String, "text": pl.String},
    )
    text = pl.col("text")
    between = pl.when(text.str.contains(_SPACED)).then(text.str.replace_all(_BETWEEN, " "))
    return (
        table.with_columns(
            text.str.replace_all(r"\r\n?", "\n").str.replace_all('"', "", literal=True).str.split("\n")
        )
        .with_columns(line=pl.int_ranges(1, text.list.len() + 1))
        .explode("text", "line")
        .with_columns(text.str.strip_chars(_EDGES))
        .filter(text != "", ~text.str.starts_with("#"))
        .select(
            "file",
            "line",
            fields=between.otherwise(text.str.replace_all(",", " ", literal=True)).str.split(" "),
        )
        .with_columns(count=pl.col("fields").list.len())
    )


def name_fields(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    fields = (pl.col("fields").list.get(at, null_on_oob=True).alias(name) for at, name in enumerate(names))
    return rows.select("file", "line", *fields)


def text_table(rows: list[Mapping[str, object]], columns: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), strict=False)


def refuse(rows: pl.DataFrame, wrong: pl.Expr | pl.Series, problem: str, remedy: str) -> None:
    """Raise for the first wrong row. `problem` may name its columns in braces."""
    found = rows.select(wrong).to_series()
    if found.any() and len(rows):
        row = rows.row(found.arg_true()[0], named=True)
        where = "" if row.get("line") or not row.get("frame") else f" on frame {row['frame']}"
        raise InputError(problem.format_map(row) + where, remedy, row.get("file"), row.get("line"))


def is_finite(numbers: pl.Series) -> bool:
    """Their sum settles it in a fraction of the time, unless that overflows."""
    return math.isfinite(numbers.sum()) or numbers.is_finite().all()


def to_numbers(rows: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Parse those of the named columns that the table has. Empty cells stay null."""
    schema = rows.schema
    names = [name for name in names if name in schema]
    if all(schema[name] == pl.Float64 and is_finite(rows[name]) for name in names):
        return rows
    parsed = rows.select(pl.col(names).cast(pl.Float64, strict=False))
    if any(parsed[name].null_count() > rows[name].null_count() for name in names):
        parsed = with_decimal_commas(rows, names)
    for name in names:
        wrong = rows[name].is_not_null() & ~parsed[name].is_finite().fill_null(False)
        if wrong.any():
            refuse(rows, wrong, f"{name} is {{{name}!r}}, which is not a number", "Write it as in 1234.5.")
    return rows.with_columns(parsed)


def with_decimal_commas(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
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
        number.is_null() | (number % 1 != 0) | ~number.is_between(0, MAX_FRAMES),
        f"{{{name}}} is no frame number",
        f"Frames are counted in whole numbers from 0 to {MAX_FRAMES:,}.",
    )
    return rows.cast({name: pl.Int64})
