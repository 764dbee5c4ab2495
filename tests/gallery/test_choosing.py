"""Which cases a gallery keeps, what stands beside them, and whether its counts are true."""

import numpy as np
import polars as pl
import pytest
from planted import World, dataset, small
from planted3d import Drive

import simgap
from simgap.report.gallery import GalleryView
from simgap.workflows.gallery import ranking, sample

WORLD = World(frames=150, objects=5)
VEHICLE = "vehicle=car,truck"
FAILURES = ("miss", "false positive")


def sides(paired, **night):
    """The real detector does worse at night, and only there."""
    return [
        dataset(
            name,
            WORLD.but(scene="day").tables(0 if paired else seed, 0 if paired else None),
            WORLD.but(scene="night", **changes).tables(1 if paired else seed + 1, 1 if paired else None),
        )
        for name, seed, changes in (("road", 10, {"lost": 0.4}), ("sim", 20, night))
    ]


def group(gallery, value, name=""):
    return next(one for one in gallery.groups if (one.filter, one.value) == (name, value))


def counted(objects, *conditions):
    return [
        {outcome: len(objects.filter(*conditions, domain=domain, outcome=outcome)) for outcome in FAILURES}
        for domain in ("real", "sim")
    ]


def height(side):
    points = side.shapes[0].points
    return points[5] - points[1]


@pytest.fixture(scope="module", params=["paired", "unpaired"])
def result(request):
    paired = request.param == "paired"
    return simgap.compare(*sides(paired), paired=paired)


def test_counts_are_those_of_the_match_table(result):
    (gallery,) = result.findings.galleries
    assert group(gallery, "").counts == counted(result.objects)
    assert group(gallery, "Check: night").counts == counted(result.objects, pl.col("scene") == "night")
    assert group(gallery, "truck", "class").counts == counted(result.objects, pl.col("class") == "truck")
    bands = [one.counts[0]["miss"] for one in gallery.groups if one.filter == "height in pixels"]
    assert len(bands) > 2 and sum(bands) == counted(result.objects)[0]["miss"]


def test_it_leads_with_what_fails_on_one_side_only(result):
    (gallery,) = result.findings.galleries
    for case in gallery.cases[:6]:
        real, sim = case.sides
        assert (case.scene, case.lead, real.outcome, sim.outcome) == ("night", 0, "miss", "hit")
        assert height(sim) == pytest.approx(height(real), rel=0.01 if gallery.paired else 0.35)
        assert real.caption.split(",")[0] == sim.caption.split(",")[0]
        if gallery.paired:
            assert gallery.frames[real.frame].frame == gallery.frames[sim.frame].frame


def test_every_check_and_slice_has_cases_of_its_own(result):
    findings, view = result.findings, GalleryView(result.findings, {})
    (gallery,) = findings.galleries
    assert findings.explanation.slices
    assert all(map(view.has, [*findings.checks, *findings.explanation.slices]))
    assert {gallery.cases[at].scene for at in group(gallery, "Check: day").cases} == {"day"}
    for one in gallery.groups:
        if one.finding and one.finding[0] == "explanation.slices":
            condition = findings.explanation.slices[one.finding[1]].condition
            for case in (gallery.cases[at] for at in one.cases if condition.trait == "size"):
                share = height(case.sides[case.lead]) / 540
                assert (condition.low or 0) - 1e-3 < share < (condition.high or 1) + 1e-3


def test_large_data_keeps_true_counts_and_the_same_kind_of_lead(monkeypatch):
    monkeypatch.setattr(ranking, "MAX_CANDIDATES", 50)
    monkeypatch.setattr(sample, "CASES", 5)
    result = simgap.compare(*sides(True), paired=True, explain=False)
    (gallery,) = result.findings.galleries
    assert group(gallery, "").counts == counted(result.objects)
    assert all(one.cases for one in gallery.groups) and len(gallery.cases) < 40
    assert [side.outcome for side in gallery.cases[0].sides] == ["miss", "hit"]


