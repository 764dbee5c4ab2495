"""What a comparison keeps for `simgap forecast`, to score a later model alike without the real data."""

from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl

from simgap.core.check import Check
from simgap.core.comparison import Comparison, Number, for_scenes
from simgap.core.conditions import columns_in
from simgap.core.dataset import Dataset
from simgap.core.filters import Filter
from simgap.core.requirements import subsets
from simgap.core.scored import Scored
from simgap.core.subsets import columns_of
from simgap.core.task import task_of
from simgap.data.fingerprints import image_fingerprint, label_fingerprint
from simgap.io.own_columns import OWN
from simgap.stats.repeats import first_copies
from simgap.workflows.compare.changes import scored_checks
from simgap.workflows.prepare import Prepared

TABLE, WEIGHT, _OWNER = "calibration", "weight_", "check_"


class Score(msgspec.Struct, frozen=True):
    model: str
    real: Number
    real_low: Number
    real_high: Number
    sim: Number


class Calibrated(msgspec.Struct, frozen=True):
    """One check, for all models."""

    name: str
    metric: str
    scores: list[Score]
    classes_left_out: list[str]
    # How many simulated objects its filter keeps. None if it asks nothing of objects.
    objects: int | None


class Calibration(msgspec.Struct, frozen=True):
    """Of one simulator. The table has each compared frame's weight in each of the `checks`.

    Checks on different frames, such as scenes, share a column of weights, and another says whose each is.
    It also has what filters on objects ask of the frames, since a paired frame takes that from the real one.
    """

    simulator: str
    # How many labelled frames or scenarios it had, compared or not.
    tests: int
    # Of the compared frames. Images count only where a model ran on them.
    labels: str
    images: str | None
    checks: list[Calibrated]


def weight_column(position: int) -> pl.Expr:
    """Each row's weight in the check at this position."""
    return pl.sum_horizontal(pl.col(rf"^{WEIGHT}\d+$") * (pl.col(rf"^{_OWNER}\d+$") == position))


def with_owners(table: pl.DataFrame) -> pl.DataFrame:
    """A stored table that does not say whose each weight is has a column of weights for each check."""
    positions = (name.removeprefix(WEIGHT) for name in table.columns if name.startswith(WEIGHT))
    return table.with_columns(
        pl.lit(int(at)).alias(_OWNER + at) for at in positions if _OWNER + at not in table.columns
    )


def _packed(checks: Sequence[tuple[np.ndarray, np.ndarray]], tests: int) -> dict[str, np.ndarray]:
    """The table's columns, from each check's tests and their weights."""
    weights, owners = list[np.ndarray](), list[np.ndarray]()
    for position, (rows, weight) in enumerate(checks):
        if not owners or (owners[-1][rows] >= 0).any():
            weights.append(np.zeros(tests))
            owners.append(np.full(tests, -1, np.int32))
        np.add.at(weights[-1], rows, weight)
        owners[-1][rows] = position
    return {
        f"{name}{at}": one
        for name, own in ((WEIGHT, weights), (_OWNER, owners))
        for at, one in enumerate(own)
    }


def count_tests(dataset: Dataset) -> int:
    return dataset.frames.filter("labelled").select(task_of(dataset).reading.test_keys).n_unique()


def count_objects(scored: Scored, frames: np.ndarray) -> int:
    objects = scored.object_table()
    return 0 if objects is None else int(np.isin(objects.select("index").collect().to_series(), frames).sum())


def _calibrate(
    comparisons: Sequence[Comparison], checks: Sequence[Check], ready: Prepared
) -> tuple[Calibration, pl.DataFrame]:
    first, scored = comparisons[0], [scored_checks(one, checks) for one in comparisons]
    dataset = first.sim.dataset
    is_compared = np.bincount(first.frames[0].sim, minlength=len(dataset.frames)) > 0
    compared = np.flatnonzero(is_compared)
    filtered = {one.check.name: one.comparison.sim for one in subsets(first)}
    found, weights, values = list[Calibrated](), [], dict[str, pl.Series]()
    # A test may have several frames, and its first one stands for it.
    tests = dataset.frames.select(task_of(dataset).reading.test_keys)
    test = first_copies(tests.hash_rows().to_numpy(), is_compared)
    # Each scene keeps its interval, and here they can share two cores.
    for_scenes(lambda scene: scene.real_interval, [scene for own in scored for _, scene in own.values()])
    for name, (check, scene) in scored[0].items():
        scenes = [own[name][1] for own in scored if name in own and own[name][0].metric == check.metric]
        scores = [
            Score(one.key[1], one.measures[0].value, *one.real_interval, one.measures[1].value)
            for one in scenes
        ]
        # The mix of scenes is the same for every model, unless the metric counts predictions.
        weight = np.mean([one.alike(one.metric)[1].frame_weight for one in scenes], axis=0)
        weights.append((test[scene.frames.sim], weight))
        unshared = scene.real.unshared_classes(scene.sim) if scene.metric.over_classes else []
        names, objects = columns_in(check.where) if check.where else [], None
        if names and Filter(check.where, columns := columns_of(first, names, name)[1]).of_objects:
            objects = count_objects(filtered[name], scene.frames.sim)
            values |= {OWN + one: columns.frames[one] for one in names if columns.on_frames(one)}
        found.append(
            Calibrated(name, check.metric, scores, [list(first.sim.classes)[at] for at in unshared], objects)
        )
    table = tests.with_columns(**_packed(weights, len(tests)), **values)[compared[test[compared] == compared]]
    images = image_fingerprint(dataset, compared) if ready.ran else None
    read = ready.loaded[ready.domains.index(first.simulator)].dataset
    calibration = Calibration(
        first.simulator, count_tests(read), label_fingerprint(dataset, compared), images, found
    )
    return calibration, table.with_columns(simulator=pl.lit(first.simulator))


def calibrations(
    ready: Prepared, comparisons: Sequence[Comparison], checks: Sequence[Check]
) -> tuple[list[Calibration], pl.DataFrame]:
    by_simulator = (
        [one for one in comparisons if one.simulator == name and one.scenes] for name in ready.domains[1:]
    )
    found = [_calibrate(own, checks, ready) for own in by_simulator if own]
    return [one for one, _ in found], pl.concat(
        [table for _, table in found] or [pl.DataFrame()], how="diagonal_relaxed"
    )
