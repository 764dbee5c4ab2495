"""Steering angles as needles on a frame, and the road as the region that matters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from simgap.core.dataset import Dataset
from simgap.core.examples import Drawing
from simgap.core.metric import Metric
from simgap.core.options import Options
from simgap.core.pictures import Baseline, Pictures, Regions
from simgap.data.regions import ROAD, from_colours, from_masks
from simgap.images.files import Rgb
from simgap.tasks.steering.cases import SteeringCases
from simgap.tasks.steering.errors import ABSOLUTE_ERROR, Angles, Errors, score_angles
from simgap.tasks.steering.translations import SteeringTranslations


class SteeringPictures(Pictures):
    legend = ("label", "prediction")
    saliency_is_cheap = True
    measure_names: Mapping[str, str] = {**Pictures.measure_names, "confidence": "dropout variance"}
    measure_notes: Mapping[str, str] = {
        "prediction_error": "is the squared difference from the recorded angle.",
        "confidence": "is that of 20 passes with dropout on: the lower, the more confident the model.",
    }
    translations = SteeringTranslations()
    cases = SteeringCases()

    def draw(self, scored: Angles, index: int) -> Drawing:
        recorded, predicted = scored.recorded[index], scored.predicted[index]

        def needles(image: Rgb) -> Rgb:
            from simgap.images.overlays import with_angles  # OpenCV is slow to import.

            return with_angles(image, recorded, predicted)

        return Drawing((), f"recorded {recorded:+z.2f}, predicted {predicted:+z.2f}", needles)

    def regions(
        self, datasets: Sequence[Dataset], names: list[str], rules: Sequence[str | None]
    ) -> Sequence[Regions | None]:
        return [
            from_masks(data, ROAD) or (from_colours(data, rule) if rule else None)
            for data, rule in zip(datasets, rules, strict=True)
        ]

    def output_differences(
        self, real: Angles, sim: Angles, real_rows: np.ndarray, sim_rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        apart = np.abs(sim.predicted[sim_rows] - real.predicted[real_rows])
        return {"disagreement": apart, "twin_error": apart**2}

    def baseline(self, part: Errors, metric: Metric) -> Baseline:
        constant = part.of_best_constant(squared=metric is not ABSOLUTE_ERROR)
        return Baseline(constant.measure(metric).value, "a constant angle")

    def describe_labels(self, dataset: Dataset) -> str:
        angles = dataset.frames["angle"].drop_nulls().to_numpy()
        if not len(angles):
            return "no angles"
        return f"angles from {angles.min():+.2f} to {angles.max():+.2f}, mean {angles.mean():+.2f}"

    def preview_options(self, dataset: Dataset, options: Options) -> Options:
        largest = dataset.frames.select(pl.col("angle").abs().max()).item() or 0
        return replace(options, full_lock=max(options.full_lock, largest))

    def preview(self, dataset: Dataset, index: int, options: Options) -> Drawing:
        return self.draw(score_angles(dataset, dataset.models[-1] if dataset.models else "", options), index)
