"""The plain table, as CSV or Parquet: one row a frame, unless its task reads the rows in its own way."""

import os
from collections.abc import Collection
from pathlib import Path

import polars as pl

from simgap.core.dataset import NAME, number_columns
from simgap.core.task import task_named, tasks
from simgap.data.assemble import claiming_task
from simgap.data.formats.video import with_video
from simgap.data.source import Raw, Source, no_boxes, only
from simgap.errors import InputError
from simgap.images.files import SUFFIXES as IMAGE_SUFFIXES
from simgap.io.columns import column_batches, column_names
from simgap.io.delimited import find_header
from simgap.io.names import each_once
from simgap.io.own_columns import OWN, own_names
from simgap.io.stacking import stack
from simgap.io.text import refuse

SUFFIXES = (".csv", ".tsv", ".parquet")
# Of these, the first that a table has is its time stamp.
TIME_COLUMNS = (
    *("timestamp", "time_stamp", "timestamp_ns", "timestamp_us", "timestamp_ms", "timestamp_micros", "stamp"),
    *("datetime", "seconds", "time_s", "time_ms", "time"),
)
FRAME_COLUMNS = ("sequence", "frame", "scene", "image", "video", "mask", "width", "height", "labelled")
# Each with what an empty cell means.
FLAGS = {"ignore": False, "difficult": False, "labelled": True}
DTYPES: dict[str, pl.DataType] = (
    dict.fromkeys(("width", "height"), pl.Float64())
    | dict.fromkeys(("sequence", "frame", "scene", "video", *FLAGS), NAME)
    | dict.fromkeys(("image", "mask", *TIME_COLUMNS), pl.String())
)
_WORDS = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(("0", "0.0", "false", "no"), False)


def column_dtypes() -> dict[str, pl.DataType]:
    """The type of every column that the table of some task has."""
    dtypes = dict(DTYPES)
    for task in tasks().values():
        dtypes |= dict.fromkeys(number_columns(task.reading.label_columns), pl.Float64())
        if own := task.reading.table_format:
            dtypes |= own.DTYPES
    return dtypes


def _tables(source: Source) -> list[Path]:
    if not source.path.is_dir():
        return [source.path]
    tables = [path for path in source.files(*SUFFIXES) if path.parent == source.path]
    labels = [name for task in tasks().values() for name in number_columns(task.reading.label_columns)]
    return [path for path in tables if path.stem.lower() == "labels"] or [
        path for path in tables if path.suffix.lower() == ".parquet" or find_header(path, "frame", *labels)
    ]


def is_labels_folder(source: Source) -> bool:
    """A `labels.csv` speaks for its folder, whatever else is exported beside it."""
    return source.path.is_dir() and any(path.stem.lower() == "labels" for path in _tables(source))


def lacks_labels(source: Source, task: str) -> bool:
    """Whether the folder's table is for another task, as one of boxes beside a folder of masks is."""
    needed = task_named(task).reading.table_columns
    return not any(set(needed) & set(column_names(path, needed)) for path in _tables(source))


def recognise(source: Source) -> bool:
    if source.path.is_dir():
        return bool(_tables(source))
    telling = [task.reading.table_columns[0] for task in tasks().values()]
    return bool(source.files(*SUFFIXES) or (source.files(".txt") and find_header(source.path, *telling)))


def checked_rows(rows: pl.DataFrame) -> pl.DataFrame:
    if "frame" not in rows.columns:
        rows = rows.with_columns(frame="image")
    if "video" in rows.columns and "sequence" not in rows.columns:
        rows = rows.with_columns(
            sequence=each_once(rows["video"], lambda name: name.str.replace(r"\.\w+$", ""))
        )
    refuse(rows, pl.col("frame").is_null(), "the row names no frame", "Fill it in, or remove the row.")
    for name in FLAGS.keys() & set(rows.columns):
        flag = each_once(
            rows[name], lambda text: text.str.to_lowercase().replace_strict(_WORDS, default=None)
        )
        refuse(rows, flag.is_null() & rows[name].is_not_null(), f"{name} is {{{name}!r}}", "Write 0 or 1.")
        rows = rows.with_columns(flag.cast(pl.Boolean).fill_null(FLAGS[name]))
    return rows


