"""The one data type: a few tables, which point at their images."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from simgap.bars import progress
from simgap.images.files import BadImage, read_size
from simgap.io.names import NAME
from simgap.threads import cached

CORNERS = ("left", "top", "right", "bottom")
# A 3D box as KITTI has it: the centre of its bottom face, with x to the right, y down and z ahead, its sizes
# in metres, and its turn about y in radians, which is 0 when it points along x.
SOLID = ("x", "y", "z", "size_l", "size_w", "size_h", "yaw")
# Where 3D boxes are scored, `CORNERS` are those in a panorama, and the file's own are kept in these.
IMAGE_CORNERS = tuple(f"image_{corner}" for corner in CORNERS)
# Formats that grade occlusion or truncation give the middle of each grade, so that all are shares.
GRADES = {0: 0.0, 1: 0.3, 2: 0.7}
# The class of an ignore region that holds for every class.
DONT_CARE = "dontcare"
UNNAMED_MODEL = "model"

FRAMES = pl.Schema(
    {
        "index": pl.UInt32(),
        "sequence": pl.String(),
        "frame": pl.String(),
        "scene": pl.String(),
        "labelled": pl.Boolean(),
        "image": pl.String(),
        "width": pl.Int32(),
        "height": pl.Int32(),
        "calibration": pl.String(),
        "image_id": pl.String(),
        "mask": pl.String(),
        # The name or the file of the mask's legend, where it is known.
        "legend": pl.String(),
        # The video that each frame was found to be of. Null throughout where `sequence` already says.
        "inferred_sequence": pl.UInt32(),
    }
)
_BOX = {
    "index": pl.UInt32(),
    "sequence": NAME,
    "frame": NAME,
    "class": NAME,
} | dict.fromkeys(CORNERS, pl.Float64())
BOXES = pl.Schema(
    _BOX
    | {"ignore": pl.Boolean(), "difficult": pl.Boolean(), "track": NAME}
    | dict.fromkeys(("occlusion", "truncation", "distance"), pl.Float64())
)
# Kept only where the format has them.
EXTRA_BOX_COLUMNS = ("score", *SOLID, *IMAGE_CORNERS)
# The columns that the predictions of every task begin with.
PREDICTION_KEYS = {"model": NAME, "index": pl.UInt32(), "sequence": NAME, "frame": NAME}
PREDICTIONS = pl.Schema(PREDICTION_KEYS | _BOX | {"score": pl.Float64()})


@dataclass(frozen=True, repr=False)
class Dataset:
    """Frames in time order, their labelled boxes, and what models predicted on them.

    `index` is a frame's row in `frames`; `boxes` and `predictions` refer to it. Corners are in pixels and
    class names in lower case. A frame with `labelled` false says nothing about what is in it.
    A task may keep its labels in further columns of `frames`, and it decides the columns of `predictions`.
    The user's own columns come last.
    """

    name: str
    frames: pl.DataFrame
    boxes: pl.DataFrame
    predictions: pl.DataFrame = field(default_factory=PREDICTIONS.to_frame)
    # A model that found nothing has no rows in `predictions`, so the names stand apart.
    models: tuple[str, ...] = ()
    format: str = "table"
    path: Path | None = None
    files: tuple[Path, ...] = ()
    numbered_classes: dict[int, str] = field(default_factory=dict)
    # False where each sequence stands in as its own scene.
    scenes_stated: bool = False
    notes: tuple[str, ...] = ()
    task: str = "detection"
    # Where the frames are video whose order could not be recovered: what was seen, and the remedy.
    order_unknown: str | None = None
    # The columns of `frames` that hold the task's labels.
    label_columns: tuple[str, ...] = ()
    # What the rows of `frames` are.
    units: str = "frames"

    def own_columns(self, table: str) -> list[str]:
        """The names of the user's own columns in `frames`, `boxes` or `predictions`."""
        if table == "frames":
            return [name for name in self.frames.columns if name not in (*FRAMES, *self.label_columns)]
        names = [name for name in self.boxes.columns if name not in (*BOXES, *EXTRA_BOX_COLUMNS)]
        return names if table == "boxes" else [name for name in names if name in self.predictions.columns]

    @property
    def objects(self) -> pl.DataFrame:
        """The labelled boxes that are not ignore regions."""
        return self.objects_with(*self.boxes.columns)

    def objects_with(self, *columns: str) -> pl.DataFrame:
        """Only these columns of `objects`, so that no others are copied."""
        boxes, ignored = self.boxes.select(columns), self.boxes["ignore"]
        return boxes.filter(~ignored) if ignored.any() else boxes

    def predictions_of(self, model: str) -> pl.DataFrame:
        """Without a copy, since each model's rows stand together."""
        own = self.predictions["model"] == model
        rows = slice(start := own.arg_max() or 0, start + int(own.sum()))
        return self.predictions[rows] if own[rows].all() else self.predictions.filter(own)

    @cached
    def memo(self) -> dict[object, Any]:
        """For what is costly to derive from the labels, and has several users."""
        return {}

    @cached
    def sizes(self) -> np.ndarray:
        """Each frame's width and height, from its labels or else its image. NaN where neither says."""
        sizes = self.frames.select(pl.col("width", "height").cast(pl.Float64)).to_numpy(writable=True)
        sizes[~(sizes > 0).all(1)] = np.nan
        unsized = self.frames.select("image").with_row_index().filter(np.isnan(sizes[:, 0])).drop_nulls()
        for index, image in progress(unsized.rows(), "Measuring images"):
            with suppress(BadImage):
                sizes[index] = read_size(image)
        sizes.flags.writeable = False  # Every caller gets this one array.
        return sizes

    def take(self, rows: np.ndarray) -> "Dataset":
        """With only the frames at these ascending indexes, which are numbered anew."""
        position = np.full(len(self.frames), -1, np.int32)
        position[rows] = np.arange(len(rows))

        def kept(table: pl.DataFrame) -> pl.DataFrame:
            moved = position[table["index"].to_numpy()]
            return table.filter(moved >= 0).with_columns(index=moved[moved >= 0].astype(np.uint32))

        return replace(
            self, frames=kept(self.frames), boxes=kept(self.boxes), predictions=kept(self.predictions)
        )

    def reorder(self, rows: np.ndarray) -> "Dataset":
        """With all frames in this order, numbered anew."""
        position = np.empty(len(rows), np.uint32)
        position[rows] = np.arange(len(rows))

        def moved(table: pl.DataFrame) -> pl.DataFrame:
            index = position[table["index"].to_numpy()]
            return table.with_columns(index=index)[np.argsort(index, kind="stable")]

        parts = self.predictions.partition_by("model") or [self.predictions]
        predictions = pl.concat(map(moved, parts))
        return replace(self, frames=moved(self.frames), boxes=moved(self.boxes), predictions=predictions)

    def __repr__(self) -> str:
        tables = {self.units: self.frames, "boxes": self.boxes, "predictions": self.predictions}
        counts = ", ".join(f"{len(table):,} {name}" for name, table in tables.items() if len(table))
        return f"Dataset({self.name!r}, {self.format}, {counts})"


def predictions_by(model: str) -> str:
    """What a message calls a model's predictions."""
    return "predictions" if model == UNNAMED_MODEL else f"predictions of {model}"


def number_columns(label_columns: Iterable[str]) -> list[str]:
    """A task's labels are numbers, unless they are standard columns such as `mask`."""
    return [name for name in label_columns if name not in FRAMES]


def conform(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The schema's columns in its order and types, null where the table lacks one."""
    missing = [pl.lit(None).alias(name) for name in schema if name not in table.columns]
    return table.with_columns(missing).select(pl.col(name).cast(dtype) for name, dtype in schema.items())


def name_frames(boxes: pl.DataFrame, frames: pl.DataFrame) -> pl.DataFrame:
    return boxes.with_columns(frames.select(pl.col("sequence", "frame").cast(NAME))[boxes["index"]])
