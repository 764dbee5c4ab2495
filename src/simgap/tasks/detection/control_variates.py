"""What predicted boxes alone say about each frame's score.

The weights here are guesses. They decide how many labels are saved, and cannot bias an estimate, since the
regression estimator learns from the labels how far to believe each control variate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d as smooth

from simgap.core.dataset import Dataset
from simgap.core.estimation import Auxiliary
from simgap.core.options import ClassMap, Options
from simgap.core.task import task_of
from simgap.stats.control_variates import ControlVariates, local_level
from simgap.tasks.detection.classes import class_index
from simgap.tasks.detection.overlaps import corners
from simgap.tasks.detection.tracks import Boxes, Tracks, follow, rank

# Two models' boxes are of one object from this IoU.
_MIN_AGREEMENT = 0.5
# The usual standard deviation of a frame's influence on a pooled metric, and of a frame's own score.
_POOLED_DEVIATION, _FRAME_DEVIATION = 0.25, 0.33


def _boxes(dataset: Dataset, model: str, classes: ClassMap, options: Options) -> Boxes:
    scored = class_index(classes) >= 0 if classes else True
    boxes = dataset.predictions.filter(
        pl.col("model") == model, pl.col("score") >= options.score_threshold, scored
    )
    boxes = boxes.select("index", "left", "top", "right", "bottom", "score").sort(
        "index", maintain_order=True
    )
    frame = boxes["index"].to_numpy().astype(np.int32)
    return Boxes(len(dataset.frames), frame, corners(boxes), boxes["score"].to_numpy())


def _changes(values: np.ndarray) -> np.ndarray:
    return np.abs(np.diff(values, prepend=values[0]))


@dataclass(frozen=True)
class _Guess:
    """The hits and misses that each frame is expected to have."""

    hits: np.ndarray
    missed: np.ndarray
    pooled: bool

    @property
    def unit(self) -> np.ndarray:
        """What one object weighs in its frame's score."""
        return np.ones(len(self.hits)) if self.pooled else 1 / np.maximum(self.hits + self.missed, 1)

    @property
    def influence(self) -> np.ndarray:
        """Each frame's influence on the guessed score."""
        found, present = self.hits * self.unit, (self.hits + self.missed) * self.unit
        return found - present * found.sum() / present.sum()

    def _near_boxes(self) -> "_Guess":
        """With the misses that any frame may have expected near boxes, and seldom anywhere else."""
        shown = np.minimum(self.hits, 1)
        near = np.minimum(smooth(shown, 5) + smooth(shown, 20) + 0.05 * shown.mean(), 1) if shown.any() else 1
        return replace(self, missed=self.missed - self.missed.min() * (1 - near))

    def local_variance(self, count: np.ndarray) -> np.ndarray:
        """Scores vary where the guess or the `count` of boxes changes, and where objects may be missed.

        A sure box can fail too. That sets frames apart only for a class that many frames lack.
        """
        guess = self._near_boxes()
        guess_changes = local_level(_changes(guess.influence) ** 2, 10)
        count_changes = local_level(_changes(count) * guess.unit**2, 10)
        misses, boxes = (local_level(one * guess.unit**2, 5) for one in (guess.missed, guess.hits))
        rarity = (1 - np.minimum(self.hits, 1).mean()) ** 2
        return guess_changes + count_changes + 0.6 * misses + 10 * rarity * boxes


def _second_opinion(
    own: Boxes, tracks: Tracks, other: Boxes, starts: np.ndarray, pooled: bool
) -> tuple[_Guess, list[np.ndarray], float]:
    """A better guess, further counts, and the share of the other model's boxes that this one has too."""
    theirs, overlap = follow(other, starts), own.nearest(other)[1]
    only_own, only_theirs = overlap < _MIN_AGREEMENT, other.nearest(own)[1] < _MIN_AGREEMENT
    unfound = other.per_frame(theirs.trust * only_theirs)
    hits = own.per_frame(tracks.trust * np.where(only_own, 0.6, 1))
    counts = [unfound, own.per_frame(only_own), own.per_frame(1 - overlap)]
    counts += [other.per_frame(theirs.brief * only_theirs), theirs.paused]
    agreement = 1 - unfound.sum() / theirs.trust.sum() if theirs.trust.any() else 0
    return _Guess(hits, 0.7 * (tracks.missed + unfound), pooled), counts, agreement


def from_boxes(
    dataset: Dataset, models: Sequence[str], classes: ClassMap, options: Options, starts: np.ndarray
) -> Auxiliary:
    own, pooled = (
        _boxes(dataset, models[0], classes, options),
        not task_of(dataset).metric(options.metric).per_frame,
    )
    tracks, count = follow(own, starts), own.per_frame()
    guess = _Guess(own.per_frame(tracks.trust), tracks.missed, pooled)
    traits = (1 - own.score, 1 - rank(own.score), tracks.brief, tracks.small, tracks.at_edge)
    counts = [tracks.paused, tracks.coming, tracks.gone, tracks.far, guess.hits]
    counts += [smooth(guess.hits, 4) - guess.hits, *map(own.per_frame, traits)]
    unit = guess.unit
    leading = [guess.influence, (count - guess.hits) * unit]
    others = [count > 0, *(one * unit for one in counts)]
    variates = [ControlVariates.of(f"{models[0]}’s own boxes", leading, others, count > 0)]
    variance = guess.local_variance(count)
    for model in models[1:]:
        other = _boxes(dataset, model, classes, options)
        better, counts, agreement = _second_opinion(own, tracks, other, starts, pooled)
        others = [one * better.unit for one in counts]
        variates.append(ControlVariates.of(model, [better.influence], others, other.per_frame() > 0))
        # A model that sees other things altogether must not steer the plan.
        variance += agreement * (better.local_variance(count) - variance)
    deviation = _POOLED_DEVIATION if pooled else _FRAME_DEVIATION
    return Auxiliary(variates, variance, deviation, stand_in=variates[0].values[0].astype(float))
