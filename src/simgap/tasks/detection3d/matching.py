"""3D boxes in the one matcher."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from simgap.core.dataset import CORNERS, IMAGE_CORNERS, SOLID
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options
from simgap.core.scored import ObjectFilter
from simgap.tasks.detection.attributes import attributes, narrowed
from simgap.tasks.detection.behaviour import mean_score
from simgap.tasks.detection.kernels import CENTRE, HIT, IOU_3D, IOU_BEV
from simgap.tasks.detection.matching import COUNTS, Matches
from simgap.tasks.detection.metrics import Selection
from simgap.tasks.detection.overlaps import best_first
from simgap.tasks.detection3d import metrics
from simgap.tasks.detection3d.metrics import CentreSelection
from simgap.tasks.detection3d.panorama import as_in_image


def _errors(label: str) -> dict[str, pl.Expr]:
    """nuScenes' three: metres on the ground, 1 less the IoU of the aligned boxes, and radians."""
    x, _, z, *sizes, yaw = ((pl.col(name), pl.col(label + name)) for name in SOLID)
    (length, true_length), (width, true_width), (height, true_height) = sizes
    shared = pl.min_horizontal(sizes[0]) * pl.min_horizontal(sizes[1]) * pl.min_horizontal(sizes[2])
    union = length * width * height + true_length * true_width * true_height - shared
    # A barrier has no front.
    period = pl.when(pl.col(f"{label}class") == "barrier").then(np.pi).otherwise(2 * np.pi)
    return {
        "position_error": ((x[0] - x[1]) ** 2 + (z[0] - z[1]) ** 2).sqrt(),
        "size_error": 1 - shared / union,
        "heading_error": ((yaw[0] - yaw[1] + period / 2) % period - period / 2).abs(),
    }


@dataclass(frozen=True)
class Matches3d(Matches):
    shape = (*IMAGE_CORNERS, *SOLID)
    similarity = staticmethod(metrics.similarity)

    @property
    def _by_centre(self) -> bool:
        return metrics.similarity(self.options) == CENTRE

    @property
    def metrics(self) -> dict[str, Metric]:
        own = {IOU_3D: metrics.AP_3D, IOU_BEV: metrics.AP_BEV, CENTRE: metrics.AP_CENTRE}
        return {one.name: one for one in (own[metrics.similarity(self.options)], *metrics.COUNTING)}

    @staticmethod
    def levels(classes: ClassMap, options: Options) -> np.ndarray:
        if metrics.similarity(options) != CENTRE:
            return Matches.levels(classes, options)[:, :1].copy()
        # A match must be nearer than the distance.
        return np.tile(np.nextafter(1 / np.array(metrics.CENTRE_DISTANCES), np.inf), (len(classes), 1))

    @staticmethod
    def order(boxes: pl.DataFrame, options: Options) -> np.ndarray:
        """Of equal scores, nuScenes takes the later first."""
        if metrics.similarity(options) != CENTRE:
            return best_first(boxes)
        return len(boxes) - 1 - best_first(boxes.select("score").reverse())

    def _with_ap(self, whole: Selection) -> Selection:
        if not self._by_centre:
            return super()._with_ap(whole)
        labels = self.labels.select(pl.col("class", *SOLID).gather(self.predictions["label"]))
        both = self.predictions.select("outcome", *SOLID).hstack(
            labels.select(pl.all().name.prefix("label_"))
        )
        longer = {name: pl.col(f"label_{name}") - pl.col(name) for name in SOLID[3:6]}
        errors = (
            pl.when(outcome=HIT).then(one).otherwise(0).alias(name)
            for name, one in (_errors("label_") | longer).items()
        )
        return CentreSelection(**vars(whole), errors=both.select(errors).to_numpy())

    def object_table(self) -> pl.LazyFrame:
        return attributes(as_in_image(self.labels).lazy().filter(COUNTS), self)

    def of_objects(self, chosen: ObjectFilter) -> Self:
        labels, boxes = narrowed(as_in_image(self.labels), as_in_image(self.predictions), self, chosen)
        return self.rematched(
            self.labels.with_columns(labels["role"]),
            self.predictions.with_columns(boxes["excused"]),
            only_roles=True,
        )

    def behaviour(self) -> dict[str, np.ndarray]:
        return {"confidence": mean_score(self.scored_boxes(), len(self.dataset.frames))}

    def table(self, start: int = 0, stop: int = 2**31) -> pl.DataFrame:
        """Its corners are those in the image, and a hit has its errors."""
        names = {
            f"{prefix}{own}": f"{prefix}{name}"
            for prefix in ("", "label_")
            for own, name in zip(IMAGE_CORNERS, CORNERS, strict=True)
        }
        errors = {name: pl.when(outcome="hit").then(one) for name, one in _errors("label_").items()}
        table = super().table(start, stop).rename(names).with_columns(**errors)
        return table.drop("iou") if self._by_centre else table
