"""`--label-rule`: changes to the labels that make two sides' labelling agree. No file is changed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, SOLID, Dataset
from simgap.core.options import Options
from simgap.errors import InputError, some
from simgap.tasks.detection import kernels
from simgap.tasks.detection.kernels import COUNTED, REGION, SPARE

_WIDTH, _HEIGHT = pl.col("right") - pl.col("left"), pl.col("bottom") - pl.col("top")
TRAITS = {
    "height": _HEIGHT,
    "short side": pl.min_horizontal(_WIDTH, _HEIGHT),
    "occlusion": pl.col("occlusion"),
    "truncation": pl.col("truncation"),
    "distance": pl.col("distance"),
}
# Of these traits the small values are the hard ones, and a prediction has them too.
IN_PIXELS = ("height", "short side")
WHOLE_OR_VISIBLE = "whole-or-visible"
# From this IoU, a prediction that hits nothing is taken to lie on an object.
ON_OBJECT = 0.1
_NUMBER = r"[-+]?\d{1,6}(?:\.\d+)?"
_LIMIT = re.compile(
    rf"(ignore|delete):(?:(height|short-side)<|(occlusion|truncation|distance)>)({_NUMBER})", re.ASCII
)
_MOVE = re.compile(rf"move:(.+)=((?:{_NUMBER}(?:%|px),){{3}}{_NUMBER}(?:%|px))", re.ASCII)
_RESIZE = re.compile(rf"resize:(.+)=({_NUMBER}),({_NUMBER}),({_NUMBER})", re.ASCII)


def past(trait: str, value: float) -> pl.Expr:
    """Whether a box is smaller, more hidden or further away than `value`."""
    return (TRAITS[trait] < value if trait in IN_PIXELS else TRAITS[trait] > value).fill_null(False)


@dataclass(frozen=True)
class Skip:
    """Ignored objects do not count, nor do predictions on them. Those on deleted ones are false positives."""

    verb: str
    trait: str
    value: float

    def __str__(self) -> str:
        sign = "<" if self.trait in IN_PIXELS else ">"
        return f"{self.verb}:{self.trait.replace(' ', '-')}{sign}{self.value:g}"


@dataclass(frozen=True)
class Move:
    """Moves the left, top, right and bottom edge of one data set's boxes, to the right or down."""

    dataset: str
    # Each is an amount and its unit: `px`, or `%` of the box's width or height.
    edges: tuple[tuple[float, str], ...]

    def __str__(self) -> str:
        return f"move:{self.dataset}={','.join(f'{amount:+zg}{unit}' for amount, unit in self.edges)}"

    def applied(self, labels: pl.DataFrame) -> pl.DataFrame:
        moved = {
            corner: pl.col(corner) + amount * (size / 100 if unit == "%" else 1)
            for corner, size, (amount, unit) in zip(CORNERS, (_WIDTH, _HEIGHT) * 2, self.edges, strict=True)
        }
        kept = (
            (pl.col("role") == REGION) | (moved["left"] >= moved["right"]) | (moved["top"] >= moved["bottom"])
        )
        return labels.with_columns(pl.when(kept).then(name).otherwise(moved[name]) for name in CORNERS)


@dataclass(frozen=True)
class Resize:
    """Adds metres to the length, width and height of one data set's 3D boxes, which stay on the ground."""

    dataset: str
    metres: tuple[float, ...]

    def __str__(self) -> str:
        return f"resize:{self.dataset}={','.join(f'{amount:+zg}' for amount in self.metres)}"

    def applied(self, labels: pl.DataFrame) -> pl.DataFrame:
        sizes = {name: pl.col(name) + amount for name, amount in zip(SOLID[3:6], self.metres, strict=True)}
        return labels.with_columns(
            pl.when(size > 0).then(size).otherwise(name) for name, size in sizes.items()
        )


def _parse(text: str) -> Skip | Move | Resize | str:
    if found := _RESIZE.fullmatch(text):
        return Resize(found[1], tuple(map(float, found.groups()[1:])))
    if found := _LIMIT.fullmatch(text.replace(" ", "")):
        return Skip(found[1], (found[2] or found[3]).replace("-", " "), float(found[4]))
    if found := _MOVE.fullmatch(text):
        edges = re.findall(rf"({_NUMBER})(%|px)", found[2])
        return Move(found[1], tuple((float(amount), unit) for amount, unit in edges))
    if text == WHOLE_OR_VISIBLE:
        return text
    examples = f"ignore:height<25, delete:occlusion>0.6, move:NAME=-5%,0%,5%,2px or {WHOLE_OR_VISIBLE}"
    raise InputError(f"{text!r} is no labelling rule", f"Write it like {examples}.")


