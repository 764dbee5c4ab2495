"""From a simulated score to the expected real one, and to the verdict on a minimum score."""

import math

import numpy as np
from msgspec.structs import replace

from simgap.core.check import Check
from simgap.core.comparison import at_most
from simgap.core.metric import Metric
from simgap.report.wording import digits, number
from simgap.stats.prediction import MIN_MODELS_FOR_LINE, predict
from simgap.workflows.compare.calibration import Score
from simgap.workflows.forecast.findings import ForecastRow


def declined(row: ForecastRow, why: str) -> ForecastRow:
    return replace(row, caveats=[why])


def _distinct(scores: list[Score]) -> list[Score]:
    """One model under two names must not pass for two that agree."""
    known = {(one.real, one.sim): one for one in scores if one.real is not None and one.sim is not None}
    return list(known.values())


def forecast_row(row: ForecastRow, scores: list[Score], metric: Metric, margin: float) -> ForecastRow:
    """Fills in a row that has its simulated score."""
    row = replace(row, learnt_from=_distinct(scores))
    if row.sim is None or math.isnan(row.sim) or not row.learnt_from:
        return declined(row, "The score is undefined for this model or for the validated ones.")
    figures = [(one.real, one.real_low, one.real_high, one.sim) for one in row.learnt_from]
    real, lows, highs, sim = np.array(figures, float).T
    found, decimals = predict(real, sim, row.sim), digits(*sim)
    span = " to ".join(dict.fromkeys(number(end, decimals) for end in (sim.min(), sim.max())))
    outside = f"The simulated score of {number(row.sim, decimals)} lies outside what was validated ({span})"
    if found.beyond > max(np.ptp(sim), 2 * margin):
        return declined(
            row, f"{outside}, too far for a forecast. Validate a model that is more like this one."
        )
    row = replace(row, estimate=float(np.clip(found.estimate, *metric.bounds)), method=found.method)
    if len(real) == 1:
        return declined(
            row,
            f"This assumes that the gap of {row.learnt_from[0].model} carries over. One model cannot show "
            "how gaps vary between models, so there is no interval. Validate three models or more.",
        )
    caveats = [f"{outside}, so the interval is widened."] if found.beyond else []
    if found.method == "offset":
        caveats.append(
            f"With {len(real)} validated models, this assumes their mean gap and that a gain in simulation "
            f"is as large a gain in reality. From {MIN_MODELS_FOR_LINE} models on, that slope is measured."
        )
    # All models met the same real frames, so the luck of those frames does not show in their scatter.
    below, above = (math.hypot(found.half_width, np.mean(arms)) for arms in (real - lows, highs - real))
    low, high = np.clip([found.estimate - below, found.estimate + above], *metric.bounds)
    return replace(row, low=float(low), high=float(high), caveats=caveats)


def gate(row: ForecastRow, simulator: str, metric: Metric, required: float) -> Check:
    """It passes only if the whole prediction interval is at least as good as `required`."""
    check = Check(
        name=row.name,
        simulator=simulator,
        model=row.model,
        scene=row.scene,
        class_=row.class_,
        where=row.where,
        metric=row.metric,
        real=row.estimate,
        real_low=row.low,
        real_high=row.high,
        sim=row.sim,
        margin=None,
        min_score=required,
        verdict="untested",
        reason=" ".join(row.caveats) or "The validation's real scores have no interval.",
    )
    if row.low is None or row.high is None or math.isnan(row.low + row.high):
        return check
    low, high = sorted((-metric.sign * row.low, -metric.sign * row.high))
    verdict, decimals = at_most(low, high, -metric.sign * required), digits(row.estimate)
    relation = {"equivalent": "meets", "different": "misses", "inconclusive": "may miss"}[verdict]
    reason = (
        f"The real {metric.title} is expected between {number(row.low, decimals)} and "
        f"{number(row.high, decimals)}, which {relation} the required {required:g}."
    )
    return replace(check, verdict=verdict, reason=reason)
