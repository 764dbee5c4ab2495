"""Charts put each value where their own ticks say, whatever the values and names."""

import re
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simgap.report.axes import Axis
from simgap.report.figures import ACROSS, REAL, Chart
from simgap.tasks.detection.report.score_charts import box_plots
from simgap.tasks.detection.scores import ShapeRow


def read(chart):
    """Each text with its place, and the points of each mark."""
    root = fromstring(chart.svg())
    texts = [(one.text or "", float(one.get("x")), float(one.get("y"))) for one in root.findall("{*}text")]
    paths = [re.findall(r"[ML](\S+) (-?[\d.]+)", one.get("d")) for one in root.findall("{*}g/{*}path")]
    return texts, [np.array(points, float) for points in paths]


def read_off(texts, points, scale=np.asarray):
    """The points' values, as a reader finds them from the ticks."""
    ticks = np.array([(float(text.replace(",", "").replace("−", "-")), x, y) for text, x, y in texts if text])
    below = ticks[:, 2] == ticks[:, 2].max()
    # A text's baseline lies 4.55 pixels under its middle.
    across = np.polyfit(ticks[below, 1], scale(ticks[below, 0]), 1)
    up = np.polyfit(ticks[~below, 2] - 4.55, scale(ticks[~below, 0]), 1)
    return np.polyval(across, points[:, 0]), np.polyval(up, points[:, 1])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(-5, 5), st.sampled_from([0, -1, 300]), st.booleans())
def test_values_can_be_read_off_the_ticks(seed, power, offset, log):
    values = (np.random.default_rng(seed).normal(size=(2, 9)) + offset) * 10.0**power
    values, scale = (np.abs(values), np.log) if log else (values, np.asarray)
    chart = Chart(Axis(log=log), Axis(log=log), height=330)
    chart.dots(*values, REAL)
    texts, (points,) = read(chart)
    for found, wanted in zip(read_off(texts, points, scale), scale(values), strict=True):
        assert found == pytest.approx(wanted, abs=0.005 * np.ptp(wanted))


@pytest.mark.parametrize("size", [(40, 1), (1, 40), (1, 1)])
def test_a_map_keeps_its_shape_and_shows_all_of_it(size):
    chart = Chart(Axis(), Axis(), "map", 310, 310, square=True)
    chart.line(5e6 + np.array([0, size[0]]), 4e6 + np.array([0, size[1]]), REAL)
    (points,) = read(chart)[1]
    assert np.divide(*np.ptp(points, axis=0)) == pytest.approx(size[0] / size[1], rel=0.03)
    assert all(0 <= share <= 1 for share in chart.x.shares(chart.values("x")))


@pytest.mark.parametrize("values", [[], [0], [0.7, 0.7], [None, None], [1e-12, 1e12], [0, np.inf, -3]])
@pytest.mark.parametrize("axis", [{}, {"start": 0}, {"log": True}])
def test_awkward_values_give_a_drawing(values, axis):
    chart = Chart(Axis(**axis), Axis(**axis))
    chart.line(values, values, REAL)
    chart.area(values, values, values, REAL)
    chart.line(ACROSS, 1, REAL) if values else None
    assert not re.search(rb"nan|inf", chart.svg())
    assert 2 <= len(chart.y.labels(6)) <= 8


def test_a_missing_value_leaves_a_gap_and_names_stay_text():
    name = "</text><script>&\"'"
    chart = Chart(Axis(name), Axis.of_names([name]), f"{name}\x1b")
    chart.line([0, 1, None, 2, 3], 0, REAL, name=name)
    root = fromstring(chart.svg())
    assert root.find("{*}g/{*}path").get("d").count("M") == 2
    assert [one.text for one in root.findall("{*}text") if name in (one.text or "")] == [
        f"{name}?",
        *[name] * 3,
    ]


def test_box_plots_of_counts_are_not_cut_off_at_one():
    shapes = [ShapeRow("sim", "model", "all", domain, [0, 1, 2, 3, 7], []) for domain in ("real", "sim")]
    (chart,) = box_plots(shapes, "false-positives-per-frame")
    assert np.nanmax(chart.x.shares(chart.values("x"))) == 1
