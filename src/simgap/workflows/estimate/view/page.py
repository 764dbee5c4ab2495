"""How a plan and an estimate are shown."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Group
from rich.text import Text

from simgap.core.options import Options
from simgap.core.task import task_of
from simgap.report import steps
from simgap.report.terminal import STYLES, plain, table
from simgap.workflows.estimate import replay
from simgap.workflows.estimate.findings import Findings
from simgap.workflows.estimate.plan_folder import LIST, RENDER_LIST
from simgap.workflows.estimate.plan_record import PlanRecord
from simgap.workflows.estimate.view import charts, run_charts, runs
from simgap.workflows.estimate.view import wording as words


def _next_steps(record: PlanRecord, folder: Path) -> Iterator[str]:
    yield f"The list is {folder / LIST}."
    yield from task_of(record).estimation.instructions(folder)
    if record.rendered:
        yield f"The {len(record.rendered.rows):,} frames to simulate are in {folder / RENDER_LIST}."
    command = ["simgap", "estimate", record.path or "REAL", "--plan", str(folder), "--annotations", "LABELS"]
    if record.kept:
        command.append("EARLIER_LABELS")
    yield f"Then run: {shlex.join(command)}"


def plan_summary(record: PlanRecord, folder: Path | None) -> Group:
    sizes, count = record.labelled.sample.sizes, len(record.labelled.rows)
    kept = f", of which {count - record.kept:,} are new" if record.kept else ""
    metric = task_of(record).metric(record.settings.options.get("metric", Options.metric)).title
    lines = [
        f"Each stands for a block of frames, the longest of {sizes.max():,} (seed {record.seed}).",
        f"A rough guess at the width of the interval of {metric} is {record.expected_width:.2g}.",
        *record.notes,
    ]
    return Group(
        plain(f"Label {count:,} of the {sizes.sum():,} frames of {record.recording}{kept}.", "bold"),
        *map(plain, lines),
        *([Text(), *map(plain, _next_steps(record, folder))] if folder else []),
    )


def summary(findings: Findings) -> Group:
    if findings.test_beds:
        return runs.summary(findings)
    rows = list(words.rows(findings))
    return Group(
        plain(words.headline(findings), f"bold {STYLES[words.standing(findings)]}"),
        *map(plain, words.details(findings)),
        *([Group(Text(), table(words.HEADER, rows))] if len(rows) > 1 else []),
        Text(),
        *steps.lines(words.first_step(findings)),
        *map(plain, words.worth(findings.worth) if findings.worth else ()),
        *map(plain, findings.notes),
    )


def context(findings: Findings) -> dict[str, Any]:
    return {
        "charts": charts,
        "run_charts": run_charts,
        "words": runs if findings.test_beds else words,
        "replay": replay.command(findings),
    }
