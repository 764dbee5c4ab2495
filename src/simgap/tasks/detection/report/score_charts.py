"""The charts of the scores behind a gap."""

from collections.abc import Iterator, Sequence

import numpy as np

from simgap.report import wording
from simgap.report.axes import Axis
from simgap.report.figures import DASHED, REAL, SIM, SOLID, Chart, rows_chart
from simgap.tasks.detection.scores import ShapeRow

MAX_SCENES, MAX_CURVES, _SCENES_A_PANEL = 24, 8, 6


def _scenes(shapes: Sequence[ShapeRow], most: int) -> list[tuple[ShapeRow, ShapeRow]]:
    return list(zip(shapes[::2], shapes[1::2], strict=True))[:most]


def box_plots(shapes: Sequence[ShapeRow], metric: str) -> Iterator[Chart]:
    every = _scenes(shapes, MAX_SCENES)
    # A count, such as that of false positives, may pass 1.
    end = max([1, *(value for row in shapes[: 2 * MAX_SCENES] for value in row.percentiles)])
    for start in range(0, len(every), _SCENES_A_PANEL):
        scenes = every[start : start + _SCENES_A_PANEL]
        chart = rows_chart(
            [real.scene for real, _ in scenes], Axis(wording.metric_name(metric), 0, end), row=50
        )
        for at, (real, sim) in enumerate(scenes):
            chart.box(real.percentiles, at - 0.19, REAL, 0.32, name="real")
            chart.box(sim.percentiles, at + 0.19, SIM, 0.32, name="sim")
        yield chart


def precision_recall(shapes: Sequence[ShapeRow]) -> Iterator[Chart]:
    for sides in _scenes(shapes, MAX_CURVES):
        chart = Chart(Axis("recall", 0, 1), Axis("precision", 0, 1), sides[0].scene, 240, 240)
        for row, name, colour, dash in zip(sides, ("real", "sim"), (REAL, SIM), (SOLID, DASHED), strict=True):
            recalls = np.linspace(0, 1, len(row.precision_at_recall))
            chart.line(recalls, row.precision_at_recall, colour, dash, name=name)
        yield chart
