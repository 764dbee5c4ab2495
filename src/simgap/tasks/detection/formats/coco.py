"""COCO labels, and COCO results with or without their own list of images."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, NAME
from simgap.data.source import Raw, Source, only
from simgap.data.splits import one_split
from simgap.errors import InputError
from simgap.io.json_lists import NULL, JsonText, column, float_columns, is_absent, values
from simgap.io.names import as_names
from simgap.io.own_columns import stack_with_own
from simgap.io.text import head, refuse
from simgap.tasks.detection.formats import coco_results, solo
from simgap.tasks.detection.formats.coco_own import added_keys, own_fields, with_fields
from simgap.tasks.detection.formats.labelstudio import is_label_studio
from simgap.tasks.detection.formats.scalabel import is_scalabel
from simgap.tasks.detection.formats.shapes import around, turned_upright

_REMEDY = "Mend that entry, or export the file as COCO JSON."
# The numbers that an annotation may lack, with the name and NumPy type of their columns.
_OPTIONAL = {"iscrowd": ("ignore", "?"), "ignore": ("difficult", "?"), "score": ("score", "f8")}
_FIRST_BYTES = 2**16
_Number = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]


# Not a tuple: the garbage collector would walk a million of those again and again while they are read.
class _Extent(msgspec.Struct, gc=False, array_like=True, forbid_unknown_fields=True):
    left: float
    top: float
    width: float
    height: float


class _Box(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: _Number | None = None
    bbox: _Extent | None = None
    # Ultralytics gives a rotated box only as its corners.
    poly: list[float] | None = None
    file_name: str | None = None
    attributes: dict[str, Any] | list | str | None = None
    iscrowd: bool | int | None = None
    ignore: bool | int | None = None
    score: float | None = None
    track_id: int | str | None = None


class _PlainBox(msgspec.Struct, gc=False, omit_defaults=True):
    """Most files hold only numbers, and as floats those become columns without a step in Python."""

    image_id: float
    category_id: float
    bbox: _Extent


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str | None = None
    width: float | None = None
    height: float | None = None
    timestamp: float | str | None = None
    attributes: Any = None


class _Category(msgspec.Struct):
    id: _Number
    name: str
    supercategory: object = None


class _Labels(msgspec.Struct):
    images: msgspec.Raw
    annotations: msgspec.Raw = NULL
    categories: list[_Category] = []


def _files(source: Source) -> list[Path]:
    key = "images|annotations|categories|licenses" if source.labels is None else "image_id|annotations"
    return [
        path
        for path in source.sample(".json")
        if not path.name.lower().endswith(solo.ENDING)
        and not is_scalabel(path)
        and not is_label_studio(path)
        and not (path.name == "notes.json" and '"images"' not in head(path))  # In Label Studio's YOLO export.
        and (source.path.is_file() or re.search(rf'"({key})"\s*:\s*[\[\d"]', head(path)))
    ]


def recognise(source: Source) -> bool:
    return bool(_files(source))


def _extents(boxes: list[_Box], first: int, path: Path) -> np.ndarray:
    extents = values(boxes, "bbox")
    for at in () if all(extents) else [at for at, extent in enumerate(extents) if extent is None]:
        if not (corners := boxes[at].poly) or len(corners) % 2:
            remedy = "Export boxes, as x, y, width and height."
            raise InputError(f"annotation {first + at} has no bbox", remedy, path)
        left, top, right, bottom = around(zip(corners[::2], corners[1::2], strict=True))
        extents[at] = _Extent(left, top, right - left, bottom - top)
    return float_columns(extents) if extents else np.empty((4, 0))


def _any_boxes(listed: JsonText, keys: list[str]) -> Iterator[pl.DataFrame]:
    first = 0
    for boxes in listed.batches(with_fields(_Box, keys)):
        left, top, width, height = _extents(boxes, first, listed.path)
        first += len(boxes)
        table = pl.DataFrame([left, top, left + width, top + height], CORNERS, orient="col").with_columns(
            *own_fields(boxes, keys),
            image_id=column(boxes, "image_id", NAME),
            category=column(boxes, "category_id", pl.Int64()),
            file_name=column(boxes, "file_name", NAME),
            ignore=np.array(values(boxes, "iscrowd"), bool),
            difficult=np.array(values(boxes, "ignore"), bool),
            score=column(boxes, "score", pl.Float64()),
            track=column(boxes, "track_id", NAME),
        )
        if not is_absent(attributes := values(boxes, "attributes")):
            # CVAT exports a rotated box as it was before it was turned.
            degrees = [one.get("rotation") if isinstance(one, dict) else None for one in attributes]
            degrees = [one if isinstance(one, int | float | str) else None for one in degrees]
            rotation = pl.Series(degrees, dtype=pl.Float64, strict=False)
            table = turned_upright(table.with_columns(rotation=rotation)).drop("rotation")
        yield table


def _plain_boxes(listed: JsonText, keys: list[str]) -> pl.DataFrame | None:
    """The table of `_any_boxes` in half the time, if every entry is a `_PlainBox` with the same fields."""
    first = bytes(listed.text[:_FIRST_BYTES])
    given = [name for name in _OPTIONAL if f'"{name}"'.encode() in first]
    lacking = [
        name for name in (*_OPTIONAL, "file_name", "attributes", "track_id", *keys) if name not in given
    ]
    kind = msgspec.defstruct("Box", [(name, float) for name in given], bases=(_PlainBox,), gc=False)
    dtypes = dict.fromkeys(CORNERS, "f8") | {"image_id": "i8", "category": "i8"}
    dtypes.update(_OPTIONAL[name] for name in given)
    stores = {name: bytearray() for name in dtypes}
    for batch in listed.float_batches(with_fields(kind, lacking, None)):
        if batch is None:
            return None
        image, category, left, top, width, height, *others = batch
        cells = (left, top, left + width, top + height, image, category, *others)
        for (name, dtype), numbers in zip(dtypes.items(), cells, strict=True):
            if dtype != "f8" and not ((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)).all():
                return None
            stores[name] += numbers.astype(dtype, copy=False).data
    table = pl.DataFrame({name: np.frombuffer(stores[name], dtype) for name, dtype in dtypes.items()})
    return table.with_columns(as_names(table["image_id"]), file_name=pl.lit(None, NAME))


def _boxes(listed: JsonText, keys: list[str]) -> pl.DataFrame:
    if (table := _plain_boxes(listed, keys)) is None:
        table = stack_with_own(_any_boxes(listed, keys))
    table = table.with_columns(file=pl.lit(str(listed.path), NAME))
    return table.drop("score") if "score" in table.columns and not table["score"].count() else table


def _frames(listed: JsonText, keys: list[str], source: Source) -> pl.DataFrame:
    times = []

    def table(images: list[_Image]) -> pl.DataFrame:
        times.extend(values(images, "timestamp"))
        return pl.DataFrame(
            {
                "image_id": column(images, "id", NAME),
                "frame": column(images, "file_name", pl.String()),
                "width": column(images, "width", pl.Float64()),
                "height": column(images, "height", pl.Float64()),
            }
        ).with_columns(own_fields(images, keys))

    frames = stack_with_own(map(table, listed.batches(with_fields(_Image, keys)))).with_columns(
        frame=pl.when(pl.col("frame") != "").then("frame").otherwise(pl.col("image_id").cast(pl.String)),
        time=None if is_absent(times) else pl.Series(times, strict=False),
        file=pl.lit(str(listed.path)),
    )
    if not source.images:
        return frames
    # Roboflow keeps each split's images beside its labels.
    near = "" if listed.path.parent == source.folder else f"{listed.path.parent.name}/"
    return frames.with_columns(
        image=pl.Series([source.image(near + name) for name in frames["frame"]], dtype=pl.String)
    )


def _tables(path: Path, source: Source) -> tuple[pl.DataFrame | None, pl.DataFrame, list[_Category]]:
    """The frames, which a list of results lacks, the boxes and the categories."""
    text, keys = JsonText.of(path, _REMEDY), added_keys(path)
    if text.is_list:
        return None, _boxes(text, keys), []
    content = text.decode(_Labels)
    labelled = content.annotations != NULL
    frames = _frames(text.under("images", content.images), keys, source).with_columns(labelled=labelled)
    annotations = text.under("annotations", content.annotations if labelled else msgspec.Raw(b"[]"))
    return frames, _boxes(annotations, keys), content.categories


def _named(boxes: pl.DataFrame, names: dict[int, str]) -> pl.DataFrame:
    if len(names) == 1:  # CARLA's tutorial leaves the id out.
        boxes = boxes.with_columns(pl.col("category").fill_null(next(iter(names))))
    refuse(boxes, pl.col("category").is_null(), "an annotation has no category_id", "Give each one.")
    numbers = boxes["category"].unique(maintain_order=True)
    spelled = pl.Series([names.get(number, str(number)) for number in numbers], dtype=NAME)
    return boxes.with_columns(
        boxes["category"].replace_strict(numbers, spelled, return_dtype=NAME).alias("class")
    )


def _classes(categories: list[_Category], boxes: pl.DataFrame) -> dict[int, str]:
    """Roboflow's category 0 is only the parent of the others."""
    classes = {category.id: category.name for category in categories}
    parents = [category.supercategory for category in categories if category.id]
    if 0 in classes and classes[0] in parents and not (boxes["category"] == 0).any():
        del classes[0]
    return classes


