"""The fields that a user has added to COCO's images and annotations."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from simgap.io.json_lists import distinct, is_absent, values
from simgap.io.own_columns import MAX_OWN_COLUMNS, own_table

# What COCO itself, LVIS, CVAT, Roboflow and Ultralytics write.
_STANDARD = frozenset(
    """info description url version year contributor date_created licenses license name images id file_name
    width height timestamp date_captured coco_url flickr_url extra annotations image_id category_id bbox poly
    rbox area iscrowd ignore score track_id segmentation counts size keypoints num_keypoints categories
    supercategory skeleton neg_category_ids not_exhaustive_category_ids attributes rotation
    keyframe""".split()  # noqa: SIM905
)
_WINDOWS, _WINDOW_BYTES = 32, 2**15
_FIELD = "field_"


def added_keys(path: Path) -> list[str]:
    """From evenly spread parts of the file, since a struct is quicker to fill than a dictionary."""
    last, keys = max(path.stat().st_size - _WINDOW_BYTES, 0), dict[bytes, None]()
    with path.open("rb") as file:
        for start in sorted({last * at // (_WINDOWS - 1) for at in range(_WINDOWS)}):
            file.seek(start)
            text = file.read(_WINDOW_BYTES).replace(b"\0", b"")
            keys |= dict.fromkeys(re.findall(rb'"([^"\\,{}\n]{1,80})"\s*:', text))
    names = (key.decode(errors="replace") for key in keys)
    return [name for name in names if name not in _STANDARD][:MAX_OWN_COLUMNS]


def with_fields(kind: type, keys: list[str], held: Any = Any) -> Any:
    """The struct with a further field for each key."""
    names = {f"{_FIELD}{at}": key for at, key in enumerate(keys)}
    fields = [(name, held, None) for name in names]
    return msgspec.defstruct(kind.__name__, fields, bases=(kind,), rename=names, gc=False) if keys else kind


def own_fields(entries: Sequence[Any], keys: list[str]) -> list[pl.Series]:
    """The marked columns of images or annotations that were read `with_fields`, also from `attributes`."""
    if not keys:
        return []
    fields = {key: values(entries, f"{_FIELD}{at}") for at, key in enumerate(keys)}
    fields = {key: cells for key, cells in fields.items() if not is_absent(cells)}
    rows, places = distinct(list(zip(values(entries, "attributes"), *fields.values(), strict=True)))
    records = [
        {key: cell for key, cell in zip(fields, cells, strict=True) if cell is not None}
        | (attributes if isinstance(attributes, dict) else {})
        for attributes, *cells in rows
    ]
    return [column.gather(places) for column in own_table(records, _STANDARD)]
