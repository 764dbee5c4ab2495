"""The demo's time from empty caches, and whether it teaches what was planted.

    python benchmarks/demo.py [--keep FOLDER]    # PYTHONPATH may name another version's src
    python benchmarks/demo.py --seeds 1 2 3      # other traffic and noise

simgap's and Numba's caches are empty, and DETR is downloaded already. Exits with 1 if a lesson is missing.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from race import timed

import simgap
from simgap.simulate import demo


def missed_lessons(out):
    result = json.loads((out / "result.json").read_text())
    missed = []
    for name, scene in demo.SCENES.items():
        (gap,) = (row for row in result["gaps"] if row["scene"] == name)
        causes = [row["cause"] for row in result["causes"] if row["scene"] == name and row["flagged"]]
        print(
            f"  {name}: {gap['gap']:+.3f} ({gap['low']:+.3f} to {gap['high']:+.3f})", gap["verdict"], *causes
        )
        if (gap["verdict"], causes) != (("different", [scene.cause]) if scene.cause else ("equivalent", [])):
            missed.append(name)
    # The released version gives no advice.
    if "advice" in result:
        helpful = [row["action"].partition(".")[0] for row in result["advice"] if row["helps"]]
        print("  advice:", *helpful[:1])
        if helpful[:1] != ["Label both sides by one rule"]:
            missed.append("advice")
    return missed


def from_empty_caches(folder):
    caches = {name: tempfile.mkdtemp(dir=folder) for name in ("SIMGAP_CACHE", "NUMBA_CACHE_DIR")}
    command = [sys.executable, "-m", "simgap", "demo", "--out", folder / "out"]
    seconds, _ = timed(
        subprocess.run, command, env=os.environ | caches, stdout=subprocess.DEVNULL, check=True
    )
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"{Path(simgap.__file__).parent}: {seconds:.1f} s, {cpu:.0f} CPU-s")
    return missed_lessons(folder / "out")


def with_seed(folder, seed):
    real, sim, _ = demo.demo_data(folder / f"seed-{seed}", seed=seed)
    result = simgap.compare(real, sim, model=demo.MODEL, classes=demo.CLASSES, image_size=demo.IMAGE_SIZE)
    print(f"seed {seed}:")
    return missed_lessons(result.save(folder / f"out-{seed}").parent)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", nargs="+", type=int, default=[])
    with tempfile.TemporaryDirectory() as scratch:
        parser.add_argument("--keep", type=Path, default=Path(scratch), help="for the frames and reports")
        options = parser.parse_args()
        options.keep.mkdir(parents=True, exist_ok=True)
        runs = [with_seed(options.keep, seed) for seed in options.seeds] or [from_empty_caches(options.keep)]
    sys.exit(f"Missed: {runs}" if any(runs) else 0)
