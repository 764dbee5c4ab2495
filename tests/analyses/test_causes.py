from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import polars as pl
import pytest
from planted import World, dataset

import simgap
from simgap.core.options import Options
from simgap.tasks.detection.matching import match
from simgap.tasks.detection.metrics import AP
from simgap.tasks.detection.report import reasons

pytestmark = pytest.mark.usefixtures("no_gallery")
VEHICLE = {"vehicle": ["car", "truck"]}
WORLD, SEEDS = World(), 30
RULE, MIX, LOOK = (
    {"smallest": 30, "most_occluded": 0.6},
    {"size": 34, "occluded": 0.55, "trucks": 0.4},
    {"lost": 0.08},
)


made = lru_cache(maxsize=4 * SEEDS)(World.dataset)


def findings(real, sim, seed=0, twin=None, **options):
    sides = made(real, "road", 2 * seed, twin), made(sim, "sim", 2 * seed + 1, twin)
    return simgap.compare(*sides, classes=VEHICLE, **options).findings


@cache
def true_ap(world, ignoring=0):
    """On so many frames that chance plays no part, and without the steps of the 101 recalls."""
    large = world.but(frames=30_000).dataset("large", 99)
    ap = match(large, "model", VEHICLE, Options(min_size=ignoring)).select(np.arange(30_000)).measure(AP)
    return ap.value + ap.rounding


def planted(rule, mix, look):
    """The two worlds, and each cause's true part: worlds in between are built, not estimated."""
    real, sim = WORLD.but(**rule), WORLD.but(**mix, **look)
    ruled = [true_ap(world.but(**rule), rule.get("smallest", 0)) for world in (real, WORLD.but(**look), sim)]
    gap = true_ap(sim) - true_ap(real)
    return real, sim, np.array([gap - (ruled[2] - ruled[0]), ruled[2] - ruled[1], ruled[1] - ruled[0]])


@pytest.mark.parametrize(
    ("rule", "mix", "look"),
    [(RULE, {}, {}), ({}, MIX, {}), ({}, {}, LOOK), (RULE, MIX, {"lost": 0.2})],
    ids=["labels", "content", "appearance", "all"],
)
def test_planted_causes_are_recovered(rule, mix, look):
    real, sim, truth = planted(rule, mix, look)
    found = [findings(real, sim, seed) for seed in range(SEEDS)]
    amounts, lows, highs = (
        np.array([[getattr(row, end) for row in one.causes] for one in found])
        for end in ("amount", "low", "high")
    )
    first = np.mean(
        [reasons.largest_causes(one, "sim", "model")[0] == one.causes[abs(truth).argmax()] for one in found]
    )
    covered = np.mean((lows - 1e-3 <= truth) & (truth <= highs + 1e-3))
    errors = amounts - truth
    print(f"truth {truth.round(3)}, bias {errors.mean(0).round(3)}, worst {abs(errors).max(0).round(3)}")
    print(f"within 0.02: {np.mean(abs(errors) <= 0.02):.3f}, named first {first:.2f}, covered {covered:.2f}")
    np.testing.assert_allclose(amounts.sum(1), [one.gaps[0].gap for one in found], atol=1e-12)
    # With all three at once, chance alone moves a part by about 0.01 from one draw to the next.
    assert abs(errors).max() <= (0.03 if rule and mix else 0.02)
    assert abs(errors.mean(0)).max() <= 0.005
    assert first >= 0.95
    assert covered >= 0.9


@pytest.mark.parametrize("world", [WORLD, WORLD.but(stay=10)], ids=["independent", "video"])
def test_nothing_planted_flags_little(world):
    found = [findings(world, world, seed) for seed in range(60)]
    flagged = np.mean([any(row.flagged for row in (*one.causes, *one.explanation.slices)) for one in found])
    slices_covered = np.mean(
        [all(row.low <= 0 <= row.high for row in one.explanation.slices) for one in found]
    )
    patterns = np.mean(
        [(row.confidence.differs, row.position.differs) for one in found for row in one.explanation.patterns],
        axis=0,
    )
    classical = np.mean([one.explanation.patterns[0].ancova_p < 0.05 for one in found])
    covered = np.mean([row.low <= 0 <= row.high for one in found for row in one.causes[1:]])
    print(
        f"flagged {flagged:.3f}, covered {covered:.3f}, patterns {patterns}, classical ANCOVA {classical:.2f}"
    )
    assert flagged <= 0.07
    assert min(slices_covered, covered) >= 0.92
    assert patterns.max() <= 0.1


