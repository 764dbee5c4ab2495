"""An axis of a chart: its range, its ticks, and where a value lies on it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

# The text at each place.
Ticks = Mapping[float, str]


def _round_numbers(low: float, high: float, most: int) -> list[float]:
    least = (high - low) / most
    step = next(
        one for one in np.array([1, 2, 5, 10]) * 10.0 ** math.floor(math.log10(least)) if one >= least
    )
    return [at * step for at in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


@dataclass
class Axis:
    """It runs from `start` to `end`, which may be the smaller. An end that is not stated fits the values."""

    title: str = ""
    start: float | None = None
    end: float | None = None
    # By default, round numbers.
    ticks: Ticks | None = None
    grid: bool = True
    log: bool = False

    @classmethod
    def of_names(cls, names: Sequence[str], downwards: bool = False) -> "Axis":
        """The names stand at 0, 1, 2 and so on."""
        start, end = (-0.5, len(names) - 0.5)[:: -1 if downwards else 1]
        return cls("", start, end, dict(enumerate(names)), grid=False)

    def _linear(self, values: ArrayLike) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = np.asarray(values, float)
            return np.where(np.isinf(values), values, np.log10(values)) if self.log else values

    def fit(self, values: ArrayLike, margin: float = 0.05) -> tuple[float, float]:
        """Settle the ends that are open, and return both."""
        known = self._linear(np.r_[values, np.array([self.start, self.end], float)])
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if len(known) else (0, 1)
        room = margin * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
        start, end = (10**one if self.log else one for one in (low - room, high + room))
        self.start = start if self.start is None else self.start
        self.end = end if self.end in (None, self.start) else self.end
        return self.start, self.end

    def widen(self, span: float) -> None:
        middle = sum(self.fit([])) / 2
        self.start, self.end = middle - span / 2, middle + span / 2

    def shares(self, values: ArrayLike) -> np.ndarray:
        """How far along the fitted axis each value lies. The infinities lie at its ends."""
        start, end = self._linear(np.array([self.start, self.end], float))
        return np.nan_to_num((self._linear(values) - start) / (end - start), nan=np.nan, neginf=0, posinf=1)

    def labels(self, most: int) -> Ticks:
        if self.ticks is not None:
            return self.ticks
        low, high = sorted(self.fit([]))
        ticks = _round_numbers(low, high, most)
        if self.log and high > 5 * low:
            powers = 10.0 ** np.arange(math.floor(math.log10(low)), math.log10(high) + 1e-9)
            ticks = [one for one in np.outer(powers, [1, 2, 5]).ravel() if low <= one <= high]
            if len(ticks) > most + 1:
                ticks = list(powers[powers >= low][:: len(powers) // (most + 1) + 1])
        return {tick: f"{tick:,.10g}".replace("-", "−") for tick in ticks}
