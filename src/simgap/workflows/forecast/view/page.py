"""How a forecast is shown: the summary that fits one screen, and what its templates use."""

import shlex
from collections.abc import Iterator
from typing import Any

from rich.console import Group
from rich.text import Text

from simgap.core.check import VERDICTS
from simgap.core.scenes import ALL
from simgap.core.task import task_of
from simgap.errors import some
from simgap.report import checks
from simgap.report.terminal import STYLES, plain, table
from simgap.report.wording import digits, number
from simgap.workflows.forecast.findings import Findings, ForecastRow
from simgap.workflows.forecast.view import charts
from simgap.workflows.replay import caveat

HEADER = ("forecast", "sim", "expected real", "95% interval", "required", "verdict")
_MAX_ROWS, _MAX_REMARKS = 12, 5
_GATES = {
    "equivalent": "The expected real score meets the minimum",
    "different": "The expected real score misses the minimum",
    "inconclusive": "The expected real score may miss the minimum",
    "untested": "The minimum score is untested, for want of a prediction interval",
}


def name_of(findings: Findings, model: str | None, name: str) -> str:
    return f"{model} · {name}" if len(findings.models) > 1 else name


def _between(row: ForecastRow) -> str:
    decimals = digits(row.estimate)
    return "–" if row.low is None else f"{number(row.low, decimals)} to {number(row.high, decimals)}"


def _title(findings: Findings, row: ForecastRow) -> str:
    return task_of(findings).metric(row.metric).title


def expectation(findings: Findings, row: ForecastRow) -> str:
    score = f"{_title(findings, row)} of {row.model}{'' if row.name == ALL else f' for {row.name}'}"
    if row.estimate is None:
        return f"There is no forecast of the real {score}."
    decimals = digits(row.estimate)
    if (row.low, row.high) == task_of(findings).metric(row.metric).bounds:
        guess = number(row.estimate, decimals)
        return f"The real {score} could be anything, and {guess} is only a guess. Validate more models."
    reach = "with no interval" if row.low is None else f"95% prediction interval {_between(row)}"
    return (
        f"The real {score} is expected to be {number(row.estimate, decimals)} ({reach}). "
        f"In simulation it is {number(row.sim, decimals)}."
    )


def opening(findings: Findings) -> Iterator[str]:
    """The headline, and then each model's first forecast."""
    if findings.checks:
        worst = checks.verdict(findings)
        names = [name_of(findings, one.model, one.name) for one in findings.checks if one.verdict == worst]
        which = "" if findings.passed or names == [ALL] else f": {some(names, 4)}"
        yield f"{_GATES[worst]}{which}{checks.waived(findings) if findings.passed else ''}."
    yield from (
        expectation(findings, row) for row in findings.forecasts if row.name == findings.forecasts[0].name
    )


def caveats(findings: Findings) -> list[str]:
    """Each once, after the forecasts that it is about unless those are all."""
    names: dict[str, list[str]] = {}
    for row in findings.forecasts:
        for sentence in row.caveats:
            names.setdefault(sentence, []).append(name_of(findings, row.model, row.name))
    every = len(findings.forecasts)
    return [text if len(own) == every else f"{some(own, 3)}: {text}" for text, own in names.items()]


def rows(findings: Findings) -> list[list[str]]:
    """The worst verdicts come first. The last two cells are empty without a minimum score."""
    gates, found = {(one.model, one.name): one for one in findings.checks}, []
    for row in findings.forecasts:
        check, decimals = gates.get((row.model, row.name)), digits(row.sim, row.estimate)
        name = name_of(findings, row.model, row.name)
        name += "" if row.metric == findings.forecasts[0].metric else f" ({_title(findings, row)})"
        figures = [number(row.sim, decimals), number(row.estimate, decimals), _between(row)]
        found.append([name, *figures, *([f"{check.min_score:g}", check.verdict] if check else ["", ""])])
    return sorted(found, key=lambda cells: [*VERDICTS, ""].index(cells[-1]))


def summary(findings: Findings) -> Group:
    (headline, *rest), width = opening(findings), len(HEADER) if findings.checks else -2
    remarks = [*caveats(findings), *checks.waivers(findings), *findings.notes]
    hidden = len(remarks) > _MAX_REMARKS or len(findings.forecasts) > _MAX_ROWS
    return Group(
        plain(headline, f"bold {STYLES[checks.verdict(findings)] if findings.checks else ''}"),
        *map(plain, rest[:_MAX_REMARKS]),
        Text(),
        table(HEADER[:width], (cells[:width] for cells in rows(findings)[:_MAX_ROWS])),
        Text(),
        *map(plain, remarks[:_MAX_REMARKS]),
        *([plain("More is in the report.", "dim")] if hidden else []),
    )


def context(findings: Findings) -> dict[str, Any]:
    return {
        "charts": charts,
        "opening": list(opening(findings)),
        "caveats": caveats(findings),
        "header": HEADER,
        "rows": rows(findings),
        "command": caveat(findings.inputs) + shlex.join(findings.replay),
    }
