"""Weights for simulated objects or frames, within what both sides have. Many scenes are fitted at once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import xxhash

from simgap.core.like_for_like import MAX_UNCOVERED
from simgap.stats.features import Features, Trait
from simgap.stats.groups import Groups
from simgap.stats.standardisation import Sample, Standardised
from simgap.tasks.detection.explain.content import Coverage, Hole, joint_holes

# Counted as independent rows: before any are set aside, and after they are weighted.
MIN_ROWS, _MIN_WEIGHTED = 40, 10
# From so many, each trait's effect may depend on the object's size.
_MIN_FOR_PAIRS = 100
# Scenes with fewer rows on a side are matched as one.
_MIN_STRATUM = 20
# What the simulation lacks of these optional traits counts as uncovered all the same.
_NEEDED = ("distance", "crowding")
_ROWS_AT_ONCE = 40_000


class Rows(NamedTuple):
    """Some of one side's objects or frames. There is at least one."""

    # Where the traits have their values.
    rows: np.ndarray
    weights: np.ndarray
    # Each of these keeps its real share.
    scenes: np.ndarray


class Problem(NamedTuple):
    real: Rows
    sim: Rows
    # The independent rows of the side with fewer.
    independent: float


class Adjusted(NamedTuple):
    """One problem's part of `stats.standardisation.Adjustment`."""

    real: np.ndarray
    sim: np.ndarray
    remainder: float
    worth: Counter[str]


@dataclass(frozen=True, eq=False)
class Batch:
    """Problems that were fitted together, each as a group of rows."""

    traits: list[Trait]
    standardised: Standardised
    # By problem: which traits are matched, and what the simulation lacks.
    matched: np.ndarray
    lacking: list[list[Hole]]


