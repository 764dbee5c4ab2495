"""Scalabel's JSON, as BDD100K and SHIFT use it, for labels and predictions."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from simgap.bars import progress
from simgap.core.dataset import CORNERS, GRADES, NAME
from simgap.data.formats.video import with_video
from simgap.data.source import Raw, Source, choose_camera
from simgap.data.splits import one_split
from simgap.errors import InputError
from simgap.io.documents import decode_json
from simgap.io.json_lists import NULL, JsonText, column, distinct, float_columns, is_absent, values
from simgap.io.names import each_once
from simgap.io.own_columns import own_table, stack_with_own
from simgap.io.text import head
from simgap.io.unpacking import VIDEO_SUFFIXES, archive_images

# BDD100K's own scoring takes each of these as an ignore region for a class.
_DISTRACTORS = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}
_MIN_BATCH_FRAMES = 200
_FLAGS = frozenset(("crowd", "ignored", "occluded", "truncated", "Crowd", "Occluded", "Truncated"))
_REMEDY = "A frame has a name and labels, each with a category and a box2d of x1, y1, x2, y2."


class _Corners(msgspec.Struct, gc=False):
    x1: float
    y1: float
    x2: float
    y2: float


class _Solid(msgspec.Struct, gc=False):
    location: tuple[float, float, float] | None = None


class _Label(msgspec.Struct, gc=False):
    category: str | None = None
    id: int | str | None = None
    box2d: _Corners | None = None
    score: float | None = None
    box3d: _Solid | None = None
    # Few are distinct, and only those are decoded.
    attributes: msgspec.Raw = NULL


# What a frame keeps in place of labels that have become rows of a table.
_SOME_LABELS = [_Label()]


class _Size(msgspec.Struct, gc=False):
    width: float | None = None
    height: float | None = None


class _Config(msgspec.Struct, rename="camel"):
    image_size: _Size | None = None


class _Frame(msgspec.Struct, gc=False):
    name: str | None = None
    videoName: str | None = None
    video_name: str | None = None
    frameIndex: int | None = None
    frame_index: int | None = None
    timestamp: float | str | None = None
    size: _Size | None = None
    attributes: dict[str, Any] | None = None
    labels: list[_Label] | None = None
    objects: list[_Label] | None = None

    @property
    def position(self) -> int | None:
        return self.frame_index if self.frameIndex is None else self.frameIndex


class _File(_Frame):
    frames: msgspec.Raw = NULL
    config: _Config | None = None


def is_scalabel(path: Path) -> bool:
    start = head(path)
    if re.search(r'"(box2d|poly2d)"\s*:', start):
        return True
    # Frames with no objects, which a list of COCO results must not pass for.
    listing = re.match(r'\s*(\[|\{\s*"(frames|name)")', start) and '"image_id"' not in start
    return bool(
        listing and '"name"' in start and re.search(r'"(videoName|timeofday|labels|objects)"\s*:', start)
    )


def _files(source: Source) -> list[Path]:
    paths = source.files(".json")
    # SHIFT repeats its frames in files for other tasks.
    return [path for path in paths if path.name.lower() == "det_2d.json"] or paths


def recognise(source: Source) -> bool:
    return any(map(is_scalabel, source.sample(".json")))


def _frames(path: Path) -> Iterator[list[_Frame]]:
    text = JsonText.of(path, _REMEDY)
    if text.is_list:
        yield from text.batches(_Frame)
    elif (content := text.decode(_File)).frames == NULL:
        yield [content]
    else:
        for frames in text.under("frames", content.frames).batches(_Frame):
            for frame in frames:
                frame.size = frame.size or (content.config and content.config.image_size)
                if frame.objects is not None:  # BDD100K's file for one image.
                    frame.name, frame.attributes = content.name, content.attributes
                    frame.labels, frame.objects = frame.objects, None
            yield frames


def _batches(listed: dict[Path, list[_Frame]]) -> Iterator[list[_Frame]]:
    """Fill in each file's frames, and yield them in batches that are neither tiny nor huge."""
    batch: list[_Frame] = []
    for path in progress(listed, "Reading Scalabel files" if len(listed) > 1 else None):
        for frames in _frames(path):
            listed[path] += frames
            batch += frames
            if len(batch) >= _MIN_BATCH_FRAMES:
                yield batch
                batch = []
    yield batch


