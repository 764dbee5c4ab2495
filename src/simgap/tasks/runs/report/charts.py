"""The chart of a scenario's real and simulated paths."""

from collections.abc import Iterator, Sequence

from simgap.report.axes import Axis
from simgap.report.figures import DASHED, DIAMOND, GREY, INK, REAL, SIM, Chart
from simgap.tasks.runs.findings import Route


def paths(rows: Sequence[Route]) -> Iterator[Chart]:
    """A panel for each simulator."""
    for row in rows:
        chart = Chart(Axis(), Axis(), f"{row.scenario}: {row.simulator}", 310, 310, square=True)
        for x, y in row.real_paths:
            chart.line(x, y, REAL, width=1.4, name="real")
        for x, y in row.sim_paths:
            chart.line(x, y, SIM, DASHED, 1.4, name="sim")
        start_x, start_y = (axis[0] for axis in row.real_paths[0])
        chart.dots(start_x, start_y, GREY, name="start")
        for parting in row.partings:
            chart.dots(parting[0], parting[1], INK, DIAMOND, 7, name="they part")
        yield chart
