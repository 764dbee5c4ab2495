"""What the analyses that serve every task need of a scored data set."""

from typing import Protocol, Self

import numpy as np

from simgap.data.dataset import Dataset
from simgap.options import Options
from simgap.stats.gap import Measure


class Part(Protocol):
    """Some of its frames."""

    @property
    def frame_weight(self) -> np.ndarray: ...

    def __len__(self) -> int: ...

    def measure(self, metric: str) -> Measure: ...

    def frame_values(self, metric: str) -> np.ndarray: ...

    def weighted(self, frame_weight: np.ndarray) -> Self: ...

    def alike(self, other: Self, metric: str) -> tuple[Self, Self]:
        """Both, without whatever would make the metric mean different things on them."""

    def columns(self) -> dict[str, np.ndarray]:
        """The task's own columns in the table of frames."""


class Scored(Protocol):
    """One model on one data set."""

    @property
    def dataset(self) -> Dataset: ...

    @property
    def model(self) -> str: ...

    @property
    def options(self) -> Options: ...

    def select(self, frames: np.ndarray) -> Part: ...

    def behaviour(self) -> dict[str, np.ndarray]:
        """`prediction_error` and `confidence` for every frame of the data set, or NaN."""
