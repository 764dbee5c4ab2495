"""One file per format. Each has `recognise(source)` and `read(source)`, as another package's does."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Protocol

from simgap.core.task import task_named, task_of, tasks
from simgap.data.formats import images, table, video
from simgap.data.source import Raw, Source
from simgap.errors import InputError
from simgap.io.text import first_fields, head

__all__ = ["Format", "Raw", "Source", "choose"]

GROUP = "simgap.formats"


class Format(Protocol):
    def recognise(self, source: Source) -> bool: ...
    def read(self, source: Source) -> Raw: ...


def _built_in() -> dict[str, Format]:
    modules = [
        table,
        *(module for task in tasks().values() for module in task.reading.formats),
        images,
        video,
    ]
    return {module.__name__.rpartition(".")[2]: module for module in modules}


@cache
def _installed(*places: str) -> dict[str, EntryPoint]:
    """Looking takes as long as reading a small file, so it is done once for each `sys.path`."""
    return {point.name.lower(): point for point in entry_points(group=GROUP)}


def _load(point: EntryPoint) -> Format:
    try:
        return point.load()
    except Exception as error:  # Another package's import can raise anything.
        problem = f"the format {point.name} cannot be loaded from {point.value} ({error!r})"
        raise InputError(problem, "Mend or uninstall its package.") from error


def choose(source: Source, named: str | None) -> tuple[str, Format]:
    if source.table is not None:
        return "table", table
    built_in, readings = _built_in(), [task.reading for task in tasks().values()]
    aliases = {alias: name for reading in readings for alias, name in reading.format_aliases.items()}
    named = named and aliases.get(named.lower(), named.lower())
    if named in built_in:
        return named, built_in[named]
    points = _installed(*sys.path)
    known = ", ".join(dict.fromkeys([*built_in, *points]))
    if named:
        if named not in points:
            raise InputError(f"{named!r} is not a format", f"Choose one of {known}.")
        return named, _load(points[named])
    # Someone installed these for their own files, which might also pass for a table or for COCO.
    added = {name: _load(point) for name, point in points.items() if name not in built_in}
    found = {name: format for name, format in added.items() if format.recognise(source)}
    if not found and table.is_labels_folder(source):
        if source.task and table.lacks_labels(source, source.task):
            own = task_named(source.task).reading.formats
            found = {name: one for name, one in built_in.items() if one in own and one.recognise(source)}
        if not found:
            return "table", table
    found = found or {name: format for name, format in built_in.items() if format.recognise(source)}
    overridden = {
        loose for reading in readings for name in found for loose in reading.format_overrides.get(name, ())
    }
    names = [name for name in found if name not in overridden]
    if len(names) > 1:
        problem = f"this holds labels in several formats ({', '.join(names)})"
        raise InputError(problem, "Choose one with --format, or name its file.", source.path)
    if not names:
        texts = source.files(".csv", ".json", ".txt", ".xml")
        if texts and not any(head(path).strip() for path in texts[:20]):
            raise InputError("the file is empty", "Export it again.", texts[0])
        problem = "no known format was found"
        if texts and len(row := next(first_fields(source.files(".txt")[:20]), [])) > 4:
            problem += f" (a row has {len(row)} columns and starts {' '.join(row[:7])[:80]})"
        if source.labels is None:
            raise InputError(problem, f"Name it with --format: {known}.", source.path)
        columns = task_of(source.labels).reading.prediction_table
        raise InputError(problem, f"Write the predictions as a CSV file of {columns}.", source.path)
    return names[0], found[names[0]]
