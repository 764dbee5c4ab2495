"""The chart of each test bed's results against the real ones."""

from collections.abc import Iterator, Sequence

from simgap.report.axes import Axis
from simgap.report.figures import DOTTED, GREY, REAL, Chart, short
from simgap.workflows.estimate.findings import TestBed


def against_reality(beds: Sequence[TestBed]) -> Iterator[Chart]:
    for bed in (one for one in beds if one.real):
        chart, ends = Chart(Axis(short(bed.name)), Axis("real"), "", 320, 290), (min(bed.real), max(bed.real))
        chart.line(ends, ends, GREY, DOTTED, 1)
        chart.dots(bed.own, bed.real, f"{REAL}a0", size=6)
        yield chart
