"""The report: one HTML file that needs nothing else."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import jinja2
import msgspec

from simgap.images.drawing import COLOURS
from simgap.report import behaviour_charts, cause_charts, charts, realism, realism_charts, reasons, wording
from simgap.study.findings import Findings


def _where(rows: Iterable[object], **wanted: object) -> list[object]:
    return [row for row in rows if all(getattr(row, name) == value for name, value in wanted.items())]


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def study_file(findings: Findings) -> str:
    """A study file that repeats the run."""
    models = {model.name: model.source for model in findings.models if model.source}
    top = {"model": models, "classes": findings.classes} | asdict(findings.options)
    lines = [
        f"{name.rstrip('_')} = {_toml(value)}" for name, value in top.items() if value not in (None, {}, ())
    ]
    for at, one in enumerate(findings.inputs):
        settings = one.settings | {"path": one.path or "", "name": one.name, "format": one.format}
        lines += [
            "",
            "[[sim]]" if at else "[real]",
            *(f"{name} = {_toml(value)}" for name, value in settings.items()),
        ]
    return "\n".join(lines)


def render(findings: Findings, thumbnails: Mapping[str, bytes]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simgap.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "where": _where,
        "number": wording.number,
        "signed": wording.signed,
        "p": wording.p_value,
        "metric": wording.metric_name,
        "count": "{:,.0f}".format,
        "percent": lambda share: "–" if share is None else f"{share:.0%}",
    }
    environment.globals |= {
        "findings": findings,
        "wording": wording,
        "charts": charts,
        "behaviour_charts": behaviour_charts,
        "cause_charts": cause_charts,
        "realism": realism,
        "realism_charts": realism_charts,
        "reasons": reasons,
        "colours": COLOURS,
        "thumbnails": {
            name: f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
            for name, jpeg in thumbnails.items()
        },
        # Each comparison's simulator, model and heading.
        "comparisons": [
            (sim.name, model.name, wording.label(findings, sim.name, model.name))
            for model in findings.models
            for sim in findings.simulators
        ],
    }
    return environment.get_template("report.html").render(study_file=study_file(findings))
