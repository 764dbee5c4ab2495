"""Trying an option of `compare`, and the command that applies it."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from simgap.core.advice import Advice, largest_first
from simgap.core.comparison import Comparison
from simgap.core.record import IN_PYTHON
from simgap.core.task import task_of
from simgap.workflows.pairs import with_real_labels
from simgap.workflows.replay import class_texts, flags, used
from simgap.workflows.study import Study, absolute

# Costly analyses, what only a study file can state, and long texts.
_NOT_REPEATED = ("with_", "checks", "about", "intended_use")


def rescored(comparison: Comparison, changes: Mapping[str, Any]) -> Comparison:
    """The same frames and predictions, scored as `compare` would with these options."""
    frozen: dict[str, Any] = {
        name: tuple(one) if isinstance(one, list) else one for name, one in changes.items()
    }
    given, options = comparison.real, replace(comparison.real.options, **frozen)
    real, sim = given.dataset, comparison.sim.dataset
    if changes.get("real_labels"):
        sim = with_real_labels(real, sim, comparison.pairing)
    score = task_of(real).scoring.score
    first, second = (score(data, given.model, given.classes, options) for data in (real, sim))
    return replace(comparison, real=first, sim=second)


def _data(study: Study, filed: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The paths and the options that name the data. `filed` are the models that were not run."""
    domains = [domain for domain, _ in study.domains]
    files = [
        [f"{model}={one.prediction_files.get(model, IN_PYTHON)}" for model in filed for one in side]
        for side in (domains[:1], domains[1:])
    ]
    reading = {
        "real_predictions": files[0],
        "sim_predictions": files[1],
        "format": [one.format for one in domains if one.format],
        "variation": domains[0].variation,
        "legend": [one.legend for one in domains if one.legend],
        "images": [one.images or "auto" for one in domains] if any(one.images for one in domains) else [],
        "pairs": [one.pairs for one in domains[1:] if one.pairs],
    }
    return [absolute(one.path) if one.path else IN_PYTHON for one in domains], reading


def command(study: Study, filed: list[str], changes: Mapping[str, Any]) -> str:
    """The same comparison from any folder, with these options changed and without the costly analyses."""
    paths, reading = ([absolute(study.file)], {}) if study.file else _data(study, filed)
    options = {name: value for name, value in used(study.options).items() if name not in _NOT_REPEATED}
    # Only a study file can give a model a name, and then it is that file's model.
    models = [one for name, one in study.models if not (name and study.file)]
    inputs = {
        "model": [IN_PYTHON if callable(one) else one for one in models],
        "classes": class_texts(study.classes or {}),
        "run_code": study.run_code or None,
    }
    return shlex.join(["simgap", "compare", *paths, *flags(reading | inputs | options | dict(changes))])


def with_commands(rows: Iterable[Advice], study: Study, filed: list[str]) -> list[Advice]:
    """Largest first."""
    return [
        row
        if row.command or not row.options
        else structs.replace(row, command=command(study, filed, row.options))
        for row in largest_first(rows)
    ]
