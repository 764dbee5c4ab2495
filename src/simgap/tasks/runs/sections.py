"""The analyses of runs, and their sections and sentences in the report."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from simgap.core.comparison import Comparison, Scene
from simgap.core.metric import Metric
from simgap.core.options import ClassMap, Options
from simgap.core.requirements import subsets
from simgap.core.sections import Run, Section, Sections
from simgap.tasks.runs.agreement import agreement
from simgap.tasks.runs.findings import RunFindings
from simgap.tasks.runs.metrics import statistic_named
from simgap.tasks.runs.report import charts, sentences
from simgap.tasks.runs.routes import routes
from simgap.tasks.runs.tails import tails


def _pooled(comparison: Comparison) -> list[Scene]:
    """All runs together, once for each metric that a check has."""
    pooled, found = comparison.scenes[0], dict[str, Scene]()
    for scene in (part.scene for part in subsets(comparison) if part.scene):
        own = (
            pooled
            if scene.metric is pooled.metric
            else replace(pooled, metric=scene.metric, margin=scene.margin)
        )
        found.setdefault(scene.metric.name, own)
    return list(found.values())


def _unwatched(scenes: list[Scene]) -> Iterator[Scene]:
    """Those whose column has no check of a quantile or a rate."""
    statistics = [statistic_named(scene.metric.name) for scene in scenes]
    watched = {name for one in statistics if not one.is_mean for name in one.columns}
    return (scene for scene, one in zip(scenes, statistics, strict=True) if one.subject not in watched)


class RunsSections(Sections):
    package = "simgap.tasks.runs.report"
    unit, consecutive = "run", False

    def analyse(self, run: Run) -> dict[str, Any]:
        found = RunFindings([], [], [])
        for comparison in (one for one in run.comparisons if one.scenes):
            scenes = _pooled(comparison)
            found.agreements.extend(row for scene in scenes for row in agreement(scene))
            found.tails.extend(row for scene in _unwatched(scenes) for row in tails(scene))
            margin = next((scene.margin for scene in scenes if scene.metric.real_is_floor), None)
            found.routes.extend(routes(comparison, margin))
        return {"runs": found}

    def metric_note(self, metric: Metric, options: Options, classes: ClassMap) -> str:
        if metric.real_is_floor:
            return (
                ". Its simulated value is each simulated path’s distance from its real one, and its real "
                "value is the distance between real repeats. Only a larger simulated value counts."
            )
        return "."

    def sections(self, findings: Any) -> Mapping[str, list[Section]]:
        return {
            "body": [
                ("routes", "Where the paths part", findings.runs.routes),
                ("agreement", "Do the same scenarios fail?", findings.runs.agreements),
            ]
        }

    def context(self) -> dict[str, Any]:
        return {"run_charts": charts, "run_sentences": sentences}

    def caveats(self, findings: Any) -> Iterable[str]:
        return (sentences.tail(findings, row) for row in findings.runs.tails)

    def highlights(self, findings: Any) -> Iterable[str]:
        yield from sentences.worst_routes(findings)
        yield from (sentences.agreement(findings, row) for row in findings.runs.agreements if row.failure)
