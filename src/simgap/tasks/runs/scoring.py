"""The results of one model's runs, as the workflows call for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from simgap.core.check import Check, Doubt
from simgap.core.comparison import Scene
from simgap.core.dataset import Dataset
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options, StatedCheck
from simgap.core.scored import Part, Scored
from simgap.core.scoring import Scoring
from simgap.errors import InputError, some
from simgap.tasks.runs import paths, slips
from simgap.tasks.runs.columns import (
    FRECHET,
    IDENTIFYING,
    has_paths,
    has_runs,
    key,
    measured,
    outcomes,
    row_name,
)
from simgap.tasks.runs.metrics import Statistic, metric_named, statistic_named
from simgap.tasks.runs.pairing import has_scenarios

# The benchmarks' own score.
_DRIVING_SCORE = "driving_score"
_PERCENTAGES = (_DRIVING_SCORE, "route_completion")
_OTHER_SCENARIOS, _FEW_SCENARIOS = "more scenarios like these", 5


@dataclass(frozen=True)
class Results(Scored):
    """One model on one data set."""

    _values: dict[Statistic, np.ndarray] = field(default_factory=dict)
    _slips: dict[tuple[str, Statistic], list[Doubt]] = field(default_factory=dict)

    @property
    def metric(self) -> Metric:
        return metric_named(self.options.metric)

    @cached_property
    def copies(self) -> np.ndarray:
        return self.dataset.frames["copy"].to_numpy()

    @cached_property
    def own(self) -> np.ndarray:
        """Which rows are this model's."""
        return (self.dataset.frames["model"] == self.model).to_numpy()

    @cached_property
    def pairs(self) -> np.ndarray | None:
        """A hash of each run's scene and scenario, where those may pair it."""
        frames, asked = self.dataset.frames, self.options.paired
        if not has_runs(self.dataset) or not (has_scenarios(self.dataset) if asked is None else asked):
            return None
        return frames.select("pair", key(frames["scene"])).hash_rows().to_numpy()

    def values(self, statistic: Statistic) -> np.ndarray:
        if statistic not in self._values:
            is_floor = FRECHET in statistic.columns and paths.is_real(self.dataset)
            more = [paths.repeat_distances(self.dataset, self.model)] if is_floor else []
            self._values[statistic] = np.where(self.own, statistic.values(self.dataset, *more), np.nan)
        return self._values[statistic]

    def slips_against(self, sim: "Results", statistic: Statistic) -> list[Doubt]:
        """They are about the whole tables, and so the same for each check. A forecast has one table only."""
        if (known := (sim.dataset.name, statistic)) not in self._slips:
            self._slips[known] = (
                [] if sim is self else list(slips.doubts(self.dataset, sim.dataset, statistic))
            )
        return self._slips[known]

    def select(self, frames: np.ndarray) -> "Outcomes":
        return Outcomes(self, frames, self.own[frames].astype(float))


@dataclass(frozen=True)
class Outcomes(Part):
    """Some rows of the table. Those of other models have no weight."""

    results: Results
    rows: np.ndarray
    frame_weight: np.ndarray
    # For real paths, how far each moves the simulated paths' distance.
    influence_on_sim: np.ndarray | float = 0.0
    _alike: dict[tuple[int, Metric], tuple["Outcomes", ...]] = field(default_factory=dict, init=False)

    def values(self, statistic: Statistic) -> np.ndarray:
        return self.results.values(statistic)[self.rows]

    def pseudo_values(self, statistic: Statistic) -> np.ndarray:
        """The same, but with the jackknife's spread for distances between repeats.

        A real path enters its repeats' distances too, so it moves the mean by twice its own deviation. It
        also enters the simulated paths' distances, which moves the gap the other way.
        """
        values = self.values(statistic)
        if statistic != Statistic(FRECHET) or not paths.is_real(self.results.dataset) or self.pairs is None:
            return values
        columns = {"pair": self.pairs, "value": values, "sim": self.influence_on_sim + 0 * values}
        runs = pl.DataFrame(columns, nan_to_null=True)
        mean, count = pl.mean("value").over("pair"), pl.count("value").over("pair")
        stretch = pl.when(count > 2).then(2 * (count - 1) / (count - 2)).otherwise(1)
        on_sim = pl.col("sim") - pl.mean("sim").over("pair")
        return runs.select(mean + stretch * (pl.col("value") - mean) - on_sim).to_series().to_numpy()

    @property
    def pairs(self) -> np.ndarray | None:
        return None if self.results.pairs is None else self.results.pairs[self.rows]

    @property
    def present(self) -> np.ndarray:
        return self.results.own[self.rows]

    @property
    def population(self) -> str | None:
        dataset = self.results.dataset
        if not has_runs(dataset):
            return None
        if not has_scenarios(dataset):
            return "more runs like these"
        runs = dataset.frames.select("pair", "scene")[self.rows[self.present]]
        if (count := runs["pair"].n_unique()) == 1:
            return "more repeats of this one scenario"
        fixed = dataset.scenes_stated and count <= runs["scene"].n_unique() == runs.n_unique() < len(runs)
        return "more repeats of these scenarios" if fixed else _OTHER_SCENARIOS

    def weighted(self, frame_weight: np.ndarray) -> "Outcomes":
        return replace(self, frame_weight=self.frame_weight * frame_weight)

    def columns(self) -> dict[str, np.ndarray]:
        return {}

    def alike(self, other: "Outcomes", metric: Metric) -> tuple["Outcomes", "Outcomes"]:
        """The simulated repeats of a scenario share the weight of its real ones. Lone scenarios have none."""
        if self.results.pairs is None or other.results.pairs is None:
            return self, other
        if (id(other), metric) not in self._alike:
            # It holds on to `other`, so that no other part can get its id.
            self._alike[id(other), metric] = (*_in_real_mix(self, other, statistic_named(metric.name)), other)
        real, sim, _ = self._alike[id(other), metric]
        return real, sim


