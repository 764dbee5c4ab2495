"""Control variates: numbers that are known for every frame, and that move with the frames' unknown scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # Its parts load on first use.

from simgap.stats.strata import Sample


@dataclass(frozen=True)
class ControlVariates:
    """Those of one model, simulation or proxy. Each is a row of `values`, with a column for every frame."""

    name: str
    values: np.ndarray
    # So many of the first rows are expected to matter most, and their coefficients are shrunk least.
    leading: int
    # The frames that they say anything about.
    known: np.ndarray

    @classmethod
    def of(
        cls, name: str, leading: Sequence[np.ndarray], others: Sequence[np.ndarray], known: np.ndarray
    ) -> "ControlVariates":
        values = np.nan_to_num(np.array([*leading, *others], np.float32), copy=False, posinf=0, neginf=0)
        return cls(name, values, len(leading), known)

    @classmethod
    def of_proxy(cls, name: str, proxy: np.ndarray) -> "ControlVariates":
        """From a user's own numbers, in any units, with NaN where a frame has none."""
        known = np.isfinite(proxy)
        centred = np.where(known, proxy - (np.median(proxy[known]) if known.any() else 0), 0)
        return cls.of(name, [centred / (np.abs(centred).max() or 1)], [known], known)

    def take(self, frames: np.ndarray) -> "ControlVariates":
        return replace(self, values=self.values[:, frames], known=self.known[frames])

    def filled_from(self, sample: Sample) -> "ControlVariates":
        """With each drawn frame's values throughout its stratum."""
        return self.take(np.repeat(sample.rows, sample.sizes))


def local_level(values: np.ndarray, frames: float) -> np.ndarray:
    """The values smoothed over so many frames, and scaled to a mean of 1."""
    if values.mean() <= 1e-12:
        return np.ones(len(values))
    return scipy.ndimage.gaussian_filter1d(values, frames) / values.mean()
