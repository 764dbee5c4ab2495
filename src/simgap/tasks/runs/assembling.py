"""From the rows of a table to a data set of runs."""

from dataclasses import replace

import numpy as np
import polars as pl

from simgap.core import ids
from simgap.core.dataset import FRAMES, Dataset, conform
from simgap.data.formats.table import TIME_COLUMNS
from simgap.data.order import in_time_order
from simgap.io.names import each_once
from simgap.io.own_columns import typed
from simgap.io.text import refuse
from simgap.stats import repeats
from simgap.tasks.runs import paths
from simgap.tasks.runs.columns import CHOSEN, INTERNAL, UNNAMED_MODEL, kept_name, key, measured, telling_apart

_PLACE = ("file", "line")
_REMEDIES = {
    "run": "Give each run its own name. For a path add x and y, and for frames call the column sequence.",
    "frame": "Keep one, or add a column sequence.",
}
# Few scenarios with repeats get a row each in the report, where no scenes are stated.
_MAX_SCENARIO_ROWS = 20
# Rows with equal values are copies if a value has more decimals than this, or if this share are repeats.
_ROUND_DECIMALS, _MIN_COPIED_SHARE = 5, 0.3
# Digits past these are left by arithmetic, as in 0.1 + 0.2, and make no rounded value a precise one.
_DIGITS = 10


def _typed(column: pl.Series) -> pl.Series:
    """Plain numbers are the usual case, and are read quickly."""
    if column.dtype != pl.String:
        return column
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        return typed(column)
    numbers = numbers.fill_nan(None)
    return numbers.cast(pl.Int64) if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else numbers


def _one_spelling(names: pl.Series) -> pl.Series:
    """`Night` and `night` are one name."""
    return each_once(names, lambda name: name.min().over(ids.group_key(name)))