def scenario_ids(real: Outcomes, sim: Outcomes) -> list[np.ndarray]:
    """Each side's runs, numbered by their scenario."""
    pairs = pl.concat([pl.Series(real.pairs), pl.Series(sim.pairs)])
    return np.split(pairs.rank("dense").to_numpy().astype(int) - 1, [len(real)])


def _in_real_mix(real: Outcomes, sim: Outcomes, statistic: Statistic) -> tuple[Outcomes, Outcomes]:
    first, second = scenario_ids(real, sim)
    wanted, held = (
        np.bincount(ids, part.frame_weight * ~np.isnan(part.values(statistic)), len(real) + len(sim))
        for ids, part in ((first, real), (second, sim))
    )
    if statistic == Statistic(FRECHET) and paths.is_real(real.results.dataset):
        on_sim = paths.real_influence(sim.results.dataset, sim.rows[sim.frame_weight > 0], real.rows)
        real = replace(real, influence_on_sim=on_sim)
    return real.weighted(held[first] > 0), sim.weighted(wanted[second] / np.where(held > 0, held, 1)[second])


def default_metric(dataset: Dataset, given: str) -> str:
    """The default of `--metric` stands for the table's only result, unless it is a column's name."""
    if given != Options.metric or given in (names := outcomes(dataset)):
        return given
    if has_paths(dataset) or dataset.format == "leaderboard":
        return FRECHET if has_paths(dataset) else _DRIVING_SCORE
    # A result with a slip in it is text, so the only column of numbers may well be a setting.
    if len(own := [name for name in measured(dataset).columns if name not in IDENTIFYING]) != 1:
        remedy = f"Name it with --metric: {some(names or own, 12)}." if own else "Add a column of numbers."
        raise InputError("nothing says which result of the runs to compare", remedy, dataset.path)
    return own[0]


def _place(dataset: Dataset, row: int) -> str:
    line = dataset.frames["line"][row]
    return row_name(dataset, row) + (f", line {line}" if line else "")


def _missing_scenes(scene: Scene[Outcomes]) -> Iterator[Doubt]:
    """The data sets may share a scene that one of several models was not run in."""
    model, strata = scene.key[1], [scene.frames.sampling_of(side).scenes for side in (0, 1)]
    for part in (scene.real, scene.sim):
        if not part.count:
            finding = f"{part.results.dataset.name} has no runs of {model} for this check."
            yield Doubt("missing-scene", finding, "Add them", scene.name)
    if strata[0] is None or strata[1] is None:
        return
    lacking = scene.real.present & ~np.isin(strata[0], strata[1][scene.sim.present])
    for name in scene.real.results.dataset.frames["scene"][scene.real.rows[lacking]].unique().sort():
        yield Doubt("missing-scene", f"{scene.key[0]} has no runs of {model} in {name}.", "Simulate it", name)


def _check_minimum(least: float, metric: Metric, datasets: Sequence[Dataset]) -> None:
    """A share given for a percentage would be met by any model, and so would the reverse for a failure."""
    statistic, real = statistic_named(metric.name), datasets[0]
    if metric.has_units and not metric.has_units(datasets):
        if not 0 <= least <= 1:
            raise InputError(
                f"min_score is {least:g}", f"{metric.name} is a rate, so give a value from 0 to 1."
            )
    elif 0 < least < 1 and statistic.higher_is_better:
        known = real.format == "leaderboard" and statistic.subject in _PERCENTAGES
        if known or np.nanmax(statistic.values(real), initial=0) == 100:
            problem = f"min_score is {least:g}, but {statistic.subject} runs to 100"
            raise InputError(problem, f"Give it on that scale, as {100 * least:g}.")


def _check_extent(margin: float | None, real: Dataset) -> None:
    """Paths in degrees or kilometres would all lie within a margin in metres."""
    if margin and margin >= (extent := paths.extent(real)):
        problem = f"the margin is {margin:g}, and the longest path spans only {extent:.2g}"
        raise InputError(problem, "Give x, y and the margin in one unit, such as metres.", real.path)


