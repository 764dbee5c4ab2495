"""A small `simgap compare` from start to exit: the first time after an install, and from then on.

    python benchmarks/small_run.py DATA [SOURCE ...] [--repeats 5]

DATA holds `kitti-object`, `carla` and `detr-predictions`. Each SOURCE is a folder with the package, such as
the `src` of another commit. By default it is the one that Python finds, so PYTHONPATH works too. They take
turns. Each is copied and compiled to bytecode as pip would, and starts with all other caches empty.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from race import timed


def install(source, home):
    """The environment in which to run it."""
    shutil.copytree(source / "simgap", home / "simgap", ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(home, quiet=1)
    caches = ("SIMGAP_CACHE", "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "TMPDIR")
    for name in caches:
        (home / name).mkdir()
    return os.environ | {name: str(home / name) for name in caches} | {"PYTHONPATH": str(home)}


def run(data, environment, out):
    """Its wall time and its CPU time."""
    command = [sys.executable, "-m", "simgap", "compare", data / "kitti-object", data / "carla"]
    command += ["--real-predictions", data / "detr-predictions/kitti-object.csv"]
    command += ["--sim-predictions", data / "detr-predictions/carla.csv"]
    command += ["--classes", "vehicle=car,van,truck,bus", "--out", out]
    before = sum(os.times()[2:4])
    wall, _ = timed(subprocess.run, command, env=environment, stdout=subprocess.DEVNULL, check=True)
    return wall, sum(os.times()[2:4]) - before


def main(options, scratch):
    sources = options.sources or [Path(find_spec("simgap").origin).parents[1]]
    environments = [install(source, scratch / str(at)) for at, source in enumerate(sources)]
    turns = [
        [run(options.data, one, scratch / f"out-{turn}-{at}") for at, one in enumerate(environments)]
        for turn in range(1 + options.repeats)
    ]
    print(
        "| Source | First run | Its CPU time | Later runs, median | Their CPU time |\n|---|---|---|---|---|"
    )
    for source, (first, *later) in zip(sources, zip(*turns, strict=True), strict=True):
        seconds = (*first, *map(median, zip(*later, strict=True)))
        print(f"| {source} |", *(f"{one:.2f} s |" for one in seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sources", type=Path, nargs="*")
    parser.add_argument("--repeats", type=int, default=5)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
