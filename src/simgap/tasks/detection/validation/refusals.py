"""Rows that cannot be boxes and scores at all, and the slip that most likely made them so."""

import polars as pl

from simgap.core import ids
from simgap.core.dataset import CORNERS, DONT_CARE, NAME, conform
from simgap.errors import InputError
from simgap.io.limits import MAX_PIXELS_AWAY
from simgap.io.names import each_once
from simgap.io.text import refuse, to_numbers

_LEFT, _TOP, _RIGHT, _BOTTOM = map(pl.col, CORNERS)
# Half precision and some sigmoids leave 0..1 by this much.
_ROUNDING = 1e-3
_REGION = r"^(dont[ _-]?care|don't care|ignored?([ _-]?(region|area)s?)?)$"
_FLAGS = pl.Schema({"ignore": pl.Boolean(), "difficult": pl.Boolean()})


def as_numbers(rows: pl.DataFrame) -> pl.DataFrame:
    """A box whose left, top, width and height are all -1 stands for no object, and gets no area."""
    rows = to_numbers(rows, (name for name in (*CORNERS, "score") if rows.schema.get(name) != pl.Float64))
    unset = rows.select((_LEFT == -1) & (_TOP == -1) & (_RIGHT == -2) & (_BOTTOM == -2)).to_series()
    return (
        rows.with_columns(pl.when(unset).then(0.0).otherwise(name).alias(name) for name in CORNERS)
        if unset.any()
        else rows
    )


def _class_name(name: pl.Expr) -> pl.Expr:
    return name.str.normalize("NFC").str.strip_chars().str.to_lowercase().str.replace(_REGION, DONT_CARE)


def _checked_boxes(boxes: pl.DataFrame) -> pl.DataFrame:
    """Corners as numbers that make a box, and class names in one spelling."""
    boxes = to_numbers(ids.with_sequence(boxes), [*CORNERS, "score"])
    refuse(
        boxes,
        pl.any_horizontal(pl.col(CORNERS).is_null()),
        "a corner of the box is missing",
        "Give all four.",
    )
    refuse(
        boxes,
        (_RIGHT < _LEFT) | (_BOTTOM < _TOP),
        "the box ({left:g}, {top:g}, {right:g}, {bottom:g}) ends before it starts",
        "Give corners as left, top, right, bottom, not a width and a height.",
    )
    refuse(
        boxes,
        pl.any_horizontal(pl.col(CORNERS[:2]) < -MAX_PIXELS_AWAY, pl.col(CORNERS[2:]) > MAX_PIXELS_AWAY),
        "the box ({left:g}, {top:g}, {right:g}, {bottom:g}) is far outside any image",
        "Give its corners in pixels.",
    )
    names = boxes.select(ids.as_text(boxes, "class", NAME).fill_null("")).to_series()
    boxes = boxes.with_columns(each_once(names, _class_name))
    nameless = pl.col("class") == ""
    if "ignore" in boxes.columns and (boxes["class"] == "").any():
        region = nameless & pl.col("ignore")
        boxes = boxes.with_columns(
            pl.when(region).then(pl.lit(DONT_CARE, NAME)).otherwise("class").alias("class")
        )
    refuse(boxes, nameless, "a box has no class", "Name its class.")
    return boxes


def labelled_boxes(boxes: pl.DataFrame) -> pl.DataFrame:
    rows = as_numbers(boxes)
    try:
        rows = _checked_boxes(rows)
    except InputError as error:
        raise explained(error, rows) from None
    rows = rows.with_columns(conform(rows, _FLAGS).fill_null(False))
    return rows.with_columns(pl.col("ignore") | (pl.col("class") == DONT_CARE))


def scored_boxes(rows: pl.DataFrame) -> pl.DataFrame:
    rows, score = _checked_boxes(rows), pl.col("score")
    if "score" not in rows.columns:
        rows = rows.with_columns(score=pl.lit(None, pl.Float64))
    refuse(rows, score.is_null(), "a prediction has no score", "Give each a score from 0 to 1.")
    wrong = ~score.is_between(-_ROUNDING, 1 + _ROUNDING)
    if rows.select(score.is_between(0, 100).all() & (wrong.mean() > 0.5) & (score.max() > 20)).item():
        refuse(rows, wrong, "the score is {score:g}, and most look like percent", "Divide the scores by 100.")
    remedy = "Scale the scores to 0..1: percent by dividing by 100, and logits with a sigmoid."
    refuse(rows, wrong, "the score is {score:g}", remedy)
    return rows if rows.select(score.is_between(0, 1).all()).item() else rows.with_columns(score.clip(0, 1))


def explained(error: InputError, rows: pl.DataFrame, slip: tuple[str, str] | None = None) -> InputError:
    """The refusal of one row, under the name of the slip that the whole file shows."""
    inverted = ((_RIGHT < _LEFT) | (_BOTTOM < _TOP)) & (_RIGHT > 0) & (_BOTTOM > 0)
    count = rows.select(inverted.sum()).item()
    if not slip and count > len(rows) / 4:
        slip = (
            f"sizes read as corners, or another column order: {count:,} of the {len(rows):,} boxes "
            "end before they start",
            "Give corners as left, top, right, bottom, not a width and a height.",
        )
    if not slip:
        return error
    return InputError(f"{slip[0]}. Here {error.problem}", slip[1], error.path, error.line)
