"""What looks wrong in one data set."""

from collections.abc import Iterator

import polars as pl

from simgap.data.dataset import CORNERS, Dataset
from simgap.errors import some
from simgap.images.files import BadImage, read_rgb
from simgap.run import progress

# Decoding is slow, so of more images than this an even sample is checked.
MOST_IMAGES = 1000


def _box_faults(boxes: pl.DataFrame, frames: pl.DataFrame, what: str) -> Iterator[str]:
    boxes = boxes.select(
        "index", "frame", "class", *CORNERS, *frames.select("width", "height")[boxes["index"]]
    )
    left, top, right, bottom = map(pl.col, CORNERS)
    outside = (left >= pl.col("width")) | (top >= pl.col("height")) | (right <= 0) | (bottom <= 0)
    for wrong, fault in (
        ((left == right) | (top == bottom), "have no area"),
        (outside, "lie outside their image"),
        (~pl.struct("index", "class", *CORNERS).is_first_distinct(), "repeat another"),
    ):
        if len(found := boxes.filter(wrong)):
            yield f"{len(found):,} {what} {fault}, on {some(found['frame'].unique(maintain_order=True), 3)}."
    if len(boxes) and boxes.select(pl.max_horizontal(CORNERS).max()).item() <= 1.5:
        yield f"All {what} lie within one pixel: they look like shares of the image, not pixels."


def faults(dataset: Dataset) -> Iterator[str]:
    yield from dataset.notes
    frames, shown = dataset.frames, dataset.frames.drop_nulls("image")
    if 0 < len(shown) < len(frames):
        bare = frames.filter(pl.col("image").is_null())["frame"]
        yield f"{len(bare):,} frames have no image: {some(bare, 3)}."
    sample = shown.gather_every(-(-len(shown) // MOST_IMAGES) or 1)
    sizes, bad, resized = [], [], []
    rows = sample.select("index", "image", "width", "height").iter_rows()
    for index, image, *stated in progress(rows, "Checking images", total=len(sample)):
        try:
            height, width = read_rgb(image).shape[:2]
        except BadImage:
            bad.append(image)
            continue
        sizes.append((index, width, height))
        if all(stated) and stated != [width, height]:
            resized.append(f"{image} is {width}×{height}, not {stated[0]}×{stated[1]}")
    if bad:
        yield f"{len(bad):,} of {len(sample):,} images checked cannot be read: {some(bad, 3)}."
    if resized:
        yield f"{len(resized):,} images differ from the size in the labels: {resized[0]}."
    measured = pl.DataFrame(sizes, schema=frames.select("index", "width", "height").schema, orient="row")
    frames = frames.update(measured, on="index")
    yield from _box_faults(dataset.boxes, frames, "labels")
    for model in dataset.models if dataset.task == "detection" else ():
        boxes = dataset.predictions.filter(model=model)
        yield from _box_faults(boxes, frames, f"predictions of {model}")
        if len(boxes) > 1 and boxes["score"].n_unique() == 1:
            yield f"All predictions of {model} have the same score, so AP depends on the order of the frames."
