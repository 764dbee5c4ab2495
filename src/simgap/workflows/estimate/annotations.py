"""Read the planned frames' labels back, and put them on the recording."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from simgap.core.dataset import Dataset, name_frames
from simgap.core.ids import frame_names
from simgap.core.scenes import Pairing
from simgap.core.task import task_of
from simgap.data.pairing import pair
from simgap.data.reading import read_labels
from simgap.data.source import Source
from simgap.errors import InputError, some
from simgap.io.text import reading
from simgap.io.unpacking import extract, extract_to_cache
from simgap.workflows.domains import Data
from simgap.workflows.estimate.plan_folder import copied_images
from simgap.workflows.estimate.plan_record import COPY_NAME, Drawn
from simgap.workflows.pairs import with_real_labels


def read_annotations(given: Data, plan: Path | None, task: str | None) -> Dataset:
    if isinstance(given, Dataset):
        labels = given
    elif not isinstance(given, str | os.PathLike):
        labels = replace(read_labels(given, task=task), name="labels")
    elif (path := Path(given).expanduser()).suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory() as folder, reading(path):
            labels = read_annotations(extract(path, Path(folder)), plan, task)
        if labels.frames["mask"].count():  # Masks are read only when they are scored.
            labels = read_annotations(extract_to_cache(path), plan, task)
        return replace(labels, name=path.stem, path=path.absolute(), files=(path,))
    else:
        # A YOLO export without images needs the plan's copies for their sizes.
        copies = copied_images(plan) if plan and path.is_dir() and not Source(path).images else None
        labels = read_labels(path, variation="all", images=copies, task=task)
    return task_of(labels).estimation.with_progress(labels)


def _label_columns(dataset: Dataset) -> list[str]:
    """The columns of its frames that come with their labels."""
    return ["labelled", "width", "height", *task_of(dataset).reading.label_columns]


def _with_tags(frames: pl.DataFrame, tags: pl.DataFrame) -> pl.DataFrame:
    """With the user's own columns that came with the labels of some frames."""
    wider = pl.concat([frames, tags.clear()], how="diagonal_relaxed")
    return wider.update(tags.cast({name: wider.schema[name] for name in tags.columns}), "index")


def _places(labels: Dataset, recording: Dataset, drawn: Drawn | None) -> pl.DataFrame:
    """Each labelled frame's `own` index and its `row` in the recording, by the plan's name or by its own."""
    if drawn:
        names = labels.frames.select(own="index", name=pl.col("frame").str.extract(COPY_NAME))
        rows = pl.DataFrame({"name": drawn.names, "row": pl.Series(drawn.rows, dtype=pl.UInt32)})
        found = names.join(rows, on="name").select("own", "row")
        if len(found) and labels.frames["frame"].str.contains(r"^\d{6,}-").any():
            return found
    try:
        pairs = pair(labels, recording, True, {}).pairs
    except InputError as error:
        whole, known = ("plan", drawn.names) if drawn else ("recording", recording.frames["frame"])
        own = some(labels.frames["frame"], 2)
        problem = f"the labels do not match the {whole}: they name {own}, and it names {some(known, 2)}"
        remedy = "Give the labels with the plan that they were made for, and keep the images' names."
        raise InputError(problem, remedy, labels.path) from error
    assert pairs is not None
    return pairs.select(own="real", row="sim")


