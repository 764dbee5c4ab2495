"""YOLO text files, in Ultralytics' and Darknet's layouts, as labels or as saved predictions."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path

import polars as pl

from simgap.bars import progress
from simgap.data.formats.images import holds_no_labels, label_files
from simgap.data.source import Raw, Source, split_name, walk
from simgap.data.splits import choose_splits, one_split
from simgap.errors import InputError, some
from simgap.images.files import SUFFIXES, read_size
from simgap.io.text import first_fields, read_text, refuse
from simgap.tasks.detection.formats import voc
from simgap.tasks.detection.formats.yolo_description import (
    YAML,
    class_names,
    describe,
    keypoint_values,
    label_file,
    label_place,
    locate,
    nearby_files,
    own_description,
    splits_in,
)
from simgap.tasks.detection.formats.yolo_results import predicted_frames
from simgap.tasks.detection.formats.yolo_rows import is_row, read_boxes

_NOT_LABELS = ("readme", "licen", "classes")
_FRAMES = {"file": pl.String, "frame": pl.String, "image": pl.String}
_NAME_THEM = "Put a classes.txt in the folder, with one name a line from class 0 on."


def _may_hold_boxes(path: Path) -> bool:
    """Names, lists and notices lie among the labels, but an image may be called `license_plate_1` too."""
    stem = path.stem.lower()
    if stem.startswith(_NOT_LABELS) or stem == "labels" or split_name(stem):
        return any(map(is_row, first_fields([path])))
    # KITTI's devkit leaves its curves beside the results, as rows of numbers that pass for polygons.
    return not (voc.RESULTS.match(stem) or re.match(r"stats_\w+_(detection|orientation)", stem))


def _files(source: Source) -> list[Path]:
    folders = defaultdict(list)
    for path in source.files(".txt"):
        if _may_hold_boxes(path):
            folders[path.parent].append(path)
    found = []
    for folder, paths in folders.items():
        rows = list(islice(first_fields(paths), 5))
        if any(map(is_row, rows)) or (not rows and "labels" in folder.parts[-2:]):
            found += paths
    return found


def recognise(source: Source) -> bool:
    if source.path.is_file():
        return bool(source.files(*YAML) or _files(source))
    if source.labels is not None:  # A folder of predictions in which nothing was found is empty.
        return not any(walk(source.path)) or bool(_files(source))
    # A data.yaml may lie apart from its data.
    apart = (source.path / "data.yaml").is_file() and not source.files(*SUFFIXES) and holds_no_labels(source)
    return apart or bool(_files(source))


def _in_folder(source: Source, folder: Path) -> pl.DataFrame:
    """Every image below a split's folder is a frame, with or without a label file."""
    part = replace(source, path=label_place(folder), image_folder=source.image_folder or folder)
    frames = label_files(part, _files(part)).select(*_FRAMES)
    used = set(frames["image"])
    rest = [image for image in part.images if image.is_relative_to(folder) and str(image) not in used]
    rows = [(None, str(label_place(image.parent) / image.name), str(image)) for image in rest]
    return pl.concat([frames, pl.DataFrame(rows, _FRAMES, orient="row")])


def _in_list(source: Source, listing: Path, homes: list[Path]) -> pl.DataFrame:
    """The images that a text file lists, in its order."""
    rows = []
    for line, text in enumerate(read_text(listing).splitlines(), 1):
        if not (name := text.strip().replace("\\", "/")):
            continue
        place = locate(name, [listing.parent, *homes])
        beside = place and not source.image_folder and place.is_file()
        if not (image := str(place) if beside else source.image(str(place or name))):
            remedy = "Put the images where it says, or name their folder with --images."
            raise InputError(f"the image {name[:200]} was not found", remedy, listing, line)
        file = label_file(place or Path(image))
        rows.append((str(file) if file.is_file() else None, str(file.with_suffix(".png")), image))
    return pl.DataFrame(rows, _FRAMES, orient="row")


def _described(
    source: Source, path: Path, splits: dict[str, list[str]]
) -> tuple[pl.DataFrame, list[Path], list[str]]:
    """The frames of a `data.yaml`'s split, the lists that name them, and notes."""
    homes = [path.parent / describe(path).path.replace("\\", "/"), path.parent]
    places = {split: [locate(name, homes) for name in names] for split, names in splits.items()}
    # Roboflow names three splits, however many it exports. A missing one must not let in the training frames.
    present = [split for split in splits if any(places[split])]
    alone = len(present) == 1 and split_name(present[0]) != "train"
    chosen, notes = choose_splits(present if alone or source.variation == "all" else splits, source)
    tables, lists = [], []
    for split in chosen:
        for name, place in zip(splits[split], places[split], strict=True):
            if place is None:
                others = f", or choose {some(present)} with --split" if set(present) - {split} else ""
                raise InputError(
                    f"its {split} split, {name[:200]}, does not exist", f"Mend the path{others}.", path
                )
            if place.suffix.lower() == ".txt":
                lists.append(place)
            tables.append(_in_list(source, place, homes) if place in lists else _in_folder(source, place))
    frames = pl.concat(tables).unique("frame", keep="first", maintain_order=True)
    if not frames["file"].count():
        remedy = "Keep the labels under the images' path, with labels in place of images."
        raise InputError(f"no image of its {' or '.join(chosen)} split has a label file", remedy, path)
    return frames, lists, notes