def test_objects_that_only_the_simulator_could_see():
    labels, predictions = WORLD.tables(1)
    hidden = (
        labels.drop_nulls("left").gather_every(4).with_columns(pl.col("left", "right") + 800, occlusion=0.97)
    )
    sim = dataset("sim", (pl.concat([labels, hidden]), predictions))
    found = simgap.compare(WORLD.dataset("road", 0), sim, classes=VEHICLE).findings
    assert [row.flagged for row in found.causes] == [True, False, False]
    assert found.causes[0].amount == pytest.approx(found.gaps[0].gap, abs=0.02)


def test_conditions_that_the_simulation_lacks_are_named():
    labels, predictions = WORLD.but(trucks=0).tables(1)
    large = (pl.col("bottom") - pl.col("top") >= 35).fill_null(True)
    sim = dataset("sim", (labels.filter(large), predictions.filter(large | (pl.col("top") > 400))))
    found = simgap.compare(WORLD.dataset("road", 0), sim, classes=VEHICLE, paired=False).findings
    lacking = {one.trait: one for one in found.explanation.bases[0].uncovered}
    assert lacking["class"].name == "truck"
    assert lacking["size"].high == pytest.approx(35 / 540, rel=0.02)
    assert [row.flagged for row in found.causes] == [False, True, False]


def test_a_flag_is_no_limit_on_a_share():
    labels, predictions = WORLD.tables(1)
    flagged = dataset("sim", (labels.with_columns((pl.col("occlusion") > 0) * 0.3), predictions))
    found = simgap.compare(WORLD.dataset("road", 0), replace(flagged, format="voc"), classes=VEHICLE).findings
    assert (found.explanation.audits[0].rule, found.explanation.bases[0].uncovered) == ([], [])


def test_chance_gives_no_rule_among_many_scenes_and_one_scene_shows_its_own():
    def side(name, at, smallest):
        worlds = [WORLD.but(frames=25, scene=f"s{scene}") for scene in range(120)]
        worlds.append(WORLD.but(frames=100, scene="strict", smallest=smallest))
        return dataset(name, *(world.tables(2 * seed + at) for seed, world in enumerate(worlds)))

    sides = (replace(one, models=()) for one in (side("road", 0, 35), side("sim", 1, 0)))
    audits = simgap.compare(*sides, classes=VEHICLE, paired=False).findings.explanation.audits
    assert [(one.scene, limit.trait) for one in audits for limit in one.rule] == [("strict", "height")]


def test_a_slice_that_differs_comes_first():
    labels, predictions = WORLD.tables(1)
    sim = dataset(
        "sim", (labels, predictions.filter((pl.col("class") == "car") | (pl.col("frame") % 2 == 0)))
    )
    worst = simgap.compare(WORLD.dataset("road", 0), sim, classes=VEHICLE).findings.explanation.slices[0]
    assert (worst.condition.name, worst.flagged) == ("truck", True)


def test_twins_show_the_rule_the_offset_and_what_is_missing():
    real, sim = WORLD.but(smallest=30), WORLD.but(shift=(7, -4))
    found = findings(real, sim, twin=5)
    (audit,), heights = (
        found.explanation.audits,
        sim.tables(1, 5)[0].select(pl.col("bottom") - pl.col("top")).to_series(),
    )
    assert (audit.twins.offset_right, audit.twins.offset_down, audit.twins.scale) == pytest.approx((7, -4, 1))
    assert (audit.twins.only_real, audit.twins.only_sim) == (0, (heights < 30).sum())
    assert [(limit.strict, limit.trait, round(limit.value)) for limit in audit.rule] == [
        ("real", "height", 30)
    ]
    assert {one.domain for one in audit.missing} == {"sim"}
    suspects = found.explanation.suspects[0]
    assert suspects.labelled_in_twin > 0.8 * suspects.count
    assert [row.flagged for row in found.causes] == [True, False, False]


def test_frames_that_a_rule_leaves_nearly_empty_are_not_uncovered():
    world = WORLD.but(frames=300, objects=14)
    found = findings(world.but(smallest=65), world, twin=5)
    assert found.explanation.bases[0].uncovered == [] and abs(found.causes[1].amount) < 0.01
    # The like-for-like gap takes the labels as they are.
    assert "one side may label objects that the other skips" in found.like_for_like[0].reason