def _numbered(frames: pl.DataFrame) -> bool:
    return frames["frame"].str.contains(r"^\d+$").all()


def _number_repeats(frames: list[_Frame], *, by_index: bool) -> None:
    """Frames of a video may all have its name. Then they go by their index, in predictions too."""
    if all(frame.position is None for frame in frames):
        return
    counts = Counter((frame.videoName or frame.video_name, frame.name) for frame in frames)
    numbered = {
        video
        for (video, name), count in counts.items()
        if name
        and (count > 1 or name.lower().endswith(VIDEO_SUFFIXES) or (by_index and Path(name).stem == video))
    }
    for frame in frames if numbered else ():
        if (video := frame.videoName or frame.video_name) in numbered and frame.position is not None:
            frame.videoName, frame.name = video or Path(frame.name or "").stem, str(frame.position)


def _scene(conditions: dict[str, Any] | None) -> str | None:
    if conditions is None:
        return None
    weather = conditions.get("weather_coarse") or conditions.get("weather")
    # SHIFT's word for it, so that the two data sets share their scenes.
    weather = "cloudy" if weather == "partly cloudy" else weather
    time = conditions.get("timeofday_coarse") or conditions.get("timeofday")
    return "-".join(str(part) for part in (time, weather) if part) or None


def _is_set(flag: object) -> bool:
    return flag.lower() in ("1", "true") if isinstance(flag, str) else bool(flag)


def _share(flag: object) -> float | None:
    return GRADES[flag] if isinstance(flag, bool) else None


def _attributes(labels: list[_Label], path: Path) -> pl.DataFrame:
    texts, places = distinct(values(labels, "attributes"), bytes)
    given = [decode_json(text, dict[str, Any] | None, _REMEDY, path, "labels.attributes") for text in texts]
    rows = [
        (
            _is_set(flags.get("crowd") or flags.get("Crowd")) or _is_set(flags.get("ignored")),
            _share(flags.get("occluded", flags.get("Occluded"))),
            _share(flags.get("truncated", flags.get("Truncated"))),
        )
        for flags in (one or {} for one in given)
    ]
    table = pl.DataFrame(
        rows, {"ignore": pl.Boolean, "occlusion": pl.Float64, "truncation": pl.Float64}, orient="row"
    )
    return table.with_columns(own_table(given, _FLAGS))[places]


def _boxes(frames: list[_Frame], first: int, path: Path, *, in_sequences: bool) -> pl.DataFrame:
    """`row` counts the frames from `first`. They give up their labels, which take most of the memory."""
    # Lanes and drivable areas have no box.
    boxed = [[label for label in frame.labels or () if label.box2d is not None] for frame in frames]
    labels = list(chain.from_iterable(boxed))
    for frame in frames:
        frame.labels = frame.labels and _SOME_LABELS
    left, top, right, bottom = float_columns(values(labels, "box2d")) if labels else np.empty((4, 0))
    # x2 and y2 are the last pixel inside.
    boxes = pl.DataFrame([left, top, right + 1, bottom + 1], CORNERS, orient="col").with_columns(
        *_attributes(labels, path),
        column(labels, "category", NAME).alias("class"),
        row=np.repeat(np.arange(first, first + len(frames), dtype=np.uint32), list(map(len, boxed))),
    )
    if (scores := column(labels, "score", pl.Float64())).count():
        boxes = boxes.with_columns(score=scores)
    # Outside a video, ids only number the boxes.
    if in_sequences or any(one.videoName or one.video_name or one.position is not None for one in frames):
        boxes = boxes.with_columns(track=column(labels, "id", NAME))
    if not is_absent(solids := values(labels, "box3d")):
        places = (solid and solid.location for solid in solids)
        distances = [math.hypot(place[0], place[2]) if place else None for place in places]
        boxes = boxes.with_columns(distance=pl.Series(distances, dtype=pl.Float64))
    return boxes


