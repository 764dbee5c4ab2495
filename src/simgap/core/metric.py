"""A metric is a value that knows its range, which way is better, and how it is computed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from simgap.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from simgap.core.dataset import Dataset
    from simgap.stats.measure import Measure


@dataclass(frozen=True, eq=False)
class Metric:
    # As `--metric` takes it, and as a sentence has it.
    name: str
    title: str
    # From some scored frames to the value, and each frame's influence on it.
    measure: "Callable[[Any], Measure]"
    # For a mean over frames, each frame's own value. A pooled metric names one that stands in for that.
    per_frame: "Callable[[Any], np.ndarray] | None" = None
    stand_in: "Metric | None" = None
    # The value alone, and that of each class on its own, from one pass over all classes.
    by_class: "Callable[[Any], tuple[float, np.ndarray]] | None" = None
    # None for a metric of the user's own, until they state it.
    higher_is_better: bool | None = True
    bounds: tuple[float, float] = (0, 1)
    # The default of `--margin`, and of `--drop` in a stress test.
    margin: float = 0.05
    drop: float = 0.1
    # For a metric that is read from the user's columns: stops if the data sets cannot give it, and says
    # whether it has units on them. With units, it has no default margin and no largest one.
    has_units: "Callable[[Sequence[Dataset]], bool] | None" = None
    # Without an upper bound: how far a failure too rare to have been seen moves a frame's value, at least.
    failure: float = 1
    # For a distance from reality, whose real value is the best that a simulation can be asked for. Only a
    # larger simulated value then counts against it.
    real_is_floor: bool = False
    # Whether it is a mean over classes, and whether it ranks predictions and so needs no score threshold.
    over_classes: bool = False
    ranks_predictions: bool = False

    @property
    def sign(self) -> int:
        """Makes higher better. Call `require_direction` first wherever a verdict rests on it."""
        return -1 if self.higher_is_better is False else 1

    def require_direction(self, option: str) -> None:
        if self.higher_is_better is None:
            raise InputError(
                f"{option} needs to know which way {self.name} is better",
                f"Write the metric as '{self.name}:higher' or '{self.name}:lower'.",
            )

    def margin_on(self, datasets: "Sequence[Dataset]", given: float | None) -> float:
        """The margin that was given for this metric, or else its default."""
        if self.has_units and self.has_units(datasets):
            if given is None:
                raise InputError(
                    f"{self.name} has units, and so no default margin",
                    "Give the largest gap that you can accept, in those units, as --margin.",
                )
            return given
        if given is not None and given >= 1:
            raise InputError(f"margin is {given}", "Give a value above 0 and below 1, such as 0.05.")
        return given or self.margin

    @property
    def bounded(self) -> bool:
        return all(map(math.isfinite, self.bounds))

    @property
    def frame_metric(self) -> "Metric":
        """What box plots, the papers' tests and the choice of examples use."""
        return self.stand_in or self
