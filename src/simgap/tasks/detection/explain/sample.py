"""A sample of large data sets. Past its size, more frames would cost time and seldom change a conclusion."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from simgap.core.advice import smooth
from simgap.core.comparison import Comparison
from simgap.core.scenes import SceneFrames
from simgap.stats.gap import Gap, Measure
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.matching import match

# Labels and one model's predictions on the compared frames of one side.
MAX_BOXES = 500_000


class Sampled(msgspec.Struct, frozen=True):
    """The explanation of this simulator rests on one frame in so many, and on more of a small scene."""

    simulator: str
    real_step: int
    sim_step: int


class Shortfall(NamedTuple):
    """What a scene's plain scores on a sample lack of those on all of its frames."""

    real: float = 0
    sim: float = 0
    # The steps in which AP moves on all frames. A sample's own are noise. None if there is no sample.
    steps: tuple[float, float] | None = None

    def stepped(self, measures: tuple[Measure, Measure]) -> tuple[Measure, Measure]:
        if self.steps is None:
            return measures
        real, sim = (with_step(*side) for side in zip(measures, self.steps, strict=True))
        return real, sim

    def added_to(self, gap: Gap, margin: float) -> Gap:
        """A gap between `stepped` measures, for all frames. Its interval reaches around both."""
        move = self.sim - self.real
        low, high = gap.low + min(move, 0), gap.high + max(move, 0)
        decided = -margin <= low <= high <= margin or low > margin or high < -margin
        return replace(
            gap,
            real=gap.real + self.real,
            sim=gap.sim + self.sim,
            estimate=gap.estimate + move,
            low=low,
            high=high,
            verdict=gap.verdict if decided else "inconclusive",
        )


def with_step(measure: Measure, step: float) -> Measure:
    """The same smooth value, which lies this far above the value that is given."""
    return replace(measure, value=measure.value + measure.rounding - step, rounding=step)


def _step(sides: LabelPair, side: int) -> int:
    data, compared = sides.datasets[side], np.mean(sides.leaf_of_frame[side] >= 0)
    return (
        int(compared * (len(data.boxes) + len(data.predictions) / max(len(data.models), 1)) // MAX_BOXES) + 1
    )


def _chosen(sides: LabelPair, side: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the frames for all scenes together, and for each on its own."""
    even, random = np.zeros(len(sides.datasets[side].frames), bool), np.random.default_rng(0)
    scenes, further = [(one.real, one.sim)[side] for one in sides.leaves], even.copy()

    def one_in(step: int, rows: np.ndarray) -> np.ndarray:
        """Drawn at random from each block, so that no rhythm in the frames can fool it."""
        starts = np.arange(0, len(rows), step)
        return rows[random.integers(starts, np.minimum(starts + step, len(rows)))]

    # A small scene keeps half as many frames as the average one.
    least = max(sum(map(len, scenes)) // (2 * step * len(scenes)), 1)
    for rows in scenes:
        even[one_in(step, rows)] = True
        if len(rows) < least * step:
            further[one_in(max(len(rows) // least, 1), rows)] = True
    return even, even | further


def sample(
    sides: LabelPair, models: Sequence[Comparison]
) -> tuple[LabelPair, list[Comparison], Sampled | None]:
    """The same comparisons on evenly spread frames of every scene, or as they are if they are small."""
    steps, pairs = [_step(sides, side) for side in (0, 1)], sides.pairing.pairs
    # A plan's frames are a sample already, with weights of their own.
    if max(steps) == 1 or sides.scenes[0].weights is not None:
        return sides, list(models), None
    steps = steps if pairs is None else [max(steps)] * 2
    even, kept = zip(*(_chosen(sides, side, step) for side, step in enumerate(steps)), strict=True)
    scenes = [sides.scenes[0].only(*even), *(one.only(*kept) for one in sides.scenes[1:])]
    both = [np.concatenate([(one.real, one.sim)[side] for one in scenes]) for side in (0, 1)]
    rows = [np.flatnonzero(np.bincount(own)) for own in both]

    def in_sample(frames: SceneFrames) -> SceneFrames:
        return replace(frames, real=rows[0].searchsorted(frames.real), sim=rows[1].searchsorted(frames.sim))

    if pairs is not None:
        places = [own.searchsorted(frames) for own, frames in zip(rows, both, strict=True)]
        pairs = pl.DataFrame(places, pairs.select("real", "sim").schema, orient="col").unique().sort("real")
    real, sim = (data.take(own) for data, own in zip(sides.datasets, rows, strict=True))
    pairing = replace(sides.pairing, pairs=pairs)
    layout = replace(sides.layout, scenes=list(map(in_sample, scenes)))
    comparisons = []
    for one in models:
        first, second = (match(data, one.model, sides.classes, one.real.options) for data in (real, sim))
        comparisons.append(Comparison(first, second, pairing, layout))
    few = replace(sides, real=real, sim=sim, pairing=pairing, layout=layout)
    return few, comparisons, Sampled(sim.name, *steps)


def shortfalls(sampled: Comparison, whole: Comparison) -> dict[str, Shortfall]:
    found = {scene.name: Shortfall() for scene in whole.scenes}
    for part, entire in zip(sampled.scenes, whole.scenes, strict=True):
        if part is not entire:
            real, sim = (smooth(entire.measures[at]).value - smooth(part.measures[at]).value for at in (0, 1))
            found[part.name] = Shortfall(
                real, sim, (entire.measures[0].rounding, entire.measures[1].rounding)
            )
    return found
