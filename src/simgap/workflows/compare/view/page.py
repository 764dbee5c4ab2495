"""How a comparison is shown: the summary that fits one screen, and what its templates use."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from simgap.core.check import VERDICTS
from simgap.core.task import task_of
from simgap.report import checks, conditions, steps, wording
from simgap.report.terminal import STYLES, plain, table
from simgap.workflows.compare.findings import Findings
from simgap.workflows.compare.replay import study_file
from simgap.workflows.compare.view import changes, charts, choosing, evidence, realism, sentences
from simgap.workflows.compare.view.first_step import first_step

_MAX_ROWS, _MAX_REMARKS = 8, 5


def _checks(findings: Findings) -> list[RenderableType]:
    every = checks.named(findings.checks)
    worst = sorted(range(len(every)), key=lambda at: VERDICTS.index(every[at][1].verdict))
    shown = [every[at] for at in sorted(worst[:_MAX_ROWS])]
    rows = (
        (
            sentences.check_name(findings, name, check),
            (wording.signed if check.baseline else wording.number)(check.real),
            (wording.signed if check.baseline else wording.number)(check.sim),
            wording.signed(check.gap),
            wording.interval(check.low, check.high),
            check.verdict,
        )
        for name, check in shown
    )
    parts: list[RenderableType] = [table(("check", "real", "sim", "gap", "95% interval", "verdict"), rows)]
    if hidden := len(every) - len(shown):
        parts.append(plain(f"More checks are in the report: {hidden}.", "dim"))
    return parts


def _labels(findings: Findings) -> list[RenderableType]:
    counted = task_of(findings).sections.counted
    counts = {(row.scene, row.domain): getattr(row, counted) for row in findings.labels}
    domains = [one.domain for one in findings.inputs]
    scenes = [
        scene
        for scene, domain in counts
        if domain == "real" and all((scene, other) in counts for other in domains)
    ]
    rows = ((scene, *(f"{counts[scene, domain]:,}" for domain in domains)) for scene in scenes[:_MAX_ROWS])
    return [table((f"{counted} in", *domains), rows)]


def _next(findings: Findings) -> Iterator[RenderableType]:
    """An untested run's reason stands under its headline, and a pass needs no step in a log."""
    if checks.verdict(findings) in ("different", "inconclusive") and (step := first_step(findings)):
        yield from steps.lines(step)
        inconclusive = [one for one in conditions.listed(findings) if one.check.verdict == "inconclusive"]
        for _, name, check in inconclusive[:1]:
            if (more := sentences.more_data(findings, check)) not in step.text:
                yield plain(f"For {name} alone: {more}" if len(findings.checks) > 1 else more)


def summary(findings: Findings) -> Group:
    details = list(sentences.details(findings))
    ranks = [
        sentences.ranking(findings, one) + sentences.agreement(one)
        for one in findings.rankings
        if (one.of == "scenes" or one.within == "all") and one.simulator not in findings.candidates
    ]
    remarks = [
        *islice(task_of(findings).sections.highlights(findings), 2),
        *ranks[:1],
        *sentences.remarks(findings),
    ]
    # The other changes are in the table.
    every_change = changes.sentences(findings)
    changed = every_change[:2]
    reasons = [text for text in checks.reasons(findings) if not text.endswith(tuple(every_change))]
    hidden = len(remarks) - _MAX_REMARKS
    return Group(
        plain(sentences.headline(findings), f"bold {STYLES[checks.verdict(findings)]}"),
        *map(plain, [*changed, *reasons[:_MAX_REMARKS], *checks.waivers(findings)[:_MAX_REMARKS]]),
        *map(plain, islice(task_of(findings).sections.mismatches(findings), 2)),
        *(map(plain, details) if len(details) == 1 else ()),
        Text(),
        *(_checks(findings) if findings.checks else _labels(findings)),
        Text(),
        *_next(findings),
        *choosing.summary(findings),
        *map(plain, realism.summary(findings)),
        *(plain(remark) for remark in remarks[:_MAX_REMARKS]),
        *([plain(f"More notes are in the report: {hidden}.", "dim")] if hidden > 0 else []),
    )


def context(findings: Findings) -> dict[str, Any]:
    return {
        "sentences": sentences,
        "step": first_step(findings),
        "charts": charts,
        "pictures": task_of(findings).pictures,
        "changes": changes,
        "choosing": choosing,
        "evidence": evidence,
        "realism": realism,
        "study_file": study_file(findings),
        # Each comparison's simulator, model and heading.
        "comparisons": [
            (sim.name, model.name, wording.label(findings, sim.name, model.name))
            for model in findings.models
            for sim in findings.simulators
        ],
    }
