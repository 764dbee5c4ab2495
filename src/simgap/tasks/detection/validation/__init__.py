"""The checks that labels and predictions pass before anything is scored, in every command.

A slip is a way in which a file means something else than its reader takes it to. One that matches the
labels far better than the file as read stops the run. It is never applied.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from simgap.core.dataset import CORNERS, Dataset, predictions_by
from simgap.core.ids import with_sequence
from simgap.core.options import ClassMap
from simgap.core.reading import Place
from simgap.data.placing import place_predictions
from simgap.errors import InputError
from simgap.io.limits import MAX_PIXELS_AWAY
from simgap.tasks.detection.validation import boxes, class_ids, frame_shifts, layouts, refusals, scales
from simgap.tasks.detection.validation.sample import CLOSE, MIN_RATIO, TIGHT, Sample, Slip

# Of two slips that fit, the later and more elaborate one is named only if it fits this much better.
_MIN_GAIN = 1.1


def checked_labels(dataset: Dataset) -> Dataset:
    """Without placeholder boxes, whose frames stay labelled, and clipped where the image's size is known."""
    boxes.refuse_only_placeholders(dataset.objects_with(*CORNERS), "labels", dataset.path)
    labels, notes = boxes.without_placeholders(dataset.boxes, dataset.frames, "labels")
    dataset = boxes.with_sizes(replace(dataset, boxes=labels))
    notes += boxes.repeats(labels, dataset.frames, "labels", dataset.path)
    boxes.refuse_misfits(labels, dataset.frames, dataset.path)
    labels, remarks = boxes.clipped(labels, dataset.frames, "labels")
    if _in_fractions(labels):
        notes.append("The labels lie within one pixel: they look like fractions of the image, not pixels.")
    return replace(dataset, boxes=labels, notes=(*dataset.notes, *notes, *remarks))


def parsed_predictions(
    frames: pl.DataFrame, boxes: pl.DataFrame, labels: Dataset, path: Path, format: str
) -> pl.DataFrame:
    rows = refusals.as_numbers(with_sequence(boxes))
    try:
        return refusals.scored_boxes(rows)
    except InputError as error:
        slip, score = None, pl.col("score").fill_null(0) if "score" in rows.columns else pl.lit(0.0)
        near = pl.all_horizontal(pl.col(CORNERS).abs() <= MAX_PIXELS_AWAY)
        with suppress(InputError):  # If the frames do not fit either, the first fault is the one to report.
            placed, _ = place_predictions(rows.filter(near).with_columns(score=score), labels, path)
            slip = _find_box_slip(Sample.of(labels, placed), format)
        raise refusals.explained(error, rows, slip) from None


def check_repeats(dataset: Dataset, found: pl.DataFrame, model: str, path: Path) -> list[str]:
    return boxes.repeats(found, dataset.frames, predictions_by(model), path)


def check_predictions(dataset: Dataset, found: pl.DataFrame, place: Place, format: str = "table") -> None:
    """Stop at a slip in one model's predictions, which have their frame's `index`."""
    if found.is_empty():
        return
    boxes.refuse_only_placeholders(found, "predictions", place)
    sample = Sample.of(dataset, found)
    fractions = _fractions(dataset, found)
    # A match says more than that the boxes are small, such as that they also give centres.
    slip = None if fractions and _in_fractions(dataset.boxes) else _find_box_slip(sample, format)
    slip = slip or fractions or class_ids.find(sample, None, by_number=format in ("coco", "yolo"))
    if slip:
        raise InputError(*slip, place)


def check_class_ids(dataset: Dataset, classes: ClassMap | None) -> None:
    """The slips that only the user's classes can rule out, such as the id of a model's only class."""
    for model in dataset.models:
        if slip := class_ids.find(Sample.of(dataset, dataset.predictions_of(model)), classes or {}):
            raise InputError(*slip, f"{model} on {dataset.name}")


def tidied(dataset: Dataset, found: pl.DataFrame, model: str) -> tuple[pl.DataFrame, list[str]]:
    """Predictions treated as the labels were, with notes."""
    what = predictions_by(model)
    found, notes = boxes.without_placeholders(found.drop("ignore", strict=False), dataset.frames, what)
    found, remarks = boxes.clipped(found, dataset.frames, what)
    if "track" in found.columns and found["track"].count():
        remarks.append(f"The {what} have tracks, which detection passes over. --task tracking scores them.")
    if "size_l" in found.columns and (found["size_l"] > 0).any():
        remarks.append(
            f"The {what} have 3D boxes, but their 2D boxes are scored. --metric ap-3d scores those in 3D."
        )
    return found, notes + remarks + equal_scores(found, what)


def equal_scores(found: pl.DataFrame, what: str) -> list[str]:
    if len(found) > 1 and found["score"].min() == found["score"].max():
        return [f"All {what} have the same score, so AP depends on the order of the frames."]
    return []


def _find_box_slip(sample: Sample, format: str) -> tuple[str, str] | None:
    """The problem and its remedy."""
    if not sample.capacity:
        return None
    as_read, slips = sample.fit(sample.boxes), list[Slip]()
    # Where the file as read matches this many, nothing can match far better.
    if as_read.hits(TIGHT) * frame_shifts.MIN_RATIO < len(sample.labels):
        slips += frame_shifts.slips(sample)
    if poor := as_read.hits(CLOSE) * MIN_RATIO < sample.capacity:
        slips += layouts.slips(sample, format)
    if as_read.hits(TIGHT) * scales.MIN_RATIO < sample.capacity:
        slips += scales.slips(sample, format, other_layouts=poor)
    found = [(slip, level) for slip in slips if (level := slip.beats(as_read))]
    # A constant bias is a poor model's, and can pass for a slip. Only padding may look exactly like one.
    biased, best = scales.without_bias(sample).quality if found else 0, None
    for slip, level in found:
        quality, is_scale = slip.fit.quality, slip.fitted and slip.name != scales.LETTERBOX
        if (
            quality * (1 if is_scale else _MIN_GAIN) > biased
            and quality > _MIN_GAIN * (best[0].fit if best else as_read).quality
        ):
            best = slip, level
    if not best:
        return None
    slip, level = best
    return (
        f"{slip.name}: {slip.detail}. Read that way, the predictions match {slip.fit.hits(level):,} of "
        f"{len(sample.labels):,} sampled labels at IoU {level}, and {as_read.hits(level):,} as they stand",
        slip.remedy,
    )


def _in_fractions(table: pl.DataFrame) -> bool:
    spread = table.select(CORNERS).gather_every(len(table) // 1000 + 1).filter(~boxes.PLACEHOLDER)
    return scales.in_fractions(spread.max_horizontal().to_numpy())


def _fractions(dataset: Dataset, found: pl.DataFrame) -> tuple[str, str] | None:
    """This needs no hits, so it is also found for a poor model. Fractions on both sides do match."""
    labels, predictions = _in_fractions(dataset.boxes), _in_fractions(found)
    if labels == predictions or (dataset.boxes.is_empty() and not dataset.frames["image"].count()):
        return None
    which = f"the labels of {dataset.name}" if labels else "the boxes"
    return f"{scales.FRACTIONS}: {which} are normalised to 0..1", scales.TO_PIXELS