def check_names(rows: pl.DataFrame) -> None:
    rounded = pl.col("frame").cast(pl.String).str.contains(r"^\d([.,]\d+)?[eE]\+\d+$")
    remedy = "Long numbers lose digits that way. Save the column as text, from the original."
    refuse(rows, rounded, "a spreadsheet has rounded the frame's name to {frame}", remedy)
    if "sequence" in rows.columns and rows["sequence"].count():
        refuse(rows, pl.col("sequence").is_null(), "the row names no sequence", "Fill it in on every row.")


def having(rows: pl.DataFrame, *names: str) -> pl.DataFrame:
    return rows.select(name for name in names if name in rows.columns)


def time_column(source: Source, names: list[str]) -> dict[str, str]:
    """Its name in the table, with that in `Raw`. Predictions take their order from the labels."""
    found = [name for name in TIME_COLUMNS if names.count(name) == 1 and source.labels is None]
    return dict.fromkeys(found[:1], "time")


def own_columns(names: list[str], known: Collection[str]) -> dict[str, str]:
    """The table's other columns, with their marked names."""
    return own_names(names, (*known, *FRAME_COLUMNS, *FLAGS, *TIME_COLUMNS, "file", "line", "index"))


def with_time_of_day(frames: pl.DataFrame) -> pl.DataFrame:
    """A `time` without digits, such as day or night, is no time stamp but one of the user's columns."""
    worded = "time" in frames.columns and not frames["time"].cast(pl.String).str.contains(r"\d").any()
    return frames.with_columns(pl.col("time").alias(f"{OWN}time")) if worded else frames


def _frame_rows(source: Source, path: Path, names: list[str], needed: tuple[str, ...]) -> pl.DataFrame:
    """The rows of a table that has one for each frame."""
    time, dtypes = time_column(source, names), column_dtypes()
    own = {} if source.labels else own_columns(names, needed)
    wanted = {name: dtypes[name] for name in (*needed, *FRAME_COLUMNS, *time)} | dict.fromkeys(
        own, pl.String()
    )
    rows = stack(map(checked_rows, column_batches(path, needed, wanted, source.table))).cast(
        {NAME: pl.String}
    )
    check_names(rows)
    return with_time_of_day(rows.rename(time | own))


def read(source: Source) -> Raw:
    path = only(_tables(source), "table", source)
    known = [name for task in tasks().values() for name in task.reading.table_columns]
    names = column_names(path, ("frame", "image", *known), source.table)
    named = source.task if source.labels is None else None
    reading = (task_named(named) if named else claiming_task(names, source.task)).reading
    needed, naming = reading.table_columns, [name for name in ("frame", "image") if name in names]
    only_lists_frames = source.labels is None and naming and set(names).isdisjoint(needed)
    if only_lists_frames and not (named and reading.table_format):
        frames = _frame_rows(source, path, names, (naming[0],)).with_columns(labelled=False)
        twice = ~pl.struct(having(frames, "sequence", "frame").columns).is_first_distinct()
        remedy = f"A table of {reading.noun} needs the columns frame, {', '.join(needed)}."
        refuse(frames, twice, f"frame {{frame}} is listed twice, and there is no column {needed[0]}", remedy)
    elif reading.table_format:
        return reading.table_format.read_table(source, path, names)
    elif naming:
        frames = _frame_rows(source, path, names, (naming[0], *needed))
    else:
        remedy = f"The table needs {', '.join(needed)}, and frame or image."
        raise InputError("there is no column frame", remedy, path)
    if source.labels is not None:
        return Raw(frames, no_boxes(), [path])
    return with_video(Raw(with_images(frames, source), no_boxes(), [path]), source)


def _below(folder: Path, column: str) -> pl.Expr:
    path = pl.col(column).str.replace_all("\\", "/", literal=True)
    absolute = path.str.contains(r"^(/|[A-Za-z]:/)")
    return pl.when(absolute).then(path).otherwise(f"{folder.absolute()}{os.sep}" + path).alias(column)


def with_images(frames: pl.DataFrame, source: Source) -> pl.DataFrame:
    if "mask" in frames.columns:
        frames = frames.with_columns(_below(source.folder, "mask"))
    if named := [name for name in ("image", "video") if name in frames.columns]:
        return frames.with_columns(_below(source.image_folder or source.folder, name) for name in named)
    # A lone table may share its folder with the other domain's images, so it claims none unasked.
    if source.image_folder or source.files(*IMAGE_SUFFIXES):
        return frames.with_columns(image=source.images_of(frames))
    return frames
