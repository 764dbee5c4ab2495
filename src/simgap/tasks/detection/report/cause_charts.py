"""The charts of why the domains differ."""

from collections.abc import Iterator, Sequence

import numpy as np

from simgap.core.gaps import GapRow
from simgap.report import wording
from simgap.report.axes import Axis
from simgap.report.figures import DASHED, DOTTED, GREY, INK, REAL, SIM, SOLID, Chart, share_y
from simgap.tasks.detection.explain.causes import CauseRow
from simgap.tasks.detection.explain.patterns import Curves, Pattern

MAX_WATERFALLS = 6
_CAUSE = "#8a3f7d"
_DOMAINS = (("real", REAL, SOLID), ("simulated", SIM, DASHED))


def _waterfall(gap: GapRow, causes: Sequence[CauseRow]) -> Chart:
    steps = Axis.of_names(["real", *(row.cause for row in causes), "sim"])
    chart, level = Chart(steps, Axis(wording.metric_name(gap.metric)), gap.scene), gap.real or 0
    chart.line((0.35, 0.65), level, GREY, width=1)
    for at, row in enumerate(causes, 1):
        if row.amount is None:
            chart.text(at, level, "cannot tell", GREY, dy=-10)
        else:
            chart.area(
                (at - 0.35, at + 0.35), level, level + row.amount, _CAUSE if row.flagged else "#cfd3da"
            )
            ends = level + np.array([row.low, row.high], float)
            chart.line(at, ends, INK, width=1.3)
            chart.text(
                at, np.nanmax([level, level + row.amount, ends[1]]), wording.signed(row.amount), dy=-10
            )
            level += row.amount
        chart.line((at - 0.35, at + 0.65), level, GREY, width=1)
    for at, value, colour in ((0, gap.real or 0, REAL), (len(causes) + 1, level, SIM)):
        chart.line((at - 0.35, at + 0.35), value, colour, width=5)
        chart.text(at, value, wording.number(value), dy=-12)
    return chart


def waterfalls(gaps: Sequence[GapRow], causes: Sequence[CauseRow]) -> list[Chart]:
    known = (row for row in gaps if row.gap is not None)
    shown = sorted(known, key=lambda row: (row.scene != "all", -abs(row.gap or 0)))
    charts = [
        _waterfall(gap, [row for row in causes if row.scene == gap.scene])
        for gap in shown[: 1 if len(gaps) == 2 else MAX_WATERFALLS]
    ]
    share_y(charts, margin=0.15)
    return charts


def confidence(pattern: Pattern, curves: Sequence[Curves]) -> list[Chart]:
    edge = "bottom edge, far to near"
    distance, cumulative, occlusion = charts = [
        Chart(x, Axis(y, 0, 1), width=290)
        for x, y in (
            (Axis(edge), "confidence"),
            (Axis(edge), "share of detections"),
            (Axis("share covered by a nearer detection", 0, 1), "confidence"),
        )
    ]
    for own, fit, (name, colour, dash) in zip(curves, (pattern.real, pattern.sim), _DOMAINS, strict=True):
        for chart, points in ((distance, own.by_distance), (occlusion, own.by_occlusion)):
            at, mean, low, high = np.array(points, float).reshape(-1, 4).T
            chart.area(at, low, high, colour, 0.2)
            chart.line(at, mean, colour, dash, name=name)
            chart.dots(at, mean, colour, size=5)
        along = np.linspace(own.percentiles[1], own.percentiles[-2])
        distance.line(along, np.polyval(fit.coefficients[::-1], along), colour, DOTTED, 1.3)
        cumulative.line(own.percentiles, np.linspace(0, 1, 101), colour, dash, name=name)
    return charts


def regions(curves: Sequence[Curves]) -> Iterator[Chart]:
    for own, (name, _, _) in zip(curves, _DOMAINS, strict=True):
        rows, columns = (values := np.array(own.regions, float)).shape
        x, y = Axis("", -0.5, columns - 0.5, {}, grid=False), Axis("", rows - 0.5, -0.5, {}, grid=False)
        chart = Chart(x, y, name, height=220)
        for (row, column), value in np.ndenumerate(values):
            if np.isnan(value):
                chart.cell(column, row, "", GREY, 0.08)
            else:
                chart.cell(column, row, f"{value:.2f}", _CAUSE, value)
        yield chart
