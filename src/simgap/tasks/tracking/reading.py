"""Tracking data: detection's files, in which every object and prediction has a `track`."""

from pathlib import Path

import polars as pl

from simgap.core import ids
from simgap.core.dataset import CORNERS, NAME, PREDICTIONS, Dataset, predictions_by
from simgap.core.reading import Place
from simgap.errors import InputError
from simgap.io.names import each_once
from simgap.io.text import refuse
from simgap.tasks.detection import validation
from simgap.tasks.detection.reading import DetectionReading
from simgap.tasks.detection.validation import boxes as box_checks
from simgap.tasks.detection.validation import refusals

_TRACK = pl.col("track")
# With a larger share of inverted boxes, the columns mean something else.
_MAX_INVERTED = 0.05


def _id(text: pl.Expr) -> pl.Expr:
    """Trackers write -1 for a box that is not yet a track, and a spreadsheet may write 3 as 3.0."""
    text = text.str.strip_chars().str.replace(r"^(-?\d+)\.0*$", "$1")
    return pl.when(~text.str.contains(r"^(-\d+)?$")).then(text)


def _with_tracks(rows: pl.DataFrame) -> pl.DataFrame:
    if "track" not in rows.columns:
        return rows.with_columns(track=pl.lit(None, NAME))
    return rows.with_columns(each_once(rows.select(ids.as_text(rows, "track", NAME)).to_series(), _id))


def _without_inversions(rows: pl.DataFrame) -> pl.DataFrame:
    """A track that coasts out of the image may be clipped to end before it starts. It has no area."""
    left, top, right, bottom = map(pl.col, CORNERS)
    if rows.select(((right < left) | (bottom < top)).sum()).item() > _MAX_INVERTED * len(rows):
        return rows
    return rows.with_columns(right.clip(left), bottom.clip(top))


def refuse_repeated_tracks(rows: pl.DataFrame, class_column: str = "class") -> None:
    """Each class may count its tracks on its own."""
    again = ~pl.struct(*ids.IDS, class_column, "track").is_first_distinct() & _TRACK.is_not_null()
    problem = "frame {frame} has the track {track} twice"
    refuse(rows, again, problem, "Give each object an id of its own, and name the sequence of each frame.")


class TrackingReading(DetectionReading):
    noun = "tracked boxes"
    prediction_schema = pl.Schema(PREDICTIONS | {"track": NAME})
    prediction_table = "frame, track, class, left, top, right and bottom"

    def parsed_boxes(self, boxes: pl.DataFrame) -> pl.DataFrame:
        boxes = _with_tracks(refusals.labelled_boxes(boxes))
        refuse_repeated_tracks(boxes.filter(~pl.col("ignore")))
        return boxes

    def parsed_predictions(
        self, frames: pl.DataFrame, boxes: pl.DataFrame, labels: Dataset, path: Path, format: str
    ) -> pl.DataFrame:
        """A tracker's scores may be absent, and need not be probabilities."""
        rows = _without_inversions(refusals.as_numbers(boxes))
        score = rows["score"] if "score" in rows.columns else pl.lit(None, pl.Float64)
        rows = validation.parsed_predictions(frames, rows.with_columns(score=1.0), labels, path, format)
        rows = _with_tracks(rows.with_columns(score=score))
        if (loose := rows["track"].null_count()) > len(rows) / 2:
            raise InputError(
                f"{loose:,} of the {len(rows):,} predictions have no track",
                "Give a tracker's output, with each box's id as `track`. For a detector, use --metric ap.",
                path,
            )
        refuse_repeated_tracks(rows)
        return rows

    def check_predictions(
        self, dataset: Dataset, found: pl.DataFrame, place: Place, format: str = "table"
    ) -> None:
        validation.check_predictions(dataset, found.with_columns(pl.col("score").fill_null(1)), place, format)

    def tidied(self, dataset: Dataset, found: pl.DataFrame, model: str) -> tuple[pl.DataFrame, list[str]]:
        what, tracked = predictions_by(model), found.drop("ignore", strict=False).drop_nulls("track")
        loose = len(found) - len(tracked)
        notes = [f"{loose:,} {what} have no track, and were left out."] if loose else []
        tracked, empty = box_checks.without_placeholders(tracked, dataset.frames, what)
        tracked, outside = box_checks.clipped(tracked, dataset.frames, what)
        return tracked, notes + empty + outside
