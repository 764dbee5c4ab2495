"""The output folder. An earlier result stays whole until the new one is complete."""

import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import msgspec
import polars as pl

from simgap.data.text import head, read_bytes
from simgap.errors import InputError
from simgap.report.page import render
from simgap.study.findings import FORMAT_VERSION, Findings

RESULT, REPORT, THUMBNAILS = "result.json", "report.html", "thumbnails"
TABLES = ("frames.parquet", "objects.parquet")
_THUMBNAIL = re.compile(r"[0-9a-f]{16}\.jpg")


class _Version(msgspec.Struct):
    format_version: int


def check_out(out: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder in which saving would replace anything but an earlier result."""
    if any(place.exists() and not place.is_dir() for place in (out, *out.parents, out / THUMBNAILS)):
        raise InputError("a file is in the way of the output folder", "Choose another --out.", out)
    earlier = (out / RESULT).is_file() and re.match(
        r'{\s*"format_version": \d+,\s*"created"', head(out / RESULT)
    )
    for path in (out / name for name in (RESULT, REPORT, *TABLES)):
        if path.exists() and (
            not earlier or any(given.name == path.name and given.samefile(path) for given in inputs)
        ):
            raise InputError(
                "saving would overwrite this file, which is not an earlier result",
                "Choose another --out.",
                path,
            )


def _own_thumbnails(folder: Path) -> list[Path]:
    return [path for path in (folder / THUMBNAILS).glob("*") if _THUMBNAIL.fullmatch(path.name)]


def _replace(out: Path, writers: Mapping[str, Callable[[Path], object]]) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=out) as staging:
            staged = {name: Path(staging, Path(name).name) for name in writers}
            for name, write in writers.items():
                write(staged[name])
            for name, path in staged.items():
                (out / name).parent.mkdir(exist_ok=True)
                path.replace(out / name)
    except (OSError, pl.exceptions.ComputeError) as error:
        raise InputError(
            f"the result cannot be written ({error})", "Free some space, or choose another --out.", out
        ) from error


def _bytes(content: bytes) -> Callable[[Path], object]:
    return lambda path: path.write_bytes(content)


def save(
    out: Path, findings: Findings, tables: Iterable[pl.DataFrame], thumbnails: Mapping[str, bytes]
) -> None:
    # The result goes first, so that a folder is known as ours even if saving is cut short.
    writers = {RESULT: _bytes(msgspec.json.format(msgspec.json.encode(findings), indent=1))}
    writers |= {f"{THUMBNAILS}/{name}": _bytes(content) for name, content in thumbnails.items()}
    writers |= {name: table.write_parquet for name, table in zip(TABLES, tables, strict=True)}
    _replace(out, writers | {REPORT: _bytes(render(findings, thumbnails).encode())})
    for path in _own_thumbnails(out):
        if path.name not in thumbnails:
            path.unlink()


def save_report(out: Path, findings: Findings, thumbnails: Mapping[str, bytes]) -> None:
    _replace(out, {REPORT: _bytes(render(findings, thumbnails).encode())})


def load(folder: Path) -> tuple[Findings, dict[str, bytes]]:
    path = folder / RESULT
    if not path.is_file():
        raise InputError(f"there is no {RESULT} here", "Name the --out folder of an earlier run.", folder)
    content = read_bytes(path)
    try:
        if msgspec.json.decode(content, type=_Version).format_version > FORMAT_VERSION:
            raise InputError("a later simgap wrote this result", "Upgrade simgap.", path)
        findings = msgspec.json.decode(content, type=Findings)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the result is damaged ({error})", "Run the comparison again.", path) from error
    return findings, {path.name: read_bytes(path) for path in _own_thumbnails(folder)}
