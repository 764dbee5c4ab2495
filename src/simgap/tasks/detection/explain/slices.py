"""Which kinds of object the domains treat most differently, and whether the same objects fail in both."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl
from msgspec.structs import replace

from simgap.core.advice import EXACT
from simgap.core.comparison import Comparison, Number, Row
from simgap.stats.gap import Measure
from simgap.tasks.detection.explain.causes import FALSE_ALARMS
from simgap.tasks.detection.explain.content import Condition, meets
from simgap.tasks.detection.explain.label_pair import LabelPair, known
from simgap.tasks.detection.explain.paired_objects import PairedObjects
from simgap.tasks.detection.matching import COUNTS
from simgap.tasks.detection.metrics import RECALL

_MIN_OBJECTS, _MIN_FOR_LIFT = 30, 10
_MAX_CLASSES = 12


class Slice(Row, frozen=True):
    """Recall on some of the objects, with both sides under one labelling rule."""

    condition: Condition
    real: Number
    sim: Number
    gap: Number
    # These intervals hold for all slices at once.
    low: Number
    high: Number
    flagged: bool


class SameFailures(Row, frozen=True):
    """Of the objects that both sides label."""

    found_in_both: int
    missed_in_both: int
    missed_in_real: int
    missed_in_sim: int
    # The share of real misses that the simulation misses too, less that share of real hits.
    lift: Number
    low: Number
    high: Number


def _traits(sides: LabelPair) -> list[str]:
    own = (
        ("size", "distance", "down", "across")
        if sides.in_pixels
        else ("distance", "aspect", "size_l", "bearing")
    )
    return [*own, *sides.shares]


def _conditions(sides: LabelPair, real: pl.DataFrame, sim: pl.DataFrame) -> Iterator[Condition]:
    column = sides.class_column
    names = real[column].value_counts().sort("count", column, descending=True)[column][:_MAX_CLASSES]
    for name in names if len(names) > 1 else []:
        yield Condition("class", sides.class_name(name), None, None, 0, 0)
    traits = _traits(sides)
    for trait in traits:
        if known(real[trait]) and known(sim[trait]):
            shares = np.linspace(0, 1, 5 if trait == traits[0] else 4)[1:-1]
            edges = np.unique(np.quantile(real[trait].drop_nulls().to_numpy(), shares)).tolist()
            for low, high in pairwise([None, *([0.1, 0.5] if trait in sides.shares else edges), None]):
                yield Condition(trait, None, low, high, 0, 0)


def slices(comparison: Comparison, sides: LabelPair) -> list[Slice]:
    scene, found = comparison.scenes[0], []
    parts = scene.alike(RECALL)
    traits = sides.class_column, *_traits(sides)
    tables = [
        labels.select(traits)[part.object_row] for labels, part in zip(sides.labels, parts, strict=True)
    ]
    hit = [
        matches.labels["prediction"].is_not_null().to_numpy()[part.object_row]
        for matches, part in zip((comparison.real, comparison.sim), parts, strict=True)
    ]

    def recall(side: int, inside: np.ndarray) -> Measure:
        part, rows = parts[side], np.flatnonzero(inside)
        frame, weight = part.object_frame[rows], part.object_weight[rows]
        return Measure.ratio(
            *(np.bincount(frame, own, len(part)) for own in (weight * hit[side][rows], weight))
        )

    conditions = list(_conditions(sides, *tables))
    chosen = {str(at): meets(condition, sides) for at, condition in enumerate(conditions)}
    for condition, *masks in zip(conditions, *(table.select(**chosen) for table in tables), strict=True):
        inside = [mask.to_numpy() for mask in masks]
        if all(_MIN_OBJECTS <= rows.sum() for rows in inside) and not all(rows.all() for rows in inside):
            shares = {"real_share": inside[0].mean(), "sim_share": inside[1].mean()}
            found.append((replace(condition, **shares), [recall(*side) for side in enumerate(inside)]))
    rows = []
    for condition, (real, sim) in found:
        gap = scene.between(real, sim, level=1 - FALSE_ALARMS / len(found))
        rows.append(
            Slice(
                *scene.key,
                condition,
                gap.real,
                gap.sim,
                gap.estimate,
                gap.low,
                gap.high,
                gap.low > 0 or gap.high < 0,
            )
        )
    return sorted(rows, key=lambda row: (not row.flagged, -abs(row.gap or 0)))


def same_failures(comparison: Comparison, paired: PairedObjects | None) -> Iterator[SameFailures]:
    if not paired:
        return
    sides = comparison.real, comparison.sim
    missed = [one.labels["prediction"].is_null().to_numpy() for one in sides]
    # The last is for an object without a counterpart.
    counts = np.append(comparison.sim.labels.select(COUNTS).to_series().to_numpy(), False)
    for scene in comparison.scenes:
        kept = counts[paired.rows[0][scene.real.object_row]]
        rows, frame = scene.real.object_row[kept], scene.real.object_frame[kept]
        real, sim = missed[0][rows], missed[1][paired.rows[0][rows]]
        neither, only_sim, only_real, both = np.bincount(2 * real + sim, minlength=4).tolist()
        cells = neither, both, only_real, only_sim
        if min(real.sum(), (~real).sum()) < _MIN_FOR_LIFT:
            yield SameFailures(*scene.key, *cells, None, None, None)
            continue
        of_hits, of_misses = (
            Measure.ratio(*(np.bincount(frame, chosen, len(scene.real)) for chosen in (among & sim, among)))
            for among in (~real, real)
        )
        lift = scene.between(of_hits, of_misses, span=EXACT)
        yield SameFailures(*scene.key, *cells, lift.estimate, max(lift.low, -1), min(lift.high, 1))