def _annotated(chosen: Dataset, rows: np.ndarray, placed: Sequence[tuple[Dataset, pl.DataFrame]]) -> Dataset:
    """The `chosen` frames, which are these `rows` of the recording, with those labels for their own."""
    frames, boxes = task_of(chosen).reading.unlabelled(chosen.frames), []
    for labels, places in placed:
        if task_of(labels) is not task_of(chosen):
            problem = f"these are labels for {labels.task}, and the recording is for {chosen.task}"
            metric = task_of(labels).scoring.metrics[0].name
            raise InputError(problem, f"For {labels.task}, add --metric {metric}.", labels.path)
        pairs = places.select(real="own", sim=np.searchsorted(rows, places["row"]).astype(np.uint32))
        if len(twice := pairs.filter(pl.col("sim").is_duplicated() | frames["labelled"][pairs["sim"]])):
            problem = f"frames are labelled twice: {frame_names(frames[twice['sim']])}"
            raise InputError(problem, "Give each frame's labels once.", labels.path)
        moved = with_real_labels(labels, chosen, Pairing(pairs, ""))
        frames = frames.update(
            moved.frames.filter("labelled").select("index", *_label_columns(chosen)), "index"
        )
        own = [name for name in labels.own_columns("frames") if name[0] != "_" and name not in chosen.frames]
        frames = _with_tags(frames, labels.frames[pairs["real"]].select(*own, index=pairs["sim"]))
        boxes.append(moved.boxes)
    joined = pl.concat(boxes, how="diagonal_relaxed").sort("index", maintain_order=True)
    return replace(chosen, frames=frames, boxes=name_frames(joined, frames))


def with_only(recording: Dataset, rows: np.ndarray, chosen: Dataset) -> Dataset:
    """The whole recording, with no labels but those of the `chosen` frames, which are these `rows` of it."""
    places = pl.Series("index", rows, pl.UInt32)
    frames = task_of(recording).reading.unlabelled(recording.frames)
    frames = frames.update(chosen.frames.select(places, *_label_columns(chosen)), "index")
    frames = _with_tags(frames, chosen.frames.with_columns(places).drop(frames.drop("index").columns))
    boxes = chosen.boxes.with_columns(places.gather(chosen.boxes["index"])).sort("index", maintain_order=True)
    return replace(recording, frames=frames, boxes=name_frames(boxes, frames))


def _check_complete(chosen: Dataset, annotations: Sequence[Dataset]) -> None:
    missing = chosen.frames.filter(~pl.col("labelled"))
    if len(missing) == len(chosen.frames) > 0 and not annotations:
        raise InputError(
            "the planned frames have no labels here", "Name them with --annotations.", chosen.path
        )
    if len(missing):
        raise InputError(
            f"the labels do not match the plan: {len(missing):,} of its {len(chosen.frames):,} frames "
            f"have none ({frame_names(missing)})",
            "Label every planned frame, however hard: a skipped or swapped one would bias the score.",
            annotations[0].path if annotations else chosen.path,
        )


def with_labels(
    recording: Dataset, annotations: Sequence[Dataset], drawn: Drawn | None, model: str, finished: bool
) -> tuple[np.ndarray, Dataset, list[str]]:
    """The rows to score, the recording cut down to them, and notes. Without a plan, all that are labelled."""
    placed, notes = [], []
    for labels in annotations:
        places = _places(labels, recording, drawn)
        places = places.filter(labels.frames["labelled"][places["own"]])
        placed.append((labels, places.filter(pl.col("row").is_in(drawn.rows)) if drawn else places))
    if drawn:
        rows = np.array(drawn.rows)
    elif placed:
        rows = np.unique(np.concatenate([places["row"] for _, places in placed])).astype(int)
    else:
        rows = np.flatnonzero(recording.frames["labelled"])
    chosen = _annotated(recording.take(rows), rows, placed) if placed else recording.take(rows)
    _check_complete(chosen, annotations)
    if placed:  # They are checked within the whole recording, where predictions on the wrong frames show.
        chosen = task_of(recording).reading.checked(with_only(recording, rows, chosen)).take(rows)
    for labels, places in placed:
        notes += [f"{labels.name}: {note}" for note in labels.notes]
        if extra := labels.frames["labelled"].sum() - len(places):
            whole = "plan" if drawn else "recording"
            notes.append(
                f"{extra:,} labelled frames of {labels.name} are not in the {whole}, and play no part."
            )
        if not finished:
            notes += task_of(labels).estimation.check_finished(labels, places, recording, model)
    return rows, chosen, notes
