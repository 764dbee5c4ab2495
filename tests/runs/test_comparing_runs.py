"""`compare` on tables of runs."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

import simgap
from simgap.errors import InputError
from simgap.stats import mean_gap


def runs(**columns):
    return pl.DataFrame(columns).with_row_index("run")


def events(count, total):
    return np.arange(total) < count


def only(result):
    (check,) = result.checks
    return check


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def test_a_table_with_run_is_recognised_in_every_form(tmp_path):
    real, sim = runs(collision=events(3, 30)), runs(collision=events(40, 500))
    real.write_parquet(tmp_path / "real.parquet")
    words = real.with_columns(pl.col("collision").replace_strict({True: "Yes", False: "no"}))
    words.write_csv(tmp_path / "real.csv", separator=";")
    wanted = confint_proportions_2indep(40, 500, 3, 30, method="newcomb")
    numbers = pd.DataFrame({"Run": range(30), "Collision": events(3, 30).astype(int)})
    for given in (real, real.reverse(), numbers, tmp_path / "real.parquet", tmp_path / "real.csv"):
        check = only(simgap.compare(given, sim))
        assert (check.metric, check.margin, check.real, check.sim) == ("collision", 0.05, 0.1, 0.08)
        assert (check.low, check.high) == pytest.approx(wanted)
    assert only(simgap.compare(numbers, sim, metric="rate(collision)")).low == pytest.approx(wanted[0])


def test_scenarios_are_pairs_whatever_the_order_and_the_repeats():
    rng = np.random.default_rng(0)
    level = rng.normal(0, 5, 40)
    real = runs(scenario=[f"S{at}" for at in range(12)], gap=level[:12] + rng.normal(0, 0.1, 12))
    scenarios = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 30, 40)))
    sim = runs(
        scenario=[f"s{at}" for at in scenarios], gap=level[scenarios] + rng.normal(0, 0.1, len(scenarios))
    )
    means = [sim.filter(scenario=f"s{at}")["gap"].mean() for at in range(12)]
    wanted, result = (
        mean_gap(real["gap"], means, paired=True, independent=True),
        simgap.compare(real, sim, margin=0.5),
    )
    check = only(result)
    assert (check.sim, check.low, check.high) == pytest.approx((wanted.sim, wanted.low, wanted.high))
    assert result.passed
    assert result.gaps[0].paired
    assert not simgap.compare(real, sim, margin=0.5, paired=False).passed


def test_repeats_of_few_scenarios_do_not_pass_for_many_runs():
    table = runs(scenario=np.repeat(["a", "b", "c", "d"], 200), collision=np.zeros(800, bool))
    result = simgap.compare(table, table.head(799))
    assert only(result).verdict == "inconclusive"
    assert result.gaps[0].population == "more scenarios like these"
    stated = simgap.compare(*(one.with_columns(scene="scenario") for one in (table, table.head(799))))
    assert stated.passed
    assert stated.gaps[0].population == "more repeats of these scenarios"


@pytest.mark.parametrize("renamed", [False, True])
@pytest.mark.parametrize("metric", ["min_ttc", "rate(min_ttc < 0.1)"])
def test_copies_of_a_run_count_once(metric, renamed):
    real, sim = (runs(min_ttc=np.random.default_rng(size).lognormal(size=size)) for size in (12, 300))
    copies = pl.concat([real] * 20)
    copies = copies.drop("run").with_row_index("run") if renamed else copies
    once, often = (only(simgap.compare(one, sim, metric=metric, margin=0.1)) for one in (real, copies))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_an_infinite_time_to_collision_is_a_value(tmp_path):
    rng = np.random.default_rng(1)
    values = [np.r_[rng.lognormal(size=size), np.full(size, np.inf)] for size in (100, 400)]
    runs(min_ttc=values[0]).write_csv(real := tmp_path / "real.csv")
    sim = runs(min_ttc=values[1])
    low = only(simgap.compare(real, sim, metric="p5(min_ttc)", margin=2))
    assert (low.real, low.verdict) == (
        pytest.approx(np.sort(values[0])[[9, 10]] @ [0.05, 0.95]),
        "equivalent",
    )
    assert only(simgap.compare(real, sim, metric="rate(min_ttc < 1)")).real == np.mean(values[0] < 1)
    high = simgap.compare(real, sim, metric="p95(min_ttc)", margin=2)
    assert only(high).verdict == "inconclusive"
    assert "infinite" in high.save(tmp_path / "out").read_text()
    with pytest.raises(InputError, match=r"real.csv, line 102: .* infinite.*p5\(min_ttc\)"):
        simgap.compare(real, sim, margin=2)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_tail_behind_equal_means_is_named(hidden):
    real, sim = (np.random.default_rng(size).normal(3, 0.3, size) for size in (200, 2000))
    if hidden:
        real[:16], real[16:] = real[:16] - 2.3, real[16:] + 0.2
    result = simgap.compare(runs(min_ttc=real), runs(min_ttc=sim), margin=0.3)
    assert result.passed
    assert ("rate(min_ttc <" in " ".join(repr(result).split())) == hidden


@pytest.mark.parametrize("column", ["collision", "success"])
def test_scenarios_that_fail_only_in_reality_come_first(column):
    failed = {"real": [1, 0, 0, 1, 0], "sim": [1, 1, 0, 0, 0]}
    tables = (
        runs(scenario=list("abcde"), **{column: np.array(one, bool) == (column == "collision")})
        for one in failed.values()
    )
    (found,) = simgap.compare(*tables).findings.runs.agreements
    assert [(one.scenario, one.fails_in) for one in found.listed] == [
        ("d", "real"),
        ("b", "sim"),
        ("a", "both"),
    ]


GOOD = "run,scenario,collision,min_ttc\n1,a,0,1.5\n2,b,1,0.0\n3,c,0,2.5\n"


@pytest.mark.parametrize(
    ("real", "sim", "options", "message"),
    [
        (GOOD, GOOD, {}, "Name it with --metric: collision, min_ttc"),
        (GOOD.replace("2.5", "late"), GOOD, {}, "nothing says which result"),
        (GOOD, GOOD, {"metric": "min_ttc"}, "min_ttc has units, and so no default margin"),
        (GOOD, GOOD, {"metric": "collision", "margin": 5}, "margin is 5"),
        (GOOD, GOOD, {"metric": "collision:lower", "min_score": 5}, "min_score is 5"),
        (
            GOOD,
            GOOD,
            {"metric": "collision", "side": "optimistic"},
            "'collision:higher' or 'collision:lower'",
        ),
        (GOOD, GOOD, {"metric": "collision", "min_score": 0.1}, "which way collision is better"),
        (GOOD, GOOD, {"metric": "frechet", "margin": 1}, "no paths"),
        (
            GOOD,
            GOOD.replace("collision", "colision"),
            {"metric": "collision"},
            "sim.csv, line 1: .*no column collision",
        ),
        (
            GOOD,
            GOOD.replace("run,", "id,"),
            {"metric": "collision"},
            "sim.csv, line 1: there is no column run",
        ),
        (GOOD, GOOD.replace("2.5", "late"), {"metric": "min_ttc", "margin": 1}, "sim.csv, line 4: .*'late'"),
        (GOOD, GOOD.replace("2.5", "2.5 s"), {"metric": "rate(min_ttc < 1)"}, "sim.csv, line 4: .*'2.5 s'"),
        (GOOD.replace("b,1", "b,crash"), GOOD, {"metric": "collision"}, "real.csv, line 3: .*'crash'"),
        (
            GOOD,
            GOOD.replace(",b,", ",x,"),
            {"metric": "collision"},
            "real.csv, line 3: scenario b has no run in sim",
        ),
        (
            GOOD.replace(",c,", ",,"),
            GOOD,
            {"metric": "collision"},
            "real.csv, line 4: the row names no scenario",
        ),
        (GOOD + "2,b,0,1\n", GOOD, {"metric": "collision"}, "real.csv, line 5: run 2 has a second"),
    ],
)
def test_mistakes_are_refused_with_their_place(tmp_path, real, sim, options, message):
    with pytest.raises(InputError, match=message):
        simgap.compare(written(tmp_path, "real.csv", real), written(tmp_path, "sim.csv", sim), **options)


def test_nothing_passes_with_a_run_left_out_or_one_table_twice(tmp_path):
    whole = runs(scenario=np.arange(300), collision=np.zeros(300, bool))
    assert simgap.compare(whole, whole).passed
    blank = whole.with_columns(pl.when(pl.col("run") != 7).then("collision"))
    assert "have no collision, first run 7" in only(simgap.compare(blank, whole)).reason
    assert simgap.compare(blank, whole, allow="missing-predictions").passed
    assert only(simgap.compare(whole, whole.head(299), paired=True)).verdict == "untested"
    whole.write_csv(path := tmp_path / "runs.csv")
    precise = runs(gap=np.random.default_rng(0).normal(size=300))
    for result in (simgap.compare(path, path), simgap.compare(precise, precise.reverse(), margin=1)):
        assert "very same" in only(result).reason


def test_a_model_that_was_not_simulated_in_a_scene_does_not_pass():
    real = runs(model=np.repeat(["a", "b"], 400), scene=np.tile(["dry", "wet"], 400), collision=False)
    checks = simgap.compare(real, real.filter((pl.col("model") == "a") | (pl.col("scene") == "dry"))).checks
    assert [(one.model, one.name) for one in checks if one.verdict != "equivalent"] == [
        ("b", "all"),
        ("b", "wet"),
    ]
    assert {one.verdict for one in checks} == {"equivalent", "untested"}


def two_models(side):
    """`new` keeps 1 m more distance than `old`, in reality as in simulation. Rain is simulated too kindly."""
    rng, level = np.random.default_rng(side), np.random.default_rng(9).normal(10, 3, 60)
    weather = np.tile(["rain", "dry"], 30)
    return pl.concat(
        runs(
            scenario=np.arange(60), weather=weather, distance=level + gain + rng.normal(0, 0.1, 60)
        ).with_columns(pl.col("distance") + side * (weather == "rain"), model=pl.lit(model), collision=False)
        for model, gain in (("old", 0), ("new", 1))
    )


def test_by_baseline_and_junit_work_on_runs(tmp_path):
    result = simgap.compare(
        two_models(0), two_models(1), metric="distance:higher", margin=0.3, by="weather", baseline="old"
    )
    verdicts = {one.name: one.verdict for one in result.checks if one.model == "old"}
    assert [verdict for name, verdict in verdicts.items() if "rain" in name] == ["different"]
    assert [verdict for name, verdict in verdicts.items() if "dry" in name] == ["equivalent"]
    change = result.changes[0]
    assert (change.real_low, change.real_high) == pytest.approx((1, 1), abs=0.1)
    assert (change.verdict, change.direction) == ("equivalent", "same")
    assert (result.gaps[0].real_frames, len(result.frames)) == (60, 240)
    result.save(tmp_path)
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")) == len(result.checks)
    assert json.loads((tmp_path / "result.json").read_text())["task"] == "runs"


def test_stated_checks_have_their_own_metrics_and_margins(tmp_path):
    for side, name in enumerate(("real", "sim")):
        two_models(side).filter(model="old").write_csv(tmp_path / f"{name}.csv")
    study = """
        real.path = "real.csv"
        sim = [{path = "sim.csv"}]
        check = [
            {name = "dry", metric = "distance", where = "weather = 'dry'", margin = 0.3},
            {name = "kind", metric = "distance:higher", side = "optimistic", margin = 0.2},
            {name = "rare", metric = "collision:lower", min_score = 0.01},
        ]
    """
    checks = simgap.compare(written(tmp_path, "study.toml", study)).checks
    found = [(one.margin, one.verdict) for one in checks]
    assert found == [(0.3, "equivalent"), (0.2, "different"), (0.05, "inconclusive")]
    assert checks[2].real_high == pytest.approx(1 - 0.025 ** (1 / 60))
    with pytest.raises(InputError, match="no default margin"):
        simgap.compare(written(tmp_path, "study.toml", study.replace(", margin = 0.2", "")))


@pytest.mark.parametrize("paired", [None, True])
def test_a_metric_of_frames_keeps_the_method_for_video(paired):
    values = np.cumsum(np.random.default_rng(2).normal(size=(2, 400)), axis=1)
    sequences = np.repeat(["a"], 400)
    tables = (
        pl.DataFrame({"sequence": sequences, "frame": range(400), "iou": one}).sample(
            fraction=1, shuffle=True, seed=0
        )
        for one in values
    )
    check, wanted = (
        only(simgap.compare(*tables, task="runs", margin=1, paired=paired)),
        mean_gap(*values, paired=bool(paired)),
    )
    assert (check.low, check.high) == pytest.approx((wanted.low, wanted.high))


def test_a_scenario_that_fails_its_own_check_is_listed_once():
    def runs(seed, shift):
        scenario = np.repeat(["red", "blue", "green"], 40)
        ttc = np.random.default_rng(seed).normal(3, 0.2, 120) + shift * (scenario == "red")
        return pl.DataFrame({"run": range(120), "scenario": scenario, "ttc": ttc})

    for by in (None, "scenario"):
        checks = simgap.compare(runs(0, 0), runs(1, 1), metric="ttc", margin=0.3, by=by).checks
        assert sum("red" in one.name and one.verdict == "different" for one in checks) == 1
