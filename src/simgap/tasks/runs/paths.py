"""Trajectories: a table with `x`, `y` and several rows a run. Their points are the data set's predictions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from simgap.bars import progress
from simgap.core.dataset import PREDICTION_KEYS, Dataset, conform
from simgap.data.formats.table import TIME_COLUMNS
from simgap.errors import some
from simgap.io.text import refuse, to_numbers
from simgap.tasks.runs.columns import FRECHET, has_paths, key, telling_apart

POINTS = pl.Schema(PREDICTION_KEYS | {"x": pl.Float64(), "y": pl.Float64()})
# Of these, the first that a table has gives the order of a path's points.
_ORDER = ("point", "step", "frame", *TIME_COLUMNS, "t")
# Only such times sort as text does.
_TIME = r"^(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d"
# A path is compared with at most so many real ones.
_MAX_PARTNERS = 10
_NUMBER = "simgap path"


def are_paths(rows: pl.DataFrame, names: list[str]) -> bool:
    """With one row a run, x and y are results like any other."""
    if not {"x", "y"} <= set(rows.columns):
        return False
    return any(one.n_unique([*names, "x", "y"]) > one.n_unique(names) for one in (rows.head(100), rows))


def _changes(rows: pl.DataFrame, name: str) -> bool:
    """Whether a column has several values along some path. Most that do show it in the first rows."""
    values = rows.select(_NUMBER, name).drop_nulls()
    return any(one.n_unique() > one[_NUMBER].n_unique() for one in (values.head(100), values))


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    # A `time` that each run holds fixed is its duration, or day and night.
    order = next((name for name in _ORDER if name in rows.columns and _changes(rows, name)), None)
    if order is None:
        problem = "the rows of run {run} do not stand together, and nothing gives their order"
        refuse(rows, pl.col(_NUMBER).cast(pl.Int64).diff() < 0, problem, "Add a column point or time.")
        return rows
    refuse(rows, pl.col(order).is_null(), f"the row has no {order}", "Fill it in, or remove the row.")
    number, place = pl.col(_NUMBER), pl.col(order)
    sortable = place.str.contains(_TIME) if rows[order].dtype == pl.String else place.cast(float).is_finite()
    remedy = "Write numbers, or times as in 2024-05-01T09:30:00.25."
    refuse(rows, ~sortable, f"{order} is {{{order}!r}}", remedy)
    onward = (number > number.shift()) | ((number == number.shift()) & (place > place.shift()))
    if not rows.select(onward.all()).item():
        rows = rows.unique([_NUMBER, order, "x", "y"], maintain_order=True, keep="first")
        if (twice := rows.select(~pl.struct(number, place).is_first_distinct()).to_series()).any():
            remedy = telling_apart(rows, [_NUMBER, order]) or "Give each run a name of its own."
            refuse(rows, twice, f"run {{run}} is in two places at {order} {{{order}}}", remedy)
        rows = rows.sort(number, place)
    return rows.drop(order)


def split(rows: pl.DataFrame, names: list[str]) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    """A row for each run, the points of all paths, and notes. A run keeps the columns that it holds fixed."""
    rows = to_numbers(rows.rename({FRECHET: f"own_{FRECHET}"}, strict=False), ("x", "y"))
    refuse(rows, pl.col("x").is_null() | pl.col("y").is_null(), "the point lacks x or y", "Remove the row.")
    rows = rows.with_row_index(_NUMBER).with_columns(pl.col(_NUMBER).min().over(names).rank("dense") - 1)
    rows = _in_order(rows)
    own = [name for name in rows.columns if name not in (*names, _NUMBER, "x", "y", "file", "line")]
    varying = [name for name in own if _changes(rows, name)]
    runs = (
        rows.drop("x", "y", *varying)
        .group_by(_NUMBER, maintain_order=True)
        .agg(pl.all().drop_nulls().first())
    )
    points = conform(rows.select("model", "x", "y", index=_NUMBER, frame="run"), POINTS)
    notes = [f"These columns change along a path, and were left out: {some(varying)}."] if varying else []
    return runs.drop(_NUMBER), points, notes


def hashes(points: pl.DataFrame) -> np.ndarray:
    """Equal for the runs of one model that have the very same points."""
    hashed = points.select("index", point=points.select("model", "x", "y").hash_rows() // 2**24)
    return hashed.group_by("index", maintain_order=True).sum()["point"].to_numpy()


def paths_of(dataset: Dataset) -> list[np.ndarray]:
    points = dataset.predictions
    return np.split(
        points.select("x", "y").to_numpy(), np.flatnonzero(np.diff(points["index"].to_numpy())) + 1
    )


def extent(dataset: Dataset) -> float:
    """The longest diagonal of a rectangle around one path."""
    return max(float(np.hypot(*np.ptp(path, axis=0))) for path in paths_of(dataset))


def _places(dataset: Dataset) -> pl.DataFrame:
    frames = dataset.frames
    return frames.select(
        "index", "copy", "model", "pair", scene=key(frames["scene"]), run=key(frames["frame"])
    )


def _repeats(real: Dataset) -> dict[tuple[object, ...], list[int]]:
    """The distinct real runs of each model and scenario, in an order that the rows' own cannot change."""
    places = (
        _places(real)
        .sort("run")
        .unique(["model", "scene", "pair", "copy"], keep="first", maintain_order=True)
    )
    return {row[:3]: row[3] for row in places.group_by("model", "scene", "pair").agg("index").iter_rows()}


