"""The real classes that a simulation lacks."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec.structs import replace

from simgap.core.check import MAX_LEFT_OUT, Check, Doubt
from simgap.core.dataset import Dataset
from simgap.core.options import ClassMap, Options
from simgap.core.scenes import Layout
from simgap.tasks.detection.matching import COUNTS, label_roles

_NARROW_CLASSES = "Simulate it, leave it out of --classes"


def _objects(dataset: Dataset, frames: list[np.ndarray], classes: ClassMap, options: Options) -> np.ndarray:
    """How many objects count, with a row for each group of frames and a column for each class."""
    group = np.full(len(dataset.frames), len(frames), np.uint32)
    for at, rows in enumerate(frames):
        group[rows] = at
    objects = label_roles(dataset, classes, options).lazy().filter(COUNTS)
    cells = objects.group_by(pl.lit(pl.Series("group", group)).gather("index"), "class_id").len().collect()
    counts = np.zeros((len(frames) + 1, len(classes)), int)
    counts[cells["group"], cells["class_id"]] = cells["len"]
    return counts


def missing_classes(
    real: Dataset, sim: Dataset, layout: Layout, classes: ClassMap, options: Options, pooled: Check
) -> Iterator[tuple[Check, Doubt]]:
    """Those that the simulation lacks altogether, or in a stated scene where they are not rare."""
    if not classes:
        return
    scenes = layout.scenes[1:] or layout.scenes
    # The last row holds the frames that were not compared.
    every = _objects(real, [scene.real for scene in scenes], classes, options)
    wanted, held = every[:-1], _objects(sim, [scene.sim for scene in scenes], classes, options)[:-1]
    for at, name in enumerate(classes):
        if every[:, at].any() and not held[:, at].any():
            finding = f"The real data has {every[:, at].sum():,} objects of {name}, and {sim.name} has none."
            yield (
                replace(pooled, name=name, class_=name),
                Doubt("missing-class", finding, _NARROW_CLASSES, name),
            )
        elif every[-1, at] and not wanted[:, at].any():
            finding = f"All {every[-1, at]:,} real objects of {name} are in frames that {sim.name} lacks."
            yield (
                replace(pooled, name=name, class_=name),
                Doubt("missing-class", finding, _NARROW_CLASSES, name),
            )
        elif real.scenes_stated:
            common = wanted[:, at] > MAX_LEFT_OUT * np.minimum(wanted.sum(1), wanted[:, at].sum())
            for row in np.flatnonzero(common & (held[:, at] == 0)):
                scene = scenes[row].name
                finding = f"{scene} has {wanted[row, at]:,} real objects of {name}, and none in {sim.name}."
                check = replace(pooled, name=f"{name} in {scene}", scene=scene, class_=name)
                yield check, Doubt("missing-class", finding, _NARROW_CLASSES, name)
