"""Can the simulated result be trusted? The gap, and the scores behind it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from simgap.core.behaviour import MEASURES, Behaviour
from simgap.core.comparison import Comparison, Number, Row, Scene, for_scenes
from simgap.stats.classical import classical_tests

_KEYS = ("domain", "model", "scene", "sequence", "frame")


class TestRow(Row, frozen=True):
    metric: str
    real_mean: Number
    sim_mean: Number
    tests: dict[str, Number]


def _tests(scene: Scene) -> Iterator[TestRow]:
    metric = scene.metric.frame_metric
    found = classical_tests(
        scene.real.frame_values(metric), scene.sim.frame_values(metric), paired=scene.paired
    )
    yield TestRow(*scene.key, metric.name, scene.real.value(metric), scene.sim.value(metric), vars(found))


def tests(comparison: Comparison) -> list[TestRow]:
    return for_scenes(_tests, comparison.scenes)


def _frames(behaviour: Behaviour, scenes: Sequence[Scene]) -> pl.DataFrame:
    """Scene by scene, the real frames and then the simulated ones."""
    comparison = behaviour.comparison
    parts = [part for scene in scenes for part in (scene.real, scene.sim)]
    datasets = comparison.real.dataset, comparison.sim.dataset
    frames = pl.concat(
        [data.frames.select("sequence", "frame", "image", *data.own_columns("frames")) for data in datasets],
        how="diagonal_relaxed",
    )
    rows = np.concatenate(
        [own for one in scenes for own in (one.frames.real, one.frames.sim + len(datasets[0].frames))]
    )
    place = np.repeat(np.arange(len(parts), dtype=np.uint32), list(map(len, parts)))
    frames = frames[rows]

    def column(name: str, pieces: list[np.ndarray]) -> pl.Series:
        return pl.Series(name, np.concatenate(pieces), nan_to_null=True)

    # A simulated frame names its paired real one, which stands a scene's length above it, and its distance.
    def paired(values: pl.Series) -> pl.Expr:
        if not scenes[0].paired:
            return pl.lit(None, values.dtype)
        above = pl.int_range(pl.len()) - pl.Series(list(map(len, parts))).gather(place)
        return pl.lit(values).gather(pl.when(pl.Series(place % 2 == 1)).then(above))

    measures = list[pl.Series | pl.Expr]()
    for name in MEASURES:
        values = column(name, [one for scene in scenes for one in behaviour.of(scene, name)])
        measures += [values, (pl.lit(values) - paired(values)).abs().alias(f"relative_{name}")]
    own, planned = [part.columns() for part in parts], scenes[0].frames.weights is not None
    return frames.select(
        pl.Series("domain", [domain for domain, _ in scenes[0].sides]).gather(place % 2),
        pl.lit(comparison.model).alias("model"),
        pl.Series("scene", [scene.name for scene in scenes]).gather(place // 2),
        "sequence",
        "frame",
        column("value", [part.frame_values(one.metric) for one in scenes for part in one.alike(one.metric)]),
        *(column(name, [one[name] for one in own]) for name in own[0]),
        *(paired(frames[name]).alias(f"real_{name}") for name in ("sequence", "frame")),
        *measures,
        "image",
        *([column("plan_weight", [part.frame_weight for part in parts])] if planned else []),
        pl.exclude("sequence", "frame", "image"),
    ).filter(np.concatenate([part.present for part in parts]))


def frame_table(behaviours: Sequence[Behaviour]) -> Callable[[], pl.DataFrame]:
    """What makes a row for each compared frame. Within a scene, the mean of `value` is that scene's score.

    With a plan, that mean is weighted by `plan_weight`.
    """
    scored = [(one, scenes[1:] or scenes) for one in behaviours if (scenes := one.comparison.scenes)]

    def table() -> pl.DataFrame:
        if not scored:
            return pl.DataFrame(schema=dict.fromkeys(_KEYS, pl.String()) | {"value": pl.Float64()})
        rows = pl.concat([_frames(*one) for one in scored], how="diagonal_relaxed")
        # Each simulator brings the real frames again.
        repeats = len({one.comparison.simulator for one, _ in scored}) > 1
        return rows.unique(_KEYS, keep="first", maintain_order=True) if repeats else rows

    return table
