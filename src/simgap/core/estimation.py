"""What a task offers so that simgap can plan labels and estimate a score from few.

Every method has a default. With them alone, a plan spreads its frames evenly over time, and the estimate
rests on the labels and on whatever proxies or simulation the user gives.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from simgap.core.dataset import Dataset
from simgap.core.options import ClassMap, Options
from simgap.core.scored import Part, Scored
from simgap.runtime.output import Stage
from simgap.stats.control_variates import ControlVariates


@dataclass(frozen=True)
class Auxiliary:
    """What the predictions say about the frames' scores before any frame is labelled."""

    # Those of the model under test come first, and then those of each other model.
    variates: Sequence[ControlVariates] = ()
    # A guess at how much the scores vary around each frame, as a variance of the order of 1.
    local_variance: np.ndarray | None = None
    # A guess at the standard deviation of all frames' scores. The default is usual for scores from 0 to 1.
    deviation: float = 0.33
    # A series that is about as smooth in time as the scores. It shows how much strata will gain.
    stand_in: np.ndarray | None = None


class Estimation:
    # Why a frame may be unfit to test a model.
    unfit_reason = "the model learned from them"
    # Where a plan's folder keeps the copies of the images to label.
    image_folder = "images"
    # The number of steps in which a mean over classes moves, such as AP's recalls. 0 is for a smooth one.
    steps = 0

    def holds_predictions(self, dataset: Dataset) -> bool:
        """Whether what was read as labels is surely a model's output."""
        return False

    def implied_frames(self, predictions: Dataset) -> tuple[pl.DataFrame, str]:
        """The frames that a prediction file stands for. If it may lack some, words that say which it has."""
        return predictions.frames, ""

    def auxiliary(
        self, dataset: Dataset, models: Sequence[str], classes: ClassMap, options: Options, starts: np.ndarray
    ) -> Auxiliary:
        """`models` begins with the one under test, and `starts` are the sequences' first frames.

        No label may be read, since that would bias the estimate.
        """
        return Auxiliary()

    def predicted_objects(self, dataset: Dataset, classes: ClassMap) -> pl.DataFrame:
        """A row for each of `dataset.predictions`: its `index`, and what a check may ask of an object."""
        return dataset.predictions.select("index")

    def class_names(self, dataset: Dataset, model: str) -> list[str]:
        """The classes to offer for labelling, where the user states none."""
        return []

    def write_job(self, stage: Stage, sizes: Mapping[str, tuple[int, int]], classes: Sequence[str]) -> None:
        """Write what a labelling tool imports, beside the copied images, which have these names and sizes."""

    def instructions(self, folder: Path) -> list[str]:
        """How to label the frames of the plan in this folder."""
        return []

    def with_progress(self, labels: Dataset) -> Dataset:
        """With what `check_finished` needs to know of an export, whose files may be gone by then.

        It goes into columns of the frames whose names begin with an underscore.
        """
        return labels

    def check_finished(self, labels: Dataset, places: pl.DataFrame, real: Dataset, model: str) -> list[str]:
        """Stop if frames that nobody has labelled may pass for labelled. Otherwise, give any notes.

        `places` has each frame's `own` index in the labels and its `row` in the recording.
        """
        return []

    def frames_by_class(self, part: Part) -> np.ndarray:
        """For a mean over classes, how many of these frames show each class."""
        return np.empty(0, int)

    def unsampled_classes(self, scored: Scored) -> list[str]:
        """The scored classes that no label shows, although the model is sure of them in many frames."""
        return []

    def scope(self, classes: ClassMap) -> str:
        """The words that follow the name of the recording that an estimate is about."""
        return ""

    def notes(self, scored: Scored) -> list[str]:
        """What a reader should know about the labels."""
        return []
