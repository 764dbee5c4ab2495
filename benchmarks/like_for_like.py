"""The like-for-like interval on KITTI's drives in random halves, where the true gap is zero.

python benchmarks/like_for_like.py $SIMGAP_DATA [SPLITS] [DETECTOR ...]

It scores the vehicles' AP. It then plants a loss on either side in turn, and counts the verdicts `different`.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import simgap
from simgap.core.comparison import Comparison
from simgap.core.dataset import Dataset
from simgap.core.like_for_like import LikeForLike
from simgap.core.options import Options
from simgap.core.scenes import ALL, Pairing, SceneFrames
from simgap.data.scenes import lay_out
from simgap.stats.gap import Gap, Sampling
from simgap.tasks.detection.explain.like_for_like import RealMix
from simgap.tasks.detection.matching import match
from simgap.tasks.detection.metrics import AP

VEHICLE, OPTIONS = {"vehicle": ["car", "van", "truck", "bus"]}, Options(margin=0.05)
LOSS = 0.15


def with_loss(data: Dataset, random: np.random.Generator) -> Dataset:
    """Without so many predictions, chosen at random, that AP falls by `LOSS`."""
    value = match(data, "model", VEHICLE, OPTIONS).select(np.arange(len(data.frames))).measure(AP).value
    return replace(
        data, predictions=data.predictions.filter(random.random(len(data.predictions)) > LOSS / value)
    )


def whole(real: Dataset, sim: Dataset) -> Comparison:
    """Of all drives with all drives, so that each split need only choose its frames."""
    pairing = Pairing(None, "")
    first, second = (match(side, "model", VEHICLE, OPTIONS) for side in (real, sim))
    return Comparison(first, second, pairing, lay_out(real, sim, pairing))


def both_gaps(comparison: Comparison, drive: np.ndarray, chosen: np.ndarray) -> tuple[Gap, LikeForLike]:
    real, sim = np.flatnonzero(np.isin(drive, chosen)), np.flatnonzero(~np.isin(drive, chosen))
    scene = comparison.scene(SceneFrames(ALL, real, sim, (Sampling(drive[real]), Sampling(drive[sim]))))
    return scene.gap, RealMix.of(comparison).mix(scene).like_for_like


def main(folder: str, splits: str = "200", *detectors: str) -> None:
    print(
        "| Detector | Covers zero, plain | Like-for-like | Half-width, plain | Like-for-like "
        "| Ratio | Untested "
        "| Loss in sim is different, plain | Like-for-like | Loss in real, plain | Like-for-like |"
    )
    for detector in detectors or ("yolox", "rrc", "pointrcnn"):
        predictions = {"model": Path(folder, "kitti-tracking-predictions", f"{detector}.csv")}
        data, random = (
            simgap.read(Path(folder, "kitti-tracking"), predictions=predictions),
            np.random.default_rng(1),
        )
        worse, drive = with_loss(data, random), data.frames["sequence"].rank("dense").to_numpy().astype(int)
        cases = [whole(*sides) for sides in ((data, data), (data, worse), (worse, data))]
        halves = [random.permutation(np.unique(drive))[: drive.max() // 2] for _ in range(int(splits))]
        found = [[both_gaps(case, drive, chosen) for case in cases] for chosen in halves]
        plain, alike = zip(*(row[0] for row in found), strict=True)
        ends = np.array(
            [[(gap.low, gap.high) for gap in gaps] for gaps in (plain, [one.gap for one in alike])]
        )
        half = (ends[..., 1] - ends[..., 0]) / 2
        cells = [f"{share:.1%}" for share in np.mean((ends[..., 0] <= 0) & (ends[..., 1] >= 0), 1)]
        cells += [f"{value:.3f}" for value in (*np.median(half, 1), np.median(half[1] / half[0]))]
        cells.append(f"{np.mean([bool(one.untested) for one in alike]):.1%}")
        for way in (1, 2):
            verdicts = [
                (row[way][0].verdict, row[way][1].untested or row[way][1].gap.verdict) for row in found
            ]
            cells += [f"{share:.1%}" for share in np.mean(np.array(verdicts) == "different", 0)]
        print(f"| {detector} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
