"""Objects and background swapped between paired frames: a two-by-two factorial experiment.

Each effect is measured twice, since the objects can be changed before either background and the background
behind either objects. A seam lowers the score of a mixed frame, which raises one of those two measurements
and lowers the other. So their mean is free of seams that cost the same both ways, and the two bracket the
effect even if they do not. The interval reaches around both.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import polars as pl
from msgspec import structs
from numpy.typing import NDArray

from simgap.core.advice import Advice, tried
from simgap.core.dataset import Dataset, name_frames
from simgap.core.pictures import Region, Regions
from simgap.errors import some
from simgap.images.effects import Effects
from simgap.images.files import Rgb, read_rgb
from simgap.stats.gap import Measure
from simgap.translate.camera import develop
from simgap.workflows.compare.experiments.trial import Trial

# The objects of paired frames must overlap by this much (median IoU), or a swap would cut through them.
MIN_OVERLAP = 0.4
# The blur of a seam, in pixels. A wider seam would carry the clutter around an object along with it.
FEATHER = 0.6


class NoSwap(Exception):
    """Why the frames cannot be swapped."""


def _outlines(trial: Trial, regions: Sequence[Regions]) -> list[tuple[NDArray, tuple[int, ...]]]:
    """For each pair, the pixels of either side's objects as packed bits, and the frame's shape."""
    frames, outlines, overlaps = trial.scene.frames, [], []
    if len(trial.real.frames) != len(frames.real) or len(trial.sim.frames) != len(frames.sim):
        raise NoSwap("some frames are in more than one pair")
    if not np.array_equal(sizes := trial.real.sizes[frames.real], trial.sim.sizes[frames.sim]):
        raise NoSwap("paired frames differ in size")
    for *rows, size in zip(
        frames.real.tolist(), frames.sim.tolist(), sizes.astype(int).tolist(), strict=True
    ):
        real, sim = (_sized(side.of(row), size) for side, row in zip(regions, rows, strict=True))
        if (either := real | sim).any():
            overlaps.append((real & sim).sum() / either.sum())
        outlines.append((np.packbits(either), either.shape))
    if not overlaps or np.median(overlaps) < MIN_OVERLAP:
        raise NoSwap("the objects of paired frames do not stand in the same places")
    return outlines


def _sized(region: Region | None, size: list[int]) -> Region:
    if region is None:
        raise NoSwap("some frames have no mask")
    return cv2.resize(region.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0


def paste(objects: Rgb, background: Rgb, region: Region) -> Rgb:
    """The region from one picture, and the rest from the other."""
    share = cv2.GaussianBlur(region.astype(np.float32), (0, 0), FEATHER)
    return np.asarray(cv2.blendLinear(objects, background, share, 1 - share), np.uint8)


def _carried(source: Dataset, rows: np.ndarray, target: Dataset, target_rows: np.ndarray) -> Dataset:
    """The target's frames and labels, with the predictions on their counterparts in the source."""
    moved = pl.Series(target_rows[np.argsort(rows)], dtype=pl.UInt32)
    found = source.predictions.with_columns(index=moved.gather(source.predictions["index"]))
    found = name_frames(found.sort("index", maintain_order=True), target.frames)
    return replace(target, predictions=found, models=source.models)


def _mean(first: Measure, second: Measure) -> Measure:
    return Measure(
        (first.value + second.value) / 2,
        (first.influence + second.influence) / 2,
        first.exposure + second.exposure,
        (first.rounding + second.rounding) / 2,
    )


def _scores(trial: Trial, camera: Effects, regions: Sequence[Regions]) -> dict[tuple[str, str], Measure]:
    """By where the objects and the background come from.

    Each is the mean under both sides' labels. Otherwise, how boxes are drawn would pass for how objects look.
    """
    frames, outlines = trial.scene.frames, _outlines(trial, regions)
    pair_of = np.argsort(frames.sim).tolist()
    real_images = trial.real.frames["image"].gather(frames.real).to_list()
    sim_images = trial.sim.frames["image"].gather(frames.sim).to_list()

    def mixed(objects: str, background: str) -> Dataset:
        def draw(index: int) -> Rgb:
            at = pair_of[index]
            sides = {"real": read_rgb(real_images[at]), "sim": develop(camera, read_rgb(sim_images[at]))}
            bits, shape = outlines[at]
            region = np.unpackbits(bits, count=shape[0] * shape[1]).reshape(shape) > 0
            return paste(sides[objects], sides[background], region)

        return trial.run(f"{objects} objects on the {background} background", draw)

    def score(sim: Dataset) -> Measure:
        real = _carried(sim, frames.sim, trial.real, frames.real)
        return _mean(*trial.with_data(real=real, sim=sim).scene.measures)

    return {
        ("real", "real"): score(_carried(trial.real, frames.real, trial.sim, frames.sim)),
        ("real", "sim"): score(mixed("real", "sim")),
        ("sim", "real"): score(mixed("sim", "real")),
        ("sim", "sim"): score(trial.sim),
    }


def _row(trial: Trial, action: str, first: Measure, second: Measure) -> Advice:
    """From the two measurements of how far the simulated score would fall."""
    real, sim = trial.scene.measures
    mean, *each = (
        tried(trial.scene, (real, sim - change), cause="appearance", action=action)
        for change in (_mean(first, second), first, second)
    )
    rows = mean, *each
    low, high = np.min([row.low for row in rows]), np.max([row.high for row in rows])
    return structs.replace(mean, low=float(low), high=float(high), helps=bool(mean.helps and low > 0))


def try_swaps(trial: Trial, camera: Effects, regions: Sequence[Regions]) -> dict[str, Advice]:
    """`trial` has the predictions behind `camera`, so that the sensor is not taken for objects or scenery."""
    score = _scores(trial, camera, regions)
    real, sim = score["real", "real"], score["sim", "sim"]
    real_objects, real_background = score["real", "sim"], score["sim", "real"]
    seams = (real_objects.value + real_background.value - real.value - sim.value) / 2
    after = ", on top of the camera" if camera != Effects() else ""
    control = (
        f"between paired frames{after}. The seams moved the score by {seams:+z.3f}, which is allowed for."
    )
    classes = some(trial.comparison.real.classes)
    objects = (
        f"Work on the objects ({classes}): their shapes, materials and light. They were swapped {control}"
    )
    scenery = f"Work on the scenery: the ground, buildings and clutter. It was swapped {control}"
    return {
        "objects": _row(trial, objects, sim - real_objects, real_background - real),
        "scenery": _row(trial, scenery, sim - real_background, real_objects - real),
    }