def _frame_table(listed: dict[Path, list[_Frame]], prefixes: dict[Path, str]) -> pl.DataFrame:
    frames = list(chain.from_iterable(listed.values()))
    files = np.repeat(np.arange(len(listed)), list(map(len, listed.values())))
    sequences = [
        prefixes[path] + (one.videoName or one.video_name or "") for path in listed for one in listed[path]
    ]
    unsized = _Size()
    sizes = [frame.size or unsized for frame in frames]
    conditions, places = distinct(values(frames, "attributes"))
    scenes = pl.DataFrame({"scene": map(_scene, conditions)}, {"scene": pl.String})
    return pl.DataFrame(
        {
            "file": pl.Series(map(str, listed), dtype=pl.String).gather(files),
            "sequence": pl.Series(sequences, dtype=pl.String),
            "frame": column(frames, "name", pl.String()),
            "width": column(sizes, "width", pl.Float64()),
            "height": column(sizes, "height", pl.Float64()),
            "time": pl.Series(
                [one.timestamp if (at := one.position) is None else at for one in frames], strict=False
            ),
        }
    ).with_columns(scenes.with_columns(own_table(conditions))[places])


def _images(source: Source, frames: pl.DataFrame) -> pl.Series:
    # BDD100K has some frames twice, for its other tasks.
    images = source.images_of(frames, prefer="100k/track")
    for (file,), part in frames.with_row_index().filter(images.is_null()).group_by("file"):
        if source.labels is None and (archive := Path(file).with_name("img.zip")).is_file():
            found = archive_images(archive, part["sequence"] + "/" + part["frame"])
            images.scatter(part["index"], pl.Series(found, dtype=pl.String))
    return images


def read(source: Source) -> Raw:
    paths = [path for path in _files(source) if source.path.is_file() or is_scalabel(path) or not head(path)]
    paths, split_notes = one_split(paths, source)
    cameras = {path: path.parent.name if path.name.lower() == "det_2d.json" else "" for path in paths}
    chosen, notes = choose_camera(cameras.values(), source, "front")
    paths = [path for path in paths if cameras[path] in chosen]
    listed: dict[Path, list[_Frame]] = {path: [] for path in paths}

    def box_tables() -> Iterator[pl.DataFrame]:
        first = 0
        for batch in _batches(listed):
            yield _boxes(batch, first, source.path, in_sequences=len(chosen) > 1)
            first += len(batch)

    boxes = stack_with_own(box_tables())
    by_index = source.labels is not None and _numbered(source.labels.frames)
    for path, own in listed.items():
        _number_repeats(own, by_index=by_index)
        if not all(values(own, "name")):
            raise InputError("a frame has no name", _REMEDY, path)
    labels = [frame.labels for own in listed.values() for frame in own]
    labelled = labels.count(None) < len(labels)
    if boxes.is_empty() and (any(labels) if source.labels is None else labels and not labelled):
        raise InputError("no label has a box2d", _REMEDY, source.path)
    if boxes.is_empty() and any(labels):
        notes.append(f"No prediction in {source.path.name} has a box2d, so it holds no detections.")
    frames = _frame_table(listed, {path: f"{cameras[path]}/" if len(chosen) > 1 else "" for path in paths})
    frames = frames.with_columns(image=_images(source, frames), labelled=labelled)
    boxes = boxes.drop("row").with_columns(
        frames.select("file", "sequence", "frame").cast(NAME)[boxes["row"]]
    )
    if "track" in boxes.columns:
        boxes = boxes.with_columns(pl.when(pl.col("sequence") != "").then("track"))
    if source.labels is None:
        distractor = pl.col("class").is_in(list(_DISTRACTORS))
        boxes = boxes.with_columns(
            each_once(boxes["class"], lambda name: name.replace(_DISTRACTORS)),
            ignore=pl.col("ignore") | distractor,
        )
    raw = Raw(frames, boxes, paths, notes=split_notes + notes, named_by_file=True)
    return with_video(raw, source) if _numbered(frames) else raw
