"""What the analyses that serve every task need of a scored data set."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import polars as pl

from simgap.core.dataset import Dataset
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options
from simgap.stats.measure import Measure
from simgap.threads import cached


class Part(ABC):
    """Some frames of a scored data set, each with a weight."""

    frame_weight: np.ndarray

    def __len__(self) -> int:
        return len(self.frame_weight)

    @property
    def present(self) -> np.ndarray:
        """Which of the frames are this model's. A run belongs to one model alone."""
        return np.ones(len(self), bool)

    @property
    def count(self) -> int:
        return int(self.present.sum())

    @property
    def population(self) -> str | None:
        """What an interval on these is about, if that is not more footage."""
        return None

    @property
    def nominal_level(self) -> float:
        """The level at which the interval of one score, on its own, has a coverage of 95%."""
        return 0.95

    def measure(self, metric: Metric) -> Measure:
        if metric not in self._measures:
            self._measures[metric] = metric.measure(self)
        return self._measures[metric]

    def value(self, metric: Metric) -> float:
        """That of `measure`, without the cost of the influence."""
        return metric.by_class(self)[0] if metric.by_class else self.measure(metric).value

    def exposure(self, metric: Metric) -> np.ndarray:
        """That of `measure`, which a task may know for less."""
        return self.measure(metric).exposure

    @cached
    def _measures(self) -> dict[Metric, Measure]:
        return {}

    def frame_values(self, metric: Metric) -> np.ndarray:
        """One number a frame, whose mean is the metric. For a pooled metric, these are pseudo-values."""
        if metric.per_frame:
            return metric.per_frame(self)
        measure = self.measure(metric)
        return measure.value + len(self) * measure.influence

    def alike(self, other: Self, metric: Metric) -> tuple[Self, Self]:
        """Both, without whatever would make the metric mean different things on them."""
        return self, other

    def unshared_classes(self, other: Self) -> np.ndarray:
        """The positions of the classes that only one of the two has objects of."""
        return np.empty(0, int)

    @abstractmethod
    def weighted(self, frame_weight: np.ndarray) -> Self: ...

    @abstractmethod
    def columns(self) -> dict[str, np.ndarray]:
        """The task's own columns in the table of frames."""


class ObjectFilter(Protocol):
    """Judges the rows of a table that has `index` and the columns of `Scored.object_table`."""

    def keeps_labels(self, table: pl.LazyFrame) -> pl.Series:
        """Those for which the condition is true."""

    def keeps_predictions(self, table: pl.LazyFrame) -> pl.Series:
        """Those for which it may be true. The table may lack what only labels say, such as the distance."""


@dataclass(frozen=True)
class Scored(ABC):
    """One model on one data set."""

    dataset: Dataset
    model: str
    options: Options
    # The names of the scored classes, each with the names that it gathers.
    classes: ClassMap

    @property
    @abstractmethod
    def metric(self) -> Metric:
        """The one that `options` names."""

    @abstractmethod
    def select(self, frames: np.ndarray) -> Part:
        """These frames, in this order."""

    def select_for_interval(self, frames: np.ndarray) -> Part:
        """The same, with whatever more it takes to tell how much of them is independent."""
        return self.select(frames)

    def release(self) -> None:  # noqa: B027
        """Free whatever `select` has kept for its next call."""

    def object_table(self) -> pl.LazyFrame | None:
        """The objects that count, with `index`, `class` and whatever else a condition may ask of them."""
        return None

    def of_objects(self, chosen: ObjectFilter) -> "Scored":
        """Scored anew, with only these objects counting. A task that has an `object_table` implements it."""
        raise NotImplementedError

    @cached
    def rescored(self) -> dict[Options, "Scored"]:
        """The same under the options of other checks, as far as they have been needed."""
        return {}

    @cached
    def copies(self) -> np.ndarray:
        """For each frame, the index of the first frame that shows the same."""
        return np.arange(len(self.dataset.frames))

    def behaviour(self) -> dict[str, np.ndarray]:
        """`prediction_error` and `confidence` for every frame of the data set, or NaN."""
        return {}
