"""Mistakes in tables of runs that must not pass."""

import numpy as np
import polars as pl
import pytest

import simgap
from simgap.errors import InputError


def table(seed, repeats=1):
    scenario, random = np.tile(np.arange(400), repeats), np.random.default_rng(seed)
    ttc = 2 + np.sin(scenario) + random.normal(0, 0.1, len(scenario))
    status = np.where(scenario % 50 == 0, "crash", "ok")
    return pl.DataFrame({"scenario": scenario, "ttc": ttc.round(2), "status": status}).with_row_index("run")


REAL, SIM, TTC = table(0), table(1, 3), pl.col("ttc")


def reason(real, sim, **options):
    (check,) = simgap.compare(real, sim, **options).checks
    assert check.verdict == "untested"
    return check.reason


@pytest.mark.parametrize("column", [TTC, (TTC * 100).cast(int), TTC < 1.2], ids=["rounded", "whole", "yes"])
def test_one_table_on_both_sides(column):
    both = REAL.with_columns(column)
    assert "very same results" in reason(both, both.reverse(), metric="ttc", margin=0.5)


def test_the_same_settings_with_other_results_are_two_tables():
    real = REAL.select("run", "scenario", speed=np.random.default_rng(0).random(400), hit=TTC < 0.9)
    assert simgap.compare(
        real, real.with_columns(hit=pl.col("hit") | (pl.col("run") == 1)), metric="hit"
    ).passed


def test_a_placeholder_on_both_sides():
    assert "-1 in every run" in reason(
        *(one.with_columns(ttc=-1) for one in (REAL, SIM)), metric="ttc", margin=1
    )


def test_other_units_on_one_side():
    assert "other units" in reason(REAL, SIM.with_columns(TTC * 1000), metric="rate(ttc < 0.9)")
    options = {"metric": "ttc:higher", "margin": 0.5, "side": "optimistic"}
    assert "other units" in reason(REAL.with_columns(TTC * 3.6), SIM, **options)


def test_a_word_that_is_misspelt_or_spelt_otherwise():
    metric, status = "rate(status = 'crash')", pl.col("status")
    assert "'crashed'" in reason(REAL, SIM, metric="rate(status = 'crashed')")
    assert "collision" in reason(REAL, SIM.with_columns(status.replace("crash", "collision")), metric=metric)
    assert simgap.compare(REAL, SIM.with_columns(status=pl.lit("ok")), metric=metric).passed


def test_dropped_repeats_are_noted():
    sim = SIM.filter((pl.col("run") < 400) | (TTC > 1.2))
    assert any(
        "fewer than 3 runs" in one for one in simgap.compare(REAL, sim, metric="ttc", margin=1).findings.notes
    )


def test_what_arithmetic_leaves_of_rounded_values_makes_no_copies():
    real, sim = (one.with_columns((TTC + pl.col("run")) - pl.col("run")) for one in (REAL, SIM))
    found, wanted = (
        simgap.compare(*two, metric="ttc", margin=0.1).checks[0] for two in ((real, sim), (REAL, SIM))
    )
    assert (found.low, found.high) == pytest.approx((wanted.low, wanted.high))


def test_a_model_that_always_fails():
    real, sim = (one.with_columns(hit=True) for one in (REAL, SIM))
    assert "failing-model" in reason(real, sim, metric="hit:lower")
    assert simgap.compare(real, sim, metric="hit:higher").passed


def test_slips_in_an_estimate():
    real, sim = (one.with_columns(scenario=pl.format("Cut-{}", "scenario")) for one in (REAL, SIM))
    plan = simgap.plan(sim, metric="ttc", labels=30)
    lower = sim.with_columns(pl.col("scenario").str.to_lowercase())
    found, wanted = (simgap.estimate(real, plan=plan, sim=one).findings.estimate for one in (lower, sim))
    assert found == pytest.approx(wanted)
    with pytest.raises(InputError, match="very results"):
        simgap.estimate(sim, plan=plan, sim=sim)
    with pytest.raises(InputError, match="only some tables have a column model"):
        simgap.estimate(real.with_columns(model=pl.lit("v1")), plan=plan, sim=sim)


def test_a_forecast_of_a_rate_lies_from_0_to_1():
    def models(runs, **limits):
        return pl.concat(runs.with_columns(model=pl.lit(name), hit=TTC < at) for name, at in limits.items())

    validation = simgap.compare(models(REAL, v1=1, v2=1.1), models(SIM, v1=1, v2=1.5), metric="hit:lower")
    (row,) = simgap.forecast(models(SIM, v3=1.2), validation=validation).forecasts
    assert (row.low, row.high) == (0, 1)


def test_slips_in_a_forecast():
    real, sim = (pl.concat(one.with_columns(model=pl.lit(name)) for name in "ab") for one in (REAL, SIM))
    validation = simgap.compare(real, sim, metric="ttc:higher", margin=0.5)
    found = simgap.forecast(
        sim.filter((pl.col("model") == "a") | (pl.col("scenario") > 3)), validation=validation
    )
    whole, lacking = found.forecasts
    assert whole.estimate and lacking.estimate is None
    assert "396 of the 400" in lacking.caveats[0]
    assert any("runs of b for 4 of its 400" in note for note in found.findings.notes)
    with pytest.raises(InputError, match="no column ttc"):
        simgap.forecast(SIM.drop("ttc"), validation=validation)
    with pytest.raises(InputError, match="not a number"):
        simgap.forecast(SIM.with_columns(TTC.cast(str).replace("2.0", "error")), validation=validation)


def test_a_model_on_one_side_only():
    real = REAL.with_columns(model=pl.lit("v1"))
    with pytest.raises(InputError, match="only some tables have a column model"):
        simgap.compare(real, SIM, metric="ttc", margin=1)
    with pytest.raises(InputError, match="runs of v1, and none of V1"):
        simgap.compare(real, SIM.with_columns(model=pl.lit("V1")), metric="ttc", margin=1)


def test_compare_refuses_a_plan_of_runs(tmp_path):
    plan = simgap.plan(SIM, metric="ttc", labels=30)
    for given in (plan, plan.save(tmp_path / "plan").parent):
        with pytest.raises(InputError, match="chose scenarios to drive"):
            simgap.compare(REAL, SIM, metric="ttc", margin=1, plan=given)


def test_a_share_is_no_minimum_for_a_percentage():
    real, sim = (one.with_columns(score=(TTC * 40).clip(0, 100)) for one in (REAL, SIM))
    with pytest.raises(InputError, match="on that scale, as 90"):
        simgap.compare(real, sim, metric="score:higher", margin=5, min_score=0.9)
    assert simgap.compare(real, sim, metric="ttc:higher", margin=0.3, min_score=0.9).passed


def test_the_column_that_tells_runs_apart_is_named():
    both = pl.concat([REAL.with_columns(stack=pl.lit("a")), table(2).with_columns(stack=pl.lit("b"))])
    with pytest.raises(InputError, match="The column stack tells them apart"):
        simgap.read(both)


def test_simulated_runs_do_not_pass_for_real_ones():
    both = pl.concat([REAL.with_columns(domain=pl.lit("Real")), SIM[400:].with_columns(domain=pl.lit("sim"))])
    with pytest.raises(InputError, match=r"several domains \(real, sim\)"):
        simgap.compare(both, SIM, metric="ttc", margin=0.3)
    assert len(simgap.read(both, variation="real").frames) == 400
    roads = both.with_columns(pl.col("domain").replace("Real", "urban"))
    assert len(simgap.read(roads).frames) == 1200
