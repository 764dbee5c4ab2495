"""What makes a comparison say nothing, although it has figures."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from simgap.core.check import MAX_LEFT_OUT, Doubt, missing_predictions
from simgap.core.comparison import Comparison
from simgap.core.dataset import Dataset
from simgap.core.scenes import ALL, scene_names
from simgap.core.task import task_of


def _compared(dataset: Dataset, model: str, rows: np.ndarray) -> tuple[pl.DataFrame, pl.Series]:
    """The numbers that the model predicted, and which of them are on these frames."""
    found, inside = dataset.predictions_of(model), np.zeros(len(dataset.frames), bool)
    inside[rows] = True
    return found.select(pl.col(pl.Float64)), pl.Series(inside).gather(found["index"])


def same_predictions(comparison: Comparison) -> Iterator[Doubt]:
    """Equal to the last digit, under whatever names and in whatever order."""
    frames, model = comparison.scenes[0].frames, comparison.model
    sides = (
        _compared(comparison.real.dataset, model, frames.real),
        _compared(comparison.sim.dataset, model, frames.sim),
    )
    if not 0 < sides[0][1].sum() == sides[1][1].sum():
        return
    real, sim = (numbers.filter(inside).hash_rows().sort() for numbers, inside in sides)
    if real.equals(sim):
        finding = f"{model} has the very same predictions on both sides, so nothing was compared."
        yield Doubt("same-data", finding, "Give the simulation's own files")


def same_images(real: str | None, sim: str | None) -> Iterator[Doubt]:
    """From the hashes of the images that a model ran on."""
    if real and real == sim:
        finding = "Both sides have the very same images, so nothing was compared."
        yield Doubt("same-data", finding, "Give the simulation's own images")


def unknown_order(*datasets: Dataset) -> Iterator[Doubt]:
    for dataset in datasets:
        if dataset.order_unknown:
            finding = f"{dataset.name}: {dataset.order_unknown}"
            yield Doubt("unknown-order", finding, "The interval needs the order of the frames, so state it")


def missing_answers(dataset: Dataset, model: str, within: np.ndarray | None = None) -> Iterator[Doubt]:
    """`dataset` is as it was read, with the frames that have no answer. `within` marks those that matter."""
    reading = task_of(dataset).reading
    if (answered := reading.answered(dataset, model)) is None:
        return
    answer = reading.label_columns[0]
    scenes = scene_names(dataset.frames) if dataset.scenes_stated else pl.lit(ALL).alias("scene")
    frames = dataset.frames.with_columns(scenes, missing=~answered)
    frames = (frames if within is None else frames.filter(within)).filter("labelled")
    counts = frames.group_by("scene", maintain_order=True).agg(
        pl.len(), pl.sum("missing"), pl.col("frame").filter("missing").first()
    )
    for scene, total, missing, first in counts.filter(
        pl.col("missing") > MAX_LEFT_OUT * pl.col("len")
    ).rows():
        finding = (
            f"{model} has no {answer} for {missing:,} of the {total:,} frames of {dataset.name}"
            f"{'' if scene == ALL else f' in {scene}'}, first for {first}."
        )
        yield missing_predictions(finding, scene)
