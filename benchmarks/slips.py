"""Plant each slip in each public prediction table, and see whether the input checks name it.

python benchmarks/slips.py naming    # needs SIMGAP_DATA
python benchmarks/slips.py poor      # how often a made-up poor model is taken for a slip
python benchmarks/slips.py cost      # their share of a run of 50,000 frames a side
"""

import contextlib
import io
import json
import os
import re
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from functools import wraps
from pathlib import Path

import numpy as np
import polars as pl
import scale  # It puts the tests on the path.

# isort: split
from planted import World, dataset
from scipy import signal

import simgap
from simgap.cli import main
from simgap.core.dataset import CORNERS
from simgap.data.reading import add_prediction_file
from simgap.tasks.detection import validation
from simgap.tasks.detection.overlaps import nearest
from simgap.tasks.detection.reading import DetectionReading
from simgap.tasks.detection.validation import refusals
from simgap.workflows import load

L, T, R, B = map(pl.col, CORNERS)
W, H = pl.col("width"), pl.col("height")
SEEDS = 10
SIDE = pl.max_horizontal(W, H)
# The labels' names for the detectors' classes.
NAMES = {
    "carla": dict.fromkeys(("car", "truck", "bus"), "vehicle")
    | {"traffic light": "traffic_light", "motorcycle": "motobike", "bicycle": "bike"},
    "kitti-object": {"person": "pedestrian", "train": "tram"},
}


def letterboxed(side, top):
    return [
        (L + (SIDE - W) / 2) * side / SIDE,
        T * side / SIDE + top,
        (R + (SIDE - W) / 2) * side / SIDE,
        B * side / SIDE + top,
    ]


# What the message must start with, the format, and the four numbers that are written.
BOX_SLIPS = {
    "corners in COCO": ("corners read as sizes", "coco", [L, T, R, B]),
    "corners added up": ("corners read as sizes", "table", [L, T, L + R, T + B]),
    "sizes in a table": ("sizes read as corners", "table", [L, T, R - L, B - T]),
    "centres in COCO": ("centres read as sizes", "coco", [(L + R) / 2, (T + B) / 2, R - L, B - T]),
    "centres in a table": ("centres read as corners", "table", [(L + R) / 2, (T + B) / 2, R - L, B - T]),
    "y first in a table": ("x and y axes swapped", "table", [T, L, B, R]),
    "y first in COCO": ("x and y axes swapped", "coco", [T, L, B - T, R - L]),
    "left, right, top, bottom": ("another column order", "table", [L, R, T, B]),
    "height before width": ("another column order", "coco", [L, T, B - T, R - L]),
    "fractions": ("fractions", "table", [L / W, T / H, R / W, B / H]),
    "centres in fractions": (
        "fractions",
        "coco",
        [(L + R) / 2 / W, (T + B) / 2 / H, (R - L) / W, (B - T) / H],
    ),
    "half the size": ("another image size", "table", [L / 2, T / 2, R / 2, B / 2]),
    "1.25 times the size": ("another image size", "table", [L * 1.25, T * 1.25, R * 1.25, B * 1.25]),
    "stretched to 416": ("another image size", "table", [L * 416 / W, T * 416 / H, R * 416 / W, B * 416 / H]),
    "letterbox of 640": ("letterbox", "table", letterboxed(640, (SIDE - H) / 2 * 640 / SIDE)),
    "letterbox of 416": ("letterbox", "table", letterboxed(416, (SIDE - H) / 2 * 416 / SIDE)),
}


def tables(data):
    """Each table's name, its labels, and its rows with `index`."""

    def read(labels, found):
        labels = simgap.read(data / labels)
        return labels, add_prediction_file(labels, "model", found).predictions

    for model in ("detr", "yolox-nano", "fastestdet"):
        for labels in ("kitti-object", "carla"):
            yield f"{model} on {labels}", *read(labels, data / f"{model}-predictions/{labels}.csv")
    for path in sorted(data.glob("kitti-tracking-predictions/*.csv")):
        yield f"{path.stem} on kitti-tracking", *read("kitti-tracking", path)
    yield "kitti-3d", *read("kitti-3d/label_2", data / "kitti-3d/results/data")
    for folder in sorted(data.glob("kitti-trackers/*/data")):
        # Some rows have a 19th column, and a few of CIWT's boxes end before they start.
        rows = [[path.stem, *line.split()] for path in folder.glob("*.txt") for line in path.open()]
        rows = [(row[0], row[1], row[3], *map(float, row[7:11]), float(row[-1])) for row in rows]
        found = pl.DataFrame(rows, ["sequence", "frame", "class", *CORNERS, "score"], orient="row")
        found = found.filter(R >= L, B >= T).with_columns(pl.col("score").clip(0, 1))
        yield f"{folder.parent.name} on kitti-tracking", *read("kitti-tracking", found)
    yield "coco", *read("formats/coco/instances_val2014_100.json", data / "formats/coco/results.json")


