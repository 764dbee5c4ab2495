"""One file per format. Each has `recognise(source)` and `read(source)`."""

from typing import Protocol

from simgap.data.formats import coco, cvat, donkey, images, kitti, table, udacity, vkitti, voc, yolo
from simgap.data.source import Raw, Source
from simgap.errors import InputError


class Format(Protocol):
    def recognise(self, source: Source) -> bool: ...
    def read(self, source: Source) -> Raw: ...


FORMATS: dict[str, Format] = {
    "table": table,
    "kitti": kitti,
    "vkitti": vkitti,
    "coco": coco,
    "cvat": cvat,
    "voc": voc,
    "yolo": yolo,
    "donkey": donkey,
    "udacity": udacity,
    "images": images,
}


def choose(source: Source, named: str | None) -> str:
    known = ", ".join(FORMATS)
    if named:
        if named.lower() not in FORMATS:
            raise InputError(f"{named!r} is not a format", f"Choose one of {known}.")
        return named.lower()
    if table.is_labels_folder(source):
        return "table"
    found = [name for name, format in FORMATS.items() if format.recognise(source)]
    if "udacity" in found and "table" in found:  # Any lone CSV file passes for a table.
        found.remove("table")
    if len(found) > 1:
        problem = f"this holds labels in several formats ({', '.join(found)})"
        raise InputError(problem, "Choose one with --format, or name its file.", source.path)
    if not found:
        raise InputError("no known format was found", f"Name it with --format: {known}.", source.path)
    return found[0]
