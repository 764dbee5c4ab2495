import shlex
import shutil
from xml.etree import ElementTree as xml

import numpy as np
import polars as pl
import pytest
from PIL import Image
from planted import World
from planted_video import drift

import simgap
from simgap.cli import main
from simgap.workflows.compare.calibration import weight_column
from simgap.workflows.forecast.view import charts

DAY, NIGHT = World(frames=400, scene="day"), World(frames=150, scene="night", size=30)
REAL = (DAY, NIGHT)
# Another mix of scenes, and one that is not compared.
SIM = (DAY.but(frames=150), NIGHT.but(frames=400), DAY.but(frames=50, scene="snow", size=15))
MODELS = {"v1": 0.3, "v2": 0.2, "v3": 0.1}


def tables(worlds, seed, lost):
    parts = (world.but(lost=lost).tables(seed + at) for at, world in enumerate(worlds))
    return [pl.concat(own) for own in zip(*parts, strict=True)]


def validate(sim=SIM, models=MODELS, **options):
    """On the road, every model loses another tenth of the objects."""
    return simgap.compare(
        tables(REAL, 10, 0)[0],
        tables(sim, 20, 0)[0],
        real_predictions={name: tables(REAL, 10, lost + 0.1)[1] for name, lost in models.items()},
        sim_predictions={name: tables(sim, 20, lost)[1] for name, lost in models.items()},
        explain=False,
        **options,
    )


@pytest.fixture(scope="module")
def validation():
    return validate(metric="recall", confidence=0.3, iou=0.6)


def forecast(validation, lost=0.15, **options):
    labels, predictions = tables(SIM, 20, lost)
    return simgap.forecast(labels, validation=validation, sim_predictions=predictions, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "ap", "by": ["occlusion=0.3"], "min_size": 20},
        {
            "checks": [
                {"class": "truck", "where": "height < 50", "metric": "recall", "iou": 0.7},
                {"scene": "day"},
            ]
        },
    ],
)
def test_a_validated_model_gets_its_validated_scores(options):
    validation = validate(models={"v1": 0.3, "v2": 0.2}, **options)
    wanted = {one.name: one.sim for one in validation.checks if one.model == "v2"}
    assert {row.name: row.sim for row in forecast(validation, 0.2).forecasts} == pytest.approx(wanted)


@pytest.mark.parametrize("side", ["real", "sim"])
def test_a_rule_that_moves_one_side_holds_for_a_copy_under_another_name(side, tmp_path):
    validation = validate(models={"v1": 0.3}, label_rule=[f"move:{side}=-50%,0%,50%,0%"])
    labels, predictions = tables(SIM, 20, 0.3)
    labels.write_csv(copy := tmp_path / "real.csv")
    found = simgap.forecast(copy, validation=validation, sim_predictions=predictions)
    assert found.forecasts[0].sim == pytest.approx(validation.checks[0].sim)


def test_a_class_that_only_the_simulation_has_is_left_out_again():
    real, sim = World(frames=200, trucks=0).tables(1), World(frames=200).tables(2)
    given = {"real_predictions": real[1], "sim_predictions": sim[1], "classes": ["car", "truck"]}
    validation = simgap.compare(real[0], sim[0], explain=False, **given)
    found = simgap.forecast(sim[0], validation=validation, sim_predictions=sim[1])
    assert found.forecasts[0].sim == pytest.approx(validation.checks[0].sim)


def test_the_interval_holds_the_real_score(validation):
    truth = validate(models={"v4": 0.15}, metric="recall", confidence=0.3, iou=0.6).checks
    rows = forecast(validation).forecasts
    assert all(row.low < check.real < row.high for row, check in zip(rows, truth, strict=True))
    assert abs(rows[0].estimate - truth[0].real) < 0.02 < rows[0].sim - truth[0].real
    assert rows[0].high - rows[0].low < 0.15 and "assumes their mean gap" in rows[0].caveats[0]


