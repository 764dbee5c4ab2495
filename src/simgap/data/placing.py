"""Finds the frame that each labelled box or prediction names."""

from pathlib import Path

import numpy as np
import polars as pl

from simgap.core import ids
from simgap.core.dataset import NAME, Dataset, name_frames
from simgap.core.ids import IDS, KEYS, every_name
from simgap.core.task import task_of
from simgap.errors import InputError, some
from simgap.io.limits import MAX_BOXES_PER_FRAME
from simgap.io.names import by_runs, run_starts

# One number for a sequence and a frame is quicker to look up than the two names.
_CODE = pl.col("sequence").to_physical().cast(pl.UInt64) * 2**32 + pl.col("frame").to_physical()


def _indexes(rows: pl.DataFrame, places: pl.DataFrame) -> pl.Series:
    """For each row, the `index` of the place with its sequence and frame, or null."""
    places = places.select(pl.col(IDS).cast(NAME), "index")

    def looked_up(named: pl.DataFrame) -> pl.Series:
        if named.equals(places.select(IDS)):
            return places["index"]
        distinct = places.select("index", code=_CODE).unique("code", keep="first")
        return named.select(code=_CODE).join(distinct, on="code", how="left", maintain_order="left")["index"]

    return by_runs(rows.select(IDS), looked_up)


def _in_frame_order(boxes: pl.DataFrame, path: Path | None) -> pl.DataFrame:
    if boxes["index"].has_nulls():
        boxes = boxes.drop_nulls("index")
    if not boxes["index"].is_sorted():
        boxes = boxes[pl.Series(np.argsort(boxes["index"].to_numpy(), kind="stable"), dtype=pl.UInt32)]
    index = boxes["index"].to_numpy()
    if (crowded := index[MAX_BOXES_PER_FRAME:] == index[:-MAX_BOXES_PER_FRAME]).any():
        problem = f"frame {boxes['frame'][int(crowded.argmax())]} has more than {MAX_BOXES_PER_FRAME:,} boxes"
        raise InputError(problem, "Check the frame column, or keep the best-scored boxes.", path)
    return boxes


def place(boxes: pl.DataFrame, places: pl.DataFrame, path: Path | None) -> pl.DataFrame:
    """Give each box its frame's `index`, in frame order. Boxes of frames that `places` lacks are dropped."""
    return _in_frame_order(boxes.with_columns(_indexes(boxes, places)), path)


def place_predictions(rows: pl.DataFrame, dataset: Dataset, path: Path) -> tuple[pl.DataFrame, list[str]]:
    """The rows in frame order, with their frames' `index` and names, and notes."""
    # Mostly every name is spelled as in the labels, and none has to be worked out. But a file without
    # sequences must not pass for the labels' one unnamed sequence, where they have others too.
    sequences = rows["sequence"].unique(maintain_order=True).cast(pl.String)
    silent = ~dataset.frames["sequence"].is_in(sequences.implode())
    clear = (sequences != "").any() or not silent.any()
    if clear and not (index := _indexes(rows, dataset.frames)).has_nulls():
        return _in_frame_order(rows.with_columns(index), path), _silent_sequences(dataset, silent, path)
    named = rows.select(IDS).filter(run_starts(rows.select(IDS))).unique(maintain_order=True)
    places, notes = _find_frames(named.cast(pl.String), dataset, path)
    return name_frames(place(rows, places, path), dataset.frames), notes


def _silent_sequences(dataset: Dataset, silent: pl.Series, path: Path) -> list[str]:
    sequences = dataset.frames["sequence"].filter(silent)
    # A sequence of one frame may well have no predictions.
    names = some(sequences.filter(sequences.is_duplicated()).unique(maintain_order=True))
    if not names or not (empty := task_of(dataset).reading.empty_answer):
        return []
    return [f"{path.name} has no predictions at all for {names}; they count as {empty}."]


def _find_frames(named: pl.DataFrame, dataset: Dataset, path: Path) -> tuple[pl.DataFrame, list[str]]:
    """The `index` of each frame that the predictions name."""
    known = ids.with_keys(dataset.frames).select(*KEYS, "index")
    wanted = ids.with_keys(ids.split_folders(named)).select(*KEYS, *named)
    on, notes, reading = KEYS, [], task_of(dataset).reading
    if (known["sequence_key"] == "").all() or (wanted["sequence_key"] == "").all():
        on = ["frame_key"]
        if known["frame_key"].is_duplicated().any() or wanted.unique(KEYS)["frame_key"].is_duplicated().any():
            problem = "frame names repeat across sequences, and only one side names its sequences"
            if len(named):
                raise InputError(problem, "Give labels and predictions a sequence column.", path)
    else:
        silent = ~known["sequence_key"].is_in(wanted["sequence_key"].implode())
        if silent.any() and reading.empty_answer:
            notes = _silent_sequences(dataset, silent, path)
        else:  # The file covers more drives than the labels do, which is no sign of wrong names.
            wanted = wanted.join(known, on="sequence_key", how="semi")
    if reading.table_format is None:  # A table of one row a frame may name each by its image.
        known = every_name(dataset.frames)
    found = wanted.join(known, on=on)
    if len(found) < len(wanted) / 2:
        unknown = wanted.join(known, on=on, how="anti", maintain_order="left")
        raise InputError(
            f"{len(unknown):,} of its {len(wanted):,} frames are not in {dataset.name}: it names "
            f"{ids.frame_names(unknown, 2)}, while the labels name {ids.frame_names(dataset.frames, 2)}",
            "Check that it is for this data set, and name the frames as the labels do.",
            path,
        )
    return found.select(*IDS, "index"), notes
