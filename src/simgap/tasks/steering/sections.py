"""Steering's analysis, and its section and sentences in the report."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

from simgap.core.comparison import REAL
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options
from simgap.core.scenes import ALL
from simgap.core.sections import Run, Section, Sections
from simgap.errors import some
from simgap.report.wording import model_name
from simgap.tasks.steering.report import charts
from simgap.tasks.steering.traces import TraceRow, traces


def _is_worse_than_constant(row: TraceRow) -> bool:
    return 0 < (row.constant_error or 0) < (row.error or 0)


class SteeringSections(Sections):
    package = "simgap.tasks.steering.report"
    needs = MappingProxyType(
        {
            "confidence": ("dropout variance", "DAVE-2, or a SteeringNetwork with dropout, as --model"),
            "attention_error": (
                "attention error",
                "road masks or --road-colours for both sides, and DAVE-2 or a SteeringNetwork as --model",
            ),
        }
    )
    counted_frames = ", on frames that have a predicted angle and that the model has not learned from"

    def analyse(self, run: Run) -> dict[str, Any]:
        return {"traces": [row for comparison in run.comparisons for row in traces(comparison)]}

    def metric_note(self, metric: Metric, options: Options, classes: ClassMap) -> str:
        return ", with angles as shares of full lock, on recorded frames and not in closed-loop driving."

    def sections(self, findings: Any) -> Mapping[str, list[Section]]:
        return {
            "body": [*super().sections(findings)["body"], ("steering", "Steering over time", findings.traces)]
        }

    def caveats(self, findings: Any) -> Iterator[str]:
        for model in findings.models:
            own = [row for row in findings.traces if row.model == model.name]
            worse = [row for row in own if _is_worse_than_constant(row)]
            # The real frames say most, so simulated ones are named only where those show nothing.
            named = [row for row in worse if row.domain == REAL] or worse
            if not named:
                continue
            sides = "real" if named[0].domain == REAL else "simulated"
            scenes = list(dict.fromkeys(row.scene for row in named))
            everywhere = {row.scene for row in findings.gaps if row.model == model.name} <= {ALL, *scenes}
            yield (
                f"{model_name(model.name, findings.inputs)} steers worse than a constant angle on the "
                f"{'real and the simulated' if len(worse) == len(own) else sides} frames"
                f"{'' if everywhere else f' of {some(scenes, 3)}'}."
            )

    def broken_models(self, findings: Any) -> Iterator[str]:
        for model in findings.models:
            real = [row for row in findings.traces if (row.model, row.domain) == (model.name, REAL)]
            if real and all(map(_is_worse_than_constant, real)):
                yield model.name

    def context(self) -> dict[str, Any]:
        return {"steering_charts": charts}