class RunsScoring(Scoring):
    metrics = ()

    def settled(self, datasets: Sequence[Dataset], options: Options) -> Options:
        slips.refuse_swapped(datasets)
        name, margin = options.metric, options.margin
        if name == Options.metric:
            name = next((one.metric for one in options.checks if one.metric), name)
        name = default_metric(datasets[0], name)
        metric, margins, checks = metric_named(name), [], options.checks or [StatedCheck()]
        if metric.real_is_floor and options.paired is False:
            raise InputError(f"{FRECHET} is the distance from a paired path", "Drop --unpaired.")
        if options.baseline and all(metric_named(one.metric or name).real_is_floor for one in checks):
            problem = f"{FRECHET} is a distance from reality, and no score that a model could improve"
            raise InputError(problem, "Drop --baseline, or name a result of the runs with --metric.")
        # Where checks are stated, the run itself needs no margin, and takes that of the first.
        for stated in checks:
            own = metric_named(stated.metric or name)
            least = (
                stated.min_score if stated.min_score is not None or own is not metric else options.min_score
            )
            if least is not None:
                _check_minimum(least, own, datasets)
            if own.real_is_floor and has_paths(datasets[0]):
                _check_extent(stated.margin or margin, datasets[0])
            if own is metric:
                margins.append(metric.margin_on(datasets, stated.margin or margin))
        margin = margins[0] if margins and margin is None else metric.margin_on(datasets, margin)
        return replace(options, metric=name, margin=margin)

    def score(self, dataset: Dataset, model: str, classes: ClassMap, options: Options) -> Results:
        return Results(dataset, model, options, classes)

    def notes(self, scored: Scored) -> list[str]:
        if not (scored.metric.real_is_floor and paths.is_real(scored.dataset)):
            return list(slips.lacking_runs(scored.dataset, scored.model))
        runs = scored.dataset.frames.filter(model=scored.model)
        lone = runs.filter(pl.n_unique("copy").over("scene", "pair") == 1)["scenario"].unique().sort()
        note = f"The real distance counts as 0 where a scenario has no real repeats: {some(lone, 3)}."
        return [note] if len(lone) else []

    def check(self, scene: Scene[Outcomes], class_: str | None = None) -> Check:
        check, gap = Check.of(scene, class_), scene.gap
        if np.isinf([gap.real, gap.sim]).any():
            return check.noting("The value is infinite on a side. Use a lower quantile, or a rate.")
        if gap.verdict == "inconclusive" and np.isinf([gap.low, gap.high]).any():
            if statistic_named(scene.metric.name).share is None:
                return check.noting("There are too few distinct results for an interval.")
            return check.noting("Too few runs lie beyond this quantile to bound it. A rate needs fewer.")
        few = gap.verdict == "inconclusive" and gap.degrees_of_freedom < _FEW_SCENARIOS - 1
        if few and scene.real.population == _OTHER_SCENARIOS and scene.real.count > _FEW_SCENARIOS:
            return check.noting(
                "So few scenarios say little about others. To speak of these alone, give each as a scene."
            )
        if scene.metric.real_is_floor and gap.verdict == "equivalent" and gap.low < -scene.margin:
            return check.noting("Being nearer than real repeats are to each other does not count against it.")
        return check

    def doubts(self, scene: Scene[Outcomes], subject: str | None = None) -> Iterator[Doubt]:
        """Failures are rare and are what breaks a log, so not a single run may drop out unasked."""
        statistic = statistic_named(scene.metric.name)
        yield from _missing_scenes(scene)
        yield from scene.real.results.slips_against(scene.sim.results, statistic)
        for part in (scene.real, scene.sim):
            dataset = part.results.dataset
            if len(empty := part.rows[(part.frame_weight > 0) & np.isnan(part.values(statistic))]):
                finding = (
                    f"{len(empty):,} of the {part.count:,} rows of {dataset.name} have no "
                    f"{' or '.join(statistic.columns)}, first {_place(dataset, int(empty[0]))}."
                )
                yield Doubt("missing-predictions", finding, "Fill them in (inf is a valid value)", subject)
        real, dataset = scene.alike(scene.metric)[0], scene.real.results.dataset
        if len(lone := real.rows[(scene.real.frame_weight > 0) & (real.frame_weight == 0)]):
            # A filter may place a scenario's real and simulated runs differently.
            own, simulated = (np.asarray(part.results.pairs) for part in (real, scene.sim))
            elsewhere = np.isin(own[lone], simulated[scene.sim.results.own]).all()
            finding = (
                f"{len(lone):,} real runs have no simulated run of their scenario to be compared with"
                f"{' in this check' if elsewhere else ''}, first {_place(dataset, int(lone[0]))}."
            )
            remedy = "Give both sides the values that it filters by" if elsewhere else "Simulate them"
            yield Doubt("missing-frames", finding, remedy, subject)