def message(labels, rows, format="table", numbers=(L, T, R, B), classes=None):
    """What the checks say of these rows, written as a table or as COCO results with `category_id`."""
    with tempfile.TemporaryDirectory() as folder:
        given = rows.with_columns(**dict(zip(CORNERS, numbers, strict=True)))
        if format == "coco":
            results = given.select("category_id", "score", image_id="index", bbox=pl.concat_list(CORNERS))
            (given := Path(folder) / "results.json").write_text(json.dumps(results.to_dicts()))
        else:
            names = labels.frames.select("sequence", "frame")[given["index"]]
            given = given.select("class", *CORNERS, "score", *names)
            given = given if names["sequence"][0] else given.drop("sequence")
        try:
            validation.check_class_ids(add_prediction_file(labels, "model", given), classes)
        except simgap.InputError as error:
            return error.problem
    return ""


def numbered(labels, rows):
    """With COCO's ids on both sides. Classes count from 1, the labels' commonest first."""
    rows = rows.with_columns(pl.col("class").cast(pl.String).replace(NAMES.get(labels.name, {})))
    names = [name for table in (labels.objects, rows) for name, _ in Counter(table["class"]).most_common()]
    classes = labels.numbered_classes or dict(enumerate(dict.fromkeys(names), 1))
    frames = labels.frames.with_columns(image_id=pl.col("index").cast(pl.String))
    ids = pl.col("class").replace_strict({name: number for number, name in classes.items()})
    return replace(labels, frames=frames, numbered_classes=classes), rows.with_columns(category_id=ids)


def planted(labels, rows):
    """Each slip with what its message must start with, and that message."""
    # KITTI's tracking and 3D labels come without images, so the checks are not told this size.
    sizes = labels.frames.select(W.fill_null(1242), H.fill_null(375))[rows["index"]]
    labels, rows = numbered(labels, rows.hstack(sizes))
    for slip, (name, format, numbers) in BOX_SLIPS.items():
        yield slip, name, message(labels, rows, format, numbers)
    yield "percent", ".* percent", message(labels, rows.with_columns(pl.col("score") * 100))
    yield (
        "score first",
        "another column order",
        message(labels, rows.with_columns(score=B, first="score"), numbers=(pl.col("first"), L, T, R)),
    )
    for shift in (1, -1, 3):
        moved = rows.with_columns(pl.col("index").cast(pl.Int64) + shift)
        moved = moved.filter(pl.col("index").is_between(0, len(labels.frames) - 1))
        yield f"frames {shift:+}", "frames shifted", message(labels, moved)
    category, classes = pl.col("category_id"), labels.numbered_classes
    for slip, name, ids in (
        ("ids -1", "class ids shifted", category - 1),
        ("ids +1", "class ids shifted", category + 1),
        ("ids reversed", "class ids", max(classes) + 1 - category),
    ):
        yield slip, name, message(labels, rows.with_columns(category_id=ids), "coco", (L, T, R - L, B - T))


def sound(labels, rows):
    """The table as it is, and with most or all of its hits removed, under its own names and the labels'."""
    hit = nearest(labels.objects, rows, len(labels.frames))[1] >= 0.5
    for share, seed in ((0, 0), *((0.9, seed) for seed in range(SEEDS)), (1, 0)):
        kept = rows.filter(~hit | (np.random.default_rng(seed).random(len(rows)) >= share))
        if len(kept):
            yield share, message(labels, kept) or message(*numbered(labels, kept))


def naming():
    named, stopped = Counter(), Counter()
    print("| Table | Slips named | Not named | Taken for a slip |\n|---|---|---|---|")
    for table, labels, rows in tables(Path(os.environ["SIMGAP_DATA"])):
        if sys.argv[2:] and not any(word in table for word in sys.argv[2:]):
            continue
        found = list(planted(labels, rows))
        missed = [
            f"{slip} ({said.partition(':')[0] or 'no stop'})"
            for slip, name, said in found
            if not re.match(name, said)
        ]
        tried = list(sound(labels, rows))
        wrong = [f"{share:.0%} removed: {said}" for share, said in tried if said]
        named.update(right=len(found) - len(missed), all=len(found))
        stopped.update(wrong=len(wrong), all=len(tried))
        cells = table, f"{len(found) - len(missed)} of {len(found)}", "; ".join(missed), "; ".join(wrong)
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{named['right']} of {named['all']} named ({named['right'] / named['all']:.1%}).")
    print(f"{stopped['wrong']} of {stopped['all']} sound or weakened tables stopped.")


