"""The output folder. An earlier result stays whole until the new one is complete."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from simgap.bars import step
from simgap.core.record import FORMAT_VERSION, Outcome, Record
from simgap.errors import InputError
from simgap.io.text import read_bytes
from simgap.report.ci import ci_files
from simgap.report.page import render, view
from simgap.runtime.notices import say_once
from simgap.runtime.output import Output, complete_stopped_write
from simgap.runtime.records import (
    JUNIT,
    REPORT,
    RESULT,
    SUMMARY,
    THUMBNAILS,
    beside,
    is_marked,
    named_thumbnails,
    unrecorded_result,
)

COMMANDS = ("compare", "estimate", "forecast", "stress")


class _Heading(msgspec.Struct):
    command: str
    format_version: int


def _table_files(names: Iterable[str]) -> dict[str, str]:
    return {name: f"{name}.parquet" for name in names}


def _output(out: Path, kind: type[Record]) -> Output:
    return Output(out, kind.command(), partial(unrecorded_result, command=kind.command()))


def _ci_name(folder: Output, usual: str) -> str:
    """The user's own file keeps its name. An edited one of ours stops the run, as it holds a verdict."""
    return usual if folder.is_free(usual) or is_marked(folder.path / usual) else beside(usual)


def check_out(out: Path, kind: type[Record], inputs: Iterable[Path] = ()) -> Output:
    """Refuse a folder in which saving would replace anything but an unchanged result of that kind."""
    folder, names = _output(out, kind), [RESULT, REPORT, *_table_files(kind.TABLES).values()]
    names += [_ci_name(folder, usual) for usual in (JUNIT, SUMMARY)]
    folder.check(names)
    for given in inputs:
        if given.name in names and (path := folder.path / given.name).exists() and given.samefile(path):
            raise InputError(
                "saving would overwrite this file, which is an input", "Choose another --out.", path
            )
    return folder


def _documents(folder: Output, outcome: Outcome[Any]) -> dict[str, bytes]:
    """All files but the tables."""
    outcome.complete()
    findings = outcome.findings
    files = {f"{THUMBNAILS}/{name}": content for name, content in outcome.thumbnails.items()}
    # The report embeds its pictures, so it loses nothing where a file of the user's has a thumbnail's name.
    files = {name: content for name, content in files.items() if folder.is_free(name)}
    files[RESULT] = msgspec.json.format(msgspec.json.encode(findings), indent=1)
    files[REPORT] = render(findings, outcome.thumbnails).encode()
    for usual, content in ci_files(findings).items():
        files[name := _ci_name(folder, usual)] = content
        if name != usual:
            say_once(f"{folder.path / usual} is not simgap's and was left alone. simgap's is {name}.")
    return files


@step("Saving the result")
def save(out: Path, outcome: Outcome[Any]) -> None:
    tables = _table_files(outcome.findings.tables)
    folder = check_out(out, type(outcome.findings), outcome.input_files)
    with folder.staging() as stage, ThreadPoolExecutor(1) as pool:
        # These are mostly Python's work and the tables are Polars', so each can have a core.
        documents = pool.submit(_documents, folder, outcome)
        for name, file in tables.items():
            table = outcome.tables[name]().lazy()
            try:
                table.sink_parquet(stage(file), compression_level=1)
            except pl.exceptions.ComputeError as error:
                # On a full disk, Polars blames the Parquet format.
                raise OSError(f"{file} is incomplete") from error
        for name, content in documents.result().items():
            stage(name).write_bytes(content)
    folder.remove_others({*documents.result(), *tables.values()})


def save_report(out: Path, outcome: Outcome[Any]) -> None:
    page = render(outcome.findings, outcome.thumbnails)
    _output(out, type(outcome.findings)).write({REPORT: page.encode()})


def load(folder: Path) -> Outcome[Any]:
    complete_stopped_write(folder)
    path = folder / RESULT
    if not path.is_file():
        raise InputError(f"there is no {RESULT} here", "Name the --out folder of an earlier run.", folder)
    content = read_bytes(path)
    try:
        heading = msgspec.json.decode(content, type=_Heading)
        if heading.format_version > FORMAT_VERSION or heading.command not in COMMANDS:
            raise InputError("a later simgap wrote this result", "Upgrade simgap.", path)
        findings = msgspec.json.decode(content, type=view(heading.command).Findings)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the result is damaged ({error})", "Run the command again.", path) from error
    tables = {
        name: partial(pl.read_parquet, folder / file, glob=False)
        for name, file in _table_files(findings.tables).items()
    }
    pictures = (folder / name for name in named_thumbnails(content))
    thumbnails = {path.name: read_bytes(path) for path in pictures if path.is_file()}
    return Outcome(findings, tables, thumbnails, frozenset())
