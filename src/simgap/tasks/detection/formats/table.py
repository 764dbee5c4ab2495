"""The plain table of boxes, which has one row a box. A row without corners is a frame without objects."""

from pathlib import Path

import polars as pl

from simgap.core.dataset import CORNERS, GRADES, NAME, SOLID
from simgap.data.formats import table
from simgap.data.formats.table import FRAME_COLUMNS, having
from simgap.data.formats.video import with_video
from simgap.data.source import Raw, Source
from simgap.io.columns import column_batches
from simgap.io.names import run_starts
from simgap.io.own_columns import frame_values
from simgap.io.stacking import stack
from simgap.io.text import refuse
from simgap.tasks.detection import solids

FOUND_COLUMNS = ("sequence", "frame", "class", *CORNERS, "score")
BOX_COLUMNS = (*FOUND_COLUMNS, "ignore", "difficult", "track", "occlusion", "truncation", "distance")
DTYPES = dict.fromkeys(BOX_COLUMNS, pl.Float64()) | dict.fromkeys(("class", "track"), NAME) | table.DTYPES


def read_table(source: Source, path: Path, names: list[str], shape: tuple[str, ...] = CORNERS) -> Raw:
    """`shape` are the columns that make a box."""
    time = table.time_column(source, names)
    # Without all the others, a column such as `x` or `yaw` may be the user's own.
    solid = SOLID if {*names, *shape} >= set(SOLID) else ()
    found_columns, box_columns = (*FOUND_COLUMNS, *solid), (*BOX_COLUMNS, *solid)
    known = (*found_columns, "track", "video") if source.labels else (*FRAME_COLUMNS, *box_columns, *time)
    own = table.own_columns(names, known if source.labels else box_columns)
    if source.labels:
        own = {name: own[name] for name in ("distance", *source.labels.own_columns("boxes")) if name in own}
    wanted = {name: DTYPES.get(name, pl.Float64()) for name in known} | dict.fromkeys(own, pl.String())
    frame_parts, shaping = [], list({*CORNERS, *shape} & set(names))

    def without_frames(rows: pl.DataFrame) -> pl.DataFrame:
        rows = table.checked_rows(rows)
        starts = run_starts(having(rows, *FRAME_COLUMNS, *own)).arg_true()
        frame_parts.append(having(rows, *FRAME_COLUMNS, *time, *own, "file", "line")[starts])
        boxes = having(rows, *dict.fromkeys((*box_columns, *own)), "line")
        return boxes.filter(pl.any_horizontal(pl.col(shaping).is_not_null()))

    boxes = stack(map(without_frames, column_batches(path, ("frame", "class", *shape), wanted, source.table)))
    frames, boxes = stack(frame_parts), boxes.with_columns(file=pl.lit(str(path), NAME))
    table.check_names(frames)
    notes = []
    if solid and shape == CORNERS and "distance" not in names:
        if solids.vertical_axis(boxes) == "y":
            boxes = boxes.with_columns(distance=solids.DISTANCE)
        else:
            notes.append(f"x, y and z in {path.name} give no distance, as y is not their vertical axis.")
    if source.labels is not None:
        return Raw(pl.DataFrame(), boxes.rename(own), [path], notes=notes)
    keys = having(frames, "sequence", "frame").columns
    values = [one for name in own if (one := frame_values(name, keys, frames, boxes)) is not None]
    frames, of_frames = frames.with_columns(values), [one.name for one in values]
    boxes = boxes.drop(of_frames).rename(own, strict=False)
    frames = frames.filter(run_starts(having(frames, *FRAME_COLUMNS)))
    if frames.select(keys).hash_rows().n_unique() < len(frames):
        frames = frames.unique(having(frames, *FRAME_COLUMNS).columns, keep="first", maintain_order=True)
    frames = having(frames, *FRAME_COLUMNS, *time, *of_frames).rename(time | own, strict=False)
    frames = table.with_time_of_day(frames.cast({NAME: pl.String}))
    return with_video(Raw(table.with_images(frames, source), as_shares(boxes), [path], notes=notes), source)


def as_shares(boxes: pl.DataFrame) -> pl.DataFrame:
    """Occlusion and truncation come as shares, or as KITTI's grades. A negative value means unknown."""
    for name in {"occlusion", "truncation"} & set(boxes.columns):
        value = pl.col(name)
        if (boxes[name] > 1).any():
            remedy = "Give a share from 0 to 1, or KITTI's grades 0 to 3 throughout."
            refuse(boxes, ~value.is_in([-1.0, 0.0, 1.0, 2.0, 3.0]), f"{name} is {{{name}:g}}", remedy)
            value = value.cast(pl.Int8).replace_strict(GRADES, default=None)
        elif not (boxes[name] < 0).any():
            continue
        boxes = boxes.with_columns(pl.when(value >= 0).then(value))
    return boxes
