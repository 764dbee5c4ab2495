"""`simgap compare` from CSV tables to the full report, as frames, scenes, models, classes and filters grow.

python benchmarks/scale.py [frames] [scenes] [models] [classes] [by] [--frames N]

It times whichever simgap Python finds, so PYTHONPATH can name another tree.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from planted import World

# Eight objects a frame, and all three causes of a gap.
REAL = World(stay=10, smallest=20)
WORLDS = {"real": REAL, "sim": REAL.but(smallest=0, size=40, lost=0.05)}


@dataclass(frozen=True)
class Case:
    frames: int
    scenes: int = 20
    models: int = 1
    # More than two split the cars.
    classes: int = 2
    # A number of drives of uneven length. By default each has 2,000 frames.
    drives: int | None = None
    by: str | None = None

    def lengths(self, side):
        if not self.drives:
            return [2000] * max(self.frames // 2000, 1)
        shares = np.random.default_rng(side).uniform(1, 3, self.drives)
        return np.round(self.frames * shares / shares.sum()).astype(int).tolist()


def cases(frames):
    """Each pair differs in one thing."""
    base = Case(frames)
    return {
        "frames": (base, replace(base, frames=10 * frames)),
        "scenes": (replace(base, scenes=10, drives=400), replace(base, scenes=400, drives=400)),
        "models": (base, replace(base, models=10)),
        "classes": (base, replace(base, classes=40)),
        "by": (base, replace(base, by="height=20,30,40,50,60,80")),
    }


def write(folder: Path, case: Case) -> list[str]:
    """Gives the command's words."""
    # An object's box is the same in its labels and its predictions.
    car = pl.format("car{}", (pl.col("left") * 1000).cast(pl.Int64) % (case.classes - 1))
    split = [pl.when(**{"class": "car"}).then(car).otherwise("class").alias("class")]
    words = ["compare", "real.csv", "sim.csv"]
    for side, (name, world) in enumerate(WORLDS.items()):
        found = [f"{name}-found{model or ''}.csv" for model in range(case.models)]
        for drive, frames in enumerate(case.lengths(side)):
            own, seed = world.but(frames=frames), 2 * drive + side
            labels, first = own.tables(seed)
            others = (own.tables(seed + 10**6 * model, twin=seed)[1] for model in range(1, case.models))
            tables = labels.with_columns(scene=pl.lit(f"scene {drive % case.scenes}")), first, *others
            for table, path in zip(tables, (f"{name}.csv", *found), strict=True):
                table = table.with_columns(sequence=pl.lit(f"{name}-drive-{drive}"))
                with (folder / path).open("ab") as file:
                    table = table.with_columns(split) if case.classes > 2 else table
                    table.write_csv(file, include_header=not drive, float_precision=3)
        named = [f"model{at}={path}" for at, path in enumerate(found)]
        words += [f"--{name}-predictions", *(named if case.models > 1 else found)]
    return [*words, "--by", case.by] if case.by else words


def run(case: Case) -> tuple[float, float, float, float]:
    """Seconds by the clock and of CPU, peak memory in GB, and the report's size in MB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "simgap", *write(Path(folder), case)]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=sys.stderr).pid, 0)
        seconds = time.perf_counter() - start
        assert status == 0
        size = Path(folder, "simgap-out/report.html").stat().st_size
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, size / 1e6


def main(names=(), frames=100_000) -> None:
    run(Case(20_000))  # It leaves the compiled loops in Numba's cache.
    print("| Case | Time | CPU time | Peak memory | Report | Time over the first |\n" + "|---" * 6 + "|")
    known, pairs = {}, cases(frames)
    for name in names or pairs:
        for case in pairs[name]:
            seconds, cpu, memory, size = known[case] = known.get(case) or run(case)
            figures = f"{seconds:.1f} s | {cpu:.1f} s | {memory:.2f} GB | {size:.1f} MB"
            ratio = seconds / known[pairs[name][0]][0]
            print(f"| {name}: {getattr(case, name)} | {figures} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE")
    parser.add_argument("--frames", type=int, default=100_000)
    main(**vars(parser.parse_args()))
