"""On paired frames: which label is which across the domains, and how far the camera is off."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS
from simgap.stats.groups import Groups
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.kernels import COUNTED, REGION
from simgap.tasks.detection.overlaps import best_first, corners, match_boxes

_MIN_PAIRS = 10
# Below this many pixels, an offset is within what labellers differ by.
MIN_OFFSET = 2


@dataclass(frozen=True)
class Camera:
    """Simulated against real boxes: the median shift in real pixels, and two ratios."""

    right: float = np.nan
    down: float = np.nan
    # Of distances in the image, which a change of focal length would give.
    scale: float = np.nan
    # Of the boxes' own heights, which also depends on how tightly they are drawn.
    size_ratio: float = np.nan

    @property
    def is_same(self) -> bool:
        return max(abs(self.right), abs(self.down)) < MIN_OFFSET and abs(self.scale - 1) < 0.01


@dataclass(frozen=True)
class PairedObjects:
    # For each side's labels, the row of its counterpart on the other side, or -1.
    rows: list[np.ndarray]
    # Each side's labels, moved to where they would stand in the other side's frame.
    moved: list[pl.DataFrame]
    cameras: dict[str, Camera]
    # Whether most objects of the side with fewer have a counterpart.
    reliable: bool


def _centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def _camera(real: np.ndarray, sim: np.ndarray) -> tuple[Camera, np.ndarray]:
    """Also the shift that goes with the scale, about the image's corner."""
    if len(real) < _MIN_PAIRS:
        return Camera(), np.zeros(2)
    step = len(real) // 20_000 + 1
    real, sim = real[::step], sim[::step]
    first, second = _centres(real), _centres(sim)
    # Theil and Sen's slope, over pairs of boxes that lie half the sample apart from left to right.
    order, half = np.argsort(first[:, 0]), len(first) // 2
    spans = [
        np.hypot(*(centres[order[half : 2 * half]] - centres[order[:half]]).T) for centres in (first, second)
    ]
    wide = spans[0] > 20
    scale = float(np.median(spans[1][wide] / spans[0][wide])) if wide.any() else 1.0
    ratio = float(np.median((sim[:, 3] - sim[:, 1]) / (real[:, 3] - real[:, 1])))
    right, down = np.median(second - first, axis=0)
    return Camera(float(right), float(down), scale, ratio), np.median(second - scale * first, axis=0)


def _link(real: pl.DataFrame, sim: pl.DataFrame, frames: int, level: float) -> np.ndarray:
    """Pairs of positions. Large boxes choose first, as they are surest of their counterpart."""
    real, sim = real.with_columns(class_id=0, role=COUNTED), sim.with_columns(class_id=0, score="height")
    partner = match_boxes(real, sim, best_first(sim), frames, np.array([level]))[1]
    return np.array([partner[partner >= 0], np.flatnonzero(partner >= 0)])


def pair_objects(sides: LabelPair) -> PairedObjects | None:
    if sides.pairing.pairs is None or not sides.scenes:
        return None
    pairs, frames = sides.frames, len(sides.real.frames)
    other = [np.full(len(dataset.frames), -1) for dataset in sides.datasets]
    other[0][pairs[0]], other[1][pairs[1]] = pairs[1], pairs[0]
    real, sim = (
        labels.filter(
            pl.col("class_id") >= 0,
            pl.col("role") != REGION,
            pl.Series(partner[labels["index"].to_numpy()] >= 0),
        )
        for labels, partner in zip(sides.labels, other, strict=True)
    )
    own = real["index"].to_numpy(), sim["index"].to_numpy()
    paired_frames = other[0][own[0]], other[1][own[1]]
    # From simulated pixels to real ones, where the images differ in size by more than a crop.
    zoom = np.tile(sides.sizes[0][pairs[0]].mean(0) / sides.sizes[1][pairs[1]].mean(0), 2)
    zoom = zoom if np.abs(zoom - 1).max() > 0.03 else np.ones(4)
    boxes = corners(real), corners(sim) * zoom
    leaves = sides.leaf_of_frame[0][own[0]], sides.leaf_of_frame[1][own[1]]
    scales, shifts = np.ones((len(sides.leaves), 1)), np.zeros((len(sides.leaves), 4))

    def placed(table: pl.DataFrame, at: np.ndarray, index: np.ndarray) -> pl.DataFrame:
        columns = dict(zip(CORNERS, at.T, strict=True))
        return table.with_columns(index=index.astype(np.uint32), **columns)

    cameras = {}
    # A loose match shows the camera's offset; with that undone, a tighter one finds the pairs.
    for level in (0.2, 0.35):
        in_real = placed(sim, (boxes[1] - shifts[leaves[1]]) / scales[leaves[1]], paired_frames[1])
        first, second = _link(real, in_real, frames, level)
        cameras["all"] = _camera(boxes[0][first], boxes[1][second])[0]
        order, groups = np.argsort(leaves[0][first], kind="stable"), Groups.of(leaves[0][first], len(scales))
        for at, scene in enumerate(sides.leaves):
            inside = order[groups.slices[at]]
            cameras[scene.name], shift = _camera(boxes[0][first[inside]], boxes[1][second[inside]])
            scales[at], shifts[at] = np.nan_to_num(cameras[scene.name].scale, nan=1), np.tile(shift, 2)
    rows = [np.full(len(labels), -1) for labels in sides.labels]
    linked = real["row"].to_numpy()[first], sim["row"].to_numpy()[second]
    rows[0][linked[0]], rows[1][linked[1]] = linked[1], linked[0]
    in_sim = placed(real, (boxes[0] * scales[leaves[0]] + shifts[leaves[0]]) / zoom, paired_frames[0])
    moved = [table.sort("index", maintain_order=True) for table in (in_sim, in_real)]
    return PairedObjects(rows, moved, cameras, len(first) >= 0.8 * min(len(real), len(sim)))
