"""How each side draws its boxes. The model's own boxes are the yardstick."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl
from msgspec import structs

from simgap.core.comparison import Comparison, Row
from simgap.stats.variance import effective_count
from simgap.tasks.detection.explain.label_pair import LabelPair
from simgap.tasks.detection.explain.paired_objects import PairedObjects
from simgap.tasks.detection.label_rules import WHOLE_OR_VISIBLE, Move, drawn_otherwise
from simgap.tasks.detection.matching import COUNTS, Matches
from simgap.tasks.detection.overlaps import corners, nearest

_MIN_OBJECTS, _MAX_OBJECTS = 15, 20_000
# A prediction is of an object from this IoU.
_MIN_OVERLAP = 0.2
# A difference counts from these shares of a box's size and of the objects, and from so many standard errors.
_MIN_MOVE, _MIN_SHARE, _MIN_Z = 0.06, 0.03, 3.5
# So many more of the covered objects than of the others must be larger on one side.
_MIN_SURPLUS = 0.1
# If the model's median scores differ by more, it does not see the sides alike, and is no yardstick.
_MAX_SCORE_GAP = 0.1


class BoxStyle(Row, frozen=True):
    """How the simulated boxes are drawn, against the real ones."""

    style: Literal["looser", "tighter", "shifted", "whole", "visible"]
    # For the first three: how far the left, top, right and bottom edge lie to the right or lower, as shares
    # of the box. For the others: the share of real and of simulated objects that the model draws otherwise.
    amounts: list[float]
    # The `--label-rule` that undoes it.
    rule: str
    # Whether paired labels bear it out. A poor camera can change the model's boxes too.
    confirmed: bool = False


def _independent(matches: Matches, rows: np.ndarray) -> float:
    """The boxes of one track count once."""
    return effective_count(np.bincount(matches.identities[rows]))


def _offsets(matches: Matches, traits: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, float]:
    """For objects in full view: from each edge to the prediction's, the box's size, and how many they are."""
    clear = (pl.max_horizontal("occlusion", "truncation", "cover", "border") <= 0.1) & pl.col("counts")
    rows = np.flatnonzero(traits.select(clear).to_series())
    rows, boxes = rows[:: len(rows) // _MAX_OBJECTS + 1], matches.scored_boxes()
    found, overlap = nearest(boxes, matches.labels[rows], len(matches.dataset.frames))
    rows, found = rows[overlap >= _MIN_OVERLAP], found[overlap >= _MIN_OVERLAP]
    own = corners(matches.labels[rows])
    return corners(boxes[found]) - own, np.tile(own[:, 2:] - own[:, :2], 2), _independent(matches, rows)


def _moved(comparison: Comparison, sides: LabelPair) -> Iterator[BoxStyle]:
    pairs = [
        _offsets(one, traits)
        for one, traits in zip((comparison.real, comparison.sim), sides.labels, strict=True)
    ]
    if min(count for _, _, count in pairs) < _MIN_OBJECTS:
        return
    shares = [offsets / sizes for offsets, sizes, _ in pairs]
    real, sim = (np.median(own, 0) for own in shares)
    spreads = [np.median(np.abs(own - np.median(own, 0)), 0) for own in shares]
    # The standard error of a median is 1.86 median absolute deviations over the root of the count.
    error = 1.86 * np.sqrt(sum(spread**2 / pair[2] for spread, pair in zip(spreads, pairs, strict=True)))
    if not np.any(np.abs(sim - real) >= np.maximum(_MIN_MOVE, _MIN_Z * error)):
        return
    growth = np.tile((1 + sim[2:] - sim[:2]) / (1 + real[2:] - real[:2]), 2)
    by_share = sim - real * growth
    # A fault may be of so many pixels, whatever the size. The unit that leaves less scatter is taken.
    pixels = [np.median(offsets, 0) for offsets, _, _ in pairs]
    scatter = [
        np.median(np.abs(own - middle) / sizes, 0)
        for (own, sizes, _), middle in zip(pairs, pixels, strict=True)
    ]
    in_pixels = np.sum(scatter) < np.sum(spreads)
    amounts, unit = (pixels[1] - pixels[0], "px") if in_pixels else (100 * by_share, "%")
    move = Move(comparison.simulator, tuple((round(float(one), 1), unit) for one in amounts))
    edges = -by_share
    outward, along = (edges[2:] - edges[:2]) / 2, (edges[2:] + edges[:2]) / 2
    size: Literal["looser", "tighter"] = "looser" if outward.sum() > 0 else "tighter"
    style: Literal["looser", "tighter", "shifted"] = (
        size if np.abs(outward).max() > np.abs(along).max() else "shifted"
    )
    yield BoxStyle(*comparison.scenes[0].key, style, edges.tolist(), str(move))


def _whole_or_visible(comparison: Comparison) -> Iterator[BoxStyle]:
    shares, counts, larger = [], [], []
    for matches in (comparison.real, comparison.sim):
        counted = np.flatnonzero(matches.labels.select(COUNTS).to_series().to_numpy())
        rows, drawn = drawn_otherwise(matches.labels, matches.predictions, matches.options.iou)
        own = corners(matches.labels[rows])
        areas = [(one[:, 2:] - one[:, :2]).prod(1) for one in (own, drawn)]
        shares.append(np.isin(rows, counted).sum() / max(len(counted), 1))
        larger.append(np.sign(areas[0] - areas[1]).sum() / max(len(counted), 1))
        counts.append(max(_independent(matches, counted), 1))
    mean = np.average(shares, weights=counts)
    error = np.sqrt(mean * (1 - mean) * (1 / counts[0] + 1 / counts[1]))
    if abs(shares[1] - shares[0]) >= max(_MIN_SHARE, _MIN_Z * error):
        style: Literal["whole", "visible"] = "whole" if larger[1] > larger[0] else "visible"
        yield BoxStyle(*comparison.scenes[0].key, style, [float(one) for one in shares], WHOLE_OR_VISIBLE)


def _paired_edges(sides: LabelPair, paired: PairedObjects) -> tuple[np.ndarray, np.ndarray]:
    """The real rows of paired objects, and how far each simulated edge lies from the real one."""
    rows = np.flatnonzero(paired.rows[0] >= 0)
    real, sim = (
        corners(labels[own]) / np.tile(sizes[labels["index"].gather(own).to_numpy()], 2)
        for labels, sizes, own in zip(sides.labels, sides.sizes, (rows, paired.rows[0][rows]), strict=True)
    )
    return rows, (sim - real) / np.tile(np.maximum(sim[:, 2:] - sim[:, :2], 1e-9), 2)


def _whole_in_labels(comparison: Comparison, sides: LabelPair, paired: PairedObjects) -> Iterator[BoxStyle]:
    """Paired labels show it even if it costs the model little: only hidden objects are larger on one side."""
    rows, edges = _paired_edges(sides, paired)
    outward, covered = edges * [-1, -1, 1, 1], sides.labels[0]["cover"].gather(rows).to_numpy() > 0.1
    nested = (np.abs(outward) < 0.1).sum(1) >= 2
    larger = nested * ((outward.max(1) > 0.25).astype(int) - (outward.min(1) < -0.25))
    if covered.all() or not covered.any():
        return
    surplus = larger[covered].mean() - larger[~covered].mean()
    counts = np.array([_independent(comparison.real, rows[part]) for part in (covered, ~covered)])
    error = larger.std() * np.sqrt((1 / counts).sum())
    if abs(surplus) >= max(_MIN_SURPLUS, _MIN_Z * error) and abs(larger[~covered].mean()) < _MIN_SHARE:
        shares = [float(np.mean(larger == sign)) for sign in (-1, 1)]
        key = comparison.scenes[0].key
        yield BoxStyle(*key, "whole" if surplus > 0 else "visible", shares, WHOLE_OR_VISIBLE, confirmed=True)


def _labels_agree(found: BoxStyle, sides: LabelPair, paired: PairedObjects) -> bool:
    """Whether the labels of the same objects differ by at least half of what the model's boxes suggest."""
    edges = _paired_edges(sides, paired)[1]
    if found.rule == WHOLE_OR_VISIBLE:
        alike = np.sum(np.abs(edges).max(1) < 0.3) / min(len(own["all"]) for own in sides.objects)
        return bool(1 - alike >= np.ptp(found.amounts) / 2)
    return bool(np.median(edges, 0) @ found.amounts >= np.sum(np.square(found.amounts)) / 2)


def _is_as_sure(comparison: Comparison) -> bool:
    """Of its predictions on objects, however well they fit."""
    scores = []
    for matches in (comparison.real, comparison.sim):
        boxes = matches.scored_boxes()
        on_object = nearest(matches.labels.filter(COUNTS), boxes, len(matches.dataset.frames))[1]
        own = boxes["score"].to_numpy()[on_object >= _MIN_OVERLAP]
        scores.append(np.median(own) if len(own) else np.nan)
    return bool(abs(scores[1] - scores[0]) <= _MAX_SCORE_GAP)


def box_styles(comparison: Comparison, sides: LabelPair, paired: PairedObjects | None) -> Iterator[BoxStyle]:
    """Boxes that are too loose or too tight also look like whole or visible parts, so they come first."""
    suspected = list(_moved(comparison, sides)) or list(_whole_or_visible(comparison))
    if not paired:
        yield from (found for found in suspected if _is_as_sure(comparison))
    elif confirmed := [found for found in suspected if _labels_agree(found, sides, paired)]:
        yield from (structs.replace(found, confirmed=True) for found in confirmed)
    else:
        yield from _whole_in_labels(comparison, sides, paired)
