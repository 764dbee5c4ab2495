"""AP by 3D IoU, bird's-eye IoU or centre distance, and the errors of the boxes that are found."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from simgap.core.metric import Metric
from simgap.core.options import Options
from simgap.stats.measure import Measure
from simgap.tasks.detection import metrics
from simgap.tasks.detection.kernels import CENTRE, HIT, IGNORED, IOU_3D, IOU_BEV, RECALLS
from simgap.tasks.detection.metrics import AP, FRAME_AP, Selection

# nuScenes' distances in metres. The first is that of its errors, and gives the counts.
CENTRE_DISTANCES = (2, 0.5, 1, 4)
_MIN_RECALL = _MIN_PRECISION = 0.1


@dataclass(frozen=True, kw_only=True)
class CentreSelection(Selection):
    # For each row of the predictions: a value for each of `ERRORS` and `EXCESSES`, if it is a hit.
    errors: np.ndarray

    def class_aps(self, level: int) -> np.ndarray:
        return np.where(self.objects_by_class > 0, self._by_class(level, None)[0], np.nan)

    def add_influence(self, level: int, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, areas, falls = self._by_class(level, influence)
        return areas, falls

    def _by_class(self, level: int, influence: np.ndarray | None) -> np.ndarray:
        found = np.zeros((3, self.class_count))
        for class_id in np.flatnonzero(self.objects_by_class).tolist():
            found[:, class_id] = self._ap(level, class_id, influence)
        return found

    def _ap(self, level: int, class_id: int, influence: np.ndarray | None) -> tuple[float, float, float]:
        """nuScenes' AP: the area under the curve itself, from a recall and above a precision of 0.1."""
        rows, objects = self.class_rows(class_id), self.objects_by_class[class_id]
        outcome, weight = self.outcomes[level][self.row[rows]], self.weight[rows]
        kept = np.flatnonzero((outcome != IGNORED) & (weight > 0))
        hit, weight = outcome[kept] == HIT, weight[kept]
        hits, seen = np.cumsum(weight * hit), np.cumsum(weight)
        # Sums of weights round, and full recall must still be reached.
        recall, precision = hits / objects * (1 if objects % 1 == 0 else 1 + 1e-9), hits / seen
        if not len(kept) or recall[-1] <= _MIN_RECALL:
            return 0, 0, 0
        curve = np.interp(RECALLS[round(100 * _MIN_RECALL) + 1 :], recall, precision, right=0)
        value = np.maximum(curve - _MIN_PRECISION, 0).mean() / (1 - _MIN_PRECISION)
        if influence is None:
            return value, 0, 0
        # Without steps, each hit past the least recall adds its share of the recall times its precision.
        scale = 1 / (1 - _MIN_RECALL) / (1 - _MIN_PRECISION)
        height = scale * np.maximum(precision - _MIN_PRECISION, 0)
        share, first = np.diff(recall.clip(_MIN_RECALL), prepend=_MIN_RECALL), np.argmax(recall > _MIN_RECALL)
        height[:first] = height[first]  # An earlier hit pushes as much recall past the limit.
        slope = scale * share * (precision > _MIN_PRECISION) / seen
        gain, loss = (np.cumsum(one[::-1])[::-1] for one in (slope, slope * precision))
        own = weight * (hit * (height / objects + gain) - loss)
        influence += np.bincount(self.frame[rows][kept], own, len(influence))
        area = share @ height
        return value, area, (area + _MIN_RECALL * height[first]) / objects


def _mean_error(part: CentreSelection, column: int) -> Measure:
    summed = np.bincount(part.frame, part.weight * part.errors[part.row, column], len(part))
    return part.pooled(Measure.ratio(summed, part.hits))


def _error(name: str, column: int, *, units: bool) -> Metric:
    return Metric(
        name,
        name.replace("-", " "),
        partial(_mean_error, column=column),
        higher_is_better=False,
        bounds=(0, math.inf if units else 1),
        has_units=lambda _: units,
    )


AP_3D = replace(AP, name="ap-3d", title="3D AP")
AP_BEV = replace(AP, name="ap-bev", title="bird’s-eye AP")
AP_CENTRE = metrics.average_precision("ap-centre", "centre-distance AP", range(len(CENTRE_DISTANCES)))
ERRORS = (
    _error("position-error", 0, units=True),
    _error("size-error", 1, units=False),
    _error("heading-error", 2, units=True),
)
# How many metres larger the labels are than the model's boxes. A gap shows labels that are drawn otherwise.
EXCESSES = tuple(
    replace(_error(f"{name}-excess", at, units=True), bounds=(-math.inf, math.inf), failure=0.1)
    for at, name in enumerate(("length", "width", "height"), len(ERRORS))
)
# These mean the same under any similarity.
COUNTING = (metrics.PRECISION, metrics.RECALL, metrics.F1, FRAME_AP, metrics.FALSE_POSITIVES)
METRICS = {metric.name: metric for metric in (AP_3D, AP_BEV, AP_CENTRE, *ERRORS, *COUNTING)}
_SIMILARITIES = {AP_3D: IOU_3D, AP_BEV: IOU_BEV} | dict.fromkeys((AP_CENTRE, *ERRORS), CENTRE)


def similarity(options: Options) -> int:
    return _SIMILARITIES.get(METRICS[options.metric], CENTRE if options.protocol == "nuscenes" else IOU_3D)
