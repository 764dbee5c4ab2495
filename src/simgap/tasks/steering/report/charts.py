"""The chart of a model's steering over time."""

from collections.abc import Iterator, Sequence

import numpy as np

from simgap.report.axes import Axis
from simgap.report.figures import ACROSS, DOTTED, GREY, INK, REAL, SIM, Chart
from simgap.tasks.steering.traces import TraceRow


def steering_over_time(sides: Sequence[TraceRow]) -> Iterator[Chart]:
    reach = 1.08 * max(abs(angle) for row in sides for angle in (*row.recorded, *row.predicted, 0.01))
    for row, colour in zip(sides, (REAL, SIM), strict=True):
        time = Axis("compared frames, in time order", 0, len(row.recorded) - 1)
        chart = Chart(time, Axis("share of full lock", -reach, reach), row.domain)
        places = np.insert(np.arange(len(row.recorded), dtype=float), row.breaks, np.nan)
        chart.line(places, np.insert(row.recorded, row.breaks, np.nan), INK, width=0.8, name="recorded")
        chart.line(places, np.insert(row.predicted, row.breaks, np.nan), colour, width=1.3, name="predicted")
        for place in row.breaks[:50]:
            chart.line(place - 0.5, ACROSS, GREY, DOTTED, 1)
        yield chart
