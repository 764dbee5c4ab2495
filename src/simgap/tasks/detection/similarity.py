"""How alike the boxes of two frames are, from 0 to 1. Consecutive frames of a video are near 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, Dataset

# A frame is known by its tallest boxes, which move least between frames for their size.
MAX_BOXES = 6
_BATCH = 2**14
# Ids that unrelated frames share more often than this only number the boxes within a frame.
_MAX_SHARED_TRACKS = 0.3
# A cut leaves at most this similarity, in video whose usual similarity is at least that.
_MAX_AT_CUT, _MIN_USUAL = 0.1, 0.5


def spans(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of these ranges, and the range that each row is in."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(owner)) + (starts - np.cumsum(counts) + counts)[owner], owner


def rows_of(index: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the rows of these frames start in a sorted `index`, and how many there are."""
    starts, ends = (np.searchsorted(index, frames.astype(index.dtype), side) for side in ("left", "right"))
    return starts, ends - starts


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The corners are on the first axis."""
    width, height = np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0)
    areas = [(box[2] - box[0]) * (box[3] - box[1]) for box in (first, second)]
    shared = width * height
    return shared / np.maximum(areas[0] + areas[1] - shared, 1e-12)


@dataclass(frozen=True)
class Boxes:
    """The tallest boxes of some frames, tallest first. The last two axes are the box and the frame."""

    corners: np.ndarray
    # -1 where the frame has no such box, or the box no track.
    classes: np.ndarray
    tracks: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, frames: np.ndarray) -> "Boxes":
        starts, counts = rows_of(dataset.boxes["index"].to_numpy(), frames)
        rows, frame = spans(starts, counts)
        within = rows - starts[frame]
        boxes = dataset.boxes[[*CORNERS, "class", "track", "ignore"]][pl.Series(rows, dtype=pl.UInt32)]
        corners = np.array([boxes[name].to_numpy() for name in CORNERS], np.float32)
        ignored = boxes["ignore"].to_numpy()
        height = np.where(ignored, -1, corners[3] - corners[1].astype(float))
        tallest = np.argsort(frame - height / (height.max(initial=0) + 2), kind="stable")
        kept = (within < MAX_BOXES) & ~ignored[tallest]
        taken, places = tallest[kept], (within[kept], frame[kept])
        shape = MAX_BOXES, len(frames)
        found = cls(np.zeros((4, *shape), np.float32), np.full(shape, -1), np.full(shape, -1))
        found.corners[:, *places] = corners[:, taken]
        for codes, name in ((found.classes, "class"), (found.tracks, "track")):
            codes[places] = boxes[name].to_physical().cast(pl.Int64).fill_null(-1).to_numpy()[taken]
        return found

    @property
    def counts(self) -> np.ndarray:
        return (self.classes >= 0).sum(0)

    def take(self, frames: np.ndarray | slice) -> "Boxes":
        return Boxes(self.corners[..., frames], self.classes[:, frames], self.tracks[:, frames])

    def apart_from_tallest(self) -> "Boxes":
        """Without the tallest box and those that overlap it, as a rider does a bicycle."""
        gone = iou(self.corners, self.corners[:, :1]) > 0
        return Boxes(self.corners, np.where(gone, -1, self.classes), np.where(gone, -1, self.tracks))

    def normalised(self) -> "Boxes":
        """Moved and scaled so that each frame's boxes together reach from 0 to 1."""
        corners = np.where(self.classes >= 0, self.corners, self.corners[:, :1])
        low, high = (np.tile(ends, (2, 1))[:, None] for ends in (corners[:2].min(1), corners[2:].max(1)))
        return Boxes((corners - low) / np.maximum(high - low, 1e-6), self.classes, self.tracks)

    def same_tracks(self, other: "Boxes") -> np.ndarray:
        return (self.tracks[:, None] == other.tracks) & (self.tracks[:, None] >= 0)

    def similarity(self, other: "Boxes", tracked: bool) -> np.ndarray:
        """Each box's best IoU in the other frame, averaged over both frames. One track counts for half."""
        scores = iou(self.corners[:, :, None], other.corners[:, None])
        scores *= (self.classes[:, None] == other.classes) & (other.classes >= 0)
        if tracked:
            scores = np.where(self.same_tracks(other), (1 + scores) / 2, scores)
        return (scores.max(0).sum(0) + scores.max(1).sum(0)) / np.maximum(self.counts + other.counts, 1)

    def between(self, first: np.ndarray, second: np.ndarray, tracked: bool) -> np.ndarray:
        """The similarity of any number of pairs of these frames."""
        batches = (np.array_split(frames, len(frames) // _BATCH + 1) for frames in (first, second))
        return np.concatenate(
            [
                self.take(one).similarity(self.take(other), tracked)
                for one, other in zip(*batches, strict=True)
            ]
        )


def follows_objects(first: Boxes, unrelated: Boxes) -> bool:
    """Whether the track ids tell objects apart."""
    tracked = np.count_nonzero(first.tracks >= 0)
    return bool(tracked and first.same_tracks(unrelated).any(1).sum() < _MAX_SHARED_TRACKS * tracked)


def similarities(dataset: Dataset, frames: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of the frames to those in each row of `others`, whose first row holds unrelated frames."""
    boxes = Boxes.of(dataset, np.r_[frames, others.ravel()])
    own, *rest = (boxes.take(slice(at, at + len(frames))) for at in range(0, others.size + 1, len(frames)))
    tracked = follows_objects(own, rest[0])
    return np.array([own.similarity(other, tracked) for other in rest])


def cuts(dataset: Dataset) -> np.ndarray:
    """Objects come and go one by one. At a cut, all change at once."""
    frames = np.arange(len(dataset.frames))
    boxes = Boxes.of(dataset, frames)
    steps, before, after = boxes.between(frames[:-1], frames[1:], False), boxes.counts[:-1], boxes.counts[1:]
    held = (before > 0) & (after > 0)
    smooth = bool(held.any() and np.median(steps[held]) >= _MIN_USUAL)
    return smooth & (before + after > 2) & (steps < _MAX_AT_CUT)


def overlap(suffix: str) -> pl.Expr:
    """The IoU of two boxes on one row, the second in columns with this suffix."""

    def of_columns(columns: Sequence[pl.Series]) -> pl.Series:
        corners = np.array([column.to_numpy() for column in columns], float)
        return pl.Series(iou(corners[:4], corners[4:])).fill_nan(0)

    names = [*CORNERS, *(name + suffix for name in CORNERS)]
    return pl.map_batches(names, of_columns, pl.Float64, is_elementwise=True)
