"""Rows in groups, so that one pass serves them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


def quantiles(ordered: np.ndarray, shares: ArrayLike) -> np.ndarray:
    """As `np.quantile`, for sorted values. That one is slow on few values.

    >>> quantiles(np.array([1, 2, 4]), [0, 0.75]).tolist()
    [1.0, 3.0]
    """
    return np.interp(np.multiply(shares, len(ordered) - 1), np.arange(len(ordered)), ordered)


@dataclass(frozen=True)
class Groups:
    """Runs of consecutive rows, along an array's last axis. A group may be empty."""

    sizes: np.ndarray

    @classmethod
    def of(cls, ids: np.ndarray, count: int) -> "Groups":
        """Of rows that are sorted by these ids."""
        return cls(np.bincount(ids, minlength=count))

    @classmethod
    def single(cls, size: int) -> "Groups":
        return cls(np.array([size]))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def slices(self) -> list[slice]:
        return list(map(slice, self.starts.tolist(), np.cumsum(self.sizes).tolist()))

    @cached_property
    def ids(self) -> np.ndarray:
        return self.spread(np.arange(len(self), dtype=np.int32))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each group to one for each row."""
        return values.repeat(self.sizes, -1)

    def totals(self, values: np.ndarray, operation: np.ufunc = np.add) -> np.ndarray:
        """That of an empty group is 0."""
        found, filled = np.zeros((*values.shape[:-1], len(self))), self.sizes > 0
        found[..., filled] = operation.reduceat(values, self.starts[filled], -1, float)
        return found

    def counts(self, codes: np.ndarray, levels: int, weights: np.ndarray | None = None) -> np.ndarray:
        """A row for each group, with how often it has each code."""
        return np.bincount(self.ids * levels + codes, weights, len(self) * levels).reshape(len(self), levels)

    def sorted(self, values: np.ndarray) -> np.ndarray:
        found = values.copy()
        for rows in self.slices:
            found[rows].sort()
        return found

    def at(self, ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """A row for each group, with its values after these shares of it. An empty one's is arbitrary."""
        return ordered.take(self.starts[:, None] + (shares * self.sizes[:, None]).astype(int), mode="clip")

    def below(self, ordered: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """How many of each group's sorted values lie under each edge in its row."""
        return np.array(
            [ordered[rows].searchsorted(own) for rows, own in zip(self.slices, edges, strict=True)]
        )

    def thinned(self, limit: int) -> np.ndarray:
        """Evenly spaced rows, of which no group has more than `limit`."""
        steps = (self.sizes // limit + 1).tolist()
        return np.concatenate(
            [np.arange(rows.start, rows.stop, step) for rows, step in zip(self.slices, steps, strict=True)]
        )
