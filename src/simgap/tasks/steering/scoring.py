"""Steering's errors, as the workflows call for them."""

from collections.abc import Iterator, Sequence

import numpy as np

from simgap.core.check import Doubt
from simgap.core.comparison import Scene
from simgap.core.dataset import Dataset
from simgap.core.options import ClassMap, Options
from simgap.core.scored import Scored
from simgap.core.scoring import Scoring
from simgap.tasks.steering.errors import (
    METRICS,
    Angles,
    Errors,
    check_full_lock,
    hook_up_doubts,
    score_angles,
)

# Below this correlation with the recorded angle, a model does not follow the road.
_MIN_CORRELATION = 0.2


def _does_not_steer(part: Errors) -> bool:
    if not 0 < part.of_best_constant().mean_absolute <= part.mean_absolute:
        return False
    return not np.ptp(part.predicted) or np.corrcoef(part.recorded, part.predicted)[0, 1] < _MIN_CORRELATION


class SteeringScoring(Scoring):
    metrics = tuple(METRICS.values())

    def classes(self, datasets: Sequence[Dataset], given: ClassMap | None, options: Options) -> ClassMap:
        classes = super().classes(datasets, given, options)
        for dataset in datasets:
            check_full_lock(dataset, options)
        return classes

    def score(self, dataset: Dataset, model: str, classes: ClassMap, options: Options) -> Angles:
        return score_angles(dataset, model, options)

    def notes(self, scored: Scored) -> list[str]:
        assert isinstance(scored, Angles)
        return hook_up_doubts(scored)

    def doubts(self, scene: Scene[Errors], subject: str | None = None) -> Iterator[Doubt]:
        if _does_not_steer(scene.real) and _does_not_steer(scene.sim):
            of = f" for {subject}" if subject else ""
            finding = f"{scene.key[1]} steers no better than a constant angle{of}, on either side."
            yield Doubt("failing-model", finding, "Check how it is hooked up with simgap inspect", subject)