@dataclass(frozen=True)
class Fit:
    problem: Problem
    batch: Batch
    group: int

    @property
    def _rows(self) -> tuple[slice, slice]:
        found = self.batch.standardised
        return found.real.groups.slices[self.group], found.sim.groups.slices[self.group]

    @property
    def weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Real rows that the simulation lacks have none."""
        found, (real, sim) = self.batch.standardised, self._rows
        return found.real.weight[real], found.weights[sim]

    @property
    def traits(self) -> list[Trait]:
        """All of them, matched or not."""
        return [trait.take(self._rows) for trait in self.batch.traits]

    @property
    def matched(self) -> list[str]:
        return [self.batch.traits[at].name for at in np.flatnonzero(self.batch.matched[self.group])]

    @property
    def lacking(self) -> list[Hole]:
        return self.batch.lacking[self.group]

    @property
    def obstacle(self) -> str | None:
        """Why no trait is matched."""
        if self.problem.independent < MIN_ROWS:
            return f"there are fewer than {MIN_ROWS} independent objects on a side"
        return (
            None
            if self.batch.matched[self.group].any()
            else "too few simulated objects resemble the real ones"
        )


def _samples(sides: Sequence[Rows], groups: Sequence[Groups], kept: Sequence[np.ndarray]) -> list[Sample]:
    count = max(side.scenes.max() for side in sides) + 1
    held = np.array(
        [own.counts(side.scenes, count, used) for side, own, used in zip(sides, groups, kept, strict=True)]
    )
    large = held.min(0) >= _MIN_STRATUM
    # The small scenes are stratum 0, or join the first large one if they are too few even together.
    too_few = (held * ~large).sum(2).min(0) < _MIN_STRATUM
    stratum = np.maximum(np.cumsum(large, 1) * large - too_few[:, None], 0)
    nesting = Groups(stratum.max(1) + 1)
    stratum += nesting.starts[:, None]
    return [
        Sample(side.weights * used, own, stratum[own.ids, side.scenes], nesting)
        for side, own, used in zip(sides, groups, kept, strict=True)
    ]


def _covered(
    traits: list[Trait], groups: Sequence[Groups], independent: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], list[list[Hole]]]:
    """Each group's traits to match, each side's rows that have their like, and what the simulation lacks."""
    kept, lacking = [np.ones(len(own), bool) for own in traits[0].values], [list[Hole]() for _ in independent]
    usable = independent[:, None] >= [max(one.min_rows, MIN_ROWS) for one in traits]
    coverages = [Coverage(trait, groups, independent) for trait in traits]

    def set_aside(side: int, hole: Hole) -> None:
        kept[side][groups[side].slices[hole.group]] &= ~hole.inside
        if side == 0:
            lacking[hole.group].append(hole)

    for at in np.flatnonzero(usable.any(0)):
        trait, found, share = traits[at], coverages[at].holes(0, usable[:, at]), np.zeros(len(independent))
        for hole in found:
            share[hole.group] += hole.condition.real_share
        needed = usable[:, at] & ((share < 0.99) & (trait.name in _NEEDED) if trait.optional else True)
        usable[:, at] &= needed | (share <= MAX_UNCOVERED)
        if needed.any():
            for side, holes in enumerate((found, coverages[at].holes(1, needed))):
                for hole in (one for one in holes if needed[one.group]):
                    set_aside(side, hole)
    for hole in joint_holes(
        [one for one in coverages if not one.trait.optional], kept[0], independent >= MIN_ROWS
    ):
        set_aside(0, hole)
    return usable, kept, lacking


def _features(traits: list[Trait], samples: Sequence[Sample], independent: np.ndarray) -> Features:
    names, paired = [one.name for one in traits], independent >= _MIN_FOR_PAIRS
    others = [at for at, one in enumerate(traits) if not one.optional and one.name != "size"]
    pairs = [(at, names.index("size")) for at in others if "size" in names and paired.any()]
    # The columns need a row to take shape on, even if all are set aside.
    rows = [one.fitted if len(one.fitted) else np.zeros(1, int) for one in samples]
    return Features(traits, [one.groups for one in samples], rows, independent, pairs, paired)


def _fit(
    traits: list[Trait], sides: list[Rows], groups: list[Groups], independent: np.ndarray, least: float
) -> Batch:
    usable, kept, lacking = _covered(traits, groups, independent)
    real, sim = samples = _samples(sides, groups, kept)
    left = independent * np.min(
        [own.totals(used) / own.sizes for own, used in zip(groups, kept, strict=True)], 0
    )
    weighed = (real.groups.totals(real.weight) > 0) & (sim.groups.totals(sim.weight) > 0)
    usable &= (weighed & (left >= MIN_ROWS / 2))[:, None]
    found = Standardised.totals_only(real, sim, _features(traits, samples, left))
    matched, unfitted = np.zeros_like(usable), np.ones(len(left), bool)
    for chosen, wanted in ((usable, least), (usable & [not one.optional for one in traits], 0)):
        if (tried := chosen & unfitted[:, None]).any():
            found = found.matching(tried[:, found.features.owners], left)
            even = found.efficiency >= np.maximum(wanted, _MIN_WEIGHTED / np.maximum(left, 1))
            matched |= tried & even[:, None]
            unfitted &= ~matched.any(1)
    return Batch(traits, found.without(unfitted), matched, lacking)


def fits(
    traits: list[Trait], problems: Sequence[Problem], least: float, known: dict[object, Any]
) -> Iterator[Fit]:
    """The optional traits are dropped where the weights would leave less than `least` of the simulated rows.

    Weights depend on the labels alone, so `known` keeps each batch for other models on the same labels.
    """
    starts = Groups(np.array([len(one.real.rows) + len(one.sim.rows) for one in problems], int)).starts
    for _, some in groupby(zip(starts // (2 * _ROWS_AT_ONCE), problems, strict=True), lambda one: one[0]):
        own = [problem for _, problem in some]
        real, sim, counts = zip(*own, strict=True)
        sides = [Rows(*map(np.concatenate, zip(*side, strict=True))) for side in (real, sim)]
        groups = [Groups(np.array([len(one.rows) for one in side])) for side in (real, sim)]
        taken = [trait.take([side.rows for side in sides]) for trait in traits]
        arrays = [*sides[0][1:], *sides[1][1:], *(one.sizes for one in groups)]
        arrays += [values for trait in taken for values in trait.values]
        key = counts, *(trait.name for trait in traits), *(xxhash.xxh3_128_digest(one.data) for one in arrays)
        if key not in known:
            known[key] = _fit(taken, sides, groups, np.array(counts), least)
        yield from (Fit(problem, known[key], group) for group, problem in enumerate(own))


def adjusted(fits: Sequence[Fit], influences: Sequence[np.ndarray]) -> Iterator[Adjusted]:
    """For all that `fits` gave, and the influence of each one's weighted simulated rows."""
    for at, first in enumerate(fits):
        if first.group:
            continue
        batch, sides = first.batch, (first.batch.standardised.real, first.batch.standardised.sim)
        found = batch.standardised.adjustment(np.concatenate(influences[at : at + len(batch.lacking)]))
        names, owners = [trait.name for trait in batch.traits], batch.standardised.features.owners
        worth = (found.worth @ (owners[:, None] == np.arange(len(names)))).tolist()
        for group, (real, sim) in enumerate(zip(*(side.groups.slices for side in sides), strict=True)):
            own = Counter(dict(zip(names, worth[group], strict=True)))
            yield Adjusted(found.real[real], found.sim[sim], found.remainder[group], own)