def _named(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    for name in names:
        refuse(rows, pl.col(name).is_null(), f"the row names no {name}", "Fill it in, or remove the row.")
    return rows.with_columns(_one_spelling(rows[name]) for name in names if name in ("scene", "scenario"))


def _each_once(rows: pl.DataFrame, names: list[str], unit: str) -> tuple[pl.DataFrame, list[str]]:
    """Without the rows that repeat another's names and values."""
    if rows.select(names).hash_rows().n_unique() == len(rows):
        return rows, []
    distinct = rows.unique(
        [name for name in rows.columns if name not in _PLACE], maintain_order=True, keep="first"
    )
    if distinct.n_unique(names) < len(distinct):
        remedy = telling_apart(distinct, names) or _REMEDIES[unit]
        problem = f"{unit} {{{unit}}} has a second, other result"
        refuse(distinct, ~pl.struct(names).is_first_distinct(), problem, remedy)
    return distinct, [f"{len(rows) - len(distinct):,} rows repeat an earlier one, and count once."]


def _copies(dataset: Dataset, path_hashes: np.ndarray | None) -> np.ndarray:
    """For each row, the first with the same results under another name.

    That is only a guess, so a copy keeps its weight in the value, and counts once in the interval.
    """
    if path_hashes is not None:
        return repeats.first_copies(path_hashes, np.ones(len(path_hashes), bool))
    # Whole numbers are counts or seeds, which differ among copies as often as they agree by chance.
    numbers = measured(dataset).select(pl.col(pl.Float64, pl.Boolean))
    rows, values = (
        np.arange(len(dataset.frames)),
        [one.to_numpy() for one in numbers.select(pl.col(pl.Float64).round_sig_figs(_DIGITS))],
    )
    if not values:
        return rows
    keys = numbers.with_columns(dataset.frames["model"]).hash_rows()
    if keys.n_unique() == len(keys):
        return rows
    telling = np.array([repeats.telling_values(one) for one in values])
    found = repeats.first_copies(keys.to_numpy(), telling.sum(0) > 0)
    if np.mean(found != rows) >= _MIN_COPIED_SHARE:
        return found
    precise = telling & [one != one.round(_ROUND_DECIMALS) for one in values]
    return repeats.first_copies(keys.to_numpy(), precise.sum(0) > 0)


def _scenes(rows: pl.DataFrame, group: str) -> pl.Series | pl.Expr:
    if "scene" in rows.columns:
        return rows["scene"]
    if group not in rows.columns:
        return pl.lit("")
    count = rows[group].n_unique()
    few = 1 < count <= min(_MAX_SCENARIO_ROWS, len(rows) / 2 / rows["model"].n_unique())
    return _one_spelling(rows[group]) if few or group == "sequence" else pl.lit("")


def _in_time_order(dataset: Dataset) -> Dataset:
    frames = ids.sort_by_name(ids.with_keys(dataset.frames.select("index", "sequence", "frame")))
    dataset = dataset.reorder(frames["index"].to_numpy())
    time = [pl.col(name).alias("time") for name in TIME_COLUMNS if name in dataset.frames.columns]
    return in_time_order(dataset, dataset.frames.select("sequence", *time[:1], row=frames["index"]))


def assembled(rows: pl.DataFrame, blank: Dataset) -> Dataset:
    unit, group = ("run", "scenario") if "run" in rows.columns else ("frame", "sequence")
    # A domain may lack one of the table's models. That is no misspelling, and leaves its checks untested.
    models = tuple(rows["model"].drop_nulls().unique(maintain_order=True)) if "model" in rows.columns else ()
    rows = rows.filter(CHOSEN).drop(CHOSEN) if CHOSEN in rows.columns else rows
    # A column that is empty throughout is as good as absent.
    rows = rows.select(column for column in rows if column.count() or column.name == unit)
    defaults = {"model": pl.lit(UNNAMED_MODEL), "line": pl.lit(None, pl.UInt32)}
    rows = rows.with_columns(**{name: value for name, value in defaults.items() if name not in rows.columns})
    names = [name for name in (unit, group, "scene", "model") if name in rows.columns]
    rows, notes = _named(rows, names), list(blank.notes)
    own = [name for name in rows.columns if name not in (*names, *_PLACE)]
    rows, points = rows.with_columns(_typed(rows[name]) for name in own), paths.POINTS.to_frame()
    if unit == "run" and paths.are_paths(rows, names):
        rows, points, remarks = paths.split(rows.with_columns(_one_spelling(rows["run"])), names)
        # Paths are always paired, by their run if by nothing else.
        rows = rows if group in rows.columns else rows.with_columns(scenario="run")
    else:
        rows, remarks = _each_once(rows, names, unit)
    standard = rows.select(
        frame=unit,
        sequence=group if group in rows.columns else pl.lit(""),
        scene=_scenes(rows, group),
        labelled=True,
    )
    shown = [name for name in ("run", "scenario") if name in rows.columns]
    frames = conform(standard.with_row_index(), FRAMES).with_columns(
        *rows.select("model", "line"),
        key(rows[group if group in rows.columns else unit]).alias("pair"),
        *(
            rows[name].alias(kept_name(name))
            for name in dict.fromkeys([*shown, *own])
            if name in rows.columns
        ),
    )
    dataset = replace(
        blank,
        frames=frames,
        predictions=points,
        models=models or (UNNAMED_MODEL,),
        scenes_stated="scene" in names,
        notes=(*notes, *remarks),
        label_columns=INTERNAL,
        units=f"{unit}s",
    )
    dataset = dataset if unit == "run" else _in_time_order(dataset)
    copies = _copies(dataset, paths.hashes(points) if len(points) else None)
    if copied := np.count_nonzero(copies != np.arange(len(copies))):
        note = f"{copied:,} {unit}s have the very results of another, and do not narrow the interval."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    elif unit == "frame" and len(dataset.models) > 1:  # The models' rows of one frame are one observation.
        copies = repeats.first_copies(
            dataset.frames.select(ids.IDS).hash_rows().to_numpy(), np.ones(len(copies), bool)
        )
    return replace(dataset, frames=dataset.frames.with_columns(copy=copies))
