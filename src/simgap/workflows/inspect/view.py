"""What `simgap inspect` prints and draws."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from rich.console import Group, RenderableType

from simgap.core.dataset import Dataset
from simgap.core.examples import MAX_SHOWN, Album
from simgap.core.options import Options
from simgap.core.task import task_of
from simgap.errors import InputError, some
from simgap.report.terminal import plain, table
from simgap.runtime.output import Output
from simgap.workflows.inspect.faults import faults
from simgap.workflows.load import Loaded, check_images, run_models
from simgap.workflows.study import Domain


def summary(dataset: Dataset) -> Group:
    frames, task = dataset.frames, task_of(dataset)
    pictures, content = task.pictures, task.pictures.describe_labels(dataset)
    columns = ["scene"] if dataset.scenes_stated else []
    if task.sections.consecutive:  # Runs have neither images nor sequences.
        counts = f"{len(frames):,} frames, {frames['labelled'].sum():,} labelled"
        content = f"{counts}, {frames['image'].count():,} with an image; {content}"
        columns.insert(0, "sequence")
    parts: list[RenderableType] = [plain(f"{dataset.name}: read as {dataset.format}", "bold"), plain(content)]
    for column in columns:
        if names := [name for name in frames[column].unique(maintain_order=True) if name]:
            parts.append(plain(f"{column}s ({len(names):,}): {some(names, 10)}"))
    for header, rows, note in pictures.label_tables(dataset):
        if rows:
            parts += ["", table(header, rows)]
        if note:
            parts.append(plain(note, "dim"))
    found = [plain(f"Check: {fault}", "yellow") for fault in faults(dataset)]
    return Group(*parts, "", *(found or [plain("Nothing looks wrong.", "green")]))


def draw(dataset: Dataset, model: str | None, out: Path, options: Options) -> list[Path]:
    """A few frames from across the data set. Their files are named by content."""
    folder, task = Output(out, "inspect"), task_of(dataset)
    pictures = task.pictures
    options = replace(options, confidence=options.score_threshold, skip_bad_images=True)
    options = pictures.preview_options(dataset, options)
    if not model and dataset.frames["image"].is_null().all():
        remedy = "Name their folder with --images, or drop --out."
        raise InputError("no images were found to draw the labels on", remedy, dataset.path)
    check_images(dataset, options)
    shown = dataset.frames.drop_nulls("image")
    busy = shown.join(dataset.objects, on="index", how="semi", maintain_order="left")
    pool = (busy if len(busy) else shown)["index"].to_numpy()
    few = dataset.take(np.unique(pool[np.linspace(0, len(pool) - 1, MAX_SHOWN).astype(int)]))
    models = [task.models.open(model, None, options)] if model else []
    few, album = run_models(Loaded(Domain(""), few), models, options).dataset, Album(enabled=True)
    for index in few.frames["index"]:
        album.picture(few, few.name, index, *pictures.preview(few, index, options))
    files = {f"inspect-{name}": content for name, content in album.files.items()}
    folder.write(files)
    return [folder.path / name for name in files]
