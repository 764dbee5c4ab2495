"""How a stress test is shown: the summary that fits one screen, and what its templates use."""

from typing import Any

from rich.console import Group
from rich.text import Text

from simgap.core.task import task_of
from simgap.report import checks
from simgap.report.terminal import STYLES, plain, table
from simgap.workflows.stress.findings import Findings
from simgap.workflows.stress.replay import command
from simgap.workflows.stress.view import charts
from simgap.workflows.stress.view import wording as words

_MAX_REMARKS = 5


def breaking_points(findings: Findings) -> list[list[str]]:
    """For each effect, a cell for each domain."""
    curves = {(curve.effect, curve.domain): curve for curve in findings.curves}
    return [
        [
            words.breaking_point(curve, scale) if (curve := curves.get((scale.effect, one.domain))) else "–"
            for one in findings.inputs
        ]
        for scale in findings.scales
    ]


def summary(findings: Findings) -> Group:
    verdicts = {row.effect: row.verdict for row in findings.agreements}
    header = ["breaks at (95% int.)", *(("real", "sim") if len(findings.inputs) > 1 else ("",))]
    rows = [
        [f"{scale.effect}\n  {scale.unit}", *cells]
        for scale, cells in zip(findings.scales, breaking_points(findings), strict=True)
    ]
    if verdicts:
        header.append("verdict")
        for scale, row in zip(findings.scales, rows, strict=True):
            row.append(verdicts.get(scale.effect, "–"))
    points = table(header, rows)
    points.columns[0].no_wrap = True
    for column in points.columns[1 : 1 + len(findings.inputs)]:
        column.no_wrap = False
    remarks = list(words.remarks(findings))
    hidden = len(remarks) - _MAX_REMARKS
    return Group(
        plain(
            words.headline(findings), f"bold {STYLES[checks.verdict(findings)] if findings.checks else ''}"
        ),
        plain(words.criterion(findings)),
        Text(),
        points,
        Text(),
        *map(plain, words.advice(findings)),
        *map(plain, remarks[:_MAX_REMARKS]),
        *([plain(f"More notes are in the report: {hidden}.", "dim")] if hidden > 0 else []),
    )


def context(findings: Findings) -> dict[str, Any]:
    return {
        "words": words,
        "pictures": task_of(findings).pictures,
        "charts": charts,
        "breaking_points": breaking_points(findings),
        "command": command(findings),
    }
