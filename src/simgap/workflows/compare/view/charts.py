"""The charts of a model's behaviour, and of how well image metrics follow it."""

from collections.abc import Iterator, Mapping, Sequence

from simgap.core.behaviour import BehaviourRow
from simgap.realism.scales import direction
from simgap.realism.validity import Link
from simgap.report import wording
from simgap.report.axes import Axis
from simgap.report.figures import ACROSS, DOTTED, GREY, REAL, SIM, Chart, rows_chart, short
from simgap.workflows.compare.choosing.choice import Choice, Rank
from simgap.workflows.compare.view import realism
from simgap.workflows.compare.view.choosing import flags

_SIDES = {"real": ("real", REAL), "sim": ("sim", SIM), "relative": ("within a pair", GREY)}
_RAW, _CLOSER, _NO_CLOSER = "#f0c929", "#2fae82", "#d9603b"
_MAX_TRANSLATIONS = 16


def behaviour(rows: Sequence[BehaviourRow], names: Mapping[str, str]) -> Iterator[Chart]:
    for row in rows:
        sides = [_SIDES[side][0] for side in row.percentiles]
        chart = rows_chart(sides, Axis(start=0), names[row.measure], 330, 40)
        for at, (side, percentiles) in enumerate(row.percentiles.items()):
            chart.box(percentiles, at, _SIDES[side][1])
        yield chart


def _off(choice: Choice, rank: Rank, measure: str) -> float:
    """How far its median is from what the real frames give."""
    real = choice.real_percentiles[measure][2] if measure in choice.real_percentiles else 0
    return abs(rank.percentiles[measure][2] - real)


def translations(choice: Choice, names: Mapping[str, str]) -> Iterator[Chart]:
    """Figure 2 of Lambertenghi and Stocco (2024): the model's behaviour on each translation."""
    raw = next(one for one in choice.standings if one.name == choice.source)
    shown = [raw, *(one for one in choice.standings if one is not raw)][:_MAX_TRANSLATIONS]
    labels = [] if choice.paired else ["real"]
    labels += [short(one.name, 16) + (" (flagged)" if flags(one) else "") for one in shown]
    for measure in raw.percentiles:
        x = Axis("difference from the paired real frame" if choice.paired else "", 0)
        chart = rows_chart(labels, x, names[measure])
        chart.box(choice.real_percentiles.get(measure, []), 0, REAL)
        for at, one in enumerate(shown, len(labels) - len(shown)):
            if measure in one.percentiles:
                closer = _off(choice, one, measure) < _off(choice, raw, measure)
                colour = _RAW if one is raw else _CLOSER if closer else _NO_CLOSER
                # A thin box tells it apart without colour too.
                chart.box(one.percentiles[measure], at, colour, 0.3 if colour == _NO_CLOSER else 0.6)
        medians = choice.real_percentiles.get(measure) or raw.percentiles[measure]
        chart.line(medians[2], ACROSS, GREY, DOTTED, 1.2)
        yield chart


def correlations(links: Sequence[Link], names: Mapping[str, str]) -> Iterator[Chart]:
    """A panel for each measure of behaviour. Colour shows the right or wrong direction, whatever the sign."""
    metrics = list(dict.fromkeys(link.metric for link in links))
    methods = [name for name in ("pearson", "spearman", "controlled") if hasattr(links[0], name)]
    for measure in dict.fromkeys(link.measure for link in links):
        x = Axis.of_names([method.capitalize() for method in methods])
        chart = rows_chart([realism.title(metric) for metric in metrics], x, names[measure], row=25)
        for link in (link for link in links if link.measure == measure):
            for column, found in enumerate(getattr(link, method) for method in methods):
                if found.value is not None:
                    clear, wrong = found.low * found.high > 0, direction(link.metric) * found.value < 0
                    chart.cell(
                        column,
                        metrics.index(link.metric),
                        wording.signed(found.value, 2) + (" ✗" if wrong else ""),
                        "#b2182b" if wrong else "#0b5fa5",
                        # It is paler if its interval holds zero, so that chance looks like no finding.
                        abs(found.value) * (1 if clear else 0.35),
                        font_weight="bold" if clear else "normal",
                    )
        yield chart
