"""The summary that fits one screen."""

import re
from collections.abc import Iterable
from itertools import islice

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from simgap.report import realism, reasons, wording
from simgap.study.findings import Findings

STYLES = {"equivalent": "green", "different": "red", "inconclusive": "yellow"}
_MOST_ROWS, _MOST_REMARKS = 8, 5


def plain(text: object, style: str = "") -> Text:
    """Users' text, with no markup or control codes in force."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", str(text)), style)


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for at, name in enumerate(header):
        made.add_column(plain(name), justify="right" if at else "left", overflow="fold", no_wrap=at > 0)
    for row in rows:
        made.add_row(*(plain(cell, STYLES.get(str(cell), "")) for cell in row))
    return made


def _gaps(findings: Findings) -> list[RenderableType]:
    order = list(STYLES)
    worst = sorted(findings.gaps, key=lambda row: (row.scene != "all", (order.index(row.verdict) - 1) % 3))
    shown = [row for row in findings.gaps if row in worst[:_MOST_ROWS]]
    rows = (
        (
            wording.label(findings, row.simulator, row.model, row.scene),
            wording.number(row.real),
            wording.number(row.sim),
            wording.signed(row.gap),
            wording.interval(row.low, row.high),
            f"{min(row.real_effective_frames, row.sim_effective_frames):,.0f}",
            row.verdict,
        )
        for row in shown
    )
    header = ("scene", "real", "sim", "gap", "95% interval", "eff. frames", "verdict")
    hidden = len(findings.gaps) - len(shown)
    return [
        table(header, rows),
        *([plain(f"{hidden} more rows are in the report.", "dim")] if hidden else []),
    ]


def _labels(findings: Findings) -> list[RenderableType]:
    counted = "frames" if findings.task == "steering" else "objects"
    counts = {(row.scene, row.domain): getattr(row, counted) for row in findings.labels}
    domains = [one.domain for one in findings.inputs]
    scenes = [
        scene
        for scene, domain in counts
        if domain == "real" and all((scene, other) in counts for other in domains)
    ]
    rows = ((scene, *(f"{counts[scene, domain]:,}" for domain in domains)) for scene in scenes[:_MOST_ROWS])
    return [table((f"{counted} in", *domains), rows)]


def summary(findings: Findings) -> Group:
    details = list(wording.details(findings))
    ranks = [
        wording.ranking(findings, one)
        for one in findings.rankings
        if one.of == "scenes" or one.within == "all"
    ]
    remarks = [*islice(reasons.highlights(findings), 2), *ranks[:1], *wording.remarks(findings)]
    hidden = len(remarks) - _MOST_REMARKS
    return Group(
        plain(wording.headline(findings), f"bold {STYLES[wording.verdict(findings)]}"),
        *(map(plain, details) if len(details) == 1 else ()),
        Text(),
        *(_gaps(findings) if findings.gaps else _labels(findings)),
        Text(),
        *map(plain, realism.summary(findings)),
        *(plain(remark) for remark in remarks[:_MOST_REMARKS]),
        *([plain(f"{hidden} more notes are in the report.", "dim")] if hidden > 0 else []),
    )
