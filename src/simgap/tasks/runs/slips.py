"""Slips in tables of runs that would let a check pass although nothing was compared."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from simgap.core.check import Doubt
from simgap.core.comparison import REAL
from simgap.core.conditions import texts_in
from simgap.core.dataset import Dataset
from simgap.errors import InputError, some
from simgap.stats import repeats
from simgap.tasks.runs.columns import IDENTIFYING, has_paths, measured
from simgap.tasks.runs.metrics import Statistic
from simgap.tasks.runs.pairing import has_scenarios

SAME_TABLE = Doubt(
    "same-data",
    "Both sides have the very same results, so nothing was compared.",
    "Give the simulation's own table",
)
# Fewer runs than this may agree, or differ by a unit's factor, by chance.
_MIN_RUNS = 10
# Feet and metres, km/h and m/s, g and m/s². Degrees, minutes, percent and the prefixes are past the last.
_UNIT_FACTORS, _TOLERANCE, _MAX_FACTOR = np.array([3.28, 3.6, 9.81]), 0.1, 40
# If more of the scenarios than this have fewer repeats than the most, no one number was aimed at.
_MAX_SHORT = 0.9


def _unusual(column: pl.Series) -> int:
    """How many of its values are not the commonest."""
    return len(column) - int(column.unique_counts().to_numpy().max(initial=0))


def _same_rows(real: pl.DataFrame, sim: pl.DataFrame, names: list[str]) -> bool:
    if not names or len(real) != len(sim):
        return False
    return real[names].hash_rows().sort().equals(sim[names].hash_rows().sort())


def _is_precise(column: pl.Series) -> bool:
    return column.dtype == pl.Float64 and bool(repeats.telling_values(column.to_numpy()).any())


def _same_table(real: pl.DataFrame, sim: pl.DataFrame, used: list[str]) -> bool:
    """Equal counts are no sign of one table given twice, and nor are equal settings with other results."""
    shared = [name for name in real.columns if name in sim.columns and name != "domain"]
    results = [name for name in shared if name not in IDENTIFYING]
    if any(_same_rows(real, sim, [name]) and _is_precise(real[name]) for name in used):
        return True
    if _same_rows(real, sim, results) and any(_is_precise(real[name]) for name in results):
        return True
    return _same_rows(real, sim, shared) and any(_unusual(real[name]) >= _MIN_RUNS for name in used)


def _domains(dataset: Dataset) -> set[str]:
    column = measured(dataset).get_column("domain", default=pl.Series())
    return set(column.cast(pl.String).drop_nulls().str.to_lowercase().unique())


def refuse_swapped(datasets: Sequence[Dataset]) -> None:
    """A minimum score or a one-sided margin would be held to the wrong side."""
    first, *others = map(_domains, datasets)
    if first and REAL not in first and any(REAL in own for own in others):
        problem = (
            f"the runs given as real have the domain {some(sorted(first))}, and simulated ones have real"
        )
        raise InputError(problem, "Give the real runs first.", datasets[0].path)


def _same_place(real: Dataset, sim: Dataset) -> bool:
    """One file, unless the sides are different domains of it."""
    files = [{path.resolve() for path in one.files} for one in (real, sim)]
    return bool(files[0]) and files[0] == files[1] and _domains(real) == _domains(sim)


def _other_words(name: str, texts: list[str], real: pl.Series, sim: pl.Series) -> Iterator[str]:
    """A word that a side never has is no event there, unless that side may call the event otherwise."""
    first, second = (
        set[str](one.drop_nulls().unique().str.strip_chars().str.to_lowercase()) for one in (real, sim)
    )
    for text in texts:
        for side, own, other in (("real", first, second), ("simulated", second, first)):
            rivals = own.difference(texts, other if text in other else ())
            if text not in own and rivals and (text in other or len(own) > 1):
                yield f"No {side} run has '{text}' as its {name}, but some have {some(sorted(rivals))}."


def _other_units(name: str, real: pl.Series, sim: pl.Series) -> Iterator[str]:
    sizes = [one.filter(one.is_finite() & (one != 0)).abs().to_numpy() for one in (real, sim)]
    if min(map(len, sizes)) < _MIN_RUNS:
        return
    first, second = map(np.median, sizes)
    factor = max(first / second, second / first)
    if factor > _MAX_FACTOR or (np.abs(factor / _UNIT_FACTORS - 1) < _TOLERANCE).any():
        yield f"{name} is about {first:.3g} in reality and {second:.3g} in simulation, as if in other units."


def doubts(real: Dataset, sim: Dataset, statistic: Statistic) -> Iterator[Doubt]:
    """The metric's columns must be two measurements, and mean the same on both sides."""
    tables = measured(real), measured(sim)
    used = [name for name in statistic.columns if all(name in table.columns for table in tables)]
    if _same_place(real, sim) or (not has_paths(real) and _same_table(*tables, used)):
        yield SAME_TABLE
    worded = [name for name in used if all(table.schema[name] == pl.String for table in tables)]
    if statistic.is_condition and worded:
        sides = (pl.concat(table[name] for name in worded) for table in tables)
        for finding in _other_words(" or ".join(worded), texts_in(statistic.subject), *sides):
            yield Doubt("unknown-values", finding, "Spell it alike in the metric and both tables", worded[0])
    for name in (name for name in used if all(table.schema[name] != pl.String for table in tables)):
        first, second = (table[name].cast(pl.Float64).drop_nulls() for table in tables)
        for finding in _other_units(name, first, second):
            yield Doubt("unknown-values", finding, "Convert one side", name)
        if first.is_empty() or len({first.min(), first.max(), second.min(), second.max()}) > 1:
            continue
        finding = f"{name} is {first[0]:g} in every run on both sides."
        if first[0] not in (0, 1):
            yield Doubt("same-data", finding, "Give measured values", name)
        elif statistic.is_mean and statistic.higher_is_better is (first[0] == 0):
            yield Doubt("failing-model", finding, "Test a model that does not always fail", name)


def lacking_runs(dataset: Dataset, model: str) -> Iterator[str]:
    """A run that crashed may have left no row. That shows only beside other scenarios or other models."""
    if not has_scenarios(dataset):
        return
    runs = dataset.frames.lazy().group_by("scene", "pair")
    counts = runs.agg(pl.min("scenario"), runs=(pl.col("model") == model).sum()).collect()
    most = counts["runs"].to_numpy().max(initial=0)
    short = counts.filter(pl.col("runs") < most)["scenario"].sort()
    if 0 < len(short) <= _MAX_SHORT * len(counts) and len(counts) - len(short) > 1:
        few = "no run" if most == 1 else f"fewer than {most} runs"
        few += f" of {model}" if len(dataset.models) > 1 else ""
        yield (
            f"{dataset.name} has {few} for {len(short):,} of its {len(counts):,} scenarios "
            f"({some(short, 3)}). If runs that failed were left out, the result is too good."
        )
