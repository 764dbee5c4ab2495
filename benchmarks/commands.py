"""Every command of every task, on small and large planted inputs, on the command line and in Python.

    python benchmarks/commands.py FOLDER [--size small|large] [--only WORD ...] [--no-python]

The inputs are written into FOLDER once. The command line's time includes start-up and saving, and Python's is
that of a second call in one process, with empty caches of model results.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from toy import MODEL, write_sides

import simgap

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import planted_masks
import planted_tracks
from planted import World
from planted3d import Drive
from planted_video import Video

# Frames a side. Masks and images are a thirtieth as many, and runs and steering angles three times as many.
SIZES = {"small": 1_500, "large": 90_000}
DRIVES = 30


def steering(seed, frames):
    random = np.random.default_rng(seed)
    angle = np.clip(lfilter([1], [1, -0.95], random.normal(0, 0.1, 3 * frames)), -1, 1)
    return [
        pl.DataFrame({"frame": range(len(angle)), "angle": angle + noise * random.normal(size=len(angle))})
        for noise in (0, 0.1)
    ]


TABLES = {
    "detection": lambda seed, frames: World(frames=frames, objects=5, stay=5, lost=0.02).tables(seed),
    "detection3d": lambda seed, frames: Drive(frames=frames, stay=5).tables(seed),
    "tracking": lambda seed, frames: planted_tracks.recording(seed, Video(frames=frames)),
    "steering": steering,
}


def write(frames):
    for at, side in enumerate(("real", "sim")):
        for task, make in TABLES.items():
            drives = [make(2 * drive + at + 1, frames // DRIVES) for drive in range(DRIVES)]
            for name, tables in zip((side, f"{side}-found"), zip(*drives, strict=True), strict=True):
                named = [one.with_columns(sequence=pl.lit(f"{side}{n}")) for n, one in enumerate(tables)]
                pl.concat(named).write_csv(f"{task}-{name}.csv", float_precision=3)
        masks = planted_masks.street(at, frames // DRIVES, classes=12)
        labels, predicted = (one.repeat(16, 1).repeat(16, 2) for one in masks)
        planted_masks.save(Path(f"masks-{side}/masks"), labels)
        planted_masks.save(Path(f"masks-{side}-found"), predicted)
        runs, ttc = np.arange(3 * frames), np.random.default_rng(at).lognormal(size=3 * frames)
        table = pl.DataFrame({"run": runs, "scenario": runs // 3, "min_ttc": ttc, "collision": ttc < 0.2})
        table.write_csv(f"runs-{side}.csv")
    write_sides(Path("images"), frames // DRIVES, size=(320, 180))


def jobs():
    """Each job's name, command, arguments and options. Its result goes into the folder `out/NAME`."""
    metrics = {"detection": "ap", "detection3d": "ap-3d", "tracking": "hota", "steering": "absolute-error"}
    for task, metric in (metrics | {"masks": "miou"}).items():
        real, sim, found, sim_found = (
            f"{task}-{name}{'' if task == 'masks' else '.csv'}"
            for name in ("real", "sim", "real-found", "sim-found")
        )
        both = {"real_predictions": found, "sim_predictions": sim_found, "metric": metric}
        yield f"compare-{task}", "compare", [real, sim], both
        yield f"report-{task}", "report", [f"out/compare-{task}"], {}
        yield f"inspect-{task}", "inspect", [real], {"task": "segmentation"} if task == "masks" else {}
        validated = {"validation": f"out/compare-{task}", "sim_predictions": sim_found}
        yield f"forecast-{task}", "forecast", [sim], validated
        if task != "tracking":
            yield f"plan-{task}", "plan", [real], {"predictions": found, "labels": 40, "metric": metric}
            yield f"estimate-{task}", "estimate", [real], {"plan": f"out/plan-{task}"}
    yield "compare-runs", "compare", ["runs-real.csv", "runs-sim.csv"], {"metric": "collision"}
    yield "plan-runs", "plan", ["runs-sim.csv"], {"metric": "collision", "labels": 40}
    yield "estimate-runs", "estimate", ["runs-real.csv"], {"plan": "out/plan-runs", "sim": "runs-sim.csv"}
    images = ["images/real", "images/sim"]
    yield "compare-images", "compare", images, {"model": MODEL}
    yield "inspect-images", "inspect", images[:1], {}
    yield "stress", "stress", images, {"model": MODEL, "effects": "darkness,noise", "frames": 200}
    yield "train-camera", "train camera", images, {}
    yield "translate", "translate", images[1:], {"translator": "out/train-camera"}
    yield "align", "align", images, {}


def on_the_command_line(name, command, arguments, options):
    """Seconds, CPU seconds and peak memory in GB."""
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    writes = command != "report" and (command != "inspect" or "images" in name)
    words = [*command.split(), *arguments, *flags, *([f"--out=out/{name}"] if writes else [])]
    for folder in (f"out/{name}", "cache"):
        shutil.rmtree(folder, ignore_errors=True)
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "simgap", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        print("Failed: simgap", *words, file=sys.stderr)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def in_python(command, arguments, options):
    name = {"report": "load", "inspect": "read"}.get(command, command)
    if name not in simgap.__all__:
        return ""
    for _ in range(2):
        shutil.rmtree("cache", ignore_errors=True)
        start = time.perf_counter()
        getattr(simgap, name)(*arguments, **options)
    return f"{time.perf_counter() - start:.2f} s"


def main(given):
    (folder := given.folder / given.size).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    os.environ |= {"SIMGAP_CACHE": str(Path("cache").absolute()), "SIMGAP_PROGRESS": "0"}
    if not Path("images").exists():
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts from its parent's.
            pool.submit(write, SIZES[given.size]).result()
    chosen = [job for job in jobs() if not given.only or any(word in job[0] for word in given.only)]
    timed = [on_the_command_line(*job) for job in chosen]
    print("| Job | Command line | CPU time | Memory | Python |\n|---|---|---|---|---|")
    for (name, *job), (seconds, cpu, memory) in zip(chosen, timed, strict=True):
        called = in_python(*job) if given.python else ""
        print(f"| {name} | {seconds:.1f} s | {cpu:.1f} s | {memory:.1f} GB | {called} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--only", nargs="+", help="parts of the jobs' names, such as tracking or plan")
    parser.add_argument("--python", action=argparse.BooleanOptionalAction, default=True)
    main(parser.parse_args())
