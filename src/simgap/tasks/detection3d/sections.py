"""Detection's analyses and sections, with the errors of the boxes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from simgap.core.examples import Album
from simgap.core.metric import Metric
from simgap.core.options import Options
from simgap.core.sections import Run, Section
from simgap.tasks.detection.kernels import CENTRE, IOU_BEV
from simgap.tasks.detection.sections import DetectionSections
from simgap.tasks.detection3d.findings import box_errors
from simgap.tasks.detection3d.metrics import AP_CENTRE, similarity
from simgap.tasks.detection3d.report.sentences import box_style


class Sections3d(DetectionSections):
    package = "simgap.tasks.detection3d.report"
    inherited_packages = ("simgap.tasks.detection.report",)
    needs = MappingProxyType({"confidence": DetectionSections.needs["confidence"]})

    def analyse(self, run: Run) -> dict[str, Any]:
        # The analyses would draw the panorama's boxes on the camera's images.
        found = super().analyse(replace(run, album=Album(enabled=False)))
        return found | {"box_errors": [row for one in run.comparisons for row in box_errors(one)]}

    def match_note(self, metric: Metric, options: Options) -> str:
        if metric is AP_CENTRE:
            return ", as nuScenes defines it: the mean for matches within 0.5, 1, 2 and 4 m"
        kind = similarity(replace(options, metric=metric.name))
        if kind == CENTRE:
            return " for matches within 2 m"
        return (
            super()
            .match_note(metric, options)
            .replace("IoU", "bird’s-eye IoU" if kind == IOU_BEV else "3D IoU")
        )

    def sections(self, findings: Any) -> Mapping[str, list[Section]]:
        found = super().sections(findings)
        return {
            **found,
            "body": [("box_errors", "Position, size and heading", findings.box_errors), *found["body"]],
        }

    def context(self) -> dict[str, Any]:
        return super().context() | {"in_pixels": False, "box_style": box_style}

    def highlights(self, findings: Any) -> Iterator[str]:
        yield from super().highlights(findings)
        # One model is yardstick enough for the terminal.
        models: dict[str, str] = {}
        for row in findings.box_errors:
            models.setdefault(row.simulator, row.model)
        yield from filter(None, (box_style(findings, *one) for one in models.items()))
