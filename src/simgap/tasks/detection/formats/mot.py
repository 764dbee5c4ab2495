"""MOTChallenge: `gt/gt.txt` as labels; `det/det.txt` or a tracker's file for each sequence as predictions."""

import re
from collections import Counter
from pathlib import Path

import polars as pl

from simgap.core.dataset import NAME
from simgap.data.formats.video import with_video
from simgap.data.source import Raw, Source, no_boxes, walk
from simgap.errors import InputError
from simgap.images.files import SUFFIXES
from simgap.io.columns import tidy
from simgap.io.delimited import Layout, cell_batches
from simgap.io.limits import MAX_FRAMES, MAX_SETTINGS_BYTES
from simgap.io.stacking import stack
from simgap.io.text import first_fields, head, read_text, refuse, to_frame_numbers
from simgap.tasks.detection.formats.drives import drive_frames

_CLASS_NAMES = (
    *("pedestrian", "person_on_vehicle", "car", "bicycle", "motorbike", "non_mot_vehicle", "static_person"),
    *("distractor", "occluder", "occluder_on_ground", "occluder_full", "reflection", "crowd"),
)
CLASSES = dict(enumerate(_CLASS_NAMES, 1))
# The benchmark neither asks for these nor holds a detection on one against a model. MOT20 adds 6.
_DISTRACTORS = [2, 7, 8, 12]
_COLUMNS = ["frame", "track", "left", "top", "width", "height", "score", "number", "visibility", "z"]
_ROW = "A row has frame, id, left, top, width, height, then a flag or a score, and up to three more numbers."
_NUMBER = re.compile(r"[-+]?(\d++[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_HEADER = ("frame", "id|track", "left|x", "top|y", "w", "h")
_DETECTOR = re.compile(r"(MOT17-\d+)-(DPM|FRCNN|SDP)")


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip(' "') for cell in line.strip().rstrip(separator).split(separator)]


def _layout(path: Path, separators: str = ";\t|, ") -> Layout | None:
    """From the first row of numbers, below any titles. A header must keep the format's order."""
    lines = head(path).split("\n")[:20]
    for separator in separators:
        rows = [(at, _cells(line, separator)) for at, line in enumerate(lines, 1)]
        rows = [(at, cells) for at, cells in rows if sum(map(bool, cells)) > 5]
        if rows and all(map(re.search, _HEADER, map(str.lower, rows[0][1]))):
            rows = rows[1:]
        # One bad cell is no other format, and gets its own message.
        if rows and len(cells := rows[0][1]) <= 10 and sum(not _NUMBER.fullmatch(cell) for cell in cells) < 2:
            return Layout(rows[0][0], separator, _COLUMNS[: max(len(cells) for _, cells in rows)])
    return None


def _descriptions(source: Source) -> list[Path]:
    return [path for path in source.files(".ini") if path.name.lower() == "seqinfo.ini"]


def _files(source: Source) -> list[Path]:
    texts, stem = source.files(".txt", ".csv", ".tsv"), "gt" if source.labels is None else "det"
    if named := [path for path in texts if path.stem.lower() == stem]:
        return named
    if source.labels:
        return [path for path in texts if path.suffix.lower() == ".txt"]
    return texts if source.path.is_file() else []


def recognise(source: Source) -> bool:
    if source.labels is None and _descriptions(source):
        return True
    for path in _files(source)[:20]:
        if any(re.fullmatch(r"0[.,]\d*[1-9]\d*", "".join(row[1:2])) for row in first_fields([path])):
            continue  # YOLO's share of the image, where an id would be.
        # Between spaces, or with only six cells, a row could as well be YOLO's.
        expected = path.stem.lower() == "gt" or (source.labels is not None and source.labels.format == "mot")
        layout = _layout(path) if expected else _layout(path, ";,")
        if layout and (len(layout.names) > 6 or path.stem.lower() == "gt"):
            return True
    return False


def _home(path: Path) -> Path:
    return path.parent.parent if path.parent.name.lower() in ("gt", "det") else path.parent


