"""Traits of real and simulated rows, and the columns in which a fit sees them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap.stats.groups import Groups

# Columns of so few rows stay in the processor's cache.
_ROWS_AT_ONCE = 4096
# Of each side of a group, so many rows place the bends and give the columns their scale.
_MAX_SCALING_ROWS = 5000
_MAX_LEVELS, _MAX_BENDS = 12, 5
# From a trait's values and their groups to its columns.
_Basis = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Trait:
    """Something that each real and each simulated row has."""

    name: str
    values: tuple[np.ndarray, np.ndarray]
    # The names of a category's levels, whose positions the values are. None for a number.
    levels: Sequence[str] | None = None
    # A number is fitted by a line with one bend for every so many independent rows.
    rows_per_bend: float = 60
    log: bool = False
    # An optional trait is matched only where the sides overlap well in it.
    optional: bool = False
    # It is matched only from so many independent rows.
    min_rows: float = 0
    # Values within this factor of the other side's range still have their like there.
    slack: float = 1

    def take(self, rows: Sequence[np.ndarray | slice]) -> "Trait":
        return replace(self, values=(self.values[0][rows[0]], self.values[1][rows[1]]))


def _indicators(levels: int, some: np.ndarray, groups: Groups) -> _Basis:
    """Of each group's common levels, but for the most common one."""
    counts = groups.counts(some, levels)
    common = np.argsort(-counts, kind="stable")[:, 1 : _MAX_LEVELS + 1]
    common = np.where(np.take_along_axis(counts, common, 1) > 0, common, -1).T
    common = common[(common >= 0).any(1)]
    return lambda values, ids: values == common.take(ids, 1)


