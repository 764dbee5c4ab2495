"""What each side labels, and what only one of them does. This needs no model and no images."""

from collections.abc import Iterator
from dataclasses import astuple

import msgspec
import numpy as np
import polars as pl

from simgap.core.comparison import REAL, Number
from simgap.stats.groups import quantiles
from simgap.tasks.detection.explain.label_pair import LabelPair, coded, known
from simgap.tasks.detection.explain.paired_objects import Camera, PairedObjects
from simgap.tasks.detection.explain.rules import Limit

_LISTED = 10


class Census(msgspec.Struct, frozen=True):
    objects: int
    classes: dict[str, int]
    # The least, the 5th, 50th and 95th percentile, and the most. A trait that is not recorded is absent.
    traits: dict[str, list[float]]


class Missing(msgspec.Struct, frozen=True):
    """An object that only `domain` labels: a track over `frames` frames, or a single box."""

    domain: str
    sequence: str
    frame: str
    kind: str
    track: str | None
    frames: int
    box: list[float]


class PairCounts(msgspec.Struct, frozen=True):
    in_both: int
    only_real: int
    only_sim: int
    # Where simulated boxes sit against their real counterparts, in pixels.
    offset_right: Number
    offset_down: Number
    scale: Number
    size_ratio: Number


class Audit(msgspec.Struct, frozen=True):
    simulator: str
    scene: str
    real: Census
    sim: Census
    # Following all of these on both sides would make the labels comparable.
    rule: list[Limit]
    twins: PairCounts | None
    # The most conspicuous, for `all` alone.
    missing: list[Missing]


def _censuses(sides: LabelPair, side: int) -> Iterator[Census]:
    """One for each scene."""
    names, codes = coded(sides.labels[side]["class"])
    for rows in (sides.objects[side][scene.name] for scene in sides.scenes):
        counts = zip(map(str, names), np.bincount(codes[rows]).tolist(), strict=False)
        classes = {name: count for name, count in sorted(counts, key=lambda one: (-one[1], one[0])) if count}
        traits = {
            trait: quantiles(np.sort(own[~np.isnan(own)]), (0, 0.05, 0.5, 0.95, 1)).round(3).tolist()
            for trait, values in sides.values[side].items()
            if known(own := values[rows])
        }
        yield Census(len(rows), classes, traits)


def unpaired(sides: LabelPair, paired: PairedObjects, side: int, scene: str = "all") -> np.ndarray:
    """The rows of the objects that have no counterpart."""
    rows = sides.objects[side][scene]
    return rows[paired.rows[side][rows] < 0]


def conspicuous(sides: LabelPair, paired: PairedObjects, side: int) -> pl.DataFrame:
    """Each unpaired track where it is largest, the tracks that fill most of the footage first."""
    objects = sides.labels[side][unpaired(sides, paired, side)]
    objects = objects.with_columns(sides.datasets[side].frames.select("sequence", "frame")[objects["index"]])
    tracks = objects.sort("height", descending=True, maintain_order=True).group_by(
        "sequence", "track", alone=pl.when(pl.col("track").is_null()).then("row"), maintain_order=True
    )
    found = tracks.agg(pl.all().first(), frames=pl.len(), weight=pl.col("height").sum())
    return found.sort("weight", descending=True, maintain_order=True).head(_LISTED)


def _missing(sides: LabelPair, paired: PairedObjects) -> Iterator[Missing]:
    for side, domain in enumerate((REAL, sides.sim.name)):
        for row in conspicuous(sides, paired, side).iter_rows(named=True):
            box = [row[column] for column in sides.place]
            yield Missing(
                domain, row["sequence"], row["frame"], row["class"], row["track"], row["frames"], box
            )


def audits(sides: LabelPair, paired: PairedObjects | None, rules: dict[str, list[Limit]]) -> Iterator[Audit]:
    for scene, real, sim in zip(sides.scenes, _censuses(sides, 0), _censuses(sides, 1), strict=True):
        name, counts, missing = scene.name, None, []
        if paired:
            only_real, only_sim = (len(unpaired(sides, paired, side, name)) for side in (0, 1))
            camera = paired.cameras[name] if sides.in_pixels else Camera()
            counts = PairCounts(real.objects - only_real, only_real, only_sim, *astuple(camera))
            missing = list(_missing(sides, paired)) if name == "all" else []
        yield Audit(sides.sim.name, name, real, sim, rules[name], counts, missing)
