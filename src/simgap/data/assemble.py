"""A reader's raw tables to a checked `Dataset`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import polars as pl

from simgap.core import ids
from simgap.core.dataset import (
    BOXES,
    EXTRA_BOX_COLUMNS,
    FRAMES,
    Dataset,
    conform,
    name_frames,
    number_columns,
)
from simgap.core.ids import IDS, KEYS, with_sequence
from simgap.core.task import Task, task_named, tasks
from simgap.data import own_columns
from simgap.data.order import in_time_order
from simgap.data.placing import place
from simgap.data.source import Raw
from simgap.errors import InputError
from simgap.io.limits import MAX_PIXELS_AWAY
from simgap.io.names import run_starts
from simgap.io.text import refuse, to_numbers


def default_task() -> Task:
    """The task of data that no task claims, such as bare images."""
    return next(iter(tasks().values()))


def claiming_task(columns: Collection[str], named: str | None = None) -> Task:
    """The `named` task, unless only another claims these columns. Without either, the default."""
    preferred = task_named(named) if named else default_task()
    claiming = [task for task in (preferred, *tasks().values()) if task.reading.claims(columns)]
    if {"frame", "image"}.isdisjoint(columns):  # Then an `angle` beside `run` is a scenario's setting.
        claiming.sort(key=lambda task: bool(task.reading.label_columns))
    return claiming[0] if claiming else preferred


def assemble(raw: Raw, *, name: str, format: str, path: Path | None) -> Dataset:
    if raw.frames.is_empty():
        remedy = "Check the path, and name what it holds with --format or --task."
        raise InputError(f"no frames were found (read as {format})", remedy, path)
    task = task_named(raw.task) if raw.task else claiming_task(raw.frames.columns)
    blank = Dataset(
        name,
        FRAMES.to_frame(),
        BOXES.to_frame(),
        task.reading.prediction_schema.to_frame(),
        format=format,
        path=path,
        files=tuple(raw.files),
        numbered_classes=raw.numbered_classes,
        notes=tuple(raw.notes),
        task=task.name,
        label_columns=task.reading.label_columns,
    )
    if assembled := task.reading.assembled(raw.frames, raw.boxes, blank):
        return assembled
    reading, labels = task.reading, task.reading.label_columns
    named = with_sequence(to_numbers(raw.frames, number_columns(labels)), pl.String())
    named = named.with_columns(given_sequence="sequence", given_frame="frame")
    named = ids.split_folders(named)
    named = ids.with_keys(ids.split_prefixes(named) if raw.named_by_file else named)
    frames = _one_row_a_frame(named, labels, path, merge=not raw.named_by_file)
    spelled = frames if len(frames) == len(named) else named.join(frames.select(*KEYS, "index"), on=KEYS)
    places = spelled.select("index", sequence="given_sequence", frame="given_frame")
    boxes = place(own_columns.with_distance(reading.parsed_boxes(raw.boxes)), places, path)
    stated = "scene" in frames.columns and bool((frames["scene"].cast(pl.String) != "").any())
    for side in {"width", "height"} & set(frames.columns):
        wrong = pl.col(side).cast(pl.Float64).abs() > MAX_PIXELS_AWAY
        refuse(frames, wrong, f"the image's {side} is {{{side}:g}}", "Give it in pixels.")
    given = frames.select(column for column in ("sequence", "row", "time") if column in frames.columns)
    own = own_columns.named(frames, labels)
    frames = conform(
        frames, pl.Schema(FRAMES | dict.fromkeys(number_columns(labels), pl.Float64()))
    ).with_columns(
        labelled=pl.all_horizontal(pl.col("labelled").fill_null(True), pl.col(labels[:1]).is_not_null()),
        frame=ids.shown(pl.col("frame")),
        scene=pl.coalesce("scene", "sequence"),
    )
    if not frames.select(IDS).equals(places.select(IDS)):
        boxes = name_frames(boxes, frames)
    extras = boxes.select(column for column in EXTRA_BOX_COLUMNS if column in boxes.columns)
    dataset = replace(
        blank,
        frames=_one_spelling(frames, "scene").with_columns(own),
        boxes=conform(boxes, BOXES).with_columns(
            *extras, *own_columns.named(boxes, [column.name for column in own])
        ),
        scenes_stated=stated,
    )
    return in_time_order(dataset, given)


def _one_spelling(frames: pl.DataFrame, column: str) -> pl.DataFrame:
    names = frames[column].unique(maintain_order=True).to_frame()
    first = names.select(pl.col(column).first().over(ids.group_key(pl.col(column)))).to_series()
    if first.equals(names[column]):
        return frames
    return frames.with_columns(pl.col(column).replace(names[column], first))


def _one_row_a_frame(
    named: pl.DataFrame, labels: tuple[str, ...], path: Path | None, *, merge: bool
) -> pl.DataFrame:
    """A table may spell a frame in two ways. Two files with one stem, or a frame in two scenes, fail."""

    def in_order(frames: pl.DataFrame) -> pl.DataFrame:
        return ids.sort_by_name(_one_spelling(frames, "sequence").with_row_index("row")).with_row_index()

    if run_starts((frames := in_order(named)).select(KEYS)).all():
        return frames
    twice = named.filter(pl.struct(KEYS).is_duplicated())
    if not merge:
        raise InputError(f"two frames are called {twice['frame'][0]}", "Rename or remove one.", path)
    if "file" not in twice.columns:
        twice = twice.with_columns(file=pl.lit(str(path)))
    for column in {"scene", "image", "labelled", *labels} & set(named.columns):
        refuse(
            twice,
            pl.col(column).drop_nulls().n_unique().over(KEYS) > 1,
            f"there is more than one {column}",
            "Add a sequence column to tell these frames apart.",
        )
    return in_order(named.group_by(KEYS, maintain_order=True).agg(pl.all().drop_nulls().first()))
