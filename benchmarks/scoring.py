"""Scoring and intervals at 50,000 frames and a million boxes a side, beside hotcoco.

python benchmarks/scoring.py [FRAMES]

hotcoco's interval takes 1,000 resamples. From files to intervals, simgap runs with `explain=False`.
"""

import compileall
import json
import resource
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from race import row

RESAMPLES = 1000


def write_side(folder: Path, name: str, frames: int, seed: int) -> None:
    """COCO labels with ten boxes a frame, and as many results."""
    rng = np.random.default_rng(seed)
    image = np.repeat(np.arange(1, frames + 1), rng.poisson(10, frames))
    kind = rng.choice([1, 2, 3], len(image), p=[0.8, 0.15, 0.05])
    boxes = np.c_[
        rng.uniform(0, 1100, len(image)),
        rng.uniform(0, 600, len(image)),
        rng.uniform(15, 150, (len(image), 2)),
    ]
    found = boxes + rng.normal(0, 0.06, boxes.shape) * np.tile(boxes[:, 2:], 2)
    wrong = rng.random(len(image)) < 0.2
    found[wrong, :2] = rng.uniform(0, 600, (wrong.sum(), 2))
    scores = np.round(0.1 + 0.9 * rng.beta(np.where(wrong, 1, 4), 2), 6)
    rows = list(
        zip(
            image.tolist(),
            kind.tolist(),
            boxes.round(2).tolist(),
            found.round(2).tolist(),
            scores.tolist(),
            strict=True,
        )
    )
    labels = {
        "images": [
            {"id": at, "file_name": f"{name}{at}.jpg", "width": 1280, "height": 720}
            for at in range(1, frames + 1)
        ],
        "categories": [{"id": at, "name": kind} for at, kind in enumerate(("car", "truck", "bus"), 1)],
        "annotations": [
            {"id": at, "image_id": i, "category_id": k, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            for at, (i, k, box, _, _) in enumerate(rows, 1)
        ],
    }
    results = [{"image_id": i, "category_id": k, "bbox": box, "score": score} for i, k, _, box, score in rows]
    (folder / f"{name}.json").write_text(json.dumps(labels))
    (folder / f"{name}-results.json").write_text(json.dumps(results))


def timed(work, rounds=3):
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        value = work()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), value


def simgap_side(folder: Path) -> dict:
    start = time.perf_counter()
    import simgap
    from simgap.core.options import Options
    from simgap.tasks.detection.matching import match
    from simgap.tasks.detection.metrics import AP, FRAME_AP

    files = {f"{side}_predictions": folder / f"{side}-results.json" for side in ("real", "sim")}
    gap = simgap.compare(folder / "real.json", folder / "sim.json", explain=False, **files).gaps[0]
    whole, memory = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    data = simgap.read(folder / "real.json", predictions=files["real_predictions"])

    def score():
        classes = {name: [name] for name in ("car", "truck", "bus")}
        part = match(data, "model", classes, Options()).select(np.arange(len(data.frames)))
        return part.measure(AP).value, part.frame_values(FRAME_AP), part.hits, part.false_positives

    sim = simgap.read(folder / "sim.json", predictions=files["sim_predictions"])
    bare, explained = (
        timed(lambda on=on: simgap.compare(data, sim, explain=on), 1)[0] for on in (False, True)
    )
    return {
        "explaining": explained - bare,
        "scoring": timed(score)[0],
        "whole": whole,
        "memory": memory,
        "ap": gap.real,
    }


def hotcoco_side(folder: Path) -> dict:
    start = time.perf_counter()
    import hotcoco

    def load(name):
        labels = hotcoco.COCO(str(folder / f"{name}.json"))
        return labels, labels.load_res(str(folder / f"{name}-results.json"))

    def evaluate(labels, results):
        # One IoU, one area range and one limit: no more than simgap's default metric needs.
        run = hotcoco.COCOeval(labels, results, "bbox")
        run.params.iou_thrs, run.params.max_dets = [0.5], [100]
        run.params.area_rng, run.params.area_rng_lbl = [[0, 1e10]], ["all"]
        run.evaluate()
        run.accumulate()
        return run

    # It resamples only two results on one set of images, which is half of the work that simgap does.
    real, sim = load("real"), load("sim")
    runs = evaluate(*real), evaluate(real[0], sim[1])
    hotcoco.compare(*runs, n_bootstrap=RESAMPLES)
    whole, memory = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    scoring = timed(lambda: evaluate(*real).image_diagnostics(iou_thr=0.5))[0]
    return {
        "scoring": scoring,
        "whole": whole,
        "memory": memory,
        "ap": float(np.mean(runs[0].eval["precision"])),
    }


def in_own_process(name: str, folder: str) -> dict:
    printed = subprocess.run(
        [sys.executable, __file__, name, folder], stdout=subprocess.PIPE, check=True
    ).stdout
    return json.loads(printed.splitlines()[-1])


def main(frames: int) -> None:
    # As pip does on installing, and has done for the peer.
    compileall.compile_dir(Path(find_spec("simgap").origin).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        # A first run leaves the compiled loops in Numba's cache. A tiny one would not compile them.
        for size in (min(frames, 10_000), frames):
            subprocess.run([sys.executable, __file__, "write", folder, str(size)], check=True)
            ours = in_own_process("simgap", folder)
        theirs = in_own_process("hotcoco", folder)
    print(f"AP: simgap {ours['ap']:.6f}, hotcoco {theirs['ap']:.6f}")
    row(f"Scoring {frames:,} frames, with per-frame results", ours["scoring"], "hotcoco", theirs["scoring"])
    row("COCO files to intervals, imports included", ours["whole"], "hotcoco", theirs["whole"])
    print(f"explaining the gap adds {ours['explaining']:.2f} s")
    print(f"peak memory: simgap {ours['memory']:.2f} GiB, hotcoco {theirs['memory']:.2f} GiB")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", folder, frames]:
            for seed, name in enumerate(("real", "sim")):
                write_side(Path(folder), name, int(frames), seed)
        case [("simgap" | "hotcoco") as name, folder]:
            print(json.dumps((simgap_side if name == "simgap" else hotcoco_side)(Path(folder))))
        case arguments:
            main(int(arguments[0]) if arguments else 50_000)
