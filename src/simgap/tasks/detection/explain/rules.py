"""The labelling rule that one side evidently follows and the other does not."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from simgap.tasks.detection.explain.label_pair import LabelPair, both_ways, known
from simgap.tasks.detection.explain.paired_objects import PairedObjects
from simgap.tasks.detection.label_rules import IN_PIXELS

# Among many scenes, the labels of some stop short by chance. This is shared out among the scenes.
_FALSE_RULES = 0.005


class Limit(msgspec.Struct, frozen=True):
    """The `strict` side labels nothing smaller, more hidden or further away than `value`."""

    strict: Literal["real", "sim"]
    trait: str
    value: float
    # How many of the other side's objects lie past it.
    objects: int

    @property
    def side(self) -> int:
        return int(self.strict == "sim")

    def is_past(self, values: np.ndarray) -> np.ndarray:
        return values < self.value if self.trait in IN_PIXELS else values > self.value

    def covers(self, other: "Limit") -> bool:
        """A box that is too low has too short a side as well. Limits are found to within a few percent."""
        traits = self.trait, other.trait
        return (
            traits == ("short side", "height")
            and self.strict == other.strict
            and self.value >= 0.97 * other.value
        )


def _merged(limits: list[Limit]) -> Iterator[Limit]:
    """Each limit counts the objects that the earlier ones left."""
    for limit in limits:
        if not any(other.covers(limit) for other in limits):
            objects = limit.objects + sum(other.objects for other in limits if limit.covers(other))
            yield msgspec.structs.replace(limit, objects=objects)


def _chance(strict: tuple[int, int], loose: tuple[int, int]) -> float:
    """Of these counts below and above an edge, if the sides are alike: the hypergeometric probability."""

    def orders(first: int, second: int) -> float:
        return math.lgamma(first + second + 1) - math.lgamma(first + 1) - math.lgamma(second + 1)

    return math.exp(orders(*strict) + orders(*loose) - orders(strict[0] + loose[0], strict[1] + loose[1]))


def _cliff(strict: np.ndarray, loose: np.ndarray, max_chance: float) -> float | None:
    """Where `strict` stops short while `loose` goes on below. A mere shift in mix thins out slowly."""
    strict, loose = np.sort(strict), np.sort(loose)
    window = min(max(30, len(strict) // 50), len(strict) // 3)
    if window < 10:
        return None
    for stragglers in sorted({int(share * len(strict)) for share in (0, 0.004, 0.01, 0.02)}):
        edge, upper = strict[stragglers], strict[stragglers + window]
        below, reach = int(loose.searchsorted(edge)), int(loose.searchsorted(upper, "right"))
        if reach == below:
            continue
        start = int(strict.searchsorted(edge))
        held = int(strict.searchsorted(upper, "right")) - start
        # How many `strict` would have just below the edge, if it went on as `loose` does.
        ratio, near = held / (reach - below), min(2 * (reach - below), below)
        if (expected := ratio * near) < 12:
            continue
        seen = start - int(strict.searchsorted(loose[below - near]))
        first_half = strict.searchsorted(loose[(below + reach) // 2], "right") - start
        abrupt = max(seen / expected, stragglers / (ratio * below)) <= 0.15 and first_half >= 0.3 * held
        if abrupt and _chance((seen, held), (near, reach - below)) <= max_chance:
            return float(edge)
    return None


def _unpaired_below(values: np.ndarray, unpaired: np.ndarray) -> float | None:
    """The value below which most objects have no counterpart, while above it most do."""
    order = np.argsort(values)
    values, unpaired = values[order], unpaired[order]
    gain = np.where(np.diff(values) > 0, np.cumsum(np.where(unpaired, 1, -2))[:-1], 0)
    if not len(gain) or gain.max() < 8:
        return None
    cut = int(gain.argmax()) + 1
    return float(values[cut]) if unpaired[:cut].mean() - unpaired[cut:].mean() >= 0.4 else None


class _Evidence:
    """One side's values of one trait, turned so that the small ones are the hard ones."""

    def __init__(self, labels: pl.DataFrame, trait: str) -> None:
        self._labels, self._trait, self.sign = labels, trait, 1 if trait in IN_PIXELS else -1
        self.values = self.sign * labels[trait].to_numpy()
        self._recorded, self._untracked = ~np.isnan(self.values), labels["track"].is_null().to_numpy()

    def recorded(self, rows: np.ndarray) -> np.ndarray:
        return rows[self._recorded[rows]]

    @cached_property
    def _first(self) -> np.ndarray:
        return self._labels.select(pl.col("row").first().over("track", self._trait)).to_series().to_numpy()

    def distinct(self, rows: np.ndarray) -> np.ndarray:
        """A parked car, labelled alike frame after frame, is one piece of evidence."""
        rows = self.recorded(rows)
        if self._untracked[rows].any():
            return self.values[rows]
        first = np.sort(self._first[rows])
        return self.values[first[np.concatenate([[True], first[1:] > first[:-1]])]]


def _limits(
    objects: list[np.ndarray],
    evidence: list[dict[str, _Evidence]],
    paired: PairedObjects | None,
    max_chance: float,
) -> Iterator[Limit]:
    for strict, loose in both_ways():
        rest = objects[loose]
        for trait, own in evidence[loose].items():
            other, edge = evidence[strict].get(trait), None
            if not known(own.values[rest]):
                continue
            if paired:
                given = own.recorded(rest)
                edge = _unpaired_below(own.values[given], paired.rows[loose][given] < 0)
            elif other and known(other.values[objects[strict]]):
                edge = _cliff(other.distinct(objects[strict]), own.distinct(rest), max_chance)
            if edge is not None:
                count = len(rest) - len(rest := rest[~(own.values[rest] < edge)])
                if count >= len(objects[loose]) / 200:
                    yield Limit("sim" if strict else "real", trait, own.sign * edge + 0.0, count)


def _inherited(limit: Limit, objects: list[np.ndarray], sides: LabelPair) -> Iterator[Limit]:
    """The limit of all scenes together, if the labels of this one obey it."""
    if all(limit.trait in own for own in sides.values):
        strict, loose = (
            sides.values[side][limit.trait][objects[side]] for side in (limit.side, 1 - limit.side)
        )
        if known(strict) and (count := int(limit.is_past(loose).sum())) > 20 * limit.is_past(strict).sum():
            yield msgspec.structs.replace(limit, objects=count)


def find_rules(sides: LabelPair, paired: PairedObjects | None) -> dict[str, list[Limit]]:
    """By scene. A scene with too few objects to show a rule takes that of `all`, if its labels obey it."""
    evidence = [
        {trait: _Evidence(labels, trait) for trait in values}
        for labels, values in zip(sides.labels, sides.values, strict=True)
    ]
    rules: dict[str, list[Limit]] = {}
    for scene in sides.scenes:
        objects = [side[scene.name] for side in sides.objects]
        max_chance = 1 if scene.name == "all" else _FALSE_RULES / len(sides.leaves)
        own = list(_merged(list(_limits(objects, evidence, paired, max_chance))))
        for limit in rules.get("all", []):
            if not any(
                (one.trait in IN_PIXELS, one.strict) == (limit.trait in IN_PIXELS, limit.strict)
                for one in own
            ):
                own += _inherited(limit, objects, sides)
        rules[scene.name] = own
    return rules
