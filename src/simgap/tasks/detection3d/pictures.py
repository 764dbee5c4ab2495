"""3D boxes from above for the gallery, and their 2D boxes on the images for `simgap inspect`."""

import math
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl

from simgap.core.cases import Canvas, Row, Size
from simgap.core.dataset import CORNERS, SOLID, Dataset
from simgap.core.examples import Drawing
from simgap.core.options import Options
from simgap.core.pictures import Pictures, Table
from simgap.images.drawing import Shape
from simgap.tasks.detection.cases import DetectionCases
from simgap.tasks.detection.kernels import CENTRE, FALSE
from simgap.tasks.detection.matching import DETECTED, Matches
from simgap.tasks.detection.overlaps import best_first, match_boxes
from simgap.tasks.detection.pictures import DetectionPictures, class_tables
from simgap.tasks.detection.solids import DISTANCE
from simgap.tasks.detection3d.panorama import as_in_image

# The view reaches so many metres each way from the sensor, with so many units to the metre.
_REACH, _SCALE = 80, 10
_MIDDLE = _REACH * _SCALE
_CANVAS = Canvas(None, (2 * _MIDDLE, 2 * _MIDDLE))


def _ring(metres: float) -> Shape:
    turns = np.linspace(0, 2 * np.pi, 36, endpoint=False)
    points = _MIDDLE + _SCALE * metres * np.c_[np.sin(turns), -np.cos(turns)]
    return Shape("ignored", tuple(points.round().ravel().tolist()), f"{metres} m")


_SENSOR = Shape("ignored", (_MIDDLE, _MIDDLE - 20, _MIDDLE + 9, _MIDDLE + 10, _MIDDLE - 9, _MIDDLE + 10))
_GRID = (_SENSOR, _ring(25), _ring(50))


def _from_above() -> dict[str, pl.Expr]:
    """The corners around each footprint. A box past the view's reach is drawn at its edge."""
    pulled = _SCALE * ((_REACH - 3) / pl.max_horizontal(pl.col("x", "z").abs())).clip(upper_bound=1)
    x, y = _MIDDLE + pulled * pl.col("x"), _MIDDLE - pulled * pl.col("z")
    cos, sin = (_SCALE / 2 * one.abs() for one in (pl.col("yaw").cos(), pl.col("yaw").sin()))
    across, down = (
        pl.col("size_l") * one + pl.col("size_w") * other for one, other in ((cos, sin), (sin, cos))
    )
    return dict(zip(CORNERS, (x - across, y - down, x + across, y + down), strict=True))


def _footprint(centre: np.ndarray, box: Row) -> tuple[float, ...]:
    """With a line from its centre to its front."""
    cos, sin = math.cos(box["yaw"]), math.sin(box["yaw"])
    halves = _SCALE / 2 * np.array([[cos, sin], [-sin, cos]]) * [[box["size_l"]], [box["size_w"]]]
    outline = centre + np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 0), (0, 0), (1, 0)]) @ halves
    return tuple(outline.round(1).ravel().tolist())


def _nearest_false(scored: Matches) -> pl.Series:
    """For each label, the row of the surest false positive within a car's length, or null."""
    boxes, order = scored.predictions, best_first(scored.predictions)
    order = order[boxes.select(DETECTED & (pl.col("outcome") == FALSE)).to_series().to_numpy()[order]]
    frames = len(scored.dataset.frames)
    partner = match_boxes(scored.labels, boxes, order, frames, np.array([1 / 4]), CENTRE)[1]
    rows = np.flatnonzero(partner >= 0)
    return pl.repeat(None, len(scored.labels), dtype=pl.Int64, eager=True).scatter(partner[rows], rows)


class BirdsEyeCases(DetectionCases):
    def table(self, scored: Matches) -> pl.LazyFrame:
        tables = scored.labels, scored.predictions
        solids = pl.concat([table.select(SOLID) for table in tables])
        near = (
            scored.predictions.select(pl.struct(*SOLID, "score")).to_series().gather(_nearest_false(scored))
        )
        table = super().table(scored).with_columns(pl.lit(column).gather("row") for column in solids)
        # A frame's first case brings the sensor and the rings of range.
        return table.drop_nulls("x").with_columns(
            **_from_above(),
            distance=DISTANCE,
            grid=pl.col("index").is_first_distinct(),
            near=pl.lit(near).gather(pl.when("label").then("row")),
        )

    def measure(self, case: Row) -> str:
        return f"{case['distance']:.0f} m away"

    def shapes(self, case: Row, size: Size) -> list[Shape]:
        """A miss comes with the false positive that was meant for it, which shows what went wrong."""
        centre = np.array([case["left"] + case["right"], case["top"] + case["bottom"]]) / 2
        (box,) = super().shapes(case, size)
        found = [Shape(box.kind, _footprint(centre, case), box.text, box.score)]
        if case["outcome"] == "miss" and (near := case.get("near")):
            moved = centre + _SCALE * np.array([near["x"] - case["x"], case["z"] - near["z"]])
            found.append(Shape("false positive", _footprint(moved, near), "", near["score"]))
        return [*found, *_GRID] if case["grid"] else found

    def canvas(self, scored: Any, index: int) -> Canvas:
        return _CANVAS

    def canvas_in_result(self, row: Row) -> Canvas:
        return _CANVAS

    def filters(self, scored: Matches) -> list[str]:
        return [name for name in super().filters(scored) if "pixels" not in name]

    def from_result(self, rows: pl.DataFrame, findings: Any) -> pl.DataFrame:
        # A prediction that an image's region took has no labelled 3D box.
        solid = (pl.coalesce(f"label_{name}", name).alias(name) for name in SOLID)
        rows = super().from_result(rows, findings).with_columns(solid)
        return rows.with_columns(**_from_above(), distance=DISTANCE, grid=True)


class Pictures3d(Pictures):
    legend = DetectionPictures.legend
    measure_notes = MappingProxyType({"confidence": DetectionPictures.measure_notes["confidence"]})
    cases = BirdsEyeCases()

    def describe_labels(self, dataset: Dataset) -> str:
        return f"{len(dataset.objects):,} 3D boxes, {dataset.boxes['ignore'].sum():,} ignore regions"

    def label_tables(self, dataset: Dataset) -> list[Table]:
        columns = {"median distance": "distance", "length": "size_l", "width": "size_w", "height": "size_h"}
        medians = {heading: pl.median(column) for heading, column in columns.items()}
        return list(class_tables(dataset, medians, "in metres"))

    def preview(self, dataset: Dataset, index: int, options: Options) -> Drawing:
        boxes, found = (as_in_image(one).drop_nulls("left") for one in (dataset.boxes, dataset.predictions))
        return DetectionPictures().preview(replace(dataset, boxes=boxes, predictions=found), index, options)
