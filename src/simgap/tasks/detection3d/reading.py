"""3D detection data. The checks of single rows are here, and those of conventions in `slips`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, IMAGE_CORNERS, PREDICTIONS, SOLID, Dataset, conform, predictions_by
from simgap.core.reading import Chain, Place, Reading
from simgap.io.text import refuse, to_numbers
from simgap.tasks.detection import chaining, coincidence, similarity, validation
from simgap.tasks.detection.solids import DISTANCE
from simgap.tasks.detection.validation import boxes as tidying
from simgap.tasks.detection.validation import refusals
from simgap.tasks.detection3d import panorama, slips
from simgap.tasks.detection3d.formats import nuscenes, table

_MAX_METRES = 1e7
_HAS_VOLUME = pl.all_horizontal(pl.col(SOLID).abs() < _MAX_METRES, pl.col(slips.SIZES) > 0).fill_null(False)
_IN_IMAGE = pl.col(IMAGE_CORNERS[0]).is_not_null()


def _with_corners(rows: pl.DataFrame) -> pl.DataFrame:
    """Those of the panorama. The file's own become `IMAGE_CORNERS`, unless they only fill the columns."""
    given = (*CORNERS, *SOLID)
    rows = to_numbers(rows, (name for name in given if rows.schema.get(name) != pl.Float64))
    rows = rows.with_columns(conform(rows, pl.Schema(dict.fromkeys(given, pl.Float64()))))
    drawn = (pl.col("right") > pl.col("left")) & (pl.col("bottom") > pl.col("top"))
    # LiDAR toolkits write one box, such as 0 0 50 50, for every object.
    drawn &= (pl.col("left").max() > 0) | (pl.col("right").n_unique() > 1)
    lazy = rows.lazy().with_columns(
        **{own: pl.when(drawn).then(name) for own, name in zip(IMAGE_CORNERS, CORNERS, strict=True)},
        distance=pl.when(_HAS_VOLUME).then(DISTANCE),
    )
    solid = pl.col("distance").is_not_null()
    return lazy.with_columns(
        pl.when(solid).then(corner).otherwise(pl.col(f"image_{name}").fill_null(0)).alias(name)
        for name, corner in panorama.corners().items()
    ).collect()


def _refuse_flat(rows: pl.DataFrame, wrong: pl.Expr, remedy: str) -> None:
    refuse(
        rows,
        wrong & pl.any_horizontal(pl.col(SOLID).is_null()),
        "a {class} has no 3D box with a volume",
        remedy,
    )
    problem = (
        "a {class} has no volume or no place: it is {size_l:g} × {size_w:g} × {size_h:g} m, at x = {x:g}"
    )
    refuse(rows, wrong, problem, remedy)


class Reading3d(Reading):
    noun = "3D boxes"
    prediction_schema = pl.Schema(
        PREDICTIONS | dict.fromkeys((*SOLID, *IMAGE_CORNERS, "distance"), pl.Float64())
    )
    empty_answer = "no detections"
    table_columns = ("class", *SOLID)
    prediction_table = f"frame, class, {', '.join(SOLID)} and score (0 to 1)"
    table_format = table
    formats = (nuscenes,)
    format_aliases = MappingProxyType({"lyft": "nuscenes"})
    format_overrides = MappingProxyType({"nuscenes": ("coco", "scalabel", "images")})

    def claims(self, columns: Collection[str]) -> bool:
        """Also a table that names the sizes otherwise, so that it is told the right names."""
        placed = {"class", "x", "y", "z"} <= set(columns) and CORNERS[0] not in columns
        return placed or not set(columns).isdisjoint(slips.SIZES)

    def parsed_boxes(self, boxes: pl.DataFrame) -> pl.DataFrame:
        rows, flat = refusals.labelled_boxes(_with_corners(boxes)), pl.col("distance").is_null()
        remedy = f"Give each object {', '.join(SOLID)}, with sizes above 0, or mark it as a region to ignore."
        _refuse_flat(rows, flat & ~pl.col("ignore"), remedy)
        return rows.filter(~flat | _IN_IMAGE).with_columns(pl.when(~flat).then(pl.col(SOLID)))

    def checked_labels(self, dataset: Dataset) -> Dataset:
        if SOLID[0] not in dataset.boxes.columns:  # Frames that were listed without any boxes.
            empty = dict.fromkeys((*SOLID, *IMAGE_CORNERS), pl.lit(None, pl.Float64))
            return replace(dataset, boxes=dataset.boxes.with_columns(**empty))
        slips.check_conventions(dataset.objects, "labels", dataset.path)
        notes = tidying.repeats(dataset.boxes, dataset.frames, "labels", dataset.path)
        return replace(dataset, notes=(*dataset.notes, *notes))

    def parsed_predictions(
        self, frames: pl.DataFrame, boxes: pl.DataFrame, labels: Dataset, path: Path, format: str
    ) -> pl.DataFrame:
        rows = refusals.scored_boxes(_with_corners(boxes))
        remedy = f"Give each prediction {', '.join(SOLID)}, with sizes above 0."
        _refuse_flat(rows, pl.col("distance").is_null(), remedy)
        return rows

    def check_predictions(
        self, dataset: Dataset, found: pl.DataFrame, place: Place, format: str = "table"
    ) -> None:
        slips.check_conventions(found, "predictions", place)
        slips.check_against_labels(dataset, found, place)

    def tidied(self, dataset: Dataset, found: pl.DataFrame, model: str) -> tuple[pl.DataFrame, list[str]]:
        return found.drop("ignore", strict=False), validation.equal_scores(found, predictions_by(model))

    def chain(self, dataset: Dataset, order: np.ndarray, groups: np.ndarray) -> Chain | None:
        """nuScenes states each sample's scene and time. At two a second, its boxes seldom overlap."""
        return None if dataset.format == "nuscenes" else chaining.chain(dataset, order, groups)

    check_repeats = staticmethod(validation.check_repeats)
    similarities = staticmethod(similarity.similarities)
    cuts = staticmethod(similarity.cuts)
    agreement = staticmethod(coincidence.agreement)
    copies = staticmethod(coincidence.copies)
    content = staticmethod(coincidence.content)