def _info(home: Path) -> dict[str, str]:
    path = home / "seqinfo.ini"
    text = read_text(path, MAX_SETTINGS_BYTES) if path.is_file() else ""
    rows = (re.match(r"""\s*(\w+)\s*[=:]\s*["']?([^"';#\0]*)""", line) for line in text.splitlines())
    info = {row[1].lower(): row[2].strip() for row in rows if row and row[2].strip()}
    for key in ("seqlength", "imwidth", "imheight"):
        if not re.fullmatch(r"[0-9]{1,8}", info.setdefault(key, "0")) or int(info[key]) > MAX_FRAMES:
            raise InputError(f"{key} is {info[key]!r}", f"Give a whole number up to {MAX_FRAMES:,}.", path)
    return info


def _sequences(paths: list[Path]) -> dict[Path, str]:
    """Each file's sequence: as `seqinfo.ini` or the folder names it, or for a tracker's results, the file."""
    own = {path: _home(path) for path in paths if path.stem.lower() in ("gt", "det", "seqinfo")}
    stated = {path: _info(home).get("name", home.name) for path, home in own.items()}
    counts = Counter(stated.values())
    return {
        path: path.stem if path not in own else stated[path] if counts[stated[path]] == 1 else own[path].name
        for path in paths
    }


def _rows(path: Path, sequence: str) -> pl.DataFrame:
    layout = _layout(path)
    if layout is None and head(path).strip():
        read_text(path)
        raise InputError("this does not start as MOTChallenge's files do", _ROW, path, 1)
    dtypes = dict.fromkeys(_COLUMNS, pl.Float64())
    empty = pl.DataFrame(schema=dtypes | {"file": NAME, "line": pl.UInt32()})
    parts = [tidy(batch, dtypes) for batch in cell_batches(path, layout, dtypes)] if layout else []
    rows = pl.concat([empty, stack(parts)], how="diagonal") if parts else empty
    refuse(
        rows,
        pl.any_horizontal(pl.col(layout.names if layout else "frame").is_null()),
        "a cell is empty",
        _ROW,
    )
    left, top, number, track, visible = map(pl.col, ("left", "top", "number", "track", "visibility"))
    return to_frame_numbers(rows).select(
        "file", "line", "frame", "left", "top", "score",
        # Rows of ten hold a place in the world instead of a class and a visibility.
        pl.when((number >= 0).all() & (number % 1 == 0).all()).then(number).cast(pl.Int64, strict=False),
        right=left + pl.col("width"),
        bottom=top + pl.col("height"),
        track=pl.when(track >= 0).then(track).cast(pl.Int64, strict=False).cast(pl.String).cast(NAME),
        occlusion=pl.when(pl.col("z").is_null(), visible.is_between(0, 1)).then(1 - visible),
        official=pl.col("z").is_null(),
        sequence=pl.lit(sequence, NAME),
    )  # fmt: skip


def _class(rows: pl.DataFrame, names: dict[int, str]) -> pl.Expr:
    """Classes count from 1. With a 0 among them they are another list's, and stay numbers."""
    number = pl.col("number")
    foreign = (rows["number"] == 0).any() or not rows.filter(number > 1)["official"].all()
    named = number.replace_strict({} if foreign else names, default=number, return_dtype=pl.String)
    return named.fill_null(names.get(1, CLASSES[1])).cast(NAME).alias("class")


def _predictions(source: Source) -> Raw:
    assert source.labels is not None
    paths = _files(source) if source.path.is_dir() else [source.path]
    sequences = _sequences([path for path in paths if source.path.is_file() or _layout(path)])
    known = set(source.labels.frames["sequence"].unique())
    if known & set(sequences.values()):
        sequences = {path: name for path, name in sequences.items() if name in known}
    elif len(sequences) == len(known) == 1:  # A name such as results.txt is no sequence's.
        sequences = {path: name if re.search(r"\d", name) else "" for path, name in sequences.items()}
    if not sequences:
        raise InputError("there are no MOTChallenge results here", _ROW, source.path)
    rows = pl.concat(_rows(path, name) for path, name in sequences.items())
    names = source.labels.numbered_classes if source.labels.format == "mot" else CLASSES
    return Raw(pl.DataFrame(), rows.with_columns(_class(rows, names)), list(sequences))


