"""Write frames to a folder, so that a stopped run resumes and no file of the user's is ever replaced."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import get_args
from uuid import uuid4

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from simgap.errors import InputError, some
from simgap.images.files import read_rgb
from simgap.run import digest, file_digest, progress
from simgap.simulate.exports import Boxes, Entry, Record, coco, table
from simgap.simulate.frames import BACKGROUND, Frame

MANIFEST = "simulation.json"
PARTS = ("images", "classes", "instances")
TABLES = ("labels.csv", "coco.json")
ELSEWHERE = "Choose a new or empty folder."
MOST_THREADS = 16  # Each holds a frame's working memory, and beyond this they mostly wait for Python.


class Manifest(msgspec.Struct):
    fingerprint: str
    settings: dict[str, object]
    mask_classes: list[str]
    tables: list[str] = []  # Digests of the tables written so far. Any other content is the user's edit.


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
    kinds: Sequence[str],
    settings: dict[str, object],
    boxes: Boxes = "visible",
    tables: Callable[[Sequence[Record]], dict[str, bytes]] | None = None,
) -> Written:
    """Make each frame that the folder lacks, on all cores, and then the tables: by default, of boxes."""
    if boxes not in get_args(Boxes):
        raise InputError(f"There are no {boxes!r} boxes", f"Choose from {some(get_args(Boxes))}.")
    folder, started = Path(out), time.perf_counter()
    manifest = Manifest(fingerprint(settings), settings, [*BACKGROUND, *kinds])
    try:
        manifest = _claim(folder, manifest, entries)
        records = {entry: _finished(folder, entry) for entry in entries}
        missing = [entry for entry in entries if records[entry] is None]
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        pool = ThreadPoolExecutor(min(cores, MOST_THREADS))
        try:
            made = pool.map(lambda entry: _write_frame(folder, entry, make), missing)
            records.update(zip(missing, progress(made, "Rendering", total=len(missing)), strict=True))
        finally:
            pool.shutdown(cancel_futures=True)
        done = [record for record in records.values() if record]
        if tables is None:
            _write_tables(
                folder,
                manifest,
                dict(zip(TABLES, [table(done, boxes), coco(done, kinds, boxes)], strict=True)),
            )
        else:
            _write_tables(folder, manifest, tables(done))
    except OSError as error:
        remedy = "Free some space or choose another folder, and run it again."
        raise InputError(f"the folder cannot be written ({error.strerror})", remedy, folder) from error
    return Written(folder, done, len(missing), time.perf_counter() - started)


def read_frame(folder: Path, record: Record) -> Frame:
    image, *masks = (folder / record.entry.path(part) for part in PARTS)
    classes, instances = (cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED) for path in masks)
    return Frame(
        read_rgb(image), np.asarray(classes, np.uint8), np.asarray(instances, np.uint16), record.labels
    )


def _claim(folder: Path, wanted: Manifest, entries: Sequence[Entry]) -> Manifest:
    """Check that the folder holds nothing but an earlier run of the same thing, and mark it as that."""
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file", ELSEWHERE, folder)
    if not (names := sorted(path.name for path in folder.glob("[!.]*"))):
        _put(folder / MANIFEST, _json(wanted))
        return wanted
    try:
        found = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError):
        raise InputError(f"the folder holds other files ({some(names, 3)})", ELSEWHERE, folder) from None
    if found.fingerprint != wanted.fingerprint:
        settings = msgspec.json.decode(_json(wanted.settings))
        changed = [name for name, value in settings.items() if found.settings.get(name) != value]
        raise InputError(
            f"its frames differ in {some(changed) or 'the version of simgap'}", ELSEWHERE, folder
        )
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if not path.is_dir()}
    ours = {MANIFEST, *TABLES, *(entry.path(part) for entry in entries for part in (*PARTS, "records"))}
    if others := sorted(present - ours):
        remedy = f"Ask again for all the frames that it holds, or {ELSEWHERE.lower()}"
        raise InputError(f"the folder holds other files ({some(others, 3)})", remedy, folder)
    for name in present.intersection(TABLES):
        if file_digest(folder / name) not in found.tables:
            raise InputError(
                "this file has been edited", f"Move it away, or {ELSEWHERE.lower()}", folder / name
            )
    return found


def _finished(folder: Path, entry: Entry) -> Record | None:
    if not all((folder / entry.path(part)).exists() for part in (*PARTS, "records")):
        return None
    try:
        return msgspec.json.decode((folder / entry.path("records")).read_bytes(), type=Record)
    except msgspec.DecodeError:
        return None


def _write_frame(folder: Path, entry: Entry, make: Callable[[Entry], Frame]) -> Record:
    started = time.perf_counter()
    frame = make(entry)
    pictures: list[NDArray] = [frame.image[..., ::-1], frame.classes, frame.instances]
    for part, picture in zip(PARTS, pictures, strict=True):
        if not (path := folder / entry.path(part)).exists():
            _put(path, cv2.imencode(".png", picture)[1].tobytes())
    height, width = frame.instances.shape
    record = Record(entry, width, height, round(time.perf_counter() - started, 3), frame.labels)
    _put(folder / entry.path("records"), msgspec.json.encode(record))
    return record


def _write_tables(folder: Path, manifest: Manifest, contents: dict[str, bytes]) -> None:
    for name, content in contents.items():
        if (path := folder / name).exists() and path.read_bytes() == content:
            continue
        # The digest is saved before the table takes its name, so a kill in between is not taken for an edit.
        _put(draft := folder / f".{name}", content)
        manifest.tables.append(file_digest(draft))
        _put(folder / MANIFEST, _json(manifest))
        draft.replace(path)


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=str))


def _put(path: Path, content: bytes) -> None:
    """A file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
