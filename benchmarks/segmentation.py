"""Segmentation: its scores and its speed beside torchmetrics and hotcoco, and how often its intervals cover.

    python benchmarks/segmentation.py peers RESULT
    python benchmarks/segmentation.py coverage RESULT

RESULT is the folder of a `simgap compare` of real and simulated masks, whose masks are still there. `peers`
needs torchmetrics and hotcoco. Since hotcoco reads only indexes, the masks are first saved as such.

For the figures in the docs, `simgap train segmenter` learned from the first 90 frames of `segmentation/kitti`
for 15 epochs. It was compared on the other 110 and on `segmentation/carla`, with `--legend cityscapes
--legend carla-0.8 --ignore-bonnet`.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from race import row

import simgap
from simgap.data.legends import open_legend
from simgap.stats.gap import Sampling, difference, interval
from simgap.tasks.segmentation.classes import void_names
from simgap.tasks.segmentation.confusion import FILES
from simgap.tasks.segmentation.decoding import Mask
from simgap.tasks.segmentation.metrics import MIOU, score_masks

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from planted_masks import Drive

DRAWS, ROUNDS = 1000, 3


def export(result, folder):
    """Both sides' masks as indexes. The last index is for predictions of no scored class."""
    classes, void = result.findings.classes, void_names(result.findings.classes, result.findings.options)
    places = {member: at for at, members in enumerate(classes.values()) for member in members}
    for domain, frame, *files in result.frames["domain", "frame", *FILES].rows():
        side = "real" if domain == "real" else "sim"
        for path, legend, name in ((*files[:2], f"{side}/masks"), (*files[2:], f"{side}-found")):
            pixels, names = Mask.read(path).image_of(open_legend(legend))
            lookup = [
                255 if one in void and "masks" in name else places.get(one, len(classes)) for one in names
            ]
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.array(lookup, np.uint8)[pixels]).save(folder / name / f"{frame}.png")
    return len(classes) + 1


def peers(folder, classes):
    import torch
    from hotcoco.semantic import SemanticEval
    from torchmetrics.classification import MulticlassJaccardIndex

    def ours():
        for path in folder.rglob("*.png"):
            path.touch()  # Unchanged files would not be read again.
        found = {f"{side}_predictions": folder / f"{side}-found" for side in ("real", "sim")}
        return lambda: simgap.compare(folder / "real", folder / "sim", **found, pictures=False).checks

    def torchmetrics(side):
        metric = MulticlassJaccardIndex(classes, "none", ignore_index=255, validate_args=False)
        for path in (folder / side / "masks").iterdir():
            pair = (
                torch.tensor(np.array(Image.open(one)))
                for one in (folder / f"{side}-found" / path.name, path)
            )
            metric.update(*(one[None] for one in pair))
        return metric.compute().numpy()

    def hotcoco(side):
        evaluator = SemanticEval(classes)
        evaluator.update_folders(folder / side / "masks", folder / f"{side}-found")
        return evaluator.stats

    times, found = {}, {}
    for _ in range(ROUNDS):
        works = {one.__name__: lambda one=one: [one("real"), one("sim")] for one in (torchmetrics, hotcoco)}
        for name, work in (works | {"simgap": ours()}).items():
            start = np.array([time.process_time(), time.perf_counter()])
            found[name] = work()
            times[name] = np.minimum(
                times.get(name, np.inf), (time.process_time(), time.perf_counter()) - start
            )
    pooled, *own = found["simgap"]
    own = [one for one in own if one.real is not None]
    theirs = np.array(found["torchmetrics"])[:, [int(one.name) for one in own]]
    print(
        "Largest difference in a class's IoU:", np.abs(theirs.T - [(one.real, one.sim) for one in own]).max()
    )
    print("In mIoU:", np.abs(theirs.mean(1) - (pooled.real, pooled.sim)).max())
    for at, clock in enumerate(("CPU", "wall")):
        for peer in ("torchmetrics", "hotcoco"):
            row(f"Masks to intervals, {clock} time", times["simgap"][at], peer, times[peer][at])


def covered(real, sim, truth):
    """For the mean and each class: whether the intervals hold the truth, and the width. NaN without any."""
    real, sim = real.alike(sim, MIOU)
    samplings, rows = tuple(Sampling(np.zeros(len(one), int)) for one in (real, sim)), []
    for wanted in (real.shown, *np.eye(len(real.shown), dtype=bool) & real.shown):
        measures = [replace(one, wanted=wanted).measure(MIOU) for one in (real, sim)]
        gap, own = difference(*measures, samplings, margin=1), interval(measures[0], samplings[0])
        if np.isnan(gap.standard_error):
            rows.append([np.nan] * 3)
        else:
            values = truth[:, wanted].mean(1)
            rows.append(
                [
                    gap.low <= values[1] - values[0] <= gap.high,
                    own[0] <= values[0] <= own[1],
                    gap.high - gap.low,
                ]
            )
    return rows


def report(title, names, draws):
    print(f"{title}: share with an interval; coverage of the gap, of the real score; width")
    for name, own in zip(("mIoU", *names), np.array(draws, float).transpose(1, 0, 2), strict=True):
        if len(known := own[~np.isnan(own[:, 0])]):
            print(
                f"  {name:14} {len(known) / len(own):.2f}",
                *(f"{one:.3f}" for one in known.mean(0)),
                flush=True,
            )


def coverage(folder, names):
    data = simgap.read(folder / "real", predictions=folder / "real-found", task="segmentation")
    classes = {str(at): [str(at)] for at in range(len(names))}
    scored, rng = score_masks(data, "model", classes, simgap.core.options.Options()), np.random.default_rng(0)
    whole, count = scored.overlaps, len(data.frames)
    truth = np.tile(whole.hits.sum(0) / np.maximum(whole.unions.sum(0), 1), (2, 1))
    for block in (1, 10):
        halves = (rng.permutation(-(-count // block))[np.arange(count) // block] % 2 for _ in range(DRAWS))
        draws = [
            covered(*(scored.select(np.flatnonzero(half == at)) for at in (0, 1)), truth) for half in halves
        ]
        report(f"Random halves of the real frames, in blocks of {block}", names, draws)
    plans = [simgap.plan(data, labels=40, seed=seed) for seed in range(DRAWS // 5)]
    estimates = (simgap.estimate(data, plan=plan, pictures=False) for plan in plans)
    hits = [(one.low <= whole.measure(MIOU).value <= one.high, one.high - one.low) for one in estimates]
    print("Estimates from 40 planned frames: coverage and width", np.mean(hits, 0).round(3), flush=True)
    for drive in (Drive(), Drive(300, (30, 6, 2)), Drive(3000, (300, 20, 5), moment=60)):
        truth = np.array([drive.truth(), drive.truth(-0.5)])
        draws = [
            covered(drive.overlaps(2 * at), drive.overlaps(2 * at + 1, -0.5), truth) for at in range(DRAWS)
        ]
        report(drive, [*["everywhere"] * 3, *(f"{one} objects" for one in drive.objects)], draws)


if __name__ == "__main__":
    result = simgap.load(sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch:
        classes = export(result, Path(scratch))
        if sys.argv[1] == "peers":
            peers(Path(scratch), classes)
        else:
            coverage(Path(scratch), list(result.findings.classes))
