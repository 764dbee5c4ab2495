"""Pascal VOC: one XML file a frame, and the devkit's results, one text file a class."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import polars as pl

from simgap.bars import progress
from simgap.core.dataset import CORNERS, GRADES
from simgap.data.formats.images import label_files
from simgap.data.source import Raw, Source
from simgap.data.splits import listed_split, one_split
from simgap.errors import InputError
from simgap.io.documents import read_xml, xml_root
from simgap.io.own_columns import own_table
from simgap.io.text import name_fields, read_rows, refuse, to_numbers
from simgap.tasks.detection.formats.records import text_rows
from simgap.tasks.detection.formats.shapes import turned_upright

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_TAGS = {"class": "name", "difficult": "difficult", "truncation": "truncated", "occlusion": "occluded"}
_COLUMNS = ("file", *CORNERS, *_TAGS, "rotation")
_NOT_OWN = frozenset((*_TAGS.values(), "rotation", "track_id", "keyframe"))
_NONE = Element("none")
RESULTS = re.compile(r"(?:comp\d+_(?:.*_)?)?det_(?:train|trainval|val|test)_(.+)")


def _result_files(source: Source) -> dict[Path, str]:
    paths = [] if source.labels is None else source.files(".txt")
    return {path: found[1] for path in paths if (found := RESULTS.fullmatch(path.stem))}


def recognise(source: Source) -> bool:
    return bool(_result_files(source)) or any(
        xml_root(path) == "annotation" for path in source.files(".xml")[:20]
    )


def flag(name: str) -> pl.Expr:
    return pl.col(name).str.to_lowercase().is_in(["1", "true"])


def flag_as_share(name: str) -> pl.Expr:
    return flag(name).cast(pl.Int8).replace_strict(GRADES, default=None)


def _results(classes: dict[Path, str], source: Source) -> Raw:
    if len(set(classes.values())) < len(classes):
        raise InputError("this holds several results for one class", "Keep those of one run.", source.path)
    rows = read_rows(list(classes))
    remedy = "Write the image's name, the score, left, top, right and bottom."
    refuse(rows, pl.col("count") != 6, "the row has {count} columns", remedy)
    named = pl.col("file").replace({str(path): name for path, name in classes.items()}).alias("class")
    return Raw(
        pl.DataFrame(), name_fields(rows, ("frame", "score", *CORNERS)).with_columns(named), list(classes)
    )


def _child(parent: Element, tag: str) -> Element:
    """Searching by a path such as `size/width` takes ten times as long."""
    return _NONE if (found := parent.find(tag)) is None else found


def _row(found: Element) -> tuple[list[str | None], dict[str, str | None]]:
    """An object's cells, and its own attributes."""
    own = {
        one.tag: one.text
        for one in found
        if one.tag not in _NOT_OWN and not len(one) and one.text != "Unspecified"
    }
    # CVAT exports these, and among them the rotation.
    own |= {
        one.findtext("name", ""): one.findtext("value")
        for one in _child(found, "attributes").findall("attribute")
    }
    edges = map(_child(found, "bndbox").findtext, _EDGES)
    return [*edges, *map(found.findtext, _TAGS.values()), own.get("rotation")], own


def read(source: Source) -> Raw:
    if classes := _result_files(source):
        return _results(classes, source)
    paths, split_notes = one_split(source.files(".xml"), source)
    stems, lists, list_notes = listed_split(source)
    paths = [path for path in paths if stems is None or path.stem in stems]
    sizes: list[tuple[str | None, ...]] = []
    named: dict[Path, str] = {}
    own: list[dict[str, str | None] | None] = []

    def rows() -> Iterator[tuple[str | None, ...]]:
        for path in progress(paths, "Reading VOC files"):
            if (root := read_xml(path)).tag != "annotation":
                continue
            sizes.append((file := str(path), *map(_child(root, "size").findtext, ("width", "height"))))
            named[path] = (root.findtext("filename") or "").strip()
            # Only direct children: a person's `part` elements have boxes too.
            for cells, attributes in map(_row, root.findall("object")):
                own.append(attributes or None)
                yield file, *cells

    boxes = text_rows(rows(), _COLUMNS)
    measured = to_numbers(text_rows(sizes, ("file", "width", "height")), ["width", "height"])
    frames = label_files(source, list(named), named, stems)
    frames = frames.join(measured, on="file", how="left", maintain_order="left")
    boxes = turned_upright(boxes).with_columns(
        *own_table(own, _NOT_OWN),
        flag("difficult"),
        flag_as_share("truncation"),
        flag_as_share("occlusion"),
    )
    boxes = boxes.join(frames.select("file", "frame"), on="file", maintain_order="left")
    return Raw(frames, boxes, [*named, *lists], notes=split_notes + list_notes, named_by_file=True)
