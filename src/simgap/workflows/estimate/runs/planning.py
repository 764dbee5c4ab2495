"""Choose the scenarios to drive for real, and keep that choice."""

import math
from numbers import Integral
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from simgap.core.dataset import Dataset
from simgap.core.options import Options
from simgap.errors import InputError
from simgap.io.spreadsheets import csv_bytes
from simgap.runtime import digest
from simgap.stats import limits, surrogates
from simgap.stats.strata import Sample
from simgap.tasks.runs.columns import key
from simgap.tasks.runs.scoring import default_metric
from simgap.workflows.estimate.plan_folder import check_out
from simgap.workflows.estimate.plan_record import FORMAT_VERSION, PLAN
from simgap.workflows.estimate.runs.beds import Bed, chosen_model, mean_named, needs_scenes

LIST = "scenarios.csv"
# Fewer leave the slope and the interval next to no degrees of freedom.
MIN_SCENARIOS = 5


class Drawing(msgspec.Struct, frozen=True, kw_only=True):
    """The `plan.json` of runs."""

    format_version: int = FORMAT_VERSION
    task: str = "runs"
    simulation: str
    path: str | None
    metric: str
    model: str
    seed: int
    width: float | None
    # How many of the drawn scenarios are an earlier plan's.
    kept: int
    # All scenarios, with their scenes, in the order that was cut into strata. One of each stratum was drawn.
    scenarios: list[str]
    scenes: list[str]
    edges: list[int]
    rows: list[int]
    checksum: str = ""

    @property
    def sample(self) -> Sample:
        return Sample(np.array(self.edges), np.array(self.rows))

    def sealed(self) -> "Drawing":
        return msgspec.structs.replace(
            self, checksum=digest(self.scenarios, self.scenes, self.edges, self.rows)
        )

    def order(self, bed: Bed) -> np.ndarray:
        """Where each of its scenarios stands in the test bed, which must hold the same ones."""
        planned = pl.DataFrame({"scenario": self.scenarios, "scene": self.scenes})
        own, held = (
            pl.DataFrame([key(one[name]) for name in planned.columns]) for one in (planned, bed.scenarios)
        )
        rows = own.join(held.with_row_index(), own.columns, "left", maintain_order="left")["index"]
        if rows.has_nulls() or len(own) != len(bed):
            problem = f"the plan was drawn from {len(own):,} scenarios, and not from these {len(bed):,}"
            raise InputError(
                problem, f"Give the runs of {self.simulation} that it was made for.", bed.dataset.path
            )
        return rows.to_numpy().astype(int)

    def table(self, earlier: "Drawing | None") -> pl.DataFrame:
        drawn = pl.DataFrame({"scenario": self.scenarios, "scene": self.scenes})[self.rows].with_columns(
            probability=(1 / self.sample.sizes).round(9),
            new=~np.isin(self.rows, earlier.rows if earlier else []),
        )
        return drawn.sort("scenario", "scene").drop([] if any(self.scenes) else "scene")


def save_drawing(out: Path, drawing: Drawing, table: pl.DataFrame) -> None:
    check_out(out, None).write({PLAN: msgspec.json.encode(drawing), LIST: csv_bytes(table)})


def _count(bed: Bed, width: float) -> int:
    """For that width if reality varies as the simulation does, and the simulation is of no help."""
    variance = np.var(bed.column("mean")) + np.nan_to_num(bed.column("variance")).mean()
    z = limits.normal_quantile(0.95)
    # An interval for a rate is this wide even if no run fails.
    unseen = z**2 / width if bed.is_rate else 0
    return min(max(math.ceil((2 * z / width) ** 2 * variance + unseen + z**2), MIN_SCENARIOS), len(bed))


def draw(
    sim: Dataset,
    metric: str | None,
    model: object,
    labels: int | None,
    width: float | None,
    seed: int,
    earlier: Drawing | None,
) -> Drawing:
    if (labels is None) == (width is None):
        raise InputError("a plan needs one goal", "Give either --labels, the scenarios to drive, or --width.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed is {seed!r}", "Give a whole number of 0 or more.")
    metric = default_metric(sim, metric or (earlier.metric if earlier else Options.metric))
    model = chosen_model(sim, model or (earlier and earlier.model))
    bed = Bed.of(sim, mean_named(metric), model, by_scene=needs_scenes(sim))
    check_width(width, bed.is_rate)
    kept = len(earlier.rows) if earlier else 0
    least, count = max(MIN_SCENARIOS, kept), max(_count(bed, width), kept) if width else labels
    if not (isinstance(count, Integral) and least <= count <= len(bed)):
        problem = f"{count} scenarios cannot be planned among {len(bed):,}"
        raise InputError(
            problem, f"Give --labels from {least} up to the number that was simulated.", sim.path
        )
    means = bed.column("mean")
    wanted = surrogates.allocation(means, bed.column("variance"), is_rate=bed.is_rate)
    order, sample = surrogates.planned(means, wanted, int(count), seed, earlier.sample if earlier else None)
    if earlier and not np.array_equal(order, earlier.order(bed)):
        problem = "the earlier plan was made for other results, or another metric"
        raise InputError(problem, "Give the table and the metric that it was made for.", sim.path)
    return Drawing(
        simulation=sim.name,
        path=str(sim.path) if sim.path else None,
        metric=metric,
        model=model,
        seed=int(seed),
        width=width and float(width),
        kept=kept,
        scenarios=bed.scenarios["scenario"].gather(order).to_list(),
        scenes=bed.scenarios["scene"].gather(order).to_list(),
        edges=sample.edges.tolist(),
        rows=sample.rows.tolist(),
    ).sealed()


def check_width(width: float | None, is_rate: bool) -> None:
    if width is not None and not 0 < width < (1 if is_rate else math.inf):
        raise InputError(f"the width is {width:g}", "Give the interval's whole width: 0.04 stands for ±0.02.")