def check_rules(datasets: Sequence[Dataset], options: Options) -> None:
    """A rule that could change nothing is a slip."""
    names = [data.name for data in datasets]
    for rule in map(_parse, options.label_rule):
        if isinstance(rule, Resize) and datasets[0].task != "detection3d":
            raise InputError(f"{rule} is for 3D boxes", "Use move: for boxes in the image.")
        if isinstance(rule, Move | Resize) and rule.dataset not in names:
            raise InputError(f"{rule} names no data set", f"The data sets are {some(names, 10)}.")
        if isinstance(rule, Skip) and rule.trait not in IN_PIXELS:
            if not any(data.boxes[rule.trait].count() for data in datasets):
                raise InputError(f"no data set records {rule.trait}", f"Drop the rule {rule}.")
            if rule.trait != "distance" and not 0 <= rule.value < 1:
                raise InputError(f"{rule} leaves out nothing", f"Give {rule.trait} as a share, such as 0.6.")


def ruled_labels(labels: pl.DataFrame, dataset: Dataset, options: Options) -> pl.DataFrame:
    """`labels` have their `class_id` and `role`. Every row stays where it is."""
    rules, counts = [_parse(text) for text in options.label_rule], pl.col("role") == COUNTED
    # An object that one rule ignores is not deleted by another.
    for rule in sorted((one for one in rules if isinstance(one, Skip)), key=lambda one: one.verb != "ignore"):
        chosen = pl.when(counts & past(rule.trait, rule.value))
        if rule.verb == "ignore":
            labels = labels.with_columns(role=chosen.then(SPARE).otherwise("role"))
        else:
            labels = labels.with_columns(class_id=chosen.then(-1).otherwise("class_id"))
    for move in rules:
        if isinstance(move, Move | Resize) and move.dataset == dataset.name:
            labels = move.applied(labels)
    return labels


def _nearest(targets: pl.DataFrame, boxes: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    frame = boxes["index"].to_numpy().astype(np.int32)
    starts = np.searchsorted(targets["index"].to_numpy(), np.arange(frame.max(initial=0) + 2))
    first, second = (one.select(CORNERS).to_numpy(order="c", writable=True) for one in (targets, boxes))
    return kernels.nearest(first, starts, second, frame)


def drawn_otherwise(labels: pl.DataFrame, boxes: pl.DataFrame, iou: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows of partly hidden objects that no prediction fits, where one is their whole or visible part.

    One of the two boxes then lies within the other, and they share two edges. Also gives that box's corners.
    """
    labels = labels.with_row_index("at").filter(pl.col("class_id") >= 0, pl.col("role") != REGION)
    boxes = boxes.filter(pl.col("class_id") >= 0, ~pl.col("weak"))
    free = boxes.filter(_nearest(labels, boxes)[1] < iou)
    in_view = (pl.col("occlusion") == 0) & (pl.col("truncation").fill_null(0) == 0)
    # An occlusion that is never set says nothing about the objects.
    hidden = ~in_view.fill_null(False) | (pl.col("occlusion").max() == 0).fill_null(True)
    missed = labels.filter(hidden & pl.Series(_nearest(boxes, labels)[1] < iou))
    found, overlap = _nearest(free, missed)
    missed, free = missed.filter(overlap >= ON_OBJECT), free[found[overlap >= ON_OBJECT]]
    own, other = (one.select(CORNERS).to_numpy() for one in (missed, free))
    size = np.tile(np.maximum(own[:, 2:] - own[:, :2], other[:, 2:] - other[:, :2]), 2)
    outward = (other - own) / size * [-1, -1, 1, 1]
    nested = (outward > -0.15).all(1) | (outward < 0.15).all(1)
    chosen = (
        nested & ((np.abs(outward) < 0.15).sum(1) >= 2) & (missed["class_id"] == free["class_id"]).to_numpy()
    )
    return missed["at"].to_numpy()[chosen], other[chosen]


def redrawn(labels: pl.DataFrame, rows: np.ndarray, corners: np.ndarray) -> pl.DataFrame:
    """With new corners in these ascending rows."""
    return labels.with_columns(
        labels[name].clone().scatter(rows, values) for name, values in zip(CORNERS, corners.T, strict=True)
    )


def ruled_tables(
    labels: pl.DataFrame, boxes: pl.DataFrame, options: Options
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The part of the rules that involves the predictions, before they are matched to `ruled_labels`."""
    rules = [_parse(text) for text in options.label_rule]
    for rule in rules:
        if isinstance(rule, Skip) and rule.verb == "ignore" and rule.trait in IN_PIXELS:
            boxes = boxes.with_columns(pl.col("excused") | past(rule.trait, rule.value))
    if WHOLE_OR_VISIBLE in rules:
        labels = redrawn(labels, *drawn_otherwise(labels, boxes, options.iou))
    return labels, boxes
