"""Labels as the plain table and as COCO."""

import csv
import io
from collections.abc import Sequence
from typing import Literal
from urllib.parse import quote

import msgspec

from simgap.simulate.frames import Label

Boxes = Literal["visible", "whole"]
FRAME_COLUMNS = ("sequence", "scene", "frame", "image", "width", "height", "seconds")
ATTRIBUTES = ("track", "occlusion", "truncation", "distance", "instance", "speed", "variant")
COLUMNS = (*FRAME_COLUMNS, "class", "left", "top", "right", "bottom", *ATTRIBUTES)


class Entry(msgspec.Struct, frozen=True):
    """A frame's name."""

    sequence: str
    scene: str
    frame: str

    def path(self, part: str) -> str:
        frame = self.frame.zfill(6) if self.frame.isdigit() else self.frame
        names = [quote(name, safe="") for name in (self.sequence, frame) if name]
        return "/".join([part, *names]) + (".json" if part == "records" else ".png")


class Record(msgspec.Struct, frozen=True):
    entry: Entry
    width: int
    height: int
    seconds: float  # Spent on this frame by one thread.
    labels: list[Label]


def _box(label: Label, boxes: Boxes) -> tuple[float, float, float, float]:
    return label.box if boxes == "visible" else label.whole_box


def table(records: Sequence[Record], boxes: Boxes) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for record in records:
        entry = record.entry
        frame = [
            entry.sequence,
            entry.scene,
            entry.frame,
            entry.path("images"),
            record.width,
            record.height,
            record.seconds,
        ]
        for one in record.labels:
            attributes = [getattr(one, name) for name in ATTRIBUTES]
            writer.writerow([*frame, one.kind, *_box(one, boxes), *attributes])
        if not record.labels:
            writer.writerow(frame + [""] * (len(COLUMNS) - len(frame)))
    return text.getvalue().encode()


def coco(records: Sequence[Record], kinds: Sequence[str], boxes: Boxes) -> bytes:
    images = [
        {
            "id": number,
            "file_name": record.entry.path("images"),
            "width": record.width,
            "height": record.height,
        }
        for number, record in enumerate(records, 1)
    ]
    labels = [
        (number, one, _box(one, boxes)) for number, record in enumerate(records, 1) for one in record.labels
    ]
    annotations = [
        {
            "id": number,
            "image_id": image,
            "category_id": kinds.index(one.kind) + 1,
            "bbox": [left, top, round(right - left, 2), round(bottom - top, 2)],
            "area": one.pixels,
            "iscrowd": 0,
            "attributes": {"track": one.track, "occlusion": one.occlusion, "truncation": one.truncation},
        }
        for number, (image, one, (left, top, right, bottom)) in enumerate(labels, 1)
    ]
    categories = [{"id": number, "name": kind} for number, kind in enumerate(kinds, 1)]
    return msgspec.json.encode(
        {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    )
