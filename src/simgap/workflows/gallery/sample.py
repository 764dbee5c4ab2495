"""Chooses the cases to keep, so that every check, slice, cause and filter has its worst among them."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import polars as pl

from simgap.workflows.gallery.groups import Query

# For all galleries of a result together. There are more than `CASES` only to give each group its first.
CASES, MAX_CASES = 150, 600
# The most cases that are kept for the sake of one query, and of the list of all.
_EACH, _FIRST = 8, 12
# The second failure of one track or block counts 1 / (1 + this), the third 1 / (1 + twice this), and so on.
_REPEAT_COST = 0.25


def _earlier(keys: np.ndarray) -> np.ndarray:
    """For each key, how often it has come before."""
    order, counts = np.argsort(keys, kind="stable"), np.empty(len(keys), int)
    counts[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return counts


class Ranked:
    """The table of `ranking.candidates`. Its methods take and give positions in that."""

    def __init__(self, table: pl.DataFrame, paired: bool) -> None:
        self.table = table
        own = 2 * pl.col("row").cast(pl.Int64) + pl.col("_side")
        real = pl.when(_side=1).then(2 * pl.col("other_row").cast(pl.Int64))
        track = pl.struct("_side", "_sequence", "track").hash() if "track" in table.columns else None
        columns = table.select(
            pl.col("_excess").clip(0),
            # Two failures that are each other's counterpart are one case.
            case=real.fill_null(own) if paired else own,
            kind=pl.struct("_side", "outcome").hash(),
            block=pl.struct("_side", "_block").hash(),
            track=own
            if track is None
            else pl.when(pl.col("track").is_null()).then(own.hash()).otherwise(track),
        )
        self._excess, self.cases, self.kinds, self._blocks, self._tracks = (
            column.to_numpy() for column in columns
        )
        # For each domain, its rows here and their positions among its failures.
        sides = (np.flatnonzero(table["_side"] == side) for side in (0, 1))
        self._sides = [(rows, table["_at"].gather(rows)) for rows in sides]

    def inside(self, query: Query) -> np.ndarray:
        inside = np.zeros(len(self.table), bool)
        for rows, (own, at) in zip(query.inside, self._sides, strict=False):
            if rows is not None:
                inside[own] = rows.gather(at).fill_null(False).to_numpy()
        if query.shown is not None:
            inside &= self.table.select(query.shown).to_series().to_numpy()
        return np.flatnonzero(inside)

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        """One row for each case, the worst first, with those that repeat a track or a moment moved down."""
        rows = rows[_earlier(self.cases[rows]) == 0]
        repeats = np.maximum(_earlier(self._blocks[rows]), _earlier(self._tracks[rows]))
        return rows[np.lexsort((repeats, -self._excess[rows] / (1 + _REPEAT_COST * repeats)))]

    def queue(self, rows: np.ndarray) -> np.ndarray:
        """The very worst, then the worst of each domain and outcome, so that a filter on those finds some."""
        rows = self.in_order(rows)
        late = (np.arange(len(rows)) >= 2) & (_earlier(self.kinds[rows]) > 0)
        return rows[np.argsort(late, kind="stable")[:_EACH]]


def sample(ranked: Ranked, queries: Sequence[Query], galleries: int) -> tuple[pl.DataFrame, list[list[int]]]:
    """The cases to keep, and the positions among them of each query's. The first query holds all."""
    everything, *others = members = [ranked.inside(one) for one in queries]
    kinds = [np.flatnonzero(ranked.kinds == kind) for kind in dict.fromkeys(ranked.kinds.tolist())]
    kept = set(ranked.cases[ranked.in_order(everything)[:_FIRST]])
    # Each in turn takes its next worst case.
    for turn, rows in enumerate(zip_longest(*map(ranked.queue, (*kinds, *others)))):
        for row in rows:
            if row is not None and len(kept) < (CASES if turn else MAX_CASES) // galleries:
                kept.add(ranked.cases[row])
    is_kept = np.isin(ranked.cases, list(kept))
    listed = [ranked.in_order(rows[is_kept[rows]]) for rows in members]
    places = {case: at for at, case in enumerate(ranked.cases[listed[0]])}
    return ranked.table[listed[0]], [[places[case] for case in ranked.cases[rows]] for rows in listed]
