"""Detection's analyses, and its sections and sentences in the report."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import polars as pl

from simgap.bars import progress
from simgap.core.dataset import Dataset
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options
from simgap.core.scored import Scored
from simgap.core.sections import Run, Section, Sections
from simgap.core.task import metric_of
from simgap.errors import some
from simgap.tasks.detection import protocols, scores
from simgap.tasks.detection.explain.explanation import explain
from simgap.tasks.detection.findings import DetectionFindings
from simgap.tasks.detection.match_table import object_table
from simgap.tasks.detection.matching import COUNTS, Matches, label_roles
from simgap.tasks.detection.metrics import MAP
from simgap.tasks.detection.report import cause_charts, reasons, score_charts

_MAX_NAMES = 40
_ANALYSES = {
    "gaps_without_ignore_regions": scores.gaps_without_regions,
    "scores": scores.scores,
    "shapes": scores.shapes,
    "confusion": scores.confusions,
}


def boxes_left_out(options: Options) -> Iterator[str]:
    """For the page of evidence of any task with boxes: what the options exclude."""
    if options.neutral:
        yield f"Objects of {some(options.neutral, _MAX_NAMES)}, and the predictions that match them."
    if options.min_size:
        yield f"Boxes narrower or lower than {options.min_size:g} px, on both sides."
    if options.label_rule:
        yield f"What these labelling rules leave out or redraw: {'; '.join(options.label_rule)}."


class DetectionSections(Sections):
    package = "simgap.tasks.detection.report"
    counted = "objects"
    needs = MappingProxyType(
        {
            "prediction_error": ("prediction error", "images, or the width and height of the frames"),
            "confidence": ("confidence", "detections on both sides"),
            "attention_error": (
                "attention error",
                "--with attention, and a transformers or Ultralytics --model",
            ),
        }
    )
    mismatches = staticmethod(reasons.mismatches)
    highlights = staticmethod(reasons.highlights)

    def analyse(self, run: Run) -> dict[str, Any]:
        # The explanation comes first, so that the scores can reuse the memory that it frees.
        found = explain(run)._asdict() if run.options.explain else {}
        return found | {
            name: [row for one in progress(run.comparisons, "Listing the scores") for row in analysis(one)]
            for name, analysis in _ANALYSES.items()
        }

    def object_frames(self, dataset: Dataset, classes: ClassMap, options: Options) -> pl.Series:
        return (
            label_roles(dataset, classes, options).lazy().filter(COUNTS).select("index").collect().to_series()
        )

    def objects(self, scored: Sequence[tuple[str, Scored]]) -> pl.LazyFrame:
        matches = [(domain, one) for domain, one in scored if isinstance(one, Matches)]
        return object_table(matches) if matches else super().objects(scored)

    def match_note(self, metric: Metric, options: Options) -> str:
        return "" if metric is MAP else f" at IoU {protocols.of(options).iou_text(options)}"

    def metric_note(self, metric: Metric, options: Options, classes: ClassMap) -> str:
        note = self.match_note(metric, options)
        if options.protocol:
            note += f", by the rules of {options.protocol}"
        if classes:
            note += f", for {some(classes, 12)}"
        if lowest := options.lowest_score(metric):
            note += f", of predictions with a score from {lowest:g}"
        return (
            f"{note}. Boxes under {options.min_size:g} px are left out." if options.min_size else f"{note}."
        )

    def sections(self, findings: DetectionFindings) -> Mapping[str, list[Section]]:
        found = findings.explanation
        return {
            "body": [("causes", "Why it differs, and what to change", findings.causes)],
            "appendix": [
                ("content", "Which objects differ", findings.causes),
                ("scores", "Scores and errors", findings.scores),
                ("audit", "Label audit", found.audits),
                ("labels", "Labels", found.sampled or not found.audits),
                ("patterns", "Patterns in confidence", found.patterns or found.calibrations),
            ],
        }

    def context(self) -> dict[str, Any]:
        return {"cause_charts": cause_charts, "score_charts": score_charts, "reasons": reasons}

    def left_out(self, findings: DetectionFindings) -> Iterator[str]:
        options = findings.options
        scored = (
            f"{name} ({', '.join(members)})" if members != [name] else name
            for name, members in findings.classes.items()
        )
        yield f"Every class but {some(scored, _MAX_NAMES)}."
        for model in findings.models:
            if model.confidence:
                yield f"Predictions of {model.name} with a score under {model.confidence:g}."
        if options.lowest_score(metric_of(findings)) < options.score_threshold:
            yield (
                f"Predictions with a score under {options.score_threshold:g}, from counts, precision, "
                "recall and pictures. AP uses every prediction."
            )
        yield from boxes_left_out(options)
        yield from protocols.of(options).left_out
        if options.ignore_regions:
            yield "Predictions inside ignore regions, where the labels have any."

    def uncovered(self, findings: DetectionFindings, simulator: str, model: str) -> Iterator[str]:
        for basis in findings.explanation.bases:
            if (basis.simulator, basis.model) == (simulator, model):
                where = "" if basis.scene == "all" else f" in {basis.scene}"
                yield from (reasons.condition(one) + where for one in basis.uncovered)
