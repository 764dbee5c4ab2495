"""A plan's frames go to CVAT and come back. A frame that nobody has labelled never passes for empty."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import polars as pl

from simgap.core.dataset import Dataset
from simgap.core.ids import frame_names
from simgap.errors import InputError
from simgap.io.documents import read_xml
from simgap.runtime.output import Stage

IMAGE_FOLDER = "cvat/images"
_ARCHIVE = "cvat.zip"
# The tag by which a frame without objects differs from one that nobody has looked at.
_EMPTY = "empty"
# Labelling tools export every image in these formats, whether or not anyone has looked at it.
_LIST_EVERY_IMAGE = ("cvat", "coco", "voc", "yolo")
# A frame without boxes is in doubt where the model is this sure of an object.
SURE = 0.8


def _cvat_file(sizes: Mapping[str, tuple[int, int]], classes: Sequence[str]) -> bytes:
    """CVAT for images 1.1, with class names but no boxes, since the model's would sway the labeller."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    task = SubElement(SubElement(root, "meta"), "task")
    for tag, text in (("id", "1"), ("size", str(len(sizes))), ("mode", "annotation")):
        SubElement(task, tag).text = text
    labels = SubElement(task, "labels")
    for name in dict.fromkeys([*classes, "ignore", _EMPTY]):
        SubElement(SubElement(labels, "label"), "name").text = name
    for at, (name, (width, height)) in enumerate(sizes.items()):
        SubElement(root, "image", id=str(at), name=name, width=str(width), height=str(height))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def write_job(stage: Stage, sizes: Mapping[str, tuple[int, int]], classes: Sequence[str]) -> None:
    annotations = stage("cvat/annotations.xml")
    annotations.write_bytes(_cvat_file(sizes, classes))
    with zipfile.ZipFile(stage(_ARCHIVE), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(annotations, "annotations.xml")
        for name in sizes:
            archive.write(stage(f"{IMAGE_FOLDER}/{name}"), f"images/{name}")


def instructions(folder: Path) -> list[str]:
    if not (archive := folder / _ARCHIVE).exists():
        return []
    return [
        f"In CVAT, make a project and import {archive} as a dataset in the format CVAT 1.1. "
        f"Box every object, give frames without any the tag {_EMPTY}, and export as CVAT for images 1.1."
    ]


def _tagged_empty(labels: Dataset) -> list[str]:
    if labels.format != "cvat":
        return []
    images = read_xml(labels.files[0]).iterfind(f"image/tag[@label='{_EMPTY}']/..")
    return [Path(image.get("name", "")).stem for image in images]


def with_progress(labels: Dataset) -> Dataset:
    """Its frames gain `_unsure`: they have no box, and nothing shows that anyone has looked at them."""
    tagged = pl.col("frame").is_in(_tagged_empty(labels))
    bare = ~pl.col("index").is_in(labels.boxes["index"].implode()) & (labels.format in _LIST_EVERY_IMAGE)
    return replace(labels, frames=labels.frames.with_columns(_unsure=bare & ~tagged, _tagged=tagged))


def check_finished(labels: Dataset, places: pl.DataFrame, real: Dataset, model: str) -> list[str]:
    frames = labels.frames[places["own"]].with_columns(places["row"]).sort("row")
    unsure = frames.filter("_unsure")
    if unsure.is_empty():
        return []
    sure = real.predictions.filter(pl.col("model") == model, pl.col("score") >= SURE)
    if frames["_tagged"].any():
        why = f"though other frames have the tag {_EMPTY}"
    elif frames["_unsure"][-2:].all():
        why = "among them the last ones"
    elif unsure["row"].is_in(sure["index"].implode()).any():
        why = "though the model is sure of objects in some"
    else:
        return [f"{len(unsure):,} frames in {labels.name} have no boxes, and count as having no objects."]
    raise InputError(
        f"{len(unsure):,} frames have no boxes and may not have been labelled yet, {why}: "
        f"{frame_names(unsure)}",
        f"Label them, or tag them {_EMPTY} in CVAT. If they are all truly empty, add --finished.",
        labels.path,
    )