def read(source: Source) -> Raw:
    paths, notes = one_split([source.path] if source.path.is_file() else _files(source), source)
    path = only(paths, "COCO file", source)
    frames, boxes, categories = _tables(path, source)
    if frames is None:
        if source.labels is None:
            raise InputError("this is a list of COCO results, not labels", "Pass it as predictions.", path)
        found = coco_results.interpret(boxes, source.labels, path)
        return replace(found, boxes=_named(found.boxes, found.numbered_classes))
    twice = ~pl.col("image_id").is_first_distinct()
    refuse(frames, twice, "the image id {image_id} is used twice", "Renumber the images.")
    classes = _classes(categories, boxes)
    boxes = coco_results.on_frames(boxes, frames.select("image_id", "frame"))
    refuse(
        boxes,
        pl.col("frame").is_null(),
        "an annotation is for the unlisted image {image_id}",
        "Add it to images.",
    )
    if classes:
        unnamed = ~pl.col("category").is_in(list(classes)) & (pl.col("right") > pl.col("left"))
        remedy = "Add it to categories. If the annotations count from another number, renumber them."
        refuse(boxes, unnamed, "the category {category} has no name", remedy)
    elif source.labels is not None:
        classes = source.labels.numbered_classes
    if not classes and len(boxes):
        notes.append(f"{path.name} has no list of class names, so its classes are numbers. Add categories.")
    return Raw(frames, _named(boxes, classes), [path], classes, notes, named_by_file=True)
