"""What `simgap inspect` says of a table of runs: the columns that a metric or a filter can name."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from simgap.core.dataset import Dataset
from simgap.core.pictures import Pictures, Table
from simgap.errors import some
from simgap.tasks.runs import paths
from simgap.tasks.runs.columns import IDENTIFYING, UNNAMED_MODEL, has_paths, has_runs, measured
from simgap.tasks.runs.pairing import has_scenarios


def _figures(column: pl.Series) -> list[str]:
    values = column.drop_nulls().cast(pl.Float64).to_numpy()
    figures = (f"{one(values):.4g}" if len(values) else "–" for one in (np.min, np.median, np.mean, np.max))
    return [column.name, f"{column.null_count():,}", *figures]


class RunsPictures(Pictures):
    def describe_labels(self, dataset: Dataset) -> str:
        frames = dataset.frames
        parts = [f"{len(frames):,} {'runs' if has_runs(dataset) else 'frames'}"]
        if has_scenarios(dataset):
            parts.append(f"{frames['pair'].n_unique():,} scenarios")
        if has_paths(dataset):
            parts.append(f"paths of about {np.median(list(map(len, paths.paths_of(dataset)))):,.0f} points")
        models = frames["model"].unique(maintain_order=True).to_list()
        return ", ".join(parts) + (
            "" if models == [UNNAMED_MODEL] else f"; the models are {some(models, 10)}"
        )

    def label_tables(self, dataset: Dataset) -> Sequence[Table]:
        columns = [column for column in measured(dataset) if column.name not in IDENTIFYING]
        rows = [_figures(column) for column in columns if column.dtype != pl.String]
        words = [
            f"{column.name} is text: {some(column.drop_nulls().unique(maintain_order=True), 4)}"
            for column in columns
            if column.dtype == pl.String
        ]
        return [Table(("column", "empty", "lowest", "median", "mean", "highest"), rows, "\n".join(words))]
