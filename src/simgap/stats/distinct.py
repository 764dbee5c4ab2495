"""The distinct frames behind a measure, and how many independent observations they amount to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from simgap.stats.measure import Measure, Sampling, Support
from simgap.stats.variance import MIN_FRAMES, Variance, correlation_times, effective_count, jump_size, of_sum
from simgap.threads import cached


def _influence(measure: Measure) -> np.ndarray:
    """What rounding leaves of an influence of zero must not pass for variation."""
    varies = np.abs(measure.influence).sum() > 1e-10 * max(abs(measure.value), 1)
    return measure.influence if varies else np.zeros(len(measure.influence))


@dataclass(frozen=True)
class DistinctFrames:
    """The frames that bear on a measure. Copies of a frame are summed into one cluster."""

    sampling: Sampling
    influence: np.ndarray
    exposure: np.ndarray
    # How often each frame occurs. One without exposure, such as a frame of false positives, has 0.
    copies: np.ndarray
    # For a difference, each side's own influence. It shows how alike neighbours are, even on equal sides.
    sides: list[np.ndarray]

    @classmethod
    def of(cls, measure: Measure, sampling: Sampling, sides: Sequence[Measure] = ()) -> "DistinctFrames":
        """Give the two `sides` where `measure` is their difference."""
        influence, exposed = _influence(measure), measure.exposure > 0
        own = [_influence(side) for side in sides]
        series = [influence, measure.exposure, exposed.astype(float), *own]
        if not exposed.all():
            kept = np.flatnonzero(np.any([exposed, *(own or [influence])], axis=0))
            sampling, series = sampling.take(kept), [one[kept] for one in series]
        distinct, (influence, exposure, copies, *own) = sampling.distinct(*series)
        return cls(distinct, influence, exposure, copies, own)

    @cached
    def too_few(self) -> bool:
        return bool(np.count_nonzero(self.copies) < MIN_FRAMES)

    @cached
    def variance(self) -> Variance:
        return of_sum(self.influence, self.exposure, self.sampling.sequences, self.sampling.scenes)

    @cached
    def _times(self) -> tuple[float, float]:
        return correlation_times(self.influence)

    @property
    def jump_size(self) -> float:
        return jump_size(self.influence, self._times[1])

    @property
    def effective_frames(self) -> float:
        """The frames over Kish's (1965) design effect: the variance over that of independent frames."""
        frames, independent = len(self.influence), float(np.square(self.influence).sum())
        if self.too_few:
            return min(frames, 1)
        if self.variance.value <= 1e-12 * independent:
            return self._independent_frames
        return float(min(max(frames * independent / self.variance.value, 1), frames))

    @cached
    def _independent_frames(self) -> float:
        """The frames over the slower side's correlation time. Frames that are merely empty all count."""
        times = [correlation_times(one) for one in self.sides if one.any()]
        if not self.sides and self.influence.any():
            times = [self._times]
        if not times and (content := self.sampling.content) is not None and content.any():
            times = [correlation_times(content)]
        time = max((summed for summed, _ in times), default=1)
        return min(len(self.influence) / time, effective_count(self.copies))

    def counts(self, *supports: Support | None) -> np.ndarray:
        """The independent observations of each class: its objects where those are known, or else frames.

        Objects of one frame can fail together, so they never count for more than the frames.
        """
        known = [one for one in supports if one is not None]
        known = [one for one in known if one.independent] or known
        if not known:
            return np.array([max(self._independent_frames, 1)])
        most = effective_count(self.copies) if known[0].independent else self._independent_frames
        fewest = reduce(np.minimum, [one.counts for one in known if len(one.counts) == len(known[0].counts)])
        return np.maximum(np.minimum(fewest, most), 1)
