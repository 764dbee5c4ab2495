"""Detection's classes and matching, as the workflows call them."""

from collections.abc import Callable, Sequence

from simgap.core.comparison import Comparison, Scene
from simgap.core.dataset import Dataset, predictions_by
from simgap.core.like_for_like import LikeForLike
from simgap.core.options import ClassMap, Options
from simgap.core.scoring import Scoring
from simgap.core.task import task_of
from simgap.errors import InputError
from simgap.tasks.detection import checks, protocols
from simgap.tasks.detection.classes import choose_classes
from simgap.tasks.detection.explain.like_for_like import RealMix
from simgap.tasks.detection.label_rules import check_rules
from simgap.tasks.detection.matching import Matches, match_as
from simgap.tasks.detection.metrics import METRICS
from simgap.tasks.detection.min_size import with_reference_height
from simgap.tasks.detection.missing_classes import missing_classes
from simgap.tasks.detection.missing_predictions import missing_boxes
from simgap.tasks.detection.score_cuts import highest_cut


class DetectionScoring(Scoring):
    metrics = tuple(METRICS.values())
    settled = staticmethod(with_reference_height)
    check = staticmethod(checks.check)
    doubts = staticmethod(checks.doubts)
    by_class = staticmethod(checks.by_class)
    missing_classes = staticmethod(missing_classes)
    missing_predictions = staticmethod(missing_boxes)

    def classes(self, datasets: Sequence[Dataset], given: ClassMap | None, options: Options) -> ClassMap:
        check_rules(datasets, options)
        protocol = protocols.of(options)
        protocol.check(datasets, options)
        return choose_classes(datasets, given or protocol.default_classes(datasets), options.neutral)

    def like_for_like(self, comparison: Comparison) -> Callable[[Scene], LikeForLike]:
        return lambda scene: RealMix.of(comparison).mix(scene).like_for_like

    def check_files(self, model: str, datasets: Sequence[Dataset], options: Options) -> list[str]:
        scores = [data.predictions_of(model)["score"].to_numpy() for data in datasets]
        lowest = options.lowest_score(task_of(datasets[0]).metric(options.metric))
        if not (found := highest_cut(scores, lowest)):
            return []
        cut, name = found[0], datasets[found[1]].name
        problem = f"the {predictions_by(model)} on {name} look cut at a score of {cut:g}, and others go lower"
        if options.confidence is None:
            remedy = f"If they were cut, add --confidence {cut:g} to cut all alike. If not, add --confidence"
            raise InputError(problem, f"{remedy} {lowest:g}.")
        return [f"With --confidence {options.confidence:g}, {problem}."]

    def score(self, dataset: Dataset, model: str, classes: ClassMap, options: Options) -> Matches:
        return match_as(Matches, dataset, model, classes, options)