def _labels(path: Path, sequence: str) -> tuple[pl.DataFrame, dict[int, str], list[Path]]:
    rows, listing = _rows(path, sequence), path.with_name("labels.txt")  # CVAT's export names its classes.
    spare = pl.col("score") == 0
    if listing.is_file():
        names = dict(enumerate(filter(None, map(str.strip, read_text(listing).splitlines())), 1))
        unknown = ~pl.col("number").is_in(list(names))
        refuse(rows, unknown, "class {number} has no name", f"Add it to {listing.name}.")
        return rows.with_columns(_class(rows, names), difficult=spare, ignore=False), names, [path, listing]
    distractors = [*_DISTRACTORS, 6] if "MOT20" in sequence else _DISTRACTORS
    distractor = (spare & pl.col("number").is_in(distractors)).fill_null(False)
    rows = rows.with_columns(number=pl.when(distractor).then(1).otherwise("number"))
    person = pl.col("number").fill_null(1) == 1
    rows = rows.with_columns(_class(rows, CLASSES), difficult=spare & person, ignore=spare & ~person)
    return rows, CLASSES, [path]


def _frames(source: Source, home: Path, sequence: str, numbers: pl.Series, alone: bool) -> pl.DataFrame:
    info = _info(home)
    folder = home / Path(info.get("imdir", "img1")).name
    if source.image_folder:
        folder = source.image_folder if alone else source.image_folder / home.name
    files = [path for path in walk(folder) if path.suffix.lower() in SUFFIXES]
    images = {int(found[1]): path for path in files if (found := re.search(r"([0-9]{1,18})$", path.stem))}
    if 0 in images and 0 not in numbers:  # CVAT counts its images from 0, and its rows from 1.
        images = {number + 1: path for number, path in images.items()}
    first = 0 if 0 in numbers else 1
    frames = drive_frames(sequence, numbers, images, int(info["seqlength"]) + first)
    return frames.filter(pl.col("frame") >= first).with_columns(
        width=int(info["imwidth"]) or None, height=int(info["imheight"]) or None
    )


def read(source: Source) -> Raw:
    if source.labels is not None:
        return _predictions(source)
    paths = _files(source)
    homes = set(map(_home, paths))
    paths += [path for path in _descriptions(source) if path.parent not in homes]
    sequences, notes = _sequences(paths), []
    copies = {path: found for path, name in sequences.items() if (found := _DETECTOR.fullmatch(name))}
    if len({found[1] for found in copies.values()}) < len(copies):
        kept = (source.variant or "FRCNN").upper()
        sequences = {
            path: name for path, name in sequences.items() if path not in copies or copies[path][2] == kept
        }
        notes.append(f"MOT17 holds each sequence once for each detector. Those of {kept} were read.")
    if not sequences:
        raise InputError(
            "there is no gt.txt here", "Name a sequence's folder, or the one above it.", source.path
        )
    if len(set(sequences.values())) < len(sequences):
        raise InputError("this holds a sequence twice", "Name the folder of one split.", source.path)
    frames, boxes, files, names = [], [], list[Path](), CLASSES
    for path, sequence in sequences.items():
        numbers, labelled = pl.Series(dtype=pl.Int64), path.suffix.lower() != ".ini"
        if labelled:
            rows, names, used = _labels(path, sequence)
            boxes.append(rows.drop("score"))
            numbers, files = rows["frame"], files + used
        drive = _frames(source, _home(path), sequence, numbers, len(sequences) == 1)
        frames.append(drive.with_columns(labelled=labelled))
    labels = pl.concat(boxes) if boxes else no_boxes()
    raw = Raw(pl.concat(frames, how="vertical_relaxed"), labels, files, names, notes)
    return with_video(raw, source, 0 if 0 in raw.frames["frame"] else 1)
