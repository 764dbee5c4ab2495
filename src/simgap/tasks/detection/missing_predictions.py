"""Whether a prediction file stops short or skips frames.

A file has no row for a frame without detections, so such a frame looks like one that was never run. The
two are told apart by chance: how often the model finds like objects elsewhere in the same file.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simgap.core.check import MAX_LEFT_OUT, Doubt, missing_predictions
from simgap.core.comparison import Comparison
from simgap.core.dataset import CORNERS, predictions_by
from simgap.core.ids import frame_names
from simgap.tasks.detection.matching import Matches
from simgap.tasks.detection.metrics import Selection
from simgap.tasks.detection.overlaps import frame_starts, nearest

# Minus the logarithm of a chance that is too small to believe: about one in a billion.
_MAX_SURPRISE = 20
# A run of frames with a smaller share of the objects cannot move a score by more than this.
_MIN_RUN = 0.01
# Objects of a class are alike if their heights lie within this factor.
_HEIGHT_STEP = 1.5
_SAME_OBJECT_IOU = 0.2
# Objects in one frame do fail together, so empty frames must be this many times as common as by chance.
_MAX_EXCESS = 5


@dataclass(frozen=True)
class _Frames:
    """One scene's frames in time order, and their objects."""

    matches: Matches
    rows: np.ndarray
    part: Selection
    # How many predictions each frame has, of any class and score.
    predictions: np.ndarray

    @cached_property
    def empty(self) -> np.ndarray:
        return (self.predictions == 0) & (self.part.objects > 0)

    @cached_property
    def found(self) -> np.ndarray:
        return self.matches.labels["prediction"].gather(self.part.object_row).is_not_null().to_numpy()

    @cached_property
    def stratum(self) -> np.ndarray:
        top, bottom = self.matches.labels.select("top", "bottom")[self.part.object_row]
        height = np.maximum((bottom - top).to_numpy(), 1)
        return (np.log(height) / np.log(_HEIGHT_STEP)).astype(
            int
        ) * self.part.class_count + self.part.object_class_id

    def surprise(self, known: np.ndarray, dwell: float = 1) -> np.ndarray:
        """Minus the logarithm of each object's chance to be missed, going by the `known` ones like it.

        Two more missed objects, each in view for `dwell` frames, keep a few lucky ones from deciding.
        """
        objects, found = (np.bincount(self.stratum, weight) for weight in (known, known & self.found))
        return -np.log1p(-found / (objects + 2 * dwell))[self.stratum]

    def first_seen(self, objects: np.ndarray) -> np.ndarray:
        """An object that stays for many frames is missed once, and not anew in each.

        This goes by overlap, since some tools give a track's number to one object after another.
        """
        frame, corners = self.part.object_frame, self.matches.labels.select(CORNERS)
        before = np.isin(frame + 1, frame[objects])
        earlier = corners[self.part.object_row[before]].with_columns(index=frame[before] + 1)
        boxes = corners[self.part.object_row[objects]].with_columns(index=frame[objects])
        overlap = nearest(earlier, boxes, len(self.rows))[1]
        return (overlap < _SAME_OBJECT_IOU) | (frame[objects] == frame[objects].min())

    def name(self, position: int) -> str:
        return frame_names(self.matches.dataset.frames[int(self.rows[position])])


def _long_runs(frames: _Frames) -> Iterator[str]:
    run = np.cumsum(frames.predictions > 0)
    sizes = np.bincount(run, frames.part.objects * frames.empty)
    for at in np.flatnonzero(sizes >= _MIN_RUN * frames.part.objects.sum()):
        inside = (run == at) & (frames.predictions == 0)
        objects = inside[frames.part.object_frame]
        new = frames.first_seen(objects)
        if frames.surprise(~objects, 1 / new.mean())[objects] @ new > _MAX_SURPRISE:
            first, last = np.flatnonzero(inside)[[0, -1]]
            what = f"skip {frames.name(first)} to {frames.name(last)} in time order"
            if last == len(run) - 1:
                what = f"stop before {frames.name(first)}"
            yield f"{what}: {inside.sum():,} frames in a row have none"


def _scattered(frames: _Frames) -> Iterator[str]:
    """A frame with another prediction was surely run, so such frames show how often objects are found."""
    was_run = frames.predictions[frames.part.object_frame] > frames.found
    chance = np.exp(-np.bincount(frames.part.object_frame, frames.surprise(was_run), len(frames.rows)))
    # Frames that are likely to be empty anyway would only drown the others.
    telling = chance < 1 / (2 * _MAX_EXCESS)
    empty, expected = np.sum(frames.empty & telling), chance[telling].sum()
    if empty > max(_MAX_EXCESS * expected + _MAX_SURPRISE, MAX_LEFT_OUT * telling.sum()):
        # Like objects in neighbouring frames are the same ones, and one hard object can empty them all.
        objects = (frames.empty & telling)[frames.part.object_frame]
        starts = np.sum(np.diff(frames.empty, prepend=False) & frames.empty & telling)
        if max(starts, frames.first_seen(objects).mean() * empty) > _MAX_EXCESS * expected + _MAX_SURPRISE:
            first = frames.name(int(np.argmax(frames.empty & telling)))
            yield (
                f"skip frames: {empty:,} that are full of objects have none, such as {first}, "
                f"where chance would give {expected:.0f}"
            )


def _strides(frames: _Frames) -> Iterator[str]:
    """A model that was run on every second frame never answers two in a row."""
    answered = frames.predictions[frames.part.objects > 0] > 0
    steps = np.diff(np.flatnonzero(frames.predictions))
    expected = answered.sum() * answered.mean()
    if expected > _MAX_SURPRISE and np.sum(steps == 1) < expected / (2 * _MAX_EXCESS):
        yield f"skip frames: they come only every {np.bincount(steps).argmax()} frames"


def signs_of_missing_predictions(
    matches: Matches, rows: np.ndarray, part: Selection, counts: np.ndarray
) -> str | None:
    """What the predictions do, as the rest of a sentence. `counts` has their number in each of `rows`."""
    frames = _Frames(matches, rows, part, counts)
    # With no prediction at all, nothing shows that the model could have done better.
    if not counts.any() or part.objects[frames.empty].sum() <= _MIN_RUN * part.objects.sum():
        return None
    return next((sign for test in (_long_runs, _strides, _scattered) for sign in test(frames)), None)


def missing_boxes(comparison: Comparison[Matches]) -> Iterator[Doubt]:
    """In each stated scene on its own: a model may well be blind in one of them."""
    for side, matches in enumerate((comparison.real, comparison.sim)):
        dataset, model = matches.dataset, comparison.model
        counts = np.diff(frame_starts(dataset.predictions_of(model), len(dataset.frames)))
        for scene in comparison.stated_scenes or comparison.scenes[:1]:
            rows, part = ((scene.frames.real, scene.real), (scene.frames.sim, scene.sim))[side]
            if sign := signs_of_missing_predictions(matches, rows, part, counts[rows]):
                finding = f"The {predictions_by(model)} on {dataset.name} {sign}."
                yield missing_predictions(finding, scene.name)
