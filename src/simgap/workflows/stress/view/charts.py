"""The curves of a stress test."""

import numpy as np

from simgap.core.task import metric_of
from simgap.report.axes import Axis
from simgap.report.figures import (
    ACROSS,
    CIRCLE,
    DASHED,
    DIAMOND,
    DOTTED,
    GREY,
    INK,
    REAL,
    SIM,
    SOLID,
    SQUARE,
    Chart,
    share_y,
    short,
)
from simgap.stats.breaking import STEPS
from simgap.workflows.stress.curves import Curve
from simgap.workflows.stress.findings import Findings
from simgap.workflows.stress.scales import Scale
from simgap.workflows.stress.view.wording import amount

_SIDES = ((REAL, SOLID, CIRCLE), (SIM, DASHED, SQUARE))
_VERDICTS = {"equivalent": "#007a5a", "different": "#c2410c", "inconclusive": GREY, "untested": "#7c3aad"}


def _curve(chart: Chart, curve: Curve, scale: Scale, relative: bool, side: int) -> None:
    rows = [
        (p.change, p.change_low, p.change_high) if relative else (p.score, p.low, p.high)
        for p in curve.points
    ]
    values, lows, highs = np.array(rows, float).T
    places, (colour, dash, shape) = [scale.place(point.severity) for point in curve.points], _SIDES[side]
    chart.area(places, lows, highs, colour, 0.17)
    chart.line(places, values, colour, dash, name=short(curve.domain, 10))
    chart.dots(places, values, colour, shape, 5)


def _breaking_point(chart: Chart, curve: Curve, scale: Scale, height: float, colour: str) -> None:
    if curve.mildest is not None:
        ends = [np.inf if end is None else scale.place(end) for end in (curve.mildest, curve.harshest)]
        chart.line(ends, height, colour, width=3)
        if curve.severity is not None:
            chart.dots(scale.place(curve.severity), height, colour, DIAMOND, 7)


def curves(findings: Findings) -> list[Chart]:
    sweep, metric = findings.sweep, metric_of(findings)
    relative, domains = sweep.threshold is None, [one.domain for one in findings.inputs]
    charts, scales = dict[str, Chart](), {scale.effect: scale for scale in findings.scales}
    for effect, scale in scales.items():
        ticks = {place: amount(scale.severity(place)) for place in np.linspace(0, STEPS, 4)}
        x = Axis(scale.unit, -0.03 * STEPS, 1.03 * STEPS, ticks)
        charts[effect] = Chart(x, Axis(("change in " if relative else "") + metric.title), effect, 330, 260)
    for curve in findings.curves:
        _curve(charts[curve.effect], curve, scales[curve.effect], relative, domains.index(curve.domain))
    for row in findings.agreements:
        charts[row.effect].remark = row.verdict, _VERDICTS[row.verdict]
    for chart in charts.values():
        chart.line(ACROSS, sweep.threshold or (sweep.drop or 0) * -metric.sign, INK, DOTTED, 1.2, "threshold")
    # All panels share one scale, with room at its foot for the breaking points.
    low, high = share_y(list(charts.values()))
    for curve in findings.curves:
        chart, side = charts[curve.effect], domains.index(curve.domain)
        chart.y.start = low - 0.14 * (high - low)
        height = low - (0.02 + 0.07 * side) * (high - low)
        _breaking_point(chart, curve, scales[curve.effect], height, _SIDES[side][0])
    return list(charts.values())
