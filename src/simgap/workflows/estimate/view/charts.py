"""The charts of an estimate and of a simulation's worth."""

from collections.abc import Iterator

import numpy as np

from simgap.core.task import metric_of
from simgap.report.axes import Axis
from simgap.report.figures import ACROSS, DASHED, DOTTED, GREY, INK, REAL, SIM, SOLID, Chart, rows_chart
from simgap.workflows.estimate.findings import Findings
from simgap.workflows.estimate.worth import Worth

_LINES = ((GREY, DOTTED), (REAL, SOLID), (SIM, DASHED))


def intervals(findings: Findings) -> Iterator[Chart]:
    rows = findings.answers
    names = ["labels only" if row.source is None else f"+ {row.source}" for row in rows]
    chart = rows_chart(names, Axis(metric_of(findings).title), row=36)
    for at, row in enumerate(rows):
        colour = REAL if at == len(rows) - 1 else GREY
        chart.line((row.low, row.high), at, colour, width=3)
        chart.dots(row.estimate, at, colour, size=9)
    yield chart


def timeline(findings: Findings) -> list[Chart]:
    line, metric = findings.timeline, metric_of(findings)
    frames = Axis("frame of the recording", 0, findings.frames, grid=False)
    values = Chart(frames, Axis(metric.title if metric.per_frame else f"influence on {metric.title}"))
    chances = Chart(frames, Axis("chance, %", 0))
    for start in line.sequence_starts[1:]:
        for chart in (values, chances):
            chart.line(start, ACROSS, "#d1d5db", width=0.8)
    values.dots(line.rows, line.values, REAL, size=4)
    # Each frame's chance reaches halfway to its neighbours.
    rows = np.repeat(line.rows, 2)
    edges = np.r_[rows[:1], np.repeat((rows[1:-1:2] + rows[2::2]) / 2, 2), rows[-1:]]
    chances.area(edges, 0, 100 * np.repeat(line.probabilities, 2), GREY, 0.5)
    return [values, chances] if findings.drawing == "planned" else [values]


def precision(findings: Findings) -> Iterator[Chart]:
    chart = Chart(Axis("labelled frames", log=True), Axis("width of the 95% interval", log=True), height=330)
    for curve, (colour, dash) in zip(findings.curves, _LINES, strict=False):
        chart.line(curve.labels, curve.widths, colour, dash, name=curve.name)
    chart.dots(findings.labelled_frames, (findings.high or 0) - (findings.low or 0), INK, name="now")
    if findings.wanted_width:
        chart.line(ACROSS, findings.wanted_width, INK, width=1, name="wanted")
    yield chart


def costs(worth: Worth) -> Iterator[Chart]:
    widths = [bill.width for bill in worth.bills]
    assert worth.wanted
    wanted = worth.wanted.width
    start, end = max(*widths, wanted), min(max(min(widths), wanted / 20), wanted)
    x = Axis("width of the 95% interval, narrowing →", start, end, log=True)
    chart = Chart(x, Axis("cost", log=True), height=330)
    if worth.break_even_widths:
        chart.area(worth.break_even_widths, *ACROSS, "#007a5a", 0.15, name="the simulation pays")
    chart.line(widths, [bill.without.cost for bill in worth.bills], REAL, name="labels alone")
    mixed = [bill.with_simulation.cost for bill in worth.bills]
    chart.line(widths, mixed, SIM, DASHED, name="with the simulation")
    chart.line(wanted, ACROSS, INK, width=1, name="wanted")
    yield chart
