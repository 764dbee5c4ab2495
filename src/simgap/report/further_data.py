"""An inconclusive check in words: what it rules out, and what would decide it."""

import math

from simgap.core.check import Check
from simgap.core.further_data import FurtherData
from simgap.core.metric import Metric


def _up(value: float) -> float:
    """To two digits, and never less: a margin or an amount that was rounded down would not suffice."""
    if value <= 0:
        return 0
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / step) * step:.2g}")


def ruled_out(check: Check, metric: Metric) -> str:
    further = check.further_data
    if further is None or further.smallest_margin is None or check.low is None or check.high is None:
        return ""
    ways = {"overstate": check.high, "understate": -check.low}
    if metric.real_is_floor:
        del ways["understate"]
    # What flatters the model comes first.
    parts = [(way, ways[way]) for way in list(ways)[:: metric.sign] if ways[way] > 0]
    title = f"the change in {metric.title}" if check.baseline else metric.title
    said = [f"{way} {'it' if at else title} by up to {_up(reach):g}" for at, (way, reach) in enumerate(parts)]
    margin = f"margin of {_up(further.smallest_margin):g}"
    # No margin helps a check whose real score is in doubt as well.
    only_the_gap = check.score_verdict in (None, "equivalent")
    passing = f"A {margin} would pass." if only_the_gap else f"The gap would pass a {margin}."
    return f"{check.simulator} may {', or '.join(said)}. {passing}" if said else passing


def _amount(further: FurtherData, unit: str, group: str, *factors: float) -> str:
    def more(present: int) -> str:
        counts = dict.fromkeys(math.ceil(_up((factor - 1) * present)) for factor in factors)
        return " to ".join(f"{count:,}" for count in counts)

    if further.sequences:
        return f"{more(further.sequences)} more real {group}s ({more(further.frames)} {unit}s)"
    return f"{more(further.frames)} more real {unit}s"


def needed(check: Check, unit: str = "frame", consecutive: bool = True) -> str:
    group, enlarged = ("sequence", "longer ones") if consecutive else ("scenario", "more repeats")
    if (further := check.further_data) is None:
        return ""
    if further.smallest_margin is None:
        return f"There are too few {unit}s to say how many more would give a verdict."
    said, unit = [], f"labelled {unit}" if further.planned else unit
    if further.too_few_sequences:
        said.append(
            f"The trouble is that there are only {further.sequences} {group}s: add others, not {enlarged}."
        )
    if further.least is None:
        said.append("No practicable amount of data like this would give a verdict at this margin.")
    else:
        ends = [further.least] if further.most is None else [further.least, further.most]
        amount = ("at least " if further.most is None else "") + _amount(further, unit, group, *ends)
        said.append(f"An 80% chance of a verdict takes {amount}, with the simulation grown alike.")
    if further.without_gap and further.without_gap < (further.least or math.inf):
        amount = _amount(further, unit, group, further.without_gap)
        said.append(f"If there is in fact no gap, about {amount} would do, with the simulation grown alike.")
    return " ".join(said)
