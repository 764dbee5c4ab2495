"""Which labelled box each predicted one stands for. motrics gives only totals.

MOTA, the switches and the delay come from these matches, which are TrackEval's. motrics 0.3 gives CIWT
on KITTI a MOTA of 0.76390, where the published one is 0.76327.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from simgap.runtime.jit import pairwise

# An overlap that equals a threshold reaches it, however it was rounded.
EPSILON = np.finfo(float).eps
# In CLEAR, continuing a match outweighs any overlap.
_CONTINUITY = 1000


class Pairs(NamedTuple):
    """Labels and predictions that overlap, in the order of their frames."""

    frame: np.ndarray
    label: np.ndarray
    box: np.ndarray
    iou: np.ndarray

    def take(self, rows: np.ndarray) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


@pairwise("starts", "frames")
def overlaps(
    labels: np.ndarray, regions: np.ndarray, starts: np.ndarray, boxes: np.ndarray, frames: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The label, box and IoU of each pair. With a region, it is the share of the box that lies inside."""
    first, second, found = [], [], []
    for box, frame in enumerate(frames):
        left, top, right, bottom = boxes[box]
        for label in range(starts[frame], starts[frame + 1]):
            own = labels[label]
            width, height = min(right, own[2]) - max(left, own[0]), min(bottom, own[3]) - max(top, own[1])
            if width > 0 and height > 0:
                shared, union = width * height, (right - left) * (bottom - top)
                if not regions[label]:
                    union = (own[2] - own[0]) * (own[3] - own[1]) + union - shared
                first.append(label)
                second.append(box)
                found.append(shared / union)
    return np.array(first, np.int64), np.array(second, np.int64), np.array(found, np.float64)


def _ranks(group: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The ids counted from 0 within each group. The groups ascend."""
    ranks = np.unique(group * (ids.max() + 1) + ids, return_inverse=True)[1]
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    return ranks - np.repeat(np.minimum.reduceat(ranks, starts), np.diff(starts, append=len(ids)))


def best_pairs(pairs: Pairs, earlier: np.ndarray | None = None) -> Pairs:
    """The one-to-one pairs with the greatest overlap on each frame, by the Hungarian method.

    A pair is preferred if the one that it continues, at `earlier` or else -1, was chosen.
    """
    weight, chosen = pairs.iou, np.zeros(len(pairs.iou) + 1, bool)
    # Where no two labels want the same box, each can have its best.
    order = np.lexsort((-weight, pairs.label))
    wanted = order[np.diff(pairs.label[order], prepend=-1) > 0]
    chosen[wanted] = True
    contested = chosen[:-1] & (np.bincount(pairs.box, chosen[:-1])[pairs.box] > 1)
    if earlier is not None:
        contested |= ~chosen[:-1]
    if len(rows := np.flatnonzero(np.isin(pairs.frame, pairs.frame[contested]))):
        frame = pairs.frame[rows]
        first, second = _ranks(frame, pairs.label[rows]), _ranks(frame, pairs.box[rows])
        starts = np.flatnonzero(np.diff(frame, prepend=-1))
        shapes = zip(*(np.maximum.reduceat(one, starts) + 1 for one in (first, second)), strict=True)
        for start, stop, shape in zip(starts, [*starts[1:], len(rows)], shapes, strict=True):
            at, cells, matrix = rows[start:stop], (first[start:stop], second[start:stop]), np.zeros(shape)
            matrix[cells] = weight[at] if earlier is None else weight[at] + _CONTINUITY * chosen[earlier[at]]
            matrix[linear_sum_assignment(matrix, maximize=True)] = -1
            chosen[at] = matrix[cells] < 0
    return pairs.take(chosen[:-1])


def clear(pairs: Pairs, tracks: tuple[np.ndarray, np.ndarray], step: np.ndarray) -> Pairs:
    """The matches of CLEAR MOT (Bernardin and Stiefelhagen, 2008), which last while their boxes overlap.

    `tracks` are those of each label and each box. `step` counts the frames that have both.
    """
    own = tracks[0][pairs.label] * len(tracks[1]) + tracks[1][pairs.box]
    order, earlier = np.argsort(own, kind="stable"), np.full(len(own), -1)
    continued = (np.diff(own[order]) == 0) & (np.diff(step[pairs.frame[order]]) == 1)
    earlier[order[1:][continued]] = order[:-1][continued]
    return best_pairs(pairs, earlier)


def components(pairs: Pairs, tracks: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A number for each label and each box, which tracks share if a chain of overlaps joins them."""
    first, second, size = tracks[0], tracks[1] + len(tracks[0]), len(tracks[0]) + len(tracks[1])
    graph = coo_array((pairs.iou, (first[pairs.label], second[pairs.box])), shape=(size, size))
    found = connected_components(graph, directed=False)[1]
    return found[first], found[second]
