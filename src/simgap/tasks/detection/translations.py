"""The boxes that a translation shares with its source, and those that a detector loses or gains on it."""

import numpy as np
import polars as pl

from simgap.core.comparison import Comparison
from simgap.core.dataset import CORNERS, Dataset
from simgap.core.translations import Changes, Fault, Grid, Link, Translations, carried, zoom
from simgap.tasks.detection.kernels import FALSE, HIT
from simgap.tasks.detection.matching import DETECTED, SHORT_SIDE, Matches
from simgap.tasks.detection.overlaps import nearest

# The score from which the model is sure, the IoU of two boxes of one object, and the size that counts.
SURE, SAME_OBJECT, MIN_SIDE = 0.5, 0.3, 16
# The grid is coarse, so that it sees through noise.
_GRID = Grid(12, 0.45, 3)


def _found(matches: Matches, rows: np.ndarray) -> pl.DataFrame:
    chosen = pl.col("index").is_in(pl.Series(rows, dtype=pl.UInt32).implode())
    boxes = matches.predictions.filter(chosen, DETECTED)
    return boxes.select("index", *CORNERS, "score", "outcome").sort("index", maintain_order=True)


class DetectionTranslations(Translations):
    columns = ("erased", "invented")

    def same_labels(self, source: Dataset, candidate: Dataset, rows: np.ndarray) -> bool:
        """To within the pixel that an export may round off."""
        counts = [
            np.bincount(data.objects["index"], minlength=len(data.frames)) for data in (source, candidate)
        ]
        if not counts[1].any() or (counts[0][rows] != counts[1]).any():
            return False
        sides = carried(source.objects, Link(rows, zoom(source, candidate, rows))), candidate.objects
        if sides[0].select("index", "class", *CORNERS).equals(sides[1].select("index", "class", *CORNERS)):
            return True
        # Each column is sorted alone, so that rounding cannot change which box is held against which.
        ordered = [
            side.with_columns(pl.col("class").cast(pl.String)).select(
                pl.col(name).sort_by("index", "class", name) for name in ("class", *CORNERS)
            )
            for side in sides
        ]
        first, second = (side.drop("class").to_numpy() for side in ordered)
        return ordered[0]["class"].equals(ordered[1]["class"]) and np.allclose(first, second, 0, 1.01)

    def changes(
        self,
        raw: Comparison[Matches],
        own: Comparison[Matches],
        link: Link,
        rows: np.ndarray,
        has_images: bool,
    ) -> Changes:
        before, after = carried(_found(raw.sim, link.rows[rows]), link), _found(own.sim, rows)
        # Some models never score high.
        median = before.filter(outcome=HIT).select(pl.median("score").drop_nulls())["score"]
        sure, large = (
            pl.col("score") >= min([SURE, *median]),
            SHORT_SIDE >= MIN_SIDE * min(link.zoom.min(), 1),
        )

        def unmatched(boxes: pl.DataFrame, others: pl.DataFrame, fault: Fault) -> pl.DataFrame:
            alone = nearest(others.filter(sure), boxes, len(link.rows))[1] < SAME_OBJECT
            return boxes.filter(alone).select("index", *CORNERS, fault=pl.lit(fault))

        objects = before.filter(sure, large, outcome=HIT)
        erased = unmatched(objects, after, "erases")
        invented = unmatched(after.filter(sure, large, outcome=FALSE), before, "invents")
        real_rows = own.layout.scenes[0].real
        real, count = (
            _found(raw.real, real_rows).filter(sure),
            max(raw.real.select(real_rows).objects.sum(), 1),
        )
        usual: dict[Fault, float] = {
            "erases": 1 - len(real.filter(outcome=HIT)) / count,
            "invents": len(real.filter(outcome=FALSE)) / count,
        }
        return Changes(len(objects), pl.concat([erased, invented]), _GRID, usual)
