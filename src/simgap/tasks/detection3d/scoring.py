"""3D detection's matching, and the options that do not apply to it."""

from collections.abc import Sequence

from simgap.core.dataset import Dataset
from simgap.core.options import ClassMap, Options
from simgap.errors import InputError
from simgap.tasks.detection.kernels import CENTRE
from simgap.tasks.detection.matching import match_as
from simgap.tasks.detection.scoring import DetectionScoring
from simgap.tasks.detection3d.matching import Matches3d
from simgap.tasks.detection3d.metrics import AP_CENTRE, METRICS, similarity


class Scoring3d(DetectionScoring):
    metrics = tuple(METRICS.values())

    def classes(self, datasets: Sequence[Dataset], given: ClassMap | None, options: Options) -> ClassMap:
        in_pixels = [
            rule
            for rule in options.label_rule
            if not rule.startswith(("ignore:", "delete:", "resize:")) or "<" in rule
        ]
        if options.min_size or in_pixels:
            raise InputError(
                f"{in_pixels[0] if in_pixels else '--min-size'} is in pixels, and 3D boxes are in metres",
                "Limit the range instead, as with --by distance=0,50 or --label-rule 'ignore:distance>50'.",
            )
        if similarity(options) == CENTRE and options.iou != Options.iou:
            raise InputError(
                f"{options.metric} matches by centre distance here, and not by IoU", "Drop --iou."
            )
        return super().classes(datasets, given, options)

    def score(self, dataset: Dataset, model: str, classes: ClassMap, options: Options) -> Matches3d:
        """A check may have a metric and an IoU of its own, so it is here that they are known."""
        by_centre = similarity(options) == CENTRE
        if options.protocol == "nuscenes" and not by_centre:
            raise InputError(f"nuscenes has no {options.metric}", "Use ap-centre, or drop --protocol.")
        if options.protocol not in (None, "nuscenes") and options.metric == AP_CENTRE.name:
            raise InputError(
                f"{options.protocol} has no ap-centre", "Use ap-3d or ap-bev, or drop --protocol."
            )
        if by_centre and any(
            one.iou and (one.metric or options.metric) == options.metric for one in options.checks
        ):
            raise InputError(
                f"a check of {options.metric} states an IoU", "Drop it: centre distance decides."
            )
        return match_as(Matches3d, dataset, model, classes, options)
