"""Coverage and wrong passes on video whose order is hidden in several ways.

python benchmarks/frame_order.py [DRAWS [CASE ...]]

Each video is read once, and is the real side of one draw and the simulated side of the next.

It scores recall, with a true gap of one margin, so that every pass is wrong.
"""

import os
import sys
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

import simgap
from simgap.core.scenes import Pairing
from simgap.data.scenes import lay_out
from simgap.stats.gap import Measure, difference
from simgap.tasks.detection.similarity import overlap

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from planted_video import CORNERS, Video, exported, found, steering_log

RECALL, MARGIN = 0.8, 0.1


def side(table, seed, *how):
    """The data set, and its recall with and without a gap of one margin."""
    table = exported(table, seed, *how)
    dataset = simgap.read(table)
    index = table["frame"].replace_strict(dataset.frames["frame"], dataset.frames["index"]).to_numpy()
    objects = np.bincount(index, table["ease"].is_not_null())
    hits = (np.bincount(index, found(table, recall).fill_null(False)) for recall in (RECALL, RECALL - MARGIN))
    return dataset, *(Measure.ratio(count, objects) for count in hits)


@cache
def kitti():
    """The labels, with an `ease` that makes a car count as found where RRC finds it with a score of 0.5."""
    data = Path(os.environ["SIMGAP_DATA"])
    read = simgap.read(data / "kitti-tracking", predictions=data / "kitti-tracking-predictions/rrc.csv")
    boxes = read.objects.filter(pl.col("class") == "car").with_row_index("box")
    pairs = boxes.join(read.predictions.filter(pl.col("score") >= 0.5), on="index", suffix="_found")
    hit = pl.col("box").is_in(pairs.filter(overlap("_found") >= 0.5)["box"].implode())
    boxes = read.objects.join(
        boxes.select("index", "track", ease=pl.when(hit).then(-9.0).otherwise(9.0)),
        ["index", "track"],
        "left",
    )
    boxes = boxes.select("index", "class", *CORNERS, "track", "ease")
    frames = read.frames.select("index", drive="sequence", number=pl.col("frame").cast(pl.Int64))
    return frames.join(boxes, on="index", how="left", maintain_order="left")


def kitti_halves(seed):
    """Two random halves of the drives, whose true gap is 0."""
    drives = np.random.default_rng(seed).permutation(kitti()["drive"].unique().sort())
    for half in np.array_split(drives, 2):
        table = kitti().filter(pl.col("drive").is_in(half.tolist()))
        yield table.with_columns(moment=pl.col("index").rle_id(), drive=pl.col("drive").cast(pl.Int64))


def measure(draws, make, *how):
    if make is kitti_halves:
        truth, pairs = 0, ([side(half, seed, *how) for half in make(seed)] for seed in range(draws))
    else:
        truth, pairs = -MARGIN, pairwise(side(make(seed), seed, *how) for seed in range(draws + 1))
    rows = []
    for (real, first, _), (sim, _, second) in pairs:
        sampling = lay_out(real, sim, Pairing(None, "")).scenes[0].sampling
        gap = difference(first, second, sampling, margin=MARGIN)
        refused = bool(real.order_unknown or sim.order_unknown)
        wrong = gap.verdict == "equivalent" and not refused and truth != 0
        rows.append((gap.low <= truth <= gap.high, wrong, refused, gap.high - gap.low))
    return pl.DataFrame(rows, orient="row").mean().row(0)


ONE, TEN = Video(frames=1500).table, Video(videos=10, frames=150, video=0.15).table
SPARSE = Video(frames=1500, objects=1.5).table
CASES = {
    "ordered": (ONE, "in order", "in order"),
    "hashed": (ONE, "hashed", "in order"),
    "tracks": (ONE, "hashed", "shuffled", ["track"]),
    "boxes": (ONE, "hashed", "shuffled"),
    "timestamps": (ONE, "hashed", "shuffled", ["timestamp"]),
    "ten-ordered": (TEN, "in order", "in order"),
    "ten-frame_video": (TEN, "frame_video", "by name"),
    "ten-boxes": (TEN, "hashed", "shuffled"),
    "ten-tracks": (TEN, "hashed", "shuffled", ["track"]),
    "sparse-boxes": (SPARSE, "hashed", "shuffled"),
    "steering": (steering_log, "hashed", "in order"),
    "steering-shuffled": (steering_log, "hashed", "shuffled"),
    "kitti-ordered": (kitti_halves, "in order", "in order"),
    "kitti-tracks": (kitti_halves, "hashed", "shuffled", ["track"]),
    "kitti-boxes": (kitti_halves, "hashed", "shuffled"),
}


if __name__ == "__main__":
    print("| Case | Coverage | Wrong passes | Order unknown | Width |\n|---|---|---|---|---|")
    for name in sys.argv[2:] or CASES:
        *shares, width = measure(int(sys.argv[1]) if sys.argv[1:] else 1000, *CASES[name])
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} | {width:.3f} |", flush=True)