def test_whether_the_same_objects_fail():
    small = WORLD.but(frames=200)
    assert (
        simgap.compare(*(small.dataset(name, 0) for name in "ab"), classes=VEHICLE)
        .findings.explanation.same_failures[0]
        .lift
        == 1
    )
    # Objects so easy that nearly every miss is planted, and so unrelated across the domains.
    easy = small.but(size=300, occluded=0, trucks=0, lost=0.3)
    lifts = [
        findings(easy, easy, seed, twin=seed, paired=True).explanation.same_failures[0] for seed in range(30)
    ]
    assert np.mean([row.low <= 0 <= row.high for row in lifts]) >= 0.9


def test_too_few_objects_cannot_tell():
    found = findings(WORLD.but(frames=3), WORLD.but(frames=3))
    labels, content, appearance = found.causes
    assert content.amount is None
    assert "fewer than" in content.cannot_tell
    assert labels.amount + appearance.amount == pytest.approx(found.gaps[0].gap)
    assert (found.explanation.calibrations, appearance.cause) == ([], "unexplained")


def test_virtual_kittis_camera_offset(data):
    sides = data / "kitti-tracking", data / "vkitti2/clone-boxes.csv"
    found = simgap.compare(*sides, classes="vehicle=car,van,truck", min_size=15).findings
    assert all(
        8 <= one.twins.offset_right <= 19 and 1 <= one.twins.offset_down <= 14
        for one in found.explanation.audits
    )
    assert "camera seems offset" in next(reasons.mismatches(found))


@pytest.mark.parametrize("paired", [False, True])
def test_a_sample_of_large_data_explains_the_whole_gap(monkeypatch, paired):
    monkeypatch.setattr("simgap.tasks.detection.explain.sample.MAX_BOXES", 16_000)
    real, sim, truth = planted(RULE, {}, LOOK)
    real, sim = real.but(frames=2000), sim.but(frames=2000)
    found = [findings(real, sim, seed, twin=seed + 500 if paired else None) for seed in range(10)]
    assert all(one.explanation.sampled[0].sim_step == 2 and one.gaps[0].paired == paired for one in found)
    assert all(one.gaps[0].real_frames == 2000 for one in found)
    amounts, lows, highs = (
        np.array([[getattr(row, end) for row in one.causes] for one in found])
        for end in ("amount", "low", "high")
    )
    np.testing.assert_allclose(amounts.sum(1), [one.gaps[0].gap for one in found], atol=1e-12)
    assert abs(amounts.mean(0) - truth).max() <= 0.01
    assert np.mean((lows - 1e-3 <= truth) & (truth <= highs + 1e-3)) >= 0.9
    assert "one simulated frame in 2" in reasons.sampled(found[0], "sim")
    assert all(one.advice[0].gap_before == pytest.approx(one.gaps[0].gap) for one in found)


@pytest.mark.parametrize("paired", [False, True])
def test_a_sample_keeps_small_scenes_and_no_verdict_rests_on_it(monkeypatch, paired):
    monkeypatch.setattr("simgap.tasks.detection.explain.sample.MAX_BOXES", 6500)
    worlds = WORLD.but(frames=1500, scene="long"), WORLD.but(frames=60, scene="short")
    real, sim = (
        dataset(name, *(one.tables(2 * at + seed, at if paired else None) for at, one in enumerate(worlds)))
        for seed, name in enumerate(("road", "sim"))
    )
    sampled, gated = (
        simgap.compare(real, sim, classes=VEHICLE, paired=paired, basis=basis)
        for basis in ("as-is", "like-for-like")
    )
    assert [row.real_frames for row in sampled.like_for_like] == [390, 375, 60]
    assert [row.real_frames for row in gated.like_for_like] == [1560, 1500, 60]
    assert [row.gap for row in gated.like_for_like] == [check.gap for check in gated.checks]
    assert len(gated.weights.filter(unit="frame")) == 4 * len(sampled.weights.filter(unit="frame")) == 1560
    assert not any(audit.rule for audit in sampled.findings.explanation.audits)


def test_the_like_for_like_interval_covers_on_a_sample(monkeypatch):
    monkeypatch.setattr("simgap.tasks.detection.explain.sample.MAX_BOXES", 4000)
    rows = [findings(WORLD, WORLD.but(**MIX), seed).like_for_like[0] for seed in range(20)]
    print(f"covered {np.mean([row.low <= 0 <= row.high for row in rows]):.2f}")
    assert max(row.real_frames for row in rows) <= 334
    assert np.mean([row.low <= 0 <= row.high for row in rows]) >= 0.9