def _hinges(trait: Trait, some: np.ndarray, groups: Groups, independent: np.ndarray) -> _Basis:
    """Columns whose sums are any line that bends at the group's knots. A knot at infinity is none."""
    scale = np.log if trait.log else np.asarray
    bends, ordered = np.minimum(independent // trait.rows_per_bend, _MAX_BENDS)[:, None], groups.sorted(some)
    # Outliers are clipped, since a single one would take all the weight.
    places = groups.at(ordered, 0.002 + 0.996 * np.minimum(np.arange(_MAX_BENDS + 2) / (bends + 1), 1))
    low, high = places[:, 0], places[:, -1]
    inner = (places[:, 1:] > places[:, :-1]) & (places[:, 1:] < high[:, None])
    knots = np.sort(np.where(inner, scale(places[:, 1:]), np.inf))
    # A value that many rows share, such as no occlusion at all, is a case apart, and gets a step.
    tied = groups.totals(some == groups.spread(low)) / np.maximum(groups.sizes, 1)
    apart, steps = np.flatnonzero((tied > 0.1) & (tied < 0.98)), np.zeros(knots.shape, bool)
    after = apart, inner[apart].sum(1)
    knots[after], steps[after] = scale(low[apart]), True
    used = np.isfinite(knots).any(0)
    knots, steps = knots.T[used], steps.T[used]

    def columns(values: np.ndarray, ids: np.ndarray) -> np.ndarray:
        line = scale(np.minimum(np.maximum(values, low.take(ids)), high.take(ids)))
        bent = np.maximum(line - knots.take(ids, 1), 0)
        if len(apart):
            bent = np.where(steps.take(ids, 1), bent > 0, bent)
        return np.concatenate([line[None], bent])

    return columns


class Features:
    """The traits as columns, which are standardised within each group of rows.

    `rows` are each side's rows to fit, sorted by group, and `independent` counts each group's. In the groups
    that are `paired`, the `pairs` of traits, given by their positions, also count together.
    """

    def __init__(
        self,
        traits: Sequence[Trait],
        groups: Sequence[Groups],
        rows: Sequence[np.ndarray],
        independent: np.ndarray,
        pairs: Sequence[tuple[int, int]] = (),
        paired: np.ndarray | bool = True,
    ) -> None:
        self._traits, self._groups, self._pairs, count = traits, groups, pairs, len(independent)
        thinned = [
            own[Groups.of(side.ids[own], count).thinned(_MAX_SCALING_ROWS)]
            for side, own in zip(groups, rows, strict=True)
        ]
        ids = np.concatenate([side.ids[own] for side, own in zip(groups, thinned, strict=True)])
        order, both = np.argsort(ids, kind="stable"), Groups.of(ids, count)
        some = [np.concatenate(trait.take(thinned).values)[order] for trait in traits]
        self._bases = [
            _indicators(len(trait.levels), own, both)
            if trait.levels
            else _hinges(trait, own, both, independent)
            for trait, own in zip(traits, some, strict=True)
        ]
        widths = [len(block) for block in self._blocks([own[:1] for own in some], both.ids[:1])]
        # The position of each column's trait.
        self.owners = np.repeat([*range(len(traits)), *(first for first, _ in pairs)], widths)
        sums = np.zeros((2, count, len(self.owners)))
        for _, ids, columns in self._pieces(some, both.ids):
            own = Groups.of(ids, count)
            sums += own.totals(columns).T, own.totals(columns * columns).T
        self._mean, squares = sums / np.maximum(both.sizes, 1)[:, None]
        variance = squares - self._mean**2
        self._scale = np.where(variance > 1e-12 * squares, variance, np.inf) ** -0.5
        self._scale[:, sum(widths[: len(traits)]) :] *= np.reshape(paired, (-1, 1))

    def _blocks(self, values: Sequence[np.ndarray], ids: np.ndarray) -> list[np.ndarray]:
        own = [basis(one, ids) for basis, one in zip(self._bases, values, strict=True)]
        return [*own, *(own[first][:2] * own[second][0] for first, second in self._pairs)]

    def _pieces(
        self, values: Sequence[np.ndarray], ids: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Some rows, their groups, and their columns before these are standardised."""
        for at in range(0, len(ids), _ROWS_AT_ONCE):
            rows = slice(at, at + _ROWS_AT_ONCE)
            blocks = self._blocks([one[rows] for one in values], _merged(ids[rows]))
            yield rows, ids[rows], np.concatenate(blocks, dtype=float)

    def _of_side(self, side: int, rows: np.ndarray | slice) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        return self._pieces([one.values[side][rows] for one in self._traits], self._groups[side].ids[rows])

    def of(self, side: int, rows: np.ndarray, used: np.ndarray | bool = True) -> np.ndarray:
        """A column for each of these rows. `used` says which features each group has; the others are 0."""
        found, scale = np.empty((len(self.owners), len(rows))), self._scale * used
        for piece, ids, columns in self._of_side(side, rows):
            columns -= self._mean.T.take(_merged(ids), 1)
            np.multiply(columns, scale.T.take(_merged(ids), 1), found[:, piece])
        return found

    def sums(self, side: int, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Σ w x over these rows of each group."""
        count = len(self._mean)
        found = -self._mean * np.bincount(self._groups[side].ids[rows], weights, count)[:, None]
        for piece, ids, columns in self._of_side(side, rows):
            if ids[0] == ids[-1]:
                found[ids[0]] += columns @ weights[piece]
            else:
                found += Groups.of(ids, count).totals(columns * weights[piece]).T
        return found * self._scale

    def times(self, side: int, coefficients: np.ndarray) -> np.ndarray:
        """c · x for all of a side's rows, where each group has its own c."""
        scaled = coefficients * self._scale
        found = self._groups[side].spread(-(self._mean * scaled).sum(1))
        for piece, ids, columns in self._of_side(side, slice(None)):
            if ids[0] == ids[-1]:
                found[piece] += scaled[ids[0]] @ columns
            else:
                found[piece] += np.einsum("ij,ij->j", scaled.T.take(ids, 1), columns)
        return found


def _merged(ids: np.ndarray) -> np.ndarray:
    """One id for rows that are all of one group. It broadcasts, which saves a copy for each row."""
    return ids[:1] if ids[0] == ids[-1] else ids
