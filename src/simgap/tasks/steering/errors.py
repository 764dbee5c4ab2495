"""A steering model's errors, frame by frame, in shares of full lock."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from simgap.core.dataset import Dataset
from simgap.core.metric import Metric
from simgap.core.options import Options
from simgap.core.scored import Part, Scored
from simgap.data.scenes import frame_copies
from simgap.errors import InputError
from simgap.stats.gap import Measure

# A stick's calibration can overshoot a little.
_BEYOND_LOCK = 1.05
# A full lock from here up is in degrees or percent.
_MIN_DEGREES = 5


@dataclass(frozen=True)
class Errors(Part):
    """Some frames' recorded and predicted angles."""

    recorded: np.ndarray
    predicted: np.ndarray
    frame_weight: np.ndarray

    def weighted(self, frame_weight: np.ndarray) -> "Errors":
        return replace(self, frame_weight=self.frame_weight * frame_weight)

    @property
    def mean_absolute(self) -> float:
        return float(np.abs(self.predicted - self.recorded).mean())

    def of_best_constant(self, squared: bool = False) -> "Errors":
        """The median is the constant with the least absolute error, and the mean has the least squared."""
        best = self.recorded.mean() if squared else np.median(self.recorded)
        return replace(self, predicted=np.full(len(self), best))

    def columns(self) -> dict[str, np.ndarray]:
        return {"angle": self.recorded, "predicted_angle": self.predicted}


def _error(name: str, title: str, power: int, *, margin: float, drop: float) -> Metric:
    def errors(part: Errors) -> np.ndarray:
        return np.abs(part.predicted - part.recorded) ** power

    def measure(part: Errors) -> Measure:
        return Measure.mean(errors(part), part.frame_weight)

    # However small the errors seen, an unseen failure can steer wrong by full lock, which is 1.
    return Metric(
        name,
        title,
        measure,
        errors,
        higher_is_better=False,
        bounds=(0, math.inf),
        margin=margin,
        drop=drop,
        failure=1,
    )


ABSOLUTE_ERROR = _error("absolute-error", "absolute steering error", 1, margin=0.05, drop=0.05)
# Two mean squared errors this close have roots within 0.05, which is the margin of the absolute error.
SQUARED_ERROR = _error("squared-error", "squared steering error", 2, margin=0.0025, drop=0.02)
METRICS = {metric.name: metric for metric in (ABSOLUTE_ERROR, SQUARED_ERROR)}


@dataclass(frozen=True)
class Angles(Scored):
    """One model on one data set. Each array has a value for every frame, or NaN."""

    recorded: np.ndarray
    predicted: np.ndarray
    variance: np.ndarray

    @property
    def metric(self) -> Metric:
        return METRICS.get(self.options.metric, ABSOLUTE_ERROR)

    @cached_property
    def copies(self) -> np.ndarray:
        return frame_copies(self.dataset, self.model)

    def select(self, frames: np.ndarray) -> Errors:
        return Errors(self.recorded[frames], self.predicted[frames], np.ones(len(frames)))

    def behaviour(self) -> dict[str, np.ndarray]:
        return {"prediction_error": (self.predicted - self.recorded) ** 2, "confidence": self.variance}


def check_full_lock(dataset: Dataset, options: Options) -> None:
    largest = dataset.frames.select(pl.col("angle").abs().max()).item()
    # Such a lock would shrink every error until any simulation passed.
    if options.full_lock >= _MIN_DEGREES and largest and largest <= _BEYOND_LOCK:
        raise InputError(
            f"angles of at most {largest:g} are not in the units of --full-lock {options.full_lock:g}",
            "Drop it if they are shares of full lock, or give it in radians if they are in radians.",
            dataset.path,
        )
    beyond = dataset.frames.filter(pl.col("angle").abs() > _BEYOND_LOCK * options.full_lock)
    if len(beyond):
        raise InputError(
            f"frame {beyond['frame'][0]} has the angle {beyond['angle'][0]:g}, "
            f"beyond a full lock of {options.full_lock:g}",
            "Give the largest possible angle, in the data's units, with --full-lock.",
            dataset.path,
        )


def score_angles(dataset: Dataset, model: str, options: Options) -> Angles:
    given = dataset.predictions.filter(model=model)
    predicted, variance = np.full((2, len(dataset.frames)), np.nan)
    predicted[given["index"]], variance[given["index"]] = given["angle"], given["variance"]
    lock = options.full_lock
    return Angles(
        dataset,
        model,
        options,
        {},
        dataset.frames["angle"].to_numpy() / lock,
        predicted / lock,
        variance / lock**2,
    )


def hook_up_doubts(angles: Angles) -> list[str]:
    """Signs that the model and the data do not mean the same by an angle."""
    known = ~np.isnan(angles.recorded + angles.predicted)
    recorded, predicted = angles.recorded[known], angles.predicted[known]
    where, doubts = f"{angles.model} on {angles.dataset.name}", []
    if len(recorded) and (beyond := np.mean(np.abs(predicted) > 2)) > 0.1:
        doubts.append(f"{beyond:.0%} of the angles of {where} are over twice full lock. Check their units.")
    if (
        len(recorded) >= 20
        and np.ptp(recorded)
        and np.ptp(predicted)
        and np.corrcoef(recorded, predicted)[0, 1] < -0.5
    ):
        doubts.append(f"{where} steers against the recorded angle. Check which way each counts as positive.")
    return doubts
