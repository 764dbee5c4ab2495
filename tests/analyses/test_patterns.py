from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from planted import World, dataset
from statsmodels.stats.anova import anova_lm

import simgap
from simgap.stats import regression
from simgap.stats.balance import balance
from simgap.stats.groups import Groups

pytestmark = pytest.mark.usefixtures("no_gallery")
VEHICLE = {"vehicle": ["car", "truck"]}


@given(st.integers(0, 10**6), st.floats(0.05, 1))
def test_the_fit_and_ancova_equal_statsmodels(seed, reach):
    rng = np.random.default_rng(seed)
    x, sim, weights = 0.5 + reach * rng.random(300), np.arange(300) >= 120, rng.uniform(0.1, 3, 300)
    table = pd.DataFrame(
        {"x": x, "sim": sim * 1.0, "y": x - 0.4 * x**2 + 0.02 * sim + rng.normal(0, 0.1, 300)}
    )
    weighted, oracle = (
        regression.quadratic(x, table["y"].to_numpy(), weights),
        smf.wls("y ~ x + I(x**2)", table, weights=weights).fit(),
    )
    assert [*weighted.coefficients, weighted.r_squared] == pytest.approx(
        [*oracle.params, oracle.rsquared], rel=1e-8
    )
    test = regression.ancova(
        *(regression.quadratic(x[rows], table["y"].to_numpy()[rows]) for rows in (~sim, sim))
    )
    full = smf.ols("y ~ (x + I(x**2)) * sim", table).fit()
    nested = anova_lm(smf.ols("y ~ x + I(x**2)", table).fit(), full)
    assert (test.f, test.p) == pytest.approx((nested["F"][1], nested["Pr(>F)"][1]), rel=1e-8, abs=1e-8)
    assert [*test.differences, *test.term_p] == pytest.approx(
        [*full.params[3:], *full.pvalues[3:]], rel=1e-8, abs=1e-8
    )


@given(st.integers(0, 10**6))
def test_balancing_reaches_each_groups_target(seed):
    features, groups = np.random.default_rng(seed).normal(size=(3, 3000)), Groups(np.array([2000, 1000]))
    targets = np.array([[0.5, -0.3, 0], [0, 0.1, 0.6]])
    found = balance(features, np.ones(3000), groups, Groups(np.ones(2, int)), targets, np.full(2, 1e-9))
    for rows, tilt, target in zip(groups.slices, found.tilt, targets, strict=True):
        own = features[:, rows]
        assert np.average(own, axis=1, weights=np.exp(tilt @ own)) == pytest.approx(target, abs=1e-3)


def unlabelled(made):
    return replace(made, frames=made.frames.with_columns(labelled=False), boxes=made.boxes.clear())


def test_patterns_need_no_real_labels():
    labels, predictions = World().tables(0)
    fading = predictions.with_columns(pl.col("score") * (0.6 + 0.4 * pl.col("bottom") / 540))
    result = simgap.compare(
        unlabelled(dataset("road", (labels, fading))), World().dataset("sim", 1), classes=VEHICLE
    )
    (pattern,) = result.findings.explanation.patterns
    assert not result.gaps
    assert not result.passed
    assert (pattern.confidence.differs, pattern.position.differs) == (True, False)
    assert pattern.confidence.at < 0.3


def test_the_curves_band_covers_on_video():
    world, covered = World(frames=600, stay=6), []
    for seed in range(25):
        labels, predictions = world.tables(seed)
        # One score for as long as a box stays, whatever its place, so the true curve is flat at 0.55.
        flat = predictions.with_columns(score=0.1 + 0.9 * (pl.col("left").hash(seed) % 1000) / 999)
        made = dataset("road", (labels, flat))
        curves = simgap.compare(made, made, classes=VEHICLE).findings.explanation.curves[0]
        covered += [low <= 0.55 <= high for _, _, low, high in curves.by_distance]
    assert np.mean(covered) >= 0.92


def test_the_label_free_estimate_warns_and_knows_its_error():
    worlds = [World(frames=200, size=size, scene=f"s{size}") for size in (14, 18, 24, 32, 45, 70)]
    sim = dataset("sim", *(world.tables(at) for at, world in enumerate(worlds)))
    real = dataset("road", worlds[5].but(size=18).tables(8), worlds[4].tables(9))
    truth = {
        row.scene: row.real for row in simgap.compare(real, sim, classes=VEHICLE, metric="frame-ap").gaps
    }
    found = simgap.compare(unlabelled(real), sim, classes=VEHICLE).findings.explanation
    (calibration,), estimates = found.calibrations, {row.scene: row for row in found.estimates}
    assert (calibration.domains, calibration.unit, calibration.held_out) == (["sim"], "scenes", 6)
    assert calibration.rmse < calibration.baseline_rmse / 3
    assert (estimates["s70"].warning, estimates["s45"].warning) == (True, False)
    assert estimates["s70"].estimate == pytest.approx(truth["s70"], abs=0.06)
    first = pl.col("sequence") == "s45"
    partly = replace(real, frames=real.frames.with_columns(labelled=first), boxes=real.boxes.filter(first))
    shown = [simgap.compare(one, sim, classes=VEHICLE).findings.explanation for one in (partly, real)]
    assert "s45" not in [row.scene for row in shown[0].estimates] and not shown[1].calibrations


def test_a_label_free_estimate_that_is_no_better_than_a_constant_is_not_shown():
    # An object that is lost leaves no trace, and the scenes look alike to the model.
    worlds = [
        World(frames=150, objects=3 / (1 - lost), lost=lost, scene=f"s{lost}") for lost in (0, 0.2, 0.4, 0.6)
    ]
    sim, real = (
        dataset(name, *(one.tables(at) for one in worlds)) for at, name in enumerate(("sim", "road"))
    )
    found = simgap.compare(unlabelled(real), sim, classes=VEHICLE).findings.explanation
    assert not found.calibrations and not found.estimates
