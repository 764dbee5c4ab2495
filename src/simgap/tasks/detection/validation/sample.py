"""A sample of labels with their frames' predictions, and how well one reading of those matches them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, Dataset
from simgap.tasks.detection.similarity import iou, rows_of, spans

MAX_FRAMES, MAX_LABELS, MAX_PREDICTIONS_A_FRAME = 300, 1500, 20
IOU_LEVELS: tuple[float, ...] = (0.5, 0.7, 0.85)
LOOSE, CLOSE, TIGHT = IOU_LEVELS
# A slip must match this many times as many labels as the file as read does.
MIN_RATIO = 2.5
# It must also match this share of the labels that the predictions could match, in this many places.
MIN_SHARE, MIN_PLACES = 0.1, 10


def clip(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The part of each box that is in its image. A size of NaN leaves the box as it is."""
    limits = np.tile(sizes, 2)
    return np.fmax(np.fmin(corners, limits), 0 * limits)


def _counts(index: np.ndarray, frames: int) -> np.ndarray:
    """The rows of each frame in a sorted `index`. `np.bincount` would first copy it to a wider type."""
    starts = np.flatnonzero(np.r_[len(index) > 0, index[1:] != index[:-1]])
    counts = np.zeros(frames, int)
    counts[index[starts]] = np.diff(starts, append=len(index))
    return counts


