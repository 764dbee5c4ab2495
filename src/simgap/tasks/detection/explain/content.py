"""The kinds of object or frame that one side has and the other lacks."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from simgap.core.like_for_like import MAX_UNCOVERED
from simgap.stats.features import Trait
from simgap.stats.groups import Groups
from simgap.tasks.detection.explain.label_pair import LabelPair

# A side lacks what is this many times rarer there.
_MAX_RATIO = 30
# Fewer independent rows than this, or a smaller share, may be without their like by chance.
_MIN_ROWS, _MIN_SHARE = 8, 0.01
# The user's columns get this before their name, which may also be that of a trait.
COLUMN, FRAME_CROWDING = "column ", "crowding of frames"
_DECILES = np.arange(1, 10) / 10 + 1e-12


class Condition(msgspec.Struct, frozen=True):
    """Objects with a trait called `name`, or from `low` to `high`. Size and place are shares of the image."""

    trait: str
    name: str | None
    low: float | None
    high: float | None
    real_share: float
    sim_share: float
    # A second condition that holds too. The shares are those of both together.
    also: "Condition | None" = None


class Hole(NamedTuple):
    """What one side has in a group of rows, and the other lacks."""

    group: int
    # Its `real_share` is that of the side that has it.
    condition: Condition
    # Which of that side's rows of the group meet it.
    inside: np.ndarray


class Coverage:
    """One trait in groups of rows, none of them empty. `independent` counts those of the side with fewer."""

    def __init__(self, trait: Trait, groups: Sequence[Groups], independent: np.ndarray) -> None:
        self.trait, self.groups = trait, groups
        self.least = np.maximum(_MIN_SHARE, _MIN_ROWS / np.maximum(independent, 1))[:, None]

    @cached_property
    def _ordered(self) -> list[np.ndarray]:
        return [side.sorted(own) for side, own in zip(self.groups, self.trait.values, strict=True)]

    def holes(self, side: int, wanted: np.ndarray) -> list[Hole]:
        """What `side` has and the other lacks, in the groups that are `wanted`."""
        return list((self._ranges if self.trait.levels is None else self._levels)(side, wanted))

    def _levels(self, side: int, wanted: np.ndarray) -> Iterator[Hole]:
        trait, levels = self.trait, self.trait.levels or ()
        held, matched = (_shares(self.groups[at], trait.values[at], len(levels)) for at in (side, 1 - side))
        bare = (held > _MAX_RATIO * matched) & ((matched == 0) | (held >= self.least)) & wanted[:, None]
        for group, at in np.argwhere(bare).tolist():
            condition = Condition(trait.name, levels[at], None, None, held[group, at], matched[group, at])
            yield Hole(group, condition, trait.values[side][self.groups[side].slices[group]] == at)

    def _ranges(self, side: int, wanted: np.ndarray) -> Iterator[Hole]:
        own, other = self._ordered[side], self._ordered[1 - side]
        groups, others = self.groups[side], self.groups[1 - side]
        low, high = other[others.starts], other[others.starts + others.sizes - 1]
        near, slack = own, self.trait.slack
        if slack > 1:
            lowest, highest = groups.spread(low), groups.spread(high)
            near = np.where(
                (lowest / slack <= own) & (own <= highest * slack), own.clip(lowest, highest), own
            )
        ends = np.full((len(groups), 2), [-np.inf, np.inf], own.dtype)
        edges = np.sort(np.column_stack([groups.at(near, _DECILES), low, np.nextafter(high, np.inf), ends]))
        below = groups.below(near, edges)
        held, matched = below / groups.sizes[:, None], others.below(other, edges) / others.sizes[:, None]
        bare = np.zeros((len(groups), edges.shape[1] + 1), bool)
        bare[:, 1:-1] = (np.diff(held) >= _MAX_RATIO * np.diff(matched)) & wanted[:, None]
        # Each run of bare bins goes from one edge to another.
        group, first = np.nonzero(bare[:, 1:] & ~bare[:, :-1])
        last = np.nonzero(~bare[:, 1:] & bare[:, :-1])[1]
        held, matched = (shares[group, last] - shares[group, first] for shares in (held, matched))
        # Beyond the other side's range, nothing can be said even if chance put the rows there.
        beyond, least = (first == 0) | (last == edges.shape[1] - 1), self.least[group, 0]
        for at in np.flatnonzero(held >= np.where(beyond, np.minimum(least, MAX_UNCOVERED), least) - 1e-12):
            rows = groups.slices[group[at]]
            start, end = own[rows][[below[group[at], first[at]], below[group[at], last[at]] - 1]]
            values = self.trait.values[side][rows]
            condition = Condition(self.trait.name, None, float(start), float(end), held[at], matched[at])
            yield Hole(int(group[at]), condition, (values >= start) & (values <= end))

    @cached_property
    def _thirds(self) -> np.ndarray:
        return self.groups[0].at(self._ordered[0], np.array([1 / 3, 2 / 3]) + 1e-12)

    @cached_property
    def coarse(self) -> list[np.ndarray]:
        """Each side's rows' level, or the third of the real rows that they are in."""
        if self.trait.levels is not None:
            return list(self.trait.values)
        sides = zip(self.groups, self.trait.values, strict=True)
        return [(own > side.spread(self._thirds.T)).sum(0) for side, own in sides]

    def coarse_condition(self, group: int, at: int) -> Condition:
        if self.trait.levels is not None:
            return Condition(self.trait.name, self.trait.levels[at], None, None, 0, 0)
        ends = None, *self._thirds[group].tolist(), None
        return Condition(self.trait.name, None, ends[at], ends[at + 1], 0, 0)


def _shares(groups: Groups, codes: np.ndarray, levels: int, kept: np.ndarray | None = None) -> np.ndarray:
    return groups.counts(codes, levels, kept) / groups.sizes[:, None]


def joint_holes(traits: Sequence[Coverage], kept: np.ndarray, wanted: np.ndarray) -> Iterator[Hole]:
    """Real rows among the `kept` whose two traits the simulation has, but never together."""
    for first, second in combinations(traits, 2):
        rows, columns = (len(one.trait.levels or range(3)) for one in (first, second))
        real, sim = (own * columns + other for own, other in zip(first.coarse, second.coarse, strict=True))
        held = _shares(first.groups[0], real, rows * columns, kept)
        matched = _shares(first.groups[1], sim, rows * columns)
        bare = (held >= _MAX_RATIO * matched) & (held >= first.least) & wanted[:, None]
        for group, at in np.argwhere(bare).tolist():
            condition = replace(
                first.coarse_condition(group, at // columns),
                also=second.coarse_condition(group, at % columns),
                real_share=held[group, at],
                sim_share=matched[group, at],
            )
            yield Hole(group, condition, real[first.groups[0].slices[group]] == at)


def is_of_labels(condition: Condition) -> bool:
    """Whether `LabelPair.labels` can tell where it holds. They lack the user's columns."""
    own = not condition.trait.startswith(COLUMN) and condition.trait != FRAME_CROWDING
    return own and (not condition.also or is_of_labels(condition.also))


def meets(condition: Condition, sides: LabelPair) -> pl.Expr:
    """Which of `sides.labels` it holds for."""
    if condition.name is not None:
        named = sides.class_column == "class"
        value = condition.name if named else list(sides.classes).index(condition.name)
        own = pl.col(sides.class_column) == value
    else:
        low = -np.inf if condition.low is None else condition.low
        high = np.inf if condition.high is None else condition.high
        own = pl.col(condition.trait).is_between(low, high, "both" if low == high else "right")
    return own.fill_null(False) & (meets(condition.also, sides) if condition.also else True)
