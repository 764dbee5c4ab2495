"""From a path to a `Dataset`, and prediction files onto it."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from simgap.core.dataset import NAME, Dataset, conform, name_frames
from simgap.core.task import Task, task_named, task_of
from simgap.data import formats, own_columns
from simgap.data.assemble import assemble, claiming_task
from simgap.data.legends import open_legend
from simgap.data.masks import MASK_FOLDERS
from simgap.data.memory import as_table, in_memory
from simgap.data.placing import place_predictions
from simgap.data.source import Raw, Source
from simgap.errors import InputError


def _existing(path: str | os.PathLike[str]) -> Path:
    found = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
    if not os.path.exists(found):  # noqa: PTH110 (a name that is too long must not raise)
        raise InputError("there is no such file or folder", "Check the path.", path)
    return found.resolve() if ".." in found.parts else found


def _source(given: object, name: str, task: str | None, labels: Dataset | None = None) -> Source:
    if in_memory(given):
        return Source(Path(f"<{name}>"), labels=labels, table=as_table(given, labels), task=task)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"the {name} are a {type(given).__name__}", "Give one path or one table.")
    return Source(_existing(given), labels=labels, task=task)


def _read(source: Source, named: str | None) -> tuple[str, Raw]:
    name, format = formats.choose(source, named)
    raw = format.read(source)
    return name, raw if source.table is None else replace(raw, files=raw.files[1:])


def read_labels(
    given: object,
    *,
    format: str | None = None,
    variation: str | None = None,
    images: str | Path | None = None,
    task: str | None = None,
    legend: str | None = None,
) -> Dataset:
    """From a path, or from a table or detections in memory."""
    source = replace(
        _source(given, "labels", task and task_named(task).name),
        variation=variation,
        image_folder=_existing(images) if images else None,
    )
    # Masks have their images' names, and must not pass for them.
    above = (source.image_folder or source.path).parts
    source = replace(source, skipped_folders=tuple(name for name in MASK_FOLDERS if name not in above))
    format, raw = _read(source, format)
    name = source.path.name if source.path.is_dir() else source.path.stem
    if name.lower() in ("labels", "annotations", "data", "training", "det_2d", "gt"):
        name = source.path.parent.name or name
    name, path = (name, source.path) if source.table is None else ("table", None)
    dataset = assemble(replace(raw, task=task or raw.task), name=name, format=format, path=path)
    if legend:
        open_legend(legend)  # A mistyped name stops here.
        dataset = replace(dataset, frames=dataset.frames.with_columns(legend=pl.lit(legend)))
    return task_of(dataset).reading.checked_labels(dataset)


def as_task(dataset: Dataset, task: Task) -> Dataset:
    """Frames without labels, such as bare images, serve any task."""
    if dataset.task == task.name:
        return dataset
    frames, predictions = task.reading.unlabelled(dataset.frames), task.reading.prediction_schema.to_frame()
    return replace(
        dataset,
        task=task.name,
        frames=frames,
        predictions=predictions,
        models=(),
        label_columns=task.reading.label_columns,
    )


def add_prediction_file(dataset: Dataset, model: str, given: object) -> Dataset:
    source = _source(given, "predictions", dataset.task, dataset)
    format, raw = _read(source, None)
    reading = task_of(dataset).reading
    # Boxes come in a table of their own, and so only a task with several rows a frame can take them.
    held = claiming_task(raw.frames.columns, raw.task or (dataset.task if reading.table_format else None))
    if held.name != dataset.task:
        problem = f"this holds {held.reading.noun}, but {dataset.name} is read as data for {dataset.task}"
        remedy = f"Give the predictions for this data set, or add --task {held.name}."
        raise InputError(problem, remedy, source.path)
    rows = reading.parsed_predictions(raw.frames, raw.boxes, dataset, source.path, format)
    placed, notes = place_predictions(rows, dataset, source.path)
    notes += reading.check_repeats(dataset, placed, model, source.path)
    if lost := len(rows) - len(placed):
        notes.append(f"{lost:,} predictions in {source.path.name} are for unknown frames and were left out.")
    reading.check_predictions(dataset, placed, source.path, format)
    placed, remarks = reading.tidied(dataset, placed, model)
    notes = [*dataset.notes, *raw.notes, *notes, *remarks]
    dataset = replace(dataset, files=(*dataset.files, *raw.files), notes=tuple(notes))
    return _with_model(dataset, model, placed)


def add_predictions(dataset: Dataset, model: str, found: pl.DataFrame) -> Dataset:
    """Rows that have their frame's `index`, as they are: they have been checked, or need no checks."""
    return _with_model(dataset, model, name_frames(found, dataset.frames))


def _with_model(dataset: Dataset, model: str, found: pl.DataFrame) -> Dataset:
    if model in dataset.models:
        raise InputError(
            f"{dataset.name} has two sets of predictions called {model}", "Name each as MODEL=PATH."
        )
    found = found.with_columns(model=pl.lit(model, NAME))
    found = own_columns.with_distance(found)
    # What a filter on objects can also ask of a false positive.
    own = [one for one in own_columns.named(found) if one.name in dataset.own_columns("boxes")]
    own += [found["distance"]] if "distance" in found.columns and found["distance"].count() else []
    found = conform(found, task_of(dataset).reading.prediction_schema).with_columns(own)
    found = (
        pl.concat([dataset.predictions, found], how="diagonal_relaxed") if len(dataset.predictions) else found
    )
    return replace(dataset, predictions=found, models=(*dataset.models, model))
