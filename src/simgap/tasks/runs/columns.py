"""The columns of a data set of runs.

A row of `Dataset.frames` is one run of one model: `frame` is the run and `sequence` its scenario. The user's
columns follow. A table of frames, with a metric of the user's own, has no column `run`.
"""

import polars as pl

from simgap.core import ids
from simgap.core.dataset import FRAMES, UNNAMED_MODEL, Dataset
from simgap.errors import InputError, some
from simgap.io.names import each_once

# The row's model, its line in the file, the first row that it is a copy of, and a hash of what pairs it.
# A simulated path also has its real partners' rows, and its distance from each.
INTERNAL = ("model", "line", "copy", "pair", "partners", "apart")
NAMES = ("run", "scenario")
# The columns that say which run a row is, and are no result of it.
IDENTIFYING = (*NAMES, "domain")
FRECHET = "frechet"
# Marks the rows of the domain that is read, in a table that holds several.
CHOSEN = "simgap chosen"
# The user's columns of these names are kept as own_NAME, since `result.frames` has its own.
_TAKEN = frozenset(
    (
        *FRAMES, *INTERNAL, "domain", "value", "real_sequence", "real_frame",
        "prediction_error", "confidence", "attention_error", "relative_prediction_error",
        "relative_confidence", "relative_attention_error",
    )
)  # fmt: skip


def kept_name(name: str) -> str:
    """Polars takes the last two kinds for patterns that stand for other columns."""
    return f"own_{name}" if name in _TAKEN or name == "*" or name.startswith("^") else name


def measured(dataset: Dataset) -> pl.DataFrame:
    """The user's columns, under the names that they gave them."""
    own = [dataset.frames[name] for name in dataset.own_columns("frames")]
    plain = {column.name: column.name.removeprefix("own_") for column in own}
    return pl.DataFrame(
        column.alias(plain[column.name]) if plain[column.name] in _TAKEN else column for column in own
    )


def outcomes(dataset: Dataset) -> list[str]:
    """The columns that hold numbers, or yes and no."""
    return [column.name for column in measured(dataset) if column.dtype != pl.String]


def has_runs(dataset: Dataset) -> bool:
    """As opposed to frames in time order."""
    return "run" in dataset.frames.columns


def has_paths(dataset: Dataset) -> bool:
    return not dataset.predictions.is_empty()


def key(names: pl.Series) -> pl.Series:
    """Equal for the spellings of one name, such as `Cut-in` and `cut-in`, or `7` and `007`."""
    if not (numbers := names.cast(pl.UInt64, strict=False)).has_nulls():  # The same, but far quicker.
        return numbers.cast(pl.String).hash()
    return each_once(names, lambda name: ids.group_key(name).hash())


def telling_apart(rows: pl.DataFrame, keys: list[str]) -> str | None:
    """The remedy for rows with the same keys, if a column of a few names would part them."""
    words = (name for name in rows.select(pl.col(pl.String)).columns if name not in keys)
    for name in (name for name in words if rows[name].n_unique() <= len(rows) / 2):
        if rows.n_unique([*keys, name]) == len(rows):
            if name == "domain":
                return "Choose one value of the column domain with --variation."
            return f"The column {name} tells them apart. Rename it to model, scenario or scene."
    return None


def no_model(dataset: Dataset, model: str) -> InputError:
    if UNNAMED_MODEL in (model, *dataset.models):
        return InputError("only some tables have a column model", "Add it to all, or to none.", dataset.path)
    problem = f"{dataset.name} holds runs of {some(dataset.models)}, and none of {model}"
    return InputError(problem, "Name the same models, spelt alike, in every table.", dataset.path)


def row_name(dataset: Dataset, row: int) -> str:
    return f"{'run' if has_runs(dataset) else 'frame'} {dataset.frames['frame'][row]}"


def row_error(dataset: Dataset, row: int, problem: str, remedy: str) -> InputError:
    """Tables from Python have no path, so the problem then names the data set."""
    problem = problem if dataset.path else f"in {dataset.name}, {problem}"
    return InputError(problem, remedy, dataset.path, dataset.frames["line"][row])