def test_a_stated_check_has_the_failures_that_it_counts():
    checks = [{"name": "hidden", "where": "occlusion > 0.5"}, {"name": "sure", "confidence": 0.6}]
    real, sim = sides(True)
    result = simgap.compare(real, sim, paired=True, explain=False, checks=checks)
    gallery, sure = result.findings.galleries
    hidden, wanted = group(gallery, "Check: hidden"), counted(result.objects, pl.col("occlusion") > 0.5)
    assert [one["miss"] for one in hidden.counts] == [one["miss"] for one in wanted]
    corners = real.boxes.filter(pl.col("occlusion") > 0.5).select(pl.col("left", "top").round(1)).rows()
    shown = [gallery.cases[at].sides[0] for at in hidden.cases]
    assert shown and all(one.shapes[0].points[:2] in corners for one in shown if one.outcome == "miss")
    other = simgap.compare(real, sim, paired=True, explain=False, confidence=0.6)
    assert (sure.settings, sure.thresholds[1]) == ("from a score of 0.6", 0.6)
    assert group(sure, "Check: sure").counts == counted(other.objects)


def test_the_labels_cause_shows_objects_that_one_side_skips_despite_a_camera_offset():
    world = World(frames=200, objects=5, size=30)
    real, sim = world.but(smallest=25).tables(0, 0), world.but(shift=(7, 0)).tables(0, 0)
    result = simgap.compare(dataset("road", real), dataset("sim", sim), paired=True, classes=VEHICLE)
    (gallery,) = result.findings.galleries
    cases = [gallery.cases[at] for at in group(gallery, "Cause: labels in all scenes").cases]
    assert {tuple(side.outcome for side in case.sides) for case in cases} == {
        ("false positive", "hit"),
        (None, "miss"),
    }
    assert all(height(case.sides[1]) < 25.1 for case in cases)


def test_a_users_column_is_a_filter_even_if_one_side_lacks_it():
    (labels, found), (sim, sim_found) = WORLD.tables(0), WORLD.tables(1)
    labels = labels.with_columns(
        note=pl.format("note {}", pl.int_range(pl.len())),
        lamp=pl.when(pl.col("frame") < 50).then(pl.lit("on")).otherwise(pl.lit("off")),
    )
    result = simgap.compare(labels, sim, real_predictions=found, sim_predictions=sim_found, explain=False)
    (gallery,) = result.findings.galleries
    on = group(gallery, "on", "lamp")
    assert "note" not in {one.filter for one in gallery.groups}
    assert on.counts == [counted(result.objects, pl.col("lamp") == "on")[0], None]
    assert all(int(gallery.frames[gallery.cases[at].sides[0].frame].frame) < 50 for at in on.cases)
    assert "The simulated data does not record this." in GalleryView(result.findings, {}).count(gallery, on)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("found", [(1, 1), (1, 0), (0, 0)])
def test_with_no_failure_or_no_prediction(found, paired):
    labels = [(frame, "car", 10, 10, 50 + frame, 50) for frame in range(30)]
    data = [
        small(labels, [(*row, 0.9) for row in labels if any], name)
        for name, any in zip("ab", found, strict=True)
    ]
    findings = simgap.compare(*data, paired=paired, explain=False).findings
    assert [one["miss"] for one in findings.galleries[0].groups[0].counts] == [30 - 30 * any for any in found]
    assert GalleryView(findings, {}).shown == (found != (1, 1))


@pytest.mark.parametrize("paired", [True, False])
def test_steering_shows_frames_with_their_angles(paired):
    angles = pl.DataFrame({"frame": np.arange(200), "angle": np.linspace(-0.5, 0.5, 200)})

    def off(by):
        return angles.with_columns(pl.col("angle") + pl.col("frame").replace_strict(by, default=0.01))

    result = simgap.compare(
        angles,
        angles,
        real_predictions=off({40: -0.3, 120: 0.4}),
        sim_predictions=off({120: 0.4}),
        paired=paired,
    )
    (gallery,) = result.findings.galleries
    first = gallery.cases[0].sides[0]
    assert gallery.groups[0].counts[0] == {"too far left": 1, "too far right": 1}
    if paired:
        assert (first.outcome, first.caption) == ("too far left", "recorded -0.30, predicted -0.60")
    assert [shape.kind for shape in first.shapes] == ["label", "prediction"]
    assert gallery.cases[0].sides[1].caption.split(",")[0] == first.caption.split(",")[0]
    assert "recorded -0.50" in result.show(result.frames.head(2)).captions[0]


def test_a_3d_box_finds_itself_on_the_paired_frame():
    (real, found), (sim, sim_found) = (Drive(60, noise=noise).tables(noise, twin=9) for noise in (1, 3))
    result = simgap.compare(real, sim, real_predictions=found, sim_predictions=sim_found, explain=False)
    misses = [one for one in result.findings.galleries[0].cases if one.sides[one.lead].outcome == "miss"]
    assert misses and all(side.outcome in ("hit", "miss") for one in misses for side in one.sides)