def _undescribed(source: Source) -> tuple[pl.DataFrame, list[str]]:
    every = _files(source) or (source.files(".txt") if source.path.is_file() else [])
    paths, notes = one_split(every, source)
    frames = label_files(source, paths).select(*_FRAMES)
    if not notes and source.files(*SUFFIXES) and (apart := len(source.images) - len(frames)) > 0:
        notes.append(
            f"{apart:,} images lie in folders without label files, and were left out. "
            "If they have no objects, name their folder in a data.yaml."
        )
    return frames, notes


def _with_sizes(frames: pl.DataFrame) -> pl.DataFrame:
    sizes = []
    rows = frames.select("file", "image", "width", "height", "known").rows()
    for file, image, width, height, known in progress(rows, "Measuring images"):
        if known and not (image or (width and height)):
            raise InputError(
                "its image was not found, and YOLO boxes are shares of its size",
                "Put the images beside the labels, or name their folder with --images.",
                file,
            )
        # Predictions for unknown frames are counted and dropped later, so any size serves for them.
        sizes.append((width, height) if width and height else read_size(image) if known else (1, 1))
    return frames.with_columns(
        pl.DataFrame(sizes, schema={"width": pl.Int32, "height": pl.Int32}, orient="row")
    )


def _in_pixels(boxes: pl.DataFrame, frames: pl.DataFrame, names: dict[int, str]) -> pl.DataFrame:
    placed = frames.select("file", pl.col("^(sequence|frame)$"), "width", "height")
    number = pl.col("number")
    return (
        boxes.join(placed, on="file", maintain_order="left")
        .with_columns(
            pl.col("left", "right") * pl.col("width"),
            pl.col("top", "bottom") * pl.col("height"),
            number.replace_strict(names, default=number, return_dtype=pl.String).alias("class"),
        )
        .drop("width", "height")
    )


def _check_names(boxes: pl.DataFrame, names: dict[int, str], files: list[Path], source: Source) -> list[str]:
    """Refuse a class that the list of names lacks. Where there is no list, return a note."""
    if not names:
        note = f"{source.path.name} has no list of class names, so its classes are numbers. {_NAME_THEM}"
        return [note] if len(boxes) else []
    problem, remedy = "class {number} has no name", f"Add it to {some(path.name for path in files)}."
    if not files:
        problem += f" in the labels ({some(sorted(names))}), and the predictions have no list of class names"
        remedy = _NAME_THEM
    refuse(boxes, ~pl.col("number").is_in(list(names)), problem, remedy)
    return []


def _predictions(source: Source) -> Raw:
    assert source.labels is not None
    paths, described = _files(source), nearby_files(source)
    names, name_files = class_names(described)
    names = names or source.labels.numbered_classes
    frames = _with_sizes(predicted_frames(paths, source.labels))
    keypoints = keypoint_values([*described, *source.labels.files])
    boxes = read_boxes(paths, keypoints, predicted=True)
    notes = _check_names(boxes, names, name_files, source)
    return Raw(pl.DataFrame(), _in_pixels(boxes, frames, names), paths + name_files, names, notes)


def read(source: Source) -> Raw:
    if source.labels is not None:
        return _predictions(source)
    description, lists = own_description(source), list[Path]()
    nested = description and description.parent != source.folder
    if description and nested and not all(one.is_relative_to(description.parent) for one in _files(source)):
        problem = f"there are labels outside the folder of {description.relative_to(source.folder)}"
        raise InputError(problem, "Name that file, or the folder to read.", source.path)
    described = [description, *nearby_files(source)] if description else nearby_files(source)
    names, name_files = class_names(described)
    if description and (splits := splits_in(description)):
        frames, lists, notes = _described(source, description, splits)
    else:
        frames, notes = _undescribed(replace(source, path=source.folder) if description else source)
    frames = _with_sizes(frames.with_columns(width=None, height=None, known=True, labelled=True))
    paths = [Path(file) for file in frames["file"].drop_nulls()]
    boxes = read_boxes(paths, keypoint_values(described), predicted=False)
    notes += _check_names(boxes, names, name_files, source)
    if bare := len(frames) - len(paths):
        notes.append(f"{bare:,} images have no label file, which in YOLO means no objects.")
    files = list(dict.fromkeys([*paths, *lists, *filter(None, [description]), *name_files]))
    return Raw(frames, _in_pixels(boxes, frames, names), files, names, notes, named_by_file=True)
