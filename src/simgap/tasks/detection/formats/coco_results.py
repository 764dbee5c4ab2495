"""Which frames and classes the ids in a bare list of COCO results stand for.

In COCO's own results they are the labels' ids. Ultralytics writes the image's stem instead, and the model's
class number: from 0 until December 2024, from 1 since, and as COCO's 91 ids on COCO itself. It has added
`file_name` since August 2025, so a list with that field does not count from 0.
"""

from pathlib import Path
from typing import Literal

import msgspec
import polars as pl

from simgap.core import ids
from simgap.core.dataset import NAME, Dataset
from simgap.data.source import Raw
from simgap.errors import InputError, some
from simgap.io.documents import read_toml
from simgap.io.names import each_once, positions

COCO_IDS = [number for number in range(1, 91) if number not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_EXAMPLE = 'It may hold category_ids = "from-1", names = ["car", "truck"] and image_ids = "stems".'


class Description(msgspec.Struct, forbid_unknown_fields=True):
    """What the user states in `predictions.json.toml`."""

    category_ids: Literal["from-0", "from-1", "coco", "labels"] | None = None
    names: list[str] = []
    image_ids: Literal["stems", "labels"] | None = None


def _description_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.toml")


def _from_ultralytics(boxes: pl.DataFrame) -> bool:
    if boxes["file_name"].has_nulls() or boxes.is_empty():
        return False
    named = boxes.select("image_id", "file_name").unique().cast(pl.String)
    return named.select(
        (ids.frame_key(pl.col("image_id")) == ids.frame_key(pl.col("file_name"))).all()
    ).item()


def _by_stem(boxes: pl.DataFrame, known: pl.DataFrame, path: Path) -> bool:
    """Whether ids that are not all the labels' are the images' stems."""
    given = boxes.select(pl.col("image_id").unique(maintain_order=True))
    if (is_id := positions(given["image_id"], known["image_id"].cast(NAME)).is_not_null()).all():
        return False
    stems = each_once(given["image_id"].cast(pl.String), ids.frame_key)
    if not stems.is_in(each_once(known["frame"], ids.frame_key).implode()).all():
        return False
    if is_id.any():
        raise InputError(
            f"the labels have no image with the id {given['image_id'].filter(~is_id)[0]}, "
            "but every image_id here is the stem of an image's name, as Ultralytics writes it",
            f'If so, write image_ids = "stems" in {_description_path(path).name} beside it. '
            'If they are the labels\' ids, write image_ids = "labels".',
            path,
        )
    return True


def on_frames(boxes: pl.DataFrame, frames: pl.DataFrame) -> pl.DataFrame:
    """With the other columns of `frames`, by `image_id`."""
    rows = positions(boxes["image_id"], frames["image_id"].cast(NAME))
    return boxes.with_columns(frames.drop("image_id").cast(NAME).select(pl.all().gather(rows)))


def _on_labelled_ids(boxes: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    boxes = on_frames(boxes, known)
    if not boxes["frame"].has_nulls():
        return boxes
    # An unknown id must not fall on a frame whose file happens to have that number as its name.
    unknown = each_once(boxes["image_id"], lambda name: "image_id " + name)
    return boxes.with_columns(frame=pl.coalesce("frame", unknown))


def _numberings(names: list[str], own: dict[int, str]) -> dict[str, dict[int, str]]:
    found = {"from-0": dict(enumerate(names)), "from-1": dict(enumerate(names, 1)), "labels": own}
    return found | {"coco": dict(zip(COCO_IDS, names, strict=False))}


def _deduced(used: list[int], possible: dict[str, dict[int, str]], names: list[str], path: Path) -> str:
    """The numbering that gives every id a name, provided that no other does so differently."""
    fitting = {key: table for key, table in possible.items() if all(number in table for number in used)}
    if len({tuple(table[number] for number in used) for table in fitting.values()}) == 1:
        return next(iter(fitting))
    beside = f"In {_description_path(path).name} beside it, write"
    if fitting:
        number = next(one for one in used if len({table[one] for table in fitting.values()}) > 1)
        choices = " or ".join(f'"{key}" (if it is {table[number]})' for key, table in fitting.items())
        problem = f"nothing tells how its classes are numbered, so category_id {number} has several meanings"
        raise InputError(problem, f"{beside} category_ids = {choices}.", path)
    raise InputError(
        f"its category ids ({some(used, 12)}) do not fit the {len(names)} classes {some(names)}, "
        "so the model's own list of class names is needed",
        f'{beside} it as names = ["{names[0]}", ...], and category_ids = "from-0", "from-1" or "coco".',
        path,
    )


def _classes(
    used: list[int], labels: Dataset, stated: Description, path: Path, *, by_stem: bool, from_one: bool
) -> tuple[dict[int, str], list[str]]:
    own = labels.numbered_classes
    if not own and labels.format == "yolo":  # Its classes are numbers, which count from 0.
        own = {number: str(number) for number in range(min(max(used, default=0), 10_000) + 1)}
    names = stated.names or [own[number] for number in sorted(own)]
    if not used:
        return {}, []
    if not names:
        remedy = f'Write them in {_description_path(path).name} beside it, as names = ["car", ...].'
        return {}, [f"{path.name} has no list of class names, so its classes are numbers. {remedy}"]
    numberings = _numberings(names, own)
    if stated.category_ids:
        possible = [stated.category_ids]
    elif stated.names or labels.format == "yolo" or by_stem:
        from_zero = stated.names or numberings["from-0"] == own
        possible = ["from-0" if from_zero else "labels", "from-1"]
        if from_one and from_zero and 0 not in used:
            possible = ["from-1"]
        if len(names) == len(COCO_IDS) and names[0] == "person":
            possible.append("coco")
    else:
        return own, []
    chosen = _deduced(used, {key: numberings[key] for key in possible}, names, path)
    table = numberings[chosen]
    shifted = not stated.category_ids and any(table[number] != own.get(number) for number in used)
    meaning = some((f"{number} as {table[number]}" for number in used), 3)
    return table, [f"The category ids in {path.name} were read thus: {meaning}."] if shifted else []


def interpret(boxes: pl.DataFrame, labels: Dataset, path: Path) -> Raw:
    """The boxes with their frames. `numbered_classes` names their category ids."""
    files = [path, beside] if (beside := _description_path(path)).is_file() else [path]
    stated = read_toml(beside, Description, _EXAMPLE) if beside in files else Description()
    known = labels.frames.select("image_id", "sequence", "frame").drop_nulls("image_id")
    from_one = _from_ultralytics(boxes)
    if stated.image_ids:
        by_stem = stated.image_ids == "stems"
    else:
        by_stem = from_one or (len(known) > 0 and _by_stem(boxes, known, path))
    if by_stem or known.is_empty():
        boxes = boxes.with_columns(frame=pl.coalesce("file_name", "image_id"))
    else:
        boxes = _on_labelled_ids(boxes, known)
    used = boxes["category"].drop_nulls().unique(maintain_order=True).sort().to_list()
    classes, notes = _classes(used, labels, stated, path, by_stem=by_stem, from_one=from_one)
    return Raw(pl.DataFrame(), boxes, files, classes, notes)
