"""Tracking's classes, checks and doubts, as the workflows call them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from simgap.core.check import Check, Doubt, missing_predictions
from simgap.core.comparison import Comparison, Scene
from simgap.core.dataset import Dataset, predictions_by
from simgap.core.options import ClassMap, Options
from simgap.core.scenes import Layout
from simgap.core.scoring import Scoring
from simgap.errors import InputError
from simgap.tasks.detection.classes import choose_classes
from simgap.tasks.detection.label_rules import check_rules
from simgap.tasks.detection.matching import COUNTS, Matches
from simgap.tasks.detection.min_size import with_reference_height
from simgap.tasks.detection.missing_classes import missing_classes
from simgap.tasks.detection.missing_predictions import signs_of_missing_predictions
from simgap.tasks.tracking.matching import KITTI_CLASSES, match, roles
from simgap.tasks.tracking.metrics import (
    HOTA,
    METRICS,
    MIN_COMPLETENESS,
    MOTA,
    OF_SINGLE_BOXES,
    SWITCHES,
    Boxes,
)

# Two scores below this agree whatever the simulation is like.
_MIN_SCORE = 0.05


def cuts_tracks(scene: Scene[Boxes]) -> bool:
    return min(scene.real.completeness, scene.sim.completeness) < MIN_COMPLETENESS


def _is_tracked(dataset: Dataset) -> bool:
    """Whether any object is labelled under one id on two frames."""
    return dataset.objects.is_empty() or dataset.objects.select("sequence", "track").is_duplicated().any()


class TrackingScoring(Scoring):
    metrics = tuple(METRICS.values())
    settled = staticmethod(with_reference_height)
    score = staticmethod(match)

    def classes(self, datasets: Sequence[Dataset], given: ClassMap | None, options: Options) -> ClassMap:
        check_rules(datasets, options)
        for dataset in datasets:
            if not _is_tracked(dataset):
                remedy = "Give consecutive frames, on which an object keeps its id as `track`."
                raise InputError("no labelled track lasts for more than one frame", remedy, dataset.path)
        if options.protocol and not given:
            labelled = [name for name in KITTI_CLASSES if name in datasets[0].objects["class"]]
            given = {name: [name] for name in labelled or KITTI_CLASSES}
        return choose_classes(datasets, given, options.neutral)

    def check(self, scene: Scene[Boxes], class_: str | None = None) -> Check:
        found = Check.of(scene, class_)
        if scene.metric in OF_SINGLE_BOXES or not cuts_tracks(scene):
            return found
        reason = (
            f"This cuts tracks apart: it holds {scene.real.completeness:.0%} of its real objects’ boxes and "
            f"{scene.sim.completeness:.0%} of its simulated ones’, and {scene.metric.title} needs "
            "whole tracks. Use --metric mota, switches or delay, which hold for any part of a track."
        )
        return structs.replace(found, verdict="untested", reason=reason, further_data=None)

    def doubts(self, scene: Scene[Boxes], subject: str | None = None) -> Iterator[Doubt]:
        of = f" for {subject}" if subject else ""
        if not scene.real.firsts.any():
            finding = f"The real frames have no objects that count{of}."
            yield Doubt("missing-class", finding, "Check their labels", subject)
        # At a MOTA of 0, a tracker does no better than one that says nothing.
        metric = MOTA if scene.metric in OF_SINGLE_BOXES else HOTA
        real, sim = scene.real.measure(metric).value, scene.sim.measure(metric).value
        failing = [value < _MIN_SCORE for value in (real, sim)]
        # A tracker that finds nothing has no switches, so there one side is enough.
        if all(failing) or (any(failing) and scene.metric is SWITCHES):
            finding = (
                f"{scene.key[1]} does not work{of} on {'either' if all(failing) else 'one'} side: "
                f"its {metric.title} is {real:.3f} on real frames and {sim:.3f} on simulated ones."
            )
            remedy = "Check its predictions with simgap inspect, narrow --classes"
            yield Doubt("failing-model", finding, remedy, subject)

    def by_class(self, comparison: Comparison, scene: Scene[Boxes]) -> Iterator[tuple[str, Scene[Boxes]]]:
        for at, name in enumerate(comparison.real.classes if len(comparison.real.classes) > 1 else ()):
            part = replace(scene, real=scene.real.of_class(at), sim=scene.sim.of_class(at))
            if part.real.firsts.any() and part.sim.firsts.any():
                yield name, part

    def missing_classes(
        self, real: Dataset, sim: Dataset, layout: Layout, classes: ClassMap, options: Options, pooled: Check
    ) -> Iterator[tuple[Check, Doubt]]:
        counted = (replace(one, boxes=roles(one, classes, options).filter(COUNTS)) for one in (real, sim))
        return missing_classes(next(counted), next(counted), layout, classes, options, pooled)

    def missing_predictions(self, comparison: Comparison) -> Iterator[Doubt]:
        for side, tracks in enumerate((comparison.real, comparison.sim)):
            dataset, model = tracks.dataset, comparison.model
            counts = np.bincount(
                dataset.predictions.filter(model=model)["index"], minlength=len(dataset.frames)
            )
            for scene in comparison.stated_scenes or comparison.scenes[:1]:
                rows = (scene.frames.real, scene.frames.sim)[side]
                if sign := signs_of_missing_predictions(
                    tracks, rows, Matches.select(tracks, rows), counts[rows]
                ):
                    yield missing_predictions(
                        f"The {predictions_by(model)} on {dataset.name} {sign}.", scene.name
                    )