def _some(rows: list[int], start: int) -> list[int]:
    return (rows[start % len(rows) :] + rows[: start % len(rows)])[:_MAX_PARTNERS] if rows else []


def _partners(real: Dataset, sim: Dataset) -> Iterator[list[int]]:
    """For each simulated run, the real one of the same name or else the real repeats of its scenario."""
    repeats = _repeats(real)
    named = {(model, scene, pair, run): at for at, _, model, pair, scene, run in _places(real).iter_rows()}
    for _, _, model, pair, scene, run in _places(sim).iter_rows():
        namesake = named.get((model, scene, pair, run))
        yield _some(repeats.get((model, scene, pair), []), run) if namesake is None else [namesake]


def _distances(dataset: Dataset, real: Dataset, others: list[list[int]]) -> pl.DataFrame:
    """For each path, its real `partners`, how far it is `apart` from each, and the mean of that."""
    from simgap.tasks.runs.frechet import frechet  # Numba is slow to import.

    def pair(row: int, other: int) -> tuple[int, int]:
        """Two real repeats are measured once for both."""
        return (other, row) if dataset is real and other < row else (row, other)

    own, theirs = paths_of(dataset), paths_of(real)
    pairs = list({pair(row, other) for row, rows in enumerate(others) for other in rows})
    measured = (frechet(own[row], theirs[other]) for row, other in progress(pairs, "Measuring paths"))
    found = dict(zip(pairs, measured, strict=True))
    apart = [[found[pair(row, other)] for other in rows] for row, rows in enumerate(others)]
    table = pl.DataFrame(
        {"partners": others, "apart": apart}, {"partners": pl.List(pl.Int64), "apart": pl.List(pl.Float64)}
    )
    return table.with_columns(pl.col("apart").list.mean().alias(FRECHET))


def with_real_distances(sim: Dataset, real: Dataset, *, paired: bool) -> Dataset:
    """With each path's distance from its real one as the column `frechet`. Unpaired paths have none."""
    others = list(_partners(real, sim)) if paired else [[] for _ in range(len(sim.frames))]
    return replace(sim, frames=sim.frames.with_columns(_distances(sim, real, others)))


def real_influence(sim: Dataset, rows: np.ndarray, real_rows: np.ndarray) -> np.ndarray:
    """How much further these simulated paths are from each real one than from its repeats, on average."""
    pairs = sim.frames.select("partners", "apart", FRECHET)[rows].drop_nulls().explode("partners", "apart")
    found = pairs.group_by("partners").agg((pl.col("apart") - pl.col(FRECHET)).mean())
    return pl.Series(real_rows).replace_strict(found["partners"], found["apart"], default=0.0).to_numpy()


def is_real(dataset: Dataset) -> bool:
    """Whether these are paths that others are measured from, once those are paired."""
    return has_paths(dataset) and FRECHET not in dataset.frames.columns


def repeat_distances(real: Dataset, of_model: str) -> pl.Series:
    """The mean distance of each of the model's paths from its repeats, or 0 if it has none."""
    repeats, copies, others = _repeats(real), real.frames["copy"].to_numpy(), []
    for _, copy, model, pair, scene, run in _places(real).iter_rows():
        own = repeats[model, scene, pair] if model == of_model else []
        others.append(_some([at for at in own if copies[at] != copy], run))
    return _distances(real, real, others)[FRECHET].fill_null(0)