def test_a_validation_with_a_column_of_weights_for_each_check_still_serves(validation, tmp_path):
    validation.save(tmp_path)
    table = pl.read_parquet(path := tmp_path / "calibration.parquet")
    weights = {f"weight_{at}": weight_column(at) for at in range(len(validation.checks) // len(MODELS))}
    table.select("sequence", "frame", "simulator", **weights).write_parquet(path)
    assert forecast(tmp_path).forecasts == forecast(validation).forecasts


@pytest.mark.parametrize(("minimum", "status"), [(None, 0), (0.62, 1)])
def test_the_command_on_a_copy_with_its_rows_reordered(validation, tmp_path, monkeypatch, minimum, status):
    monkeypatch.chdir(tmp_path)
    validation.save("validation")
    labels, predictions = tables(SIM, 20, 0.15)
    labels.sort("sequence", "frame", "top").write_csv("copy.csv")
    predictions.write_csv("new.csv")
    words = ["forecast", "copy.csv", "--validation", "validation", "--sim-predictions", "v4=new.csv"]
    assert main([*words, *(["--min-score", str(minimum)] if minimum else [])]) == status
    suites, saved = xml.parse("simgap-forecast/junit.xml").getroot(), simgap.load("simgap-forecast")
    assert (suites.get("failures") != "0", suites.get("errors")) == (status, "0")
    assert saved.forecasts[0].estimate == pytest.approx(forecast(validation).forecasts[0].estimate)
    if not minimum:
        assert main([*words, "--out", "validation"]) == 2
        assert main([*shlex.split(saved.replay)[1:], "--out", "again"]) == 0
        assert simgap.load("again").forecasts == saved.forecasts


@pytest.mark.parametrize(
    "edit",
    [
        lambda labels: labels.with_columns(pl.col("left") + (pl.int_range(pl.len()) == 7)),
        lambda labels: labels.filter(pl.int_range(pl.len()) != 7),
        lambda labels: labels.filter(pl.col("frame") < 390),
        lambda labels: pl.concat([labels, labels.head(1).with_columns(pl.col("frame") + 5000)]),
    ],
)
def test_other_labels_are_refused(validation, edit):
    labels, predictions = tables(SIM, 20, 0.15)
    with pytest.raises(simgap.InputError, match="not the simulated data that was validated"):
        simgap.forecast(
            edit(labels), validation=validation, sim_predictions=predictions.filter(pl.col("frame") < 390)
        )


def test_an_untested_validation_is_refused():
    labels, predictions = tables(SIM[:1], 20, 0.15)
    with pytest.raises(simgap.InputError, match="untested for night"):
        simgap.forecast(labels, validation=validate(SIM[:1], {"v1": 0.2}), sim_predictions=predictions)


def test_outside_the_validated_range_it_widens_and_then_declines(validation):
    inside, near, far = (forecast(validation, lost, min_score=0) for lost in (0.15, 0.05, 0.8))
    widths = [one.forecasts[0].high - one.forecasts[0].low for one in (inside, near)]
    assert widths[1] > widths[0] + 0.03 and "widened" in near.forecasts[0].caveats[0]
    assert far.forecasts[0].estimate is None and (near.passed, far.passed) == (True, False)


def test_one_model_under_two_names_gives_no_interval_and_passes_no_gate():
    found = forecast(validate(models={"v1": 0.2, "again": 0.2}), min_score=0)
    assert found.forecasts[0].estimate and found.forecasts[0].low is None
    assert {one.verdict for one in found.checks} == {"untested"}


def test_predictions_that_stop_short_give_no_forecast(validation):
    labels, predictions = tables(SIM, 20, 0.1)
    short = predictions.filter(pl.col("frame") < 330)
    found = simgap.forecast(labels, validation=validation, sim_predictions=short, min_score=0)
    assert not found.passed and "missing-predictions" in found.forecasts[0].caveats[0]


def test_steering_models_that_run_on_images(tmp_path):
    for seed, name in enumerate(("real", "sim")):
        (tmp_path / name).mkdir()
        angles = np.round(0.3 * drift(np.random.default_rng(seed), 60, 2), 2).clip(-1, 1)
        for frame, angle in enumerate(angles):
            Image.new("RGB", (8, 8), (round(100 + 100 * angle), frame, seed)).save(
                tmp_path / name / f"{frame}.png"
            )
        frames = pl.DataFrame({"frame": range(60), "angle": angles})
        frames.with_columns(image=pl.format("{}.png", "frame")).write_csv(tmp_path / name / "log.csv")

    def model(gain):
        return lambda images: [gain * (float(np.asarray(image)[0, 0, 0]) - 100) / 100 for image in images]

    models = {f"v{gain}": model(gain) for gain in (0.6, 0.7, 0.9)}
    validation = simgap.compare(
        tmp_path / "real/log.csv", tmp_path / "sim/log.csv", model=models, explain=False
    )
    copy = shutil.copytree(tmp_path / "sim", tmp_path / "elsewhere")
    found = [
        simgap.forecast(copy / "log.csv", validation=validation, model=model(0.8), min_score=most)
        for most in (0.9, 0.001)
    ]
    assert [one.passed for one in found] == [True, False]
    Image.new("RGB", (8, 8)).save(copy / "3.png")
    with pytest.raises(simgap.InputError, match="its images differ"):
        simgap.forecast(copy / "log.csv", validation=validation, model=model(0.8))


def test_runs_with_repeats_that_a_filter_tells_apart():
    def runs(seed, repeats, offset, **models):
        scenario = np.repeat(np.arange(30), repeats)
        table = pl.DataFrame({"scenario": scenario, "wet": np.arange(len(scenario)) % 2 == 0}).with_row_index(
            "run"
        )
        values = {
            name: np.random.default_rng([seed, round(10 * mean)]).normal(mean + offset, 0.1, len(table))
            for name, mean in models.items()
        }
        return pl.concat(table.with_columns(model=pl.lit(name), ttc=own) for name, own in values.items())

    models = {"v1": 2, "v2": 2.3, "v3": 2.6}
    options = {"metric": "ttc:higher", "margin": 0.3, "by": "wet", "baseline": "v1"}
    validation = simgap.compare(runs(1, 2, 0, **models), runs(2, 4, 0.2, **models), **options)
    assert {one.direction for one in validation.changes} == {"same"}
    found = simgap.forecast(runs(2, 4, 0.2, v4=2.3), validation=validation, min_score=2)
    wanted = {one.name: one.sim for one in validation.checks if one.model == "v2" and not one.baseline}
    assert found.passed and {row.name: row.sim for row in found.forecasts} == pytest.approx(wanted)
    percent = [
        one.with_columns((pl.col("ttc") * 40).clip(0, 100))
        for one in (runs(1, 2, 0, **models), runs(2, 4, 0, **models))
    ]
    on_a_hundred = simgap.compare(*percent, metric="ttc:higher", margin=5)
    with pytest.raises(simgap.InputError, match="min_score"):
        simgap.forecast(percent[1], validation=on_a_hundred, min_score=0.7)
    crashed = runs(2, 4, 0.2, v4=2.3).with_columns(pl.when(pl.col("run") > 0).then("ttc"))
    assert not simgap.forecast(crashed, validation=validation, min_score=2).passed


def test_the_checks_that_fail_have_the_first_charts(validation):
    found = forecast(validation, min_score=0.55).findings
    failing = [one.name for one in found.checks if one.verdict != "equivalent"]
    assert "truck" in failing and [one.title for one in charts.scores(found)][: len(failing)] == failing
