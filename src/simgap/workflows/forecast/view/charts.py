"""The validated models' scores, with the forecasts among them."""

from collections.abc import Iterator

import numpy as np

from simgap.core.task import task_of
from simgap.report.axes import Axis
from simgap.report.figures import DASHED, DIAMOND, GREY, REAL, SIM, Chart
from simgap.workflows.forecast.findings import Findings

MAX_PANELS = 4


def scores(findings: Findings) -> Iterator[Chart]:
    drawn = [row for row in findings.forecasts if row.learnt_from]
    failing = {one.name for one in findings.checks if one.verdict != "equivalent"}
    names = sorted(dict.fromkeys(row.name for row in drawn), key=lambda name: name not in failing)
    for name in names[:MAX_PANELS]:
        rows = [row for row in drawn if row.name == name]
        metric = task_of(findings).metric(rows[0].metric).title
        chart = Chart(Axis(f"simulated {metric}"), Axis(f"real {metric}"), name, height=330)
        sim, real = np.array([(one.sim, one.real) for one in rows[0].learnt_from], float).T
        chart.dots(sim, real, REAL, name="validated")
        for row in rows:
            chart.line(row.sim, (row.low, row.high), SIM, width=3)
            chart.dots(row.sim, row.estimate, SIM, DIAMOND, name="forecast")
        ends = chart.x.fit(chart.values("x"))
        chart.line(ends, ends, GREY, DASHED, 1, name="no gap")
        yield chart
