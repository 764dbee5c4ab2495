"""What can make a comparison on a plan's frames mislead. Above all, that it was not given the plan."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from msgspec import structs

from simgap.core.check import Check, Doubt
from simgap.core.comparison import Comparison
from simgap.core.dataset import Dataset
from simgap.core.task import task_of
from simgap.stats.strata import looks_stratified
from simgap.workflows.doubts import missing_answers
from simgap.workflows.estimate.plan_record import COPY_NAME

# A plan's first frame lies within this many of its mean steps from the start. Dates and times do not.
_MAX_FIRST_STEPS = 20


def _named_as_copies(names: pl.Series) -> bool:
    """The name of a plan's copy begins with its frame's place in the recording."""
    places = names.str.extract(COPY_NAME).str.extract(r"^(\d{6,9})-").cast(pl.Int64)
    if len(places) < 2 or places.has_nulls() or not places.is_unique().all():
        return False
    ordered = np.sort(places.to_numpy())
    steps = np.diff(ordered)
    return bool(steps.min() < steps.max() and ordered[0] < _MAX_FIRST_STEPS * steps.mean() and _spaced(steps))


def _spaced(steps: np.ndarray) -> bool:
    """Frames that are numbered one after the other, with a few missing, are no sample."""
    return bool(np.mean(steps == math.gcd(*steps.tolist())) < 0.75)


def _looks_planned(dataset: Dataset, rows: np.ndarray) -> bool:
    """By the copies' names, or by the spacing of the frames: in the recording, or in their own numbers."""
    frames = dataset.frames[np.sort(rows)]
    # A plan's own list, with the labels filled in, has the copies' names in a column of their own.
    if any(_named_as_copies(frames[name].cast(pl.String)) for name in ("frame", "name") if name in frames):
        return True
    number = pl.col("frame").str.extract(r"(\d+)\D*$").cast(pl.Int64, strict=False)
    for place in (pl.col("index").cast(pl.Int64), number):
        steps = frames.select(place.diff().over("sequence").fill_null(0)).to_series().to_numpy()
        if looks_stratified(steps):
            return True
    return False


def plan_doubts(comparison: Comparison) -> Iterator[Doubt]:
    frames, real, sim = comparison.scenes[0].frames, comparison.real.dataset, comparison.sim.dataset
    if not task_of(real).sections.consecutive:  # The spacing of unordered units means nothing.
        return
    planned = frames.weights is not None
    if not planned and _looks_planned(real, frames.real):
        finding = (
            f"The {len(frames.real):,} compared frames of {real.name} look drawn by simgap plan, which "
            "favours some frames. Without their chances, the scores are biased."
        )
        yield Doubt("missing-plan", finding, "Give the whole recording with --plan and --annotations")
    elif planned and not comparison.scenes[0].paired and _looks_planned(sim, frames.sim):
        finding = (
            f"The frames of {sim.name} look like copies of the planned ones. "
            "They are not paired with them, so only the real side could be weighted."
        )
        yield Doubt("missing-plan", finding, "Pair them with --paired or --pairs")
    if planned and not real.frames["labelled"].gather(real.predictions["index"]).all():
        # A plan passes over the frames that the model has not answered, so its labels cannot show them.
        whole = replace(real, frames=real.frames.with_columns(labelled=True))
        yield from missing_answers(whole, comparison.model)


def unsampled_classes(comparison: Comparison, pooled: Check) -> Iterator[tuple[Check, Doubt]]:
    """Those that seem to be in the recording, and that no planned frame has a label of."""
    if comparison.layout.scenes[0].weights is None:
        return
    real = comparison.real
    for name in task_of(real.dataset).estimation.unsampled_classes(real):
        finding = f"{real.model} is sure of {name} in many real frames, and no planned frame has it labelled."
        remedy = "Extend the plan with that class in --classes, and label it"
        check = structs.replace(pooled, name=f"unlabelled {name}", class_=name)
        yield check, Doubt("missing-class", finding, remedy, name)
