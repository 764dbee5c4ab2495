"""The report: one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from types import ModuleType

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup

from simgap.bars import step
from simgap.core.record import Record
from simgap.core.task import metric_of, task_of
from simgap.images.drawing import COLOURS
from simgap.report import check_rows, checks, conditions, markup, wording
from simgap.report.gallery import GalleryView


def view(command: str) -> ModuleType:
    """The module that shows a command's `Findings`, with `summary` and `context`."""
    return import_module(f"simgap.workflows.{command}.view.page")


class _CompiledTemplates(jinja2.BytecodeCache):
    """Compiling takes twice as long as rendering. Without a private temporary folder, it is just repeated."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, RuntimeError):
            jinja2.FileSystemBytecodeCache().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, RuntimeError):
            jinja2.FileSystemBytecodeCache().dump_bytecode(bucket)


def _where(rows: Iterable[object], **wanted: object) -> list[object]:
    return [row for row in rows if all(getattr(row, name) == value for name, value in wanted.items())]


def _joined(environment: jinja2.Environment, suffix: str) -> Markup:
    """All files of one kind in the template folders. The shared style sheet comes first."""
    assert environment.loader
    names = sorted(environment.list_templates([suffix]), key=lambda name: name != "style.css")
    return Markup("\n".join(environment.loader.get_source(environment, name)[0] for name in names))


@step("Drawing the report")
def render(findings: Record, thumbnails: Mapping[str, bytes]) -> str:
    task, metric = task_of(findings), metric_of(findings)
    packages = ["simgap.report", view(findings.command()).__package__, task.sections.package]
    packages += task.sections.inherited_packages
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in packages if package]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
        bytecode_cache=_CompiledTemplates(),
    )
    script = _joined(environment, "js")
    environment.filters |= {
        "where": _where,
        "table": markup.table,
        "says_something": markup.says_something,
        "css_string": markup.css_string,
        "number": wording.number,
        "signed": wording.signed,
        "p": wording.p_value,
        "metric": wording.metric_name,
        "model": partial(wording.model_name, inputs=getattr(findings, "inputs", ())),
        "count": "{:,.0f}".format,
        "percent": lambda share: "–" if share is None else f"{share:.0%}",
    }
    environment.globals |= {
        "findings": findings,
        "task": task,
        "metric": metric,
        "unit": task.sections.unit,
        "metric_note": task.sections.metric_note(metric, findings.options, findings.classes),
        "wording": wording,
        "checks": checks,
        "check_rows": check_rows,
        "gallery": GalleryView(findings, thumbnails),
        "conditions": conditions,
        "style": _joined(environment, "css"),
        "script": script,
        # The browser runs no other script.
        "script_hash": f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
        "colours": COLOURS,
        "thumbnails": {
            name: f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
            for name, jpeg in thumbnails.items()
        },
    }
    environment.globals |= task.sections.context() | view(findings.command()).context(findings)
    return environment.get_template(f"{findings.command()}.html").render()
