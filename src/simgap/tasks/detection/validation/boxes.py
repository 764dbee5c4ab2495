"""What is checked and tidied in any table of boxes: placeholders, boxes past the image, and repeats."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from simgap.bars import progress
from simgap.core.dataset import CORNERS, Dataset
from simgap.core.reading import Place
from simgap.errors import InputError, some
from simgap.images.files import BadImage, read_size
from simgap.tasks.detection.validation import layouts

_LEFT, _TOP, _RIGHT, _BOTTOM = map(pl.col, CORNERS)
# Training code that cannot take an empty frame is also given the first pixel as a box.
_FIRST_PIXEL = (_LEFT == 0) & (_TOP == 0) & (_RIGHT == 1) & (_BOTTOM == 1) & (_RIGHT.max() > 2)
PLACEHOLDER = (_LEFT == _RIGHT) | (_TOP == _BOTTOM) | _FIRST_PIXEL
_SIZED = ((pl.col("width") > 0) & (pl.col("height") > 0)).fill_null(False)
_MIN_BOXES = 10
_IMAGES_MEASURED = 20
_BLOCK = 2**13


def on_frames(boxes: pl.DataFrame, frames: pl.DataFrame) -> str:
    return f"(on {some(frames['frame'].gather(boxes['index'].unique(maintain_order=True).head(4)), 3)})"


def without_placeholders(
    boxes: pl.DataFrame, frames: pl.DataFrame, what: str
) -> tuple[pl.DataFrame, list[str]]:
    empty = boxes.select(PLACEHOLDER).to_series()
    if not empty.any():
        return boxes, []
    note = f"{empty.sum():,} {what} have no area and were left out {on_frames(boxes.filter(empty), frames)}."
    return boxes.filter(~empty), [note]


def refuse_only_placeholders(boxes: pl.DataFrame, what: str, path: Place) -> None:
    if len(boxes) and boxes.select(PLACEHOLDER.all()).item():
        raise InputError(
            f"the 2D boxes of all {len(boxes):,} {what} are zero or have no area",
            "Export the 2D boxes too. To score the 3D boxes, add --task detection3d.",
            path,
        )


def _possible_repeats(boxes: pl.DataFrame) -> np.ndarray:
    """The rows that share one number with another, which is far quicker to see than equal rows.

    Boxes come by frame, so blocks of whole frames can be sorted apart, within the processor's cache.
    """
    index, left, top, right, bottom = (boxes[name].to_numpy() for name in ("index", *CORNERS))
    found = [np.empty(0, int)]
    for start, end in pairwise([*index.searchsorted(index[::_BLOCK]), len(index)]):
        rows = slice(start, end)
        numbers = (
            index[rows] * np.pi + left[rows] + top[rows] * np.e + right[rows] / np.pi + bottom[rows] / np.e
        )
        ordered = np.sort(numbers)
        if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
            found.append(start + np.flatnonzero(np.isin(numbers, twice)))
    return np.concatenate(found)


def repeats(boxes: pl.DataFrame, frames: pl.DataFrame, what: str, path: Place) -> list[str]:
    """A note on a few boxes that stand twice. Many mean that an export was appended to an earlier one."""
    suspects = boxes[_possible_repeats(boxes)]
    key = pl.struct("index", "class", *CORNERS, *({"score"} & set(boxes.columns)))
    again = suspects.filter(~key.is_first_distinct())
    if len(again) >= max(_MIN_BOXES, len(boxes) / 3):
        remedy = "Export them again into an empty folder, or remove the repeats."
        raise InputError(f"{len(again):,} of the {len(boxes):,} {what} repeat another", remedy, path)
    return [f"{len(again):,} {what} repeat another {on_frames(again, frames)}."] if len(again) else []


def with_sizes(dataset: Dataset) -> Dataset:
    """With the image size of each labelled frame, from the image's header where the labels give none."""
    frames, notes = dataset.frames, dataset.notes
    shown = frames.filter("labelled", pl.col("image").is_not_null())
    if shown.is_empty():
        return dataset
    sized, unsized = shown.filter(_SIZED), shown.filter(~_SIZED)
    tried = sized.gather_every(len(sized) // _IMAGES_MEASURED + 1)
    both = _measured(tried).join(tried, on="index", suffix="_stated", maintain_order="left")
    odd = both.filter(
        (pl.col("width") != pl.col("width_stated")) | (pl.col("height") != pl.col("height_stated"))
    )
    if len(odd):
        example = "{image} is {width}×{height}, not {width_stated}×{height_stated}".format_map(
            odd.row(0, named=True)
        )
        notes += (f"{len(odd)} of {len(both)} images checked differ from the size in the labels: {example}.",)
        # The stated size is the wrong one if the labels fit the images better.
        measured = frames.update(_measured(sized), on="index")
        if len(_overshoot(dataset.boxes, measured)) < len(_overshoot(dataset.boxes, frames)):
            frames = measured
    return replace(dataset, frames=frames.update(_measured(unsized), on="index"), notes=notes)


def _measured(frames: pl.DataFrame) -> pl.DataFrame:
    sizes = []
    for index, image in progress(frames.select("index", "image").rows(), "Measuring images"):
        with suppress(BadImage):  # Whatever needs its pixels reports it.
            sizes.append((index, *read_size(image)))
    return pl.DataFrame(sizes, frames.select("index", "width", "height").schema, orient="row")


def _sizes_of(boxes: pl.DataFrame, frames: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Null on unlabelled frames, whose predictions stay as they are until there are labels to check them."""
    width, height = frames.select(pl.when("labelled", _SIZED).then(pl.col("width", "height")))
    return width.gather(boxes["index"]), height.gather(boxes["index"])


def _overshoot(boxes: pl.DataFrame, frames: pl.DataFrame) -> pl.Series:
    """The rows that reach past their image."""

    def past(width: int | pl.Series, height: int | pl.Series) -> pl.Expr:
        return (_LEFT < 0) | (_TOP < 0) | (_RIGHT > width) | (_BOTTOM > height)

    # Most boxes lie within the smallest image, which is far quicker to see.
    smallest = frames.select("width", "height").filter(_SIZED).min().row(0)
    if None in smallest:
        return pl.Series(dtype=pl.UInt32)
    rows = boxes.select(past(*smallest)).to_series().arg_true()
    width, height = _sizes_of(suspects := boxes.select("index", *CORNERS)[rows], frames)
    return rows.filter(suspects.select(past(width, height) & width.is_not_null()).to_series())


def _outside(boxes: pl.DataFrame, frames: pl.DataFrame) -> pl.Series:
    width, height = _sizes_of(boxes, frames)
    beyond = ((_LEFT >= width) | (_TOP >= height) | (_RIGHT <= 0) | (_BOTTOM <= 0)) & width.is_not_null()
    return boxes.select(beyond).to_series()


def refuse_misfits(labels: pl.DataFrame, frames: pl.DataFrame, path: Place) -> None:
    """Clipping must not hide labels that were misread, or an image size that is wrong."""
    past = ~labels["ignore"].gather(_overshoot(labels, frames))
    if past.sum() <= len(labels) / 10:
        return
    corners, (width, height) = labels.select(CORNERS).to_numpy(), _sizes_of(labels, frames)
    outside = _outside(labels, frames) & ~labels["ignore"]
    # A camera's boxes leave the image on every side.
    one_sided = corners.min() >= -1 and outside.sum() >= max(_MIN_BOXES, len(labels) / 10)
    if one_sided or outside.all():
        at = outside.arg_true()[0]
        raise InputError(
            f"another image size: {outside.sum():,} of the {len(labels):,} labels lie outside their image, "
            f"which is {width[at]}×{height[at]}, while they reach to "
            f"{corners[:, 2].max():.0f}×{corners[:, 3].max():.0f}",
            "State the size of the images that were labelled, or scale the boxes to these images.",
            path,
        )
    fit = labels.select(((_RIGHT - _LEFT <= width + 1) & (_BOTTOM - _TOP <= height + 1)).all()).item()
    inner = len(np.unique(corners[(corners[:, :2] > 0).all(1)], axis=0))
    if inner >= _MIN_BOXES and fit and corners.min() >= -1 and layouts.could_be_corners(corners):
        raise InputError(
            f"corners read as sizes: {past.sum():,} of the {len(labels):,} labels reach past their image, "
            "and none would if their width and height were their right and bottom",
            "Write width = right - left and height = bottom - top.",
            path,
        )


def clipped(boxes: pl.DataFrame, frames: pl.DataFrame, what: str) -> tuple[pl.DataFrame, list[str]]:
    """The boxes cut to their images, with notes.

    One that is wholly outside keeps its corners. A label then becomes an ignore region, so that a prediction
    of it is passed over, while any other prediction out there stays a false positive.
    """
    if (rows := _overshoot(boxes, frames)).is_empty():
        return boxes, []
    past, notes = boxes.select("index", *CORNERS)[rows], []
    (width, height), outside = _sizes_of(past, frames), _outside(past, frames)
    limits = zip(CORNERS, (width, height, width, height), strict=True)
    inside = past.select(
        pl.when(~outside).then(pl.col(name).clip(0, limit)).otherwise(name) for name, limit in limits
    )
    boxes = boxes.with_columns(
        boxes[one.name].clone().scatter(rows, one) for one in inside if not one.equals(past[one.name])
    )
    # Models overshoot by a fraction of a pixel all the time, which is not worth a note.
    cut = past.filter(pl.any_horizontal((pl.col(name) - inside[name]).abs() > 2 for name in CORNERS))
    if len(cut):
        notes.append(
            f"{len(cut):,} {what} reach past their image and were clipped to it {on_frames(cut, frames)}."
        )
    if outside.any():
        if labels := "ignore" in boxes.columns:
            boxes = boxes.with_columns(boxes["ignore"].clone().scatter(rows.filter(outside), True))
        notes.append(
            f"{outside.sum():,} {what} lie outside their image{' and do not count' if labels else ''} "
            f"{on_frames(past.filter(outside), frames)}."
        )
    return boxes, notes
