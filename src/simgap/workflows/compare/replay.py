"""The study file that repeats a comparison."""

from typing import Any

import msgspec

from simgap.core.record import IN_PYTHON, Input
from simgap.core.task import task_of
from simgap.workflows.compare.findings import Findings
from simgap.workflows.replay import caveat, used


def _stated(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null, and an empty table says nothing."""
    return {name.rstrip("_"): value for name, value in table.items() if value not in (None, {})}


def _domain(one: Input, findings: Findings) -> dict[str, Any]:
    # Predictions that came from Python keep their place, so that no replay runs without them unnoticed.
    files = one.settings.get("predictions", {})
    filed = (
        [] if task_of(findings).holds_results else [model for model in findings.models if not model.source]
    )
    predictions = {model.name: files.get(model.name, IN_PYTHON) for model in filed}
    table = {"path": one.path or "", "name": one.name, "format": one.format, "predictions": predictions}
    return _stated(table | {name: value for name, value in one.settings.items() if name not in table})


def study_file(findings: Findings) -> str:
    real, *sims = (_domain(one, findings) for one in findings.inputs)
    models = {model.name: model.source for model in findings.models if model.source}
    study = used(findings.options) | {"model": models, "classes": findings.classes, "real": real, "sim": sims}
    study["check"] = study.pop("checks", None)
    return caveat(findings.inputs) + msgspec.toml.encode(_stated(study)).decode()
