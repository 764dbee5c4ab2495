"""How well a clone's boxes overlap the real ones: python benchmarks/clone_overlap.py REAL CLONE

Each unoccluded, untruncated real vehicle is compared with its own twin. One without a twin counts as 0.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from simgap.data.reading import read_labels
from simgap.simulate.cloning import BODIES

real, folder = read_labels(sys.argv[1]), Path(sys.argv[2])
twins = read_labels(folder).boxes.with_columns(pl.read_csv(folder / "labels.csv")["instance"].drop_nulls())
vehicles = real.objects.filter(pl.col("class").is_in(list(BODIES)))
vehicles = vehicles.with_columns(instance=pl.int_range(1, pl.len() + 1).over("index"))
pairs = vehicles.filter(occlusion=0, truncation=0).join(twins, ["index", "instance"], "left", suffix="_twin")

sides = "left", "top", "right", "bottom"
boxes = pairs.select(*sides, *(f"{side}_twin" for side in sides)).fill_null(0).to_numpy().reshape(-1, 2, 4)
shared = (boxes[..., 2:].min(axis=1) - boxes[..., :2].max(axis=1)).clip(0).prod(axis=1)
overlap = shared / ((boxes[..., 2:] - boxes[..., :2]).prod(axis=2).sum(axis=1) - shared)
median, tenth = np.percentile(overlap, [50, 10])
print(f"{len(overlap)} vehicles: median IoU {median:.3f}, tenth percentile {tenth:.3f}")
