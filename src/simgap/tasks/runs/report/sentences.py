"""The sentences on runs, which the terminal and the page share."""

import shlex
from collections.abc import Iterator
from statistics import median
from typing import Any

from simgap.errors import some
from simgap.report.wording import label
from simgap.tasks.runs.findings import Agreement, Route, Tail


def _about(findings: Any, row: Agreement | Tail, sentence: str) -> str:
    name = label(findings, row.simulator, row.model)
    return f"{name}: {sentence}" if name else sentence


def tail(findings: Any, row: Tail) -> str:
    sentence = (
        f"The mean hides a tail: {row.condition} in {row.real:.1%} of the real runs, and in {row.sim:.1%} of "
        f"the simulated ones. Check that with --metric {shlex.quote(f'rate({row.condition})')}."
    )
    return _about(findings, row, sentence)


def _fail(count: int) -> str:
    return f"{count:,} {'fails' if count == 1 else 'fail'}"


def agreement(findings: Any, row: Agreement) -> str:
    if row.failure is None:
        share = f"{row.counts['differ']:,} of {row.scenarios:,} scenarios"
        return _about(findings, row, f"In {share}, {row.metric} differs by more than {row.margin:g}.")
    missed = [one.scenario for one in row.listed if one.fails_in == "real"]
    sentence = (
        f"Of {row.scenarios:,} scenarios, {_fail(row.counts['real'])} only in reality"
        f"{f' ({some(missed, 4)})' if missed else ''}, {row.counts['sim']:,} only in simulation and "
        f"{row.counts['both']:,} in both. A scenario fails if {row.failure} in any of its runs."
    )
    return _about(findings, row, sentence)


def _rounded(distance: float) -> str:
    return f"{float(f'{distance:.2g}'):,g}"


def route(findings: Any, row: Route) -> str:
    who = row.simulator + (f" with {row.model}" if len(findings.models) > 1 else "")
    repeats = f"real repeats are {row.real:.3g} apart" if row.real else "there are no real repeats"
    figures = f"It is {row.sim:.3g} from it on average, and {repeats}."
    if row.limit is None:
        return f"In {row.scenario}, {who} is {row.sim:.3g} from the real path on average, and {repeats}."
    if not row.leaving:
        return f"In {row.scenario}, {who} follows the real path in every run. {figures}"
    where = (
        f", after a distance of about {_rounded(median(one[2] for one in row.partings))}"
        if row.partings
        else ""
    )
    return (
        f"In {row.scenario}, {who} leaves the real path in {row.leaving} of {row.runs} runs{where}. {figures}"
    )


def worst_routes(findings: Any) -> Iterator[str]:
    """For the scenario that strays most: the simulators that leave the real path, and one that follows it."""
    if not (leaving := [row for row in findings.runs.routes if row.leaving]):
        return
    worst = max(leaving, key=lambda row: row.sim - row.real)
    rows = [row for row in findings.runs.routes if (row.scenario, row.model) == (worst.scenario, worst.model)]
    yield " ".join([route(findings, row) for row in rows if row.leaving][:2])
    if following := [row for row in rows if not row.leaving]:
        yield route(findings, min(following, key=lambda row: row.sim))
