"""Detection's checks: of each class, and of false positives where there is nothing to find."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simgap.core.check import Check, Doubt
from simgap.core.comparison import Comparison, Scene
from simgap.tasks.detection.metrics import AP, FALSE_POSITIVES, RECALL, Selection

# Two scores below this agree whatever the simulation is like.
_MIN_AP = 0.05
# With fewer, even independent objects can leave an interval as wide as the default margin.
_MIN_OBJECTS = 400


def _false_positives(scene: Scene[Selection], name: str | None) -> Check:
    """Where there is nothing to find, a score is undefined, but the model can still be wrong."""
    reason = f"{name or scene.name} has no real objects, so its false positives are compared."
    if name:
        reason += " If the labels do not cover this class, leave it out of --classes."
    return Check.of(replace(scene, metric=FALSE_POSITIVES, min_score=None), name).noting(reason)


def check(scene: Scene[Selection], class_: str | None = None) -> Check:
    real, sim = (len(side.object_row) for side in (scene.real, scene.sim))
    if not real and scene.metric is not FALSE_POSITIVES:
        return _false_positives(scene, class_)
    found = Check.of(scene, class_)
    if sim and np.isnan(scene.gap.estimate):
        # Precision is undefined without detections, which must not hide that the model fails on one side.
        by_recall = Check.of(replace(scene, metric=RECALL, min_score=None), class_)
        if by_recall.verdict == "different":
            return by_recall.noting("The model has no detections on one side, so its recall is compared.")
    rare = class_ and min(real, sim) < _MIN_OBJECTS
    if rare and found.verdict == scene.gap.verdict == "inconclusive" and scene.metric is not FALSE_POSITIVES:
        reason = f"This check rests on only {real:,} real and {sim:,} simulated objects of {class_}."
        return found.noting(reason, "Add more or, if that class does not matter, leave it out of --classes.")
    return found


def doubts(scene: Scene[Selection], subject: str | None = None) -> Iterator[Doubt]:
    if not subject and not scene.real.objects.any():
        yield Doubt("missing-class", "The real frames have no objects that count.", "Check their labels")
    if (real := scene.real.value(AP)) < _MIN_AP and (sim := scene.sim.value(AP)) < _MIN_AP:
        how = f"its AP is {real:.3f} on real frames and {sim:.3f} on simulated ones"
        if not len(scene.real.row) + len(scene.sim.row):
            how = "it has no predictions that count"
        of = f" for {subject}" if subject else ""
        finding = f"{scene.key[1]} finds next to nothing{of} on either side: {how}."
        yield Doubt(
            "failing-model", finding, "Check its predictions with simgap inspect, narrow --classes", subject
        )


def by_class(comparison: Comparison, scene: Scene[Selection]) -> Iterator[tuple[str, Scene[Selection]]]:
    """A class that only the real side has objects of is not among them: it is lacking, and has no figures."""
    if len(comparison.real.classes) < 2:
        return
    real, sim = scene.real.objects_by_class > 0, scene.sim.objects_by_class > 0
    predicted = scene.real.predictions_by_class + scene.sim.predictions_by_class > 0
    # Recall takes no notice of false positives.
    wanted = np.where(real, sim, predicted & (scene.metric is not RECALL))
    for at, name in enumerate(comparison.real.classes):
        if wanted[at]:
            chosen = np.arange(len(real)) == at
            yield name, replace(scene, real=scene.real.of_classes(chosen), sim=scene.sim.of_classes(chosen))
