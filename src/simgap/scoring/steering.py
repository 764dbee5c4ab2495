"""A steering model's errors, frame by frame, in shares of full lock."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from simgap.data.dataset import Dataset
from simgap.errors import InputError
from simgap.options import Options
from simgap.stats.gap import Measure

# A stick's calibration can overshoot a little.
_BEYOND_LOCK = 1.05


@dataclass(frozen=True)
class Errors:
    """Some frames' recorded and predicted angles."""

    recorded: np.ndarray
    predicted: np.ndarray
    frame_weight: np.ndarray

    def __len__(self) -> int:
        return len(self.recorded)

    def frame_values(self, metric: str) -> np.ndarray:
        return np.abs(self.predicted - self.recorded) ** {"absolute-error": 1, "squared-error": 2}[metric]

    def measure(self, metric: str) -> Measure:
        return Measure.mean(self.frame_values(metric), self.frame_weight)

    def weighted(self, frame_weight: np.ndarray) -> "Errors":
        return replace(self, frame_weight=self.frame_weight * frame_weight)

    def alike(self, other: "Errors", metric: str) -> tuple["Errors", "Errors"]:
        return self, other

    def columns(self) -> dict[str, np.ndarray]:
        return {"angle": self.recorded, "predicted_angle": self.predicted}


@dataclass(frozen=True)
class Angles:
    """One model on one data set. Each array has a value for every frame, or NaN."""

    dataset: Dataset
    model: str
    options: Options
    recorded: np.ndarray
    predicted: np.ndarray
    variance: np.ndarray

    def select(self, frames: np.ndarray) -> Errors:
        return Errors(self.recorded[frames], self.predicted[frames], np.ones(len(frames)))

    def behaviour(self) -> dict[str, np.ndarray]:
        return {"prediction_error": (self.predicted - self.recorded) ** 2, "confidence": self.variance}


def check_full_lock(dataset: Dataset, options: Options) -> None:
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
