"""What an interval is made from: a value with each frame's influence on it, and how frames are related."""

import math
from dataclasses import dataclass, replace

import numpy as np

from simgap.stats import variance
from simgap.stats.quantiles import Quantile
from simgap.stats.variance import Variance


@dataclass(frozen=True)
class Support:
    """The objects behind a score: one entry for each class that it averages over, or one for all."""

    counts: np.ndarray
    # Whether boxes of one object were counted once. If not, `counts` are only upper limits.
    independent: bool
    # Each class's AP. None for a score that pools the classes.
    class_ap: np.ndarray | None = None


@dataclass(frozen=True)
class Measure:
    """A value over frames. `influence` is how it moves with each frame's weight, and sums to zero."""

    value: float
    influence: np.ndarray
    # How much each frame has to say: its objects for AP, 1 for a plain mean.
    exposure: np.ndarray
    # For a value that moves in steps, as AP does at its 101 recalls: the way to the smooth value.
    rounding: float = 0
    support: Support | None = None
    # For a quantile. Its influence is that on the share of the values above it.
    quantile: Quantile | None = None
    # For a difference, what it is the difference of.
    operands: "tuple[Measure, Measure] | None" = None

    @classmethod
    def ratio(cls, above: np.ndarray, below: np.ndarray) -> "Measure":
        """Σ above / Σ below. By the delta method, the influence is (above - value × below) / Σ below."""
        if not below.any():
            return cls(math.nan, np.zeros(len(below)), below)
        value = float(above.sum() / (whole := below.sum()))
        return cls(value, (above - value * below) / whole, below)

    @classmethod
    def mean(cls, values: np.ndarray, weights: np.ndarray | float = 1.0) -> "Measure":
        """NaN marks a frame without a value."""
        held = weights * ~np.isnan(values)
        return cls.ratio((values if np.isfinite(values).all() else np.nan_to_num(values)) * held, held)

    @classmethod
    def of_quantile(cls, values: np.ndarray, share: float, weights: np.ndarray) -> "Measure":
        """NaN marks a frame without a value."""
        held = weights * ~np.isnan(values)
        if not len(rows := np.flatnonzero(held)):
            return cls.ratio(held, held)
        rows = rows[np.argsort(values[rows])]
        quantile = Quantile(share, values[rows], held[rows])
        value = quantile.value
        return replace(cls.ratio((values > value) * held, held), value=value, quantile=quantile)

    def terms(self, sign: int = 1) -> list[tuple[int, "Measure"]]:
        """The plain measures that add up to this one, each with its sign."""
        if self.operands is None:
            return [(sign, self)]
        return [*self.operands[0].terms(sign), *self.operands[1].terms(-sign)]

    def __sub__(self, other: "Measure") -> "Measure":
        exposure = sum(side.exposure / (side.exposure.sum() or 1) for side in (self, other))
        value, influence = self.value - other.value, self.influence - other.influence
        rounding = self.rounding - other.rounding
        return Measure(value, influence, np.asarray(exposure), rounding, operands=(self, other))


@dataclass(frozen=True)
class Sampling:
    """How frames in time order hang together. Ids are small whole numbers."""

    sequences: np.ndarray
    # Given where the mix of scenes is held fixed.
    scenes: np.ndarray | None = None
    # Anything that varies as the frames do. It tells a flawless run from one frame repeated.
    content: np.ndarray | None = None
    # Frames with the same id here are copies of one frame.
    copies: np.ndarray | None = None
    # Given for runs, which have no order. Those with the same id, on whichever side, belong together.
    clusters: np.ndarray | None = None

    @property
    def sequence_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.sequences)))

    @property
    def scene_count(self) -> int:
        return 1 if self.scenes is None else int(np.count_nonzero(np.bincount(self.scenes)))

    def take(self, rows: np.ndarray) -> "Sampling":
        optional = self.scenes, self.content, self.copies, self.clusters
        return Sampling(self.sequences[rows], *(None if ids is None else ids[rows] for ids in optional))

    def distinct(self, *series: np.ndarray) -> tuple["Sampling", list[np.ndarray]]:
        """With each frame once, at its first place, and each of the `series` summed over its copies."""
        if self.copies is None or (self.copies[1:] > self.copies[:-1]).all():
            return self, list(series)
        # Written backwards, each id is left with its first place.
        ids, places = (
            (self.copies - self.copies.min()).astype(np.intp, copy=False),
            np.arange(len(self.copies)),
        )
        place_of_id = np.empty(ids.max() + 1, np.int32)
        place_of_id[ids[::-1]] = places[::-1]
        first = place_of_id[ids].astype(np.intp)
        rows = np.flatnonzero(first == places)
        return replace(self.take(rows), copies=None), [np.bincount(first, one)[rows] for one in series]

    def variance(self, influence: np.ndarray, exposure: np.ndarray) -> Variance:
        sampling, (influence, exposure) = self.distinct(influence, exposure)
        return variance.of_sum(influence, exposure, sampling.sequences, sampling.scenes)
