"""Checks, causes, galleries and plans on 3D boxes whose truth is planted."""

import re

import numpy as np
import polars as pl
import pytest
from detection3d_coverage import planted_coverage
from planted3d import Drive

import simgap
from simgap import InputError

DRIVE = Drive(frames=400)


def compare(real, sim, **options):
    options = {"explain": False} | options
    return simgap.compare(real[0], sim[0], real_predictions=real[1], sim_predictions=sim[1], **options)


def causes(result):
    return {row.cause: row for row in result.findings.causes if row.scene == "all"}


def test_a_noisier_simulation_differs_in_ap_and_in_its_errors(tmp_path):
    real, sim = DRIVE.tables(1, twin=9), DRIVE.but(noise=2.5).tables(2, twin=9)
    sim = sim[0].with_columns(pl.col("size_w") + 0.2), sim[1]
    result = compare(real, sim, explain=True, by="distance=0,30", iou=0.7)
    assert (result.gaps[0].metric, result.gaps[0].paired) == ("ap-3d", True)
    assert [check.verdict for check in result.checks] == ["different"] * 3
    assert all(row.low > 0 for row in result.findings.box_errors[:3])
    assert causes(result)["content"].high - causes(result)["content"].low < 0.05
    hits = result.objects.filter(outcome="hit", domain="real")
    assert (hits["x"] - hits["label_x"]).abs().max() <= hits["position_error"].max() < 1
    result.save(tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert all(
        text in page for text in ("Position, size and heading", "m away", "distance in m", "3D IoU 0.7")
    )
    assert "are 0.20 m wider than" in page
    assert " px" not in page.split("<main")[-1].split("<script")[0]
    assert (
        simgap.load(tmp_path / "out")
        .show(result.objects.filter(outcome="miss").head(2))
        .captions[0]
        .count("m away")
        == 1
    )


def test_a_simulation_of_further_cars_is_equal_like_for_like():
    drive = Drive(frames=1500)
    result = compare(drive.tables(1), drive.but(nearness=0.6).tables(2), explain=True, basis="like-for-like")
    assert result.gaps[0].high < -0.05
    assert result.checks[0].verdict == "equivalent"
    assert "distance" in result.advice[0].action


def test_the_audit_finds_labels_that_stop_at_a_range():
    result = compare(DRIVE.but(farthest=45).tables(1), DRIVE.tables(2), explain=True, metric="ap-centre")
    (limit,) = result.findings.explanation.audits[0].rule
    assert (limit.strict, limit.trait, round(limit.value)) == ("real", "distance", 45)
    assert result.advice[0].options == {"label_rule": ["delete:distance>45"]}


def test_stated_checks_each_have_their_own_similarity_and_range():
    real, sim = DRIVE.tables(1), DRIVE.tables(2)
    checks = [
        {"metric": "recall", "where": "distance < 20 and size_l > 4"},
        {"metric": "ap-bev", "iou": 0.7},
        {"metric": "position-error", "margin": 0.1},
    ]
    result = compare(real, sim, checks=checks)
    near = result.objects.filter(pl.col("distance") < 20, pl.col("label_size_l") > 4, domain="real")
    alone = compare(real, sim, metric="ap-bev", iou=0.7).gaps[0].real
    wanted = (near["outcome"] == "hit").mean(), alone, result.findings.box_errors[0].real
    assert [check.real for check in result.checks[-3:]] == pytest.approx(wanted)


def test_what_cannot_be_shown_is_untested():
    real, (labels, found) = DRIVE.tables(1), DRIVE.tables(2)
    wide = DRIVE.tables(1)[0].with_columns(
        pl.when(pl.col("x") > 20).then(pl.lit("bus")).otherwise("class").alias("class")
    )
    blind = [(table, boxes.with_columns(pl.col("z") + 100)) for table, boxes in (real, (labels, found))]
    for first, second, reason in (
        (real, (labels, found.filter(pl.col("frame").hash() % 2 == 0)), "skip"),
        (real, real, "same"),
        ((wide, real[1]), (labels, found), "bus"),
        (*blind, "next to nothing"),
    ):
        result = compare(first, second, margin=0.9, classes="car,bus" if reason == "bus" else None)
        assert any(check.verdict == "untested" and reason in check.reason for check in result.checks), reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_size": 25}, "in pixels"),
        ({"label_rule": "ignore:height<25"}, "in pixels"),
        ({"metric": "ap-centre", "iou": 0.7}, "centre distance"),
        ({"checks": [{"metric": "ap-centre", "iou": 0.7}]}, "states an IoU"),
        ({"metric": "position-error"}, "no default margin"),
        ({"protocol": "nuscenes", "metric": "ap-3d"}, "nuscenes has no ap-3d"),
        ({"protocol": "kitti-moderate"}, "no 2D boxes"),
        ({"protocol": "kitti-tracking"}, "no protocol of detection3d"),
    ],
)
def test_options_that_would_do_nothing_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        compare(*(Drive(frames=20).tables(seed) for seed in (1, 2)), **options)


@pytest.mark.parametrize("metric", ["ap-3d", "ap-centre"])
def test_plan_and_estimate(metric, tmp_path):
    labels, found = Drive(frames=600, stay=5).tables(1)
    plan = simgap.plan(labels.select("frame").unique(), predictions=found, labels=150, metric=metric)
    chosen = labels.filter(pl.col("frame").is_in(plan.frames["frame"].cast(pl.Int64).implode()))
    estimate = simgap.estimate(labels.select("frame").unique(), plan, annotations=chosen, predictions=found)
    truth = compare((labels, found), DRIVE.tables(2), metric=metric).gaps[0].real
    assert estimate.low < truth < estimate.high < estimate.low + 0.15
    estimate.save(tmp_path / "out")


def test_intervals_hold_on_planted_video():
    held = planted_coverage(Drive(frames=200, stay=5), draws=15, long=5000)
    assert np.mean(list(held.values())) >= 0.92


def test_the_advised_rule_undoes_another_box_style():
    real, sim = DRIVE.tables(1, twin=9), DRIVE.tables(2, twin=9)
    wider = sim[0].with_columns(pl.col("size_w") + 0.4), sim[1]
    alike, drawn = (compare(real, one, iou=0.7) for one in (sim, wider))
    (rule,) = re.findall(r"resize:\S+\d", str(drawn))
    assert drawn.gaps[0].gap < alike.gaps[0].gap - 0.05
    mended = compare(real, wider, iou=0.7, label_rule=rule)
    assert mended.gaps[0].gap == pytest.approx(alike.gaps[0].gap, abs=0.01)
    assert "resize:" not in str(alike)
