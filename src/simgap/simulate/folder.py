"""Write frames to a folder, so that a stopped run resumes and frames of two renderers never mix."""

import os
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import get_args

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from simgap.errors import InputError, some
from simgap.images.files import read_rgb
from simgap.runtime import bytes_digest, digest, file_digest, map_items
from simgap.runtime.files import as_json, changed_settings, stored_json
from simgap.runtime.output import Output
from simgap.runtime.records import BACKUP, UNVERIFIED, Digests
from simgap.simulate.exports import Boxes, Entry, Record, coco, table
from simgap.simulate.frames import BACKGROUND, Frame

MANIFEST = "simulation.json"
PARTS = ("images", "classes", "instances")
TABLES = ("labels.csv", "coco.json")


class Manifest(msgspec.Struct):
    fingerprint: str
    settings: dict[str, object]
    mask_classes: list[str]


class _Digests(msgspec.Struct):
    """Earlier versions kept these in the manifest and in each frame's file."""

    tables: tuple[str, ...] = (UNVERIFIED,)
    pictures: tuple[str, str, str] = (UNVERIFIED,) * 3


class Written(msgspec.Struct, frozen=True):
    """What a run did."""

    folder: Path
    records: list[Record]
    rendered: int  # The other frames were there already.
    seconds: float
    notes: tuple[str, ...] = ()


def fingerprint(*settings: object) -> str:
    """Changes with the settings, and with the code that turns them into pixels."""
    return digest(msgspec.to_builtins(settings, enc_hook=str), _code())


@cache
def _code() -> list[str]:
    here = Path(__file__).parent
    shared = [here.parent / "images" / name for name in ("effects.py", "light.py")]
    return [file_digest(path) for path in [*sorted(here.rglob("*.py")), here / "styles.toml", *shared]]


def write_frames(
    out: str | Path,
    entries: Sequence[Entry],
    make: Callable[[Entry], Frame],
    class_names: Sequence[str],
    settings: dict[str, object],
    boxes: Boxes = "visible",
    tables: Callable[[Sequence[Record]], dict[str, bytes]] | None = None,
    description: str = "Rendering",
) -> Written:
    """Make each frame that the folder lacks, and then the tables: by default, of boxes.

    `make` runs in threads, or on the workers of the cluster that is open.
    """
    if boxes not in get_args(Boxes):
        raise InputError(f"There are no {boxes!r} boxes", f"Choose from {some(get_args(Boxes))}.")
    started, folder = time.perf_counter(), Output(out, "simulate", partial(_unrecorded, entries))
    manifest = Manifest(fingerprint(settings), settings, [*BACKGROUND, *class_names])
    earlier = _claim(folder, manifest, entries)
    stored = {entry: _stored(folder, entry) for entry in entries}
    done = {entry: record for entry, record in stored.items() if record}
    if earlier is None or earlier.fingerprint != manifest.fingerprint:
        _check_same_frames(folder, done, make)
        folder.write({MANIFEST: as_json(manifest)})
    missing = [entry for entry in entries if entry not in done]
    for record, files in map_items(partial(_frame, make), missing, description=description, threads=True):
        folder.write(files | {record.entry.path("records"): msgspec.json.encode(record)})
        done[record.entry] = record
    records = [done[entry] for entry in entries]
    if tables is None:
        folder.write(
            dict(zip(TABLES, [table(records, boxes), coco(records, class_names, boxes)], strict=True))
        )
    else:
        folder.write(tables(records))
    return Written(folder.path, records, len(missing), time.perf_counter() - started)


def read_frame(folder: Path, record: Record) -> Frame:
    image, *masks = (folder / record.entry.path(part) for part in PARTS)
    classes, instances = (cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED) for path in masks)
    return Frame(
        read_rgb(image), np.asarray(classes, np.uint8), np.asarray(instances, np.uint16), record.labels
    )


def _unrecorded(entries: Sequence[Entry], folder: Path) -> Digests:
    if stored_json(folder / MANIFEST, Manifest) is None:
        return {}
    tables = (stored_json(folder / MANIFEST, _Digests) or _Digests()).tables
    digests = {MANIFEST: {UNVERIFIED}} | {name: set(tables) for name in TABLES}
    for entry in entries:
        pictures = (stored_json(folder / entry.path("records"), _Digests) or _Digests()).pictures
        digests[entry.path("records")] = {UNVERIFIED}
        digests |= {entry.path(part): {one} for part, one in zip(PARTS, pictures, strict=True)}
    return digests


def _claim(folder: Output, wanted: Manifest, entries: Sequence[Entry]) -> Manifest | None:
    """Check that the folder holds nothing but an unchanged run of the same thing, and return its manifest."""
    if folder.is_empty():
        return None
    if (found := stored_json(folder.path / MANIFEST, Manifest)) is None:
        raise folder.other_files()
    if changed := changed_settings(wanted.settings, found.settings):
        raise folder.refusal(f"its frames differ in {some(changed)}")
    # Unlike rglob, this passes over the staging folder of another run, which may vanish at any moment.
    paths = (
        Path(parent, name).relative_to(folder.path)
        for parent, _, names in os.walk(folder.path)
        for name in names
    )
    present = {
        path.as_posix()
        for path in paths
        if path.parts[0] != BACKUP and not any(part[0] == "." for part in path.parts)
    }
    ours = {MANIFEST, *TABLES, *(entry.path(part) for entry in entries for part in (*PARTS, "records"))}
    if others := sorted(present - ours):
        remedy = "Ask again for all the frames that it holds, or choose a new or empty folder."
        raise InputError(f"the folder holds other files ({some(others, 3)})", remedy, folder.path)
    folder.check(sorted(present))
    return found


def _stored(folder: Output, entry: Entry) -> Record | None:
    whole = all(folder.has(entry.path(part)) for part in PARTS)
    return stored_json(folder.path / entry.path("records"), Record) if whole else None


def _frame(make: Callable[[Entry], Frame], entry: Entry) -> tuple[Record, dict[str, bytes]]:
    started = time.perf_counter()
    frame = make(entry)
    pictures: list[NDArray] = [frame.image[..., ::-1], frame.classes, frame.instances]
    files = {
        entry.path(part): cv2.imencode(".png", one)[1].tobytes()
        for part, one in zip(PARTS, pictures, strict=True)
    }
    height, width = frame.instances.shape
    seconds = round(time.perf_counter() - started, 3)
    return Record(entry, width, height, seconds, frame.labels, frame.regions), files


def _check_same_frames(folder: Output, done: dict[Entry, Record], make: Callable[[Entry], Frame]) -> None:
    """The frames of another version are kept only if this one renders every one of them alike."""
    description = "Checking the frames of another version" if done else None
    for record, files in map_items(partial(_frame, make), list(done), description=description, threads=True):
        if as_json(record.labels) != as_json(done[record.entry].labels) or any(
            bytes_digest(content) != file_digest(folder.path / name) for name, content in files.items()
        ):
            raise folder.refusal("its frames differ in the version of simgap")