def poor_detector(random, fault):
    world = World(
        frames=random.choice([2, 5, 20, 100, 600]),
        stay=random.choice([1, 10, 100, 1000]),
        objects=random.choice([1, 3, 8, 17]),
        lost=random.choice([0, 0.5, 0.9, 1]),
    )
    labels, found = world.tables(seed := random.integers(10**6))
    x, y, growth = 0, 0, 0
    if fault == "noisy":
        noise = random.normal(0, random.choice([0.2, 0.5]), (2, len(found)))
        x, y = (R - L) * noise[0], (B - T) * noise[1]
    elif fault == "biased":
        x, y = random.choice([0, 10, 30, 130], 2)
    elif fault == "too large or small":
        growth = random.choice([-0.2, 0.25, 0.5])
    else:
        found = (world if fault == "unrelated" else world.but(stay=10**4, lost=0)).tables(seed + 1)[1]
    across, down = (R - L) * growth, (B - T) * growth
    return dataset(
        "", (labels, found.with_columns(L + x - across, R + x + across, T + y - down, B + y + down))
    )


def poor_driver(random, fault):
    frames, persistence = random.choice([10, 20, 50, 200, 1000]), random.choice([0, 0.9, 0.99])
    shocks = random.normal(0, 0.4 * np.sqrt(1 - persistence**2), (2, frames + 300))
    drives = np.tanh(signal.lfilter([1], [1, -persistence], shocks))
    if fault == "smooth and unrelated steering":
        drives = signal.lfilter(np.hanning(9) / 4, [1], drives)
    late = 0.3 * np.roll(drives[0], random.integers(1, 9))
    recorded, predicted = drives[0, 300:], (late if fault == "late and timid steering" else drives[1])[300:]
    labels = simgap.read(pl.DataFrame({"frame": range(frames), "angle": recorded}))
    return replace(labels, predictions=pl.DataFrame({"angle": predicted}).with_row_index())


def poor(draws=200):
    random = np.random.default_rng(2)
    faults = dict.fromkeys(("noisy", "biased", "too large or small", "unrelated", "stuck"), poor_detector)
    faults |= {
        f"{how} steering": poor_driver for how in ("unrelated", "smooth and unrelated", "late and timid")
    }
    print("| Model | Stopped | On so many frames |\n|---|---|---|")
    for fault, make in faults.items():
        stopped = []
        for made in (make(random, fault) for _ in range(draws)):
            try:
                validation.check_predictions(made, made.predictions, None)
            except simgap.InputError:
                stopped.append(len(made.frames))
        print(f"| {fault} | {len(stopped)} of {draws} | {stopped or ''} |", flush=True)


def cost(frames=50_000):
    """CPU time, over all threads. The sides are read one after the other, so that none is counted twice."""
    spent, depth = [0.0], [0]

    def timed(function):
        @wraps(function)
        def run(*given):
            start, depth[0] = time.process_time(), depth[0] + 1
            try:
                return function(*given)
            finally:
                depth[0] -= 1
                spent[0] += 0 if depth[0] else time.process_time() - start

        return run

    for name in ("checked_labels", "check_predictions", "check_class_ids", "check_repeats", "tidied"):
        setattr(DetectionReading, name, staticmethod(timed(getattr(validation, name))))
    refusals.as_numbers = timed(refusals.as_numbers)
    pool = load.ThreadPoolExecutor
    load.ThreadPoolExecutor = lambda _: pool(1)
    words = "compare real.csv sim.csv --real-predictions real-found.csv --sim-predictions sim-found.csv"
    print("| Model | Options | Run | Checks | Added |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        scale.write(Path(folder), scale.Case(frames))
        for model in ("warm-up", "good", "poor"):
            for side in ("real", "sim") if model == "poor" else ():  # Then every slip has to be tried.
                found = pl.read_csv(f"{side}-found.csv")
                off = (R - L) * np.random.default_rng(0).normal(0, 0.6, len(found))
                found.with_columns(L + off, R + off).write_csv(f"{side}-found.csv", float_precision=3)
            for options in ("",) if model == "warm-up" else ("", "--no-explain"):
                start, spent[0] = time.process_time(), 0.0
                with contextlib.redirect_stdout(io.StringIO()):
                    assert main(f"{words} {options}".split()) == 0
                whole = time.process_time() - start
                if model != "warm-up":
                    added = spent[0] / (whole - spent[0])
                    print(f"| {model} | {options} | {whole:.1f} s | {spent[0]:.2f} s | {added:.1%} |")


if __name__ == "__main__":
    {"naming": naming, "poor": poor, "cost": cost}[sys.argv[1]]()
