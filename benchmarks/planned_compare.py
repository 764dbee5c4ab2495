"""The coverage and wrong passes of `compare --plan`, with the margin set to the true gap.

python benchmarks/planned_compare.py [DRAWS]; SIMGAP_DATA names the data.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import simgap
from simgap import Dataset
from simgap.api.comparing import make_study
from simgap.core.check import Check
from simgap.core.comparison import Comparison
from simgap.workflows.estimate.planned_doubts import plan_doubts
from simgap.workflows.prepare import prepare

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from planted import World, dataset

CLASSES = {"vehicle": ["car", "truck"]}
KITTI_CLASSES = {"vehicle": ["car", "van", "truck", "bus"]}
Sides = Callable[[int], tuple[Dataset, Dataset]]


def world(name: str, seed: int, twin: int, lost: float, frames: int) -> Dataset:
    """Video of a busy road and a quiet one. The model loses objects only on the second."""
    busy = World(frames, objects=10, size=70, stay=5, scene="busy")
    quiet = World(frames, objects=1.5, lost=lost, stay=5, scene="quiet")
    return dataset(name, busy.tables(2 * seed, 2 * twin), quiet.tables(2 * seed + 1, 2 * twin + 1))


def planted(paired: bool, frames: int = 1000) -> Sides:
    def sides(seed: int) -> tuple[Dataset, Dataset]:
        real, sim = 2 * seed, 2 * seed + 1
        return world("road", real, real, 0.4, frames), world("sim", sim, real if paired else sim, 0, frames)

    return sides


def halves(data: Dataset) -> Sides:
    def sides(seed: int) -> tuple[Dataset, Dataset]:
        drives = np.random.default_rng(seed).permutation(data.frames["sequence"].unique().sort())
        first = data.frames["sequence"].is_in(drives[:10]).to_numpy()
        return data.take(np.flatnonzero(first)), replace(data.take(np.flatnonzero(~first)), name="sim")

    return sides


def comparison(real: Dataset, sim: Dataset, **options: object) -> Comparison:
    """As `compare` makes it, without the analyses that have no part in the verdict."""
    ready = prepare(make_study(real, sim, **options))
    return Comparison(*ready.score(real.models[0]), ready.pairings[0], ready.layouts[0])


def pooled(real: Dataset, sim: Dataset, **options: object) -> Check:
    return Check.of(comparison(real, sim, **options).scenes[0])


def count(
    name: str, sides: Sides, truth: float, draws: int, labels: int, paired: bool, **scoring: object
) -> None:
    rows, given = [], {"paired": paired, "margin": abs(truth) or 0.05, **scoring}
    for seed in range(draws):
        real, sim = sides(seed)
        plan = simgap.plan(real, labels=labels, seed=seed, **scoring)
        check = pooled(real, sim, plan=plan, **given)
        rows.append(
            (
                check.low <= truth <= check.high,
                check.verdict == "equivalent",
                check.gap,
                check.high - check.low,
            )
        )
    covered, passed, gap, width = np.mean(rows, axis=0)
    bare = []
    for seed in range(max(1, draws // 10)):
        real, sim = sides(seed)
        drawn = pl.col("index").is_in(
            simgap.plan(real, labels=labels, seed=seed, **scoring).record.labelled.rows
        )
        real = replace(real, frames=real.frames.with_columns(labelled=drawn), boxes=real.boxes.filter(drawn))
        found = comparison(real, sim, **given)
        bare.append((found.scenes[0].gap.estimate, any(plan_doubts(found))))
    biased, stopped = np.mean(bare, axis=0)
    print(
        f"| {name} | {scoring['metric']} | {labels} | {truth:+.3f} | {covered:.1%} | {passed:.1%} | "
        f"{width:.3f} | {gap - truth:+.4f} | {biased - truth:+.4f} | {stopped:.0%} |",
        flush=True,
    )


def main(draws: int = 200) -> None:
    print("| data | metric | labels | gap | coverage | passes | width | bias | without plan | stopped |")
    for paired, metric in ((True, "frame-ap"), (False, "ap")):
        scoring = {"classes": CLASSES, "metric": metric}
        truth = pooled(*planted(True, 30_000)(10**6), paired=True, **scoring).gap
        count(
            f"planted, {'' if paired else 'un'}paired", planted(paired), truth, draws, 200, paired, **scoring
        )
    data = Path(os.environ["SIMGAP_DATA"])
    yolox, rrc, pedestrians = (
        replace(
            simgap.read(data / "kitti-tracking", predictions=data / f"kitti-tracking-predictions/{name}.csv"),
            name=name,
        )
        for name in ("yolox", "rrc", "rrc-pedestrians")
    )
    scoring = {"classes": KITTI_CLASSES, "metric": "ap"}
    truth = pooled(yolox, rrc, paired=True, **scoring).gap
    count("KITTI, YOLOX against RRC", lambda _: (yolox, rrc), truth, draws, 400, True, **scoring)
    count(
        "KITTI in halves, pedestrians",
        halves(pedestrians),
        0,
        draws,
        200,
        False,
        classes="pedestrian",
        metric="frame-ap",
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