@dataclass(frozen=True)
class Sample:
    """`label_frame` and `box_frame` count within `frames`, which are rows of the data set."""

    dataset: Dataset
    predictions: pl.DataFrame
    frames: np.ndarray
    label_rows: np.ndarray
    label_frame: np.ndarray
    labels: np.ndarray
    frame_sizes: np.ndarray
    # The frame whose predictions stand against each of `frames`, or -1.
    sources: np.ndarray

    @staticmethod
    def of(dataset: Dataset, predictions: pl.DataFrame) -> "Sample":
        """Some frames with objects, of those that have predictions or a neighbour with some."""
        if not predictions["index"].is_sorted():
            predictions = predictions.sort("index", maintain_order=True)
        count, index = len(dataset.frames), dataset.boxes["index"].to_numpy()
        ignored = dataset.boxes["ignore"].to_numpy()
        objects = _counts(index, count) - np.bincount(index[ignored], minlength=count)
        objects *= dataset.frames["labelled"].to_numpy()
        near = np.convolve(_counts(predictions["index"].to_numpy(), count), np.ones(3))[1:-1]
        frames = np.flatnonzero(objects * near)
        wanted = min(len(frames), MAX_FRAMES, 10 + MAX_LABELS * len(frames) // max(objects[frames].sum(), 1))
        # Even steps could fall in with a model that runs on every other frame.
        frames = np.sort(np.random.default_rng(0).choice(frames, wanted, replace=False))
        rows, frame = spans(*rows_of(index, frames))
        rows, frame = rows[~ignored[rows]], frame[~ignored[rows]]
        labels = dataset.boxes.select(CORNERS)[rows].to_numpy()
        sizes = dataset.frames.select("width", "height")[frames].cast(pl.Float64).to_numpy()
        sizes = np.where((sizes > 0).all(1, keepdims=True), sizes, np.nan)
        return Sample(dataset, predictions, frames, rows, frame, labels, sizes, frames)

    def narrowed(self, sources: np.ndarray) -> "Sample":
        """With the predictions of these frames only, which are then quick to look up again and again."""
        rows, _ = spans(*rows_of(self.predictions["index"].to_numpy(), np.unique(sources[sources >= 0])))
        return replace(self, predictions=self.predictions.select("index", *CORNERS, "score")[rows].rechunk())

    def against(self, sources: np.ndarray) -> "Sample":
        return replace(self, sources=sources)

    @cached_property
    def _best_scored(self) -> tuple[np.ndarray, np.ndarray]:
        starts, counts = rows_of(self.predictions["index"].to_numpy(), self.sources.clip(0))
        counts *= self.sources >= 0
        rows, frame = spans(starts, counts)
        rows = rows[np.lexsort((-self.predictions["score"].to_numpy()[rows], frame))]
        kept = spans(np.zeros_like(counts), counts)[0] < MAX_PREDICTIONS_A_FRAME
        return rows[kept], frame[kept]

    @property
    def box_rows(self) -> np.ndarray:
        """The rows of `predictions`, by frame and then by falling score."""
        return self._best_scored[0]

    @property
    def box_frame(self) -> np.ndarray:
        return self._best_scored[1]

    @cached_property
    def boxes(self) -> np.ndarray:
        return np.column_stack([self.predictions[name].to_numpy()[self.box_rows] for name in CORNERS])

    @cached_property
    def sizes(self) -> np.ndarray:
        """The size of each predicted box's image, or NaN."""
        return self.frame_sizes[self.box_frame]

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each label with each box of its frame."""
        box, label = spans(*rows_of(self.box_frame, self.label_frame))
        return label, box

    @cached_property
    def _paired_labels(self) -> np.ndarray:
        return self.labels.T.take(self.pairs[0], axis=1)

    @cached_property
    def capacity(self) -> int:
        """How many labels the predictions could match, if each were a hit."""
        labels, boxes = (
            np.bincount(frame, minlength=len(self.frames)) for frame in (self.label_frame, self.box_frame)
        )
        return int(np.minimum(labels, boxes).sum())

    def overlaps(self, boxes: np.ndarray) -> np.ndarray:
        """The IoU of each of `pairs`, with the predictions read as these corners."""
        return iou(clip(boxes, self.sizes).T.take(self.pairs[1], axis=1), self._paired_labels)

    def fit(self, boxes: np.ndarray) -> "Fit":
        best = np.zeros(len(self.labels))
        np.maximum.at(best, self.pairs[0], self.overlaps(boxes))
        return Fit(self, best)


@dataclass(frozen=True)
class Fit:
    """Each sampled label's best IoU under one reading of the predictions, whatever their classes."""

    sample: Sample
    iou: np.ndarray

    def hits(self, level: float) -> int:
        return int((self.iou >= level).sum())

    @property
    def quality(self) -> int:
        return sum(map(self.hits, IOU_LEVELS))

    def places(self, level: float) -> int:
        """Hits of unlike place or size. A parked car is one piece of evidence, however long it stands."""
        found = self.sample.labels[self.iou >= level]
        octave = np.log2(found[:, 2:] - found[:, :2]).round()
        return len(np.unique(np.c_[octave, (found[:, :2] + found[:, 2:]) // 2 ** (octave + 1)], axis=0))

    def convinces(self, level: float, *, fitted: bool) -> bool:
        """Whether there are too many hits for chance. A reading that was `fitted` to them needs more."""
        hits, capacity = self.hits(level), self.sample.capacity
        if hits >= MIN_SHARE * capacity and self.places(level) >= MIN_PLACES:
            return True
        # In a small file, most boxes must fit tightly.
        tight = self.sample.labels[self.iou >= TIGHT]
        return len(tight) > capacity / 2 and (
            self.places(TIGHT) >= 4 if fitted else len(np.unique(tight, axis=0)) >= 3
        )


class Slip(NamedTuple):
    """Another reading of the predictions, with what to tell the user if it is the right one."""

    name: str
    detail: str
    remedy: str
    fit: Fit
    fitted: bool = False
    # For a slip that may move boxes only a little, so that the file as read still matches loosely: tight
    # matches count too, and a good model needs only this lead.
    min_ratio_if_slight: float | None = None
    # Another reading that it must beat as clearly as the file as read.
    control: Fit | None = None

    def beats(self, as_read: Fit) -> float | None:
        """The lowest IoU at which this matches far better than the file as read, if there is one."""
        fit, levels, ratio = self.fit, IOU_LEVELS[:2], MIN_RATIO
        if self.min_ratio_if_slight:
            good = fit.hits(LOOSE) >= fit.sample.capacity / 3
            # Any small move turns some of a poor model's near misses into hits, but only into loose ones.
            if fit.hits(CLOSE) < fit.hits(LOOSE) * (0.25 if good else 0.4):
                return None
            levels, ratio = IOU_LEVELS, self.min_ratio_if_slight if good else MIN_RATIO
        for level in levels:
            rival = max(as_read.hits(level), (self.control or as_read).hits(level))
            # Small counts differ by chance, so the lead must also be three standard errors.
            needed = max(ratio * rival, rival + 3 * np.sqrt(2 * rival))
            if fit.hits(level) > needed and fit.convinces(level, fitted=self.fitted):
                return level
        return None
