from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from planted import CORNERS, World, dataset

import simgap
from simgap.core.comparison import Comparison
from simgap.core.options import Options
from simgap.core.scenes import Pairing
from simgap.data.scenes import lay_out
from simgap.tasks.detection.explain.like_for_like import RealMix
from simgap.tasks.detection.matching import match

VEHICLE = {"vehicle": ["car", "truck"]}
WORLD = World(frames=300)
HARDER = WORLD.but(size=38, occluded=0.5, trucks=0.3, objects=7)


def comparison_of(real, sim, metric="ap", classes=VEHICLE):
    sides, pairing = (
        [match(one, "model", classes, Options(metric=metric)) for one in (real, sim)],
        Pairing(None, ""),
    )
    return Comparison(*sides, pairing, lay_out(real, sim, pairing))


def mix_of(real, sim, metric="ap"):
    comparison = comparison_of(real, sim, metric)
    return RealMix.of(comparison).mix(comparison.scenes[0])


def with_cliff(data):
    """The detector also fails on a band of sizes, but only when hidden. No feature has that form."""
    height = pl.col("bottom") - pl.col("top")
    lost = data.boxes.filter(height.is_between(30, 44), pl.col("occlusion").is_between(0.2, 0.7))
    return replace(data, predictions=data.predictions.join(lost, on=["index", "left"], how="anti"))


@pytest.mark.parametrize(
    ("metric", "stay", "detector", "draws"),
    [("ap", 1, lambda data: data, 40), ("ap", 4, with_cliff, 40), ("frame-ap", 1, lambda data: data, 15)],
    ids=["shifted", "misspecified video", "by frame"],
)
def test_the_interval_covers_zero_when_only_the_mix_differs(metric, stay, detector, draws):
    worlds = [world.but(stay=stay) for world in (HARDER, WORLD)]
    mixes = [
        mix_of(*(detector(world.dataset("side", 2 * seed + at)) for at, world in enumerate(worlds)), metric)
        for seed in range(draws)
    ]
    gaps = [mix.like_for_like.gap for mix in mixes]
    covered, bias = (
        np.mean([gap.low <= 0 <= gap.high for gap in gaps]),
        np.mean([gap.estimate for gap in gaps]),
    )
    plain = np.mean([mix.scene.gap.estimate for mix in mixes])
    print(f"covered {covered:.3f}, bias {bias:+.4f}, plain {plain:+.3f}")
    assert plain > 0.08
    assert covered >= 0.9
    assert abs(bias) <= 0.02


@pytest.mark.parametrize("metric", ["ap", "frame-ap"])
def test_scenes_fitted_together_get_what_each_would_alone(metric, monkeypatch):
    def side(name, seed, *worlds):
        return dataset(
            name, *(one.but(scene=f"s{at}").tables(2 * at + seed) for at, one in enumerate(worlds))
        )

    few, short = WORLD.but(frames=4), WORLD.but(frames=60)
    real = side("road", 0, HARDER, few, short, WORLD, short.but(size=15))
    sim = side("sim", 1, WORLD, few, short.but(trucks=0), WORLD.but(smallest=40), short.but(size=200))
    comparison = comparison_of(real, sim, metric, {"car": ["car"], "truck": ["truck"]})
    together = RealMix.of(comparison).mixes(comparison.scenes)
    assert len({mix.obstacle for mix in together}) == 3 and sum(bool(mix.lacking) for mix in together) >= 3
    # Large data is fitted one scene at a time.
    monkeypatch.setattr("simgap.tasks.detection.explain.like_for_like._MAX_LABELS_KEPT", 0)
    for mix, alone in zip(together, RealMix.of(replace(comparison)).mixes(comparison.scenes), strict=True):
        assert (mix.matched, mix.lacking, mix.shifts) == (alone.matched, alone.lacking, alone.shifts)
        assert (mix.gap.low, mix.gap.high) == pytest.approx((alone.gap.low, alone.gap.high), abs=1e-6)


def with_columns(data, frames=(), boxes=()):
    return replace(data, frames=data.frames.with_columns(frames), boxes=data.boxes.with_columns(boxes))


def foggy(seed, share):
    """Fog costs half of the detections."""
    data, random = WORLD.but(frames=600).dataset("side", seed), np.random.default_rng(seed)
    fog = random.random(600) < share
    kept = ~fog[data.predictions["index"]] | (random.random(len(data.predictions)) < 0.5)
    weather = pl.Series("weather", np.where(fog, "fog", "clear"))
    return with_columns(replace(data, predictions=data.predictions.filter(kept)), [weather])


def test_a_users_column_is_matched_and_never_extrapolated_to():
    mix = mix_of(foggy(0, 0.6), foggy(1, 0.2))
    assert mix.scene.gap.low > 0.08
    assert abs(mix.like_for_like.gap.estimate) < 0.04 and not mix.like_for_like.untested
    assert (mix.shifts[0].trait, mix.shifts[0].name) == ("column weather", "fog")
    assert "your column weather" in mix.like_for_like.caveat
    lacking = mix_of(foggy(0, 0.2), foggy(1, 0)).like_for_like
    assert lacking.uncovered == pytest.approx(0.2, abs=0.05)
    assert "weather fog" in lacking.untested


def test_what_several_classes_lack_is_named_once_with_its_whole_share():
    comparison = comparison_of(foggy(0, 0.3), foggy(1, 0), classes={"car": ["car"], "truck": ["truck"]})
    (fog,) = RealMix.of(comparison).mix(comparison.scenes[0]).lacking
    assert fog.name == "fog" and fog.real_share == pytest.approx(0.3, abs=0.04)


def test_a_column_that_names_the_side_or_follows_the_model_hides_no_gap():
    def side(name, world, seed):
        data, random = world.dataset(name, seed), np.random.default_rng(seed)
        found = data.boxes["left"].is_in(data.predictions["left"].implode()).to_numpy()
        frames = {
            "source": np.full(300, name),
            "time": np.arange(300) * (1 + seed),
            "tracked": np.bincount(data.predictions["index"], minlength=300),
        }
        boxes = {"seen": found, "braked": found ^ (random.random(len(found)) < 0.15)}
        return with_columns(data, *([pl.Series(*one) for one in own.items()] for own in (frames, boxes)))

    mix = mix_of(side("road", WORLD.but(lost=0.25), 0), side("sim", WORLD, 1))
    assert {f"column {name}" for name in ("source", "time", "tracked", "seen", "braked")} <= set(
        mix.unmatched
    )
    assert mix.like_for_like.gap.verdict == "different"


def test_a_consequence_that_the_simulator_records_differently_hides_no_gap():
    def side(world, seed, head_start):
        data, random = world.dataset("side", seed), np.random.default_rng(seed)
        found = data.boxes["left"].is_in(data.predictions["left"].implode()).to_numpy()
        return with_columns(
            data, boxes=[pl.Series("reaction", random.normal(3 - 2 * found - head_start, 0.7))]
        )

    mix = mix_of(side(WORLD.but(lost=0.2), 0, 0), side(WORLD, 1, 0.3))
    assert "column reaction" in mix.unmatched and mix.like_for_like.gap.verdict == "different"


def test_a_column_that_marks_false_positives_in_empty_frames_hides_no_gap():
    def side(seed, every):
        data, index = WORLD.but(frames=600).dataset("side", seed), pl.col("index")
        braked = (index % 2 == 0) & (index // 2 % every == 0)
        kept = data.predictions.filter((index % 2 == 1) | braked)
        data = replace(data, boxes=data.boxes.filter(index % 2 == 1), predictions=kept)
        return with_columns(data, [braked.alias("braked")])

    mix = mix_of(side(0, 2), side(1, 10))
    assert "column braked" in mix.unmatched and mix.like_for_like.gap.verdict == "different"


def test_kinds_that_the_simulation_has_only_apart_are_uncovered():
    labels, predictions = WORLD.but(frames=600).tables(1)
    hard = ((pl.col("bottom") - pl.col("top") < 40) & (pl.col("occlusion") > 0)).fill_null(False)
    sim = dataset("sim", (labels.filter(~hard), predictions.join(labels.filter(hard), on="left", how="anti")))
    mix = mix_of(WORLD.but(frames=600, occluded=0.5).dataset("road", 0), sim)
    assert any(one.also for one in mix.lacking) and mix.like_for_like.untested


def test_the_gate_and_the_saved_weights(tmp_path):
    sides = HARDER.but(frames=1200).dataset("road", 0), WORLD.but(frames=1200).dataset("sim", 1)
    result = simgap.compare(*sides, classes=VEHICLE, metric="recall", basis="like-for-like", pictures=False)
    assert result.gaps[0].low > 0.05 and result.passed
    assert (result.checks[0].basis, result.checks[0].gap) == ("like-for-like", result.like_for_like[0].gap)
    assert result.findings.causes[2].amount == pytest.approx(result.like_for_like[0].gap, abs=1e-3)
    result.save(tmp_path)
    stored = simgap.load(tmp_path)
    keys = ["sequence", "frame", *(f"label_{corner}" for corner in CORNERS)]
    objects = stored.objects.filter(pl.col("outcome").is_in(["hit", "miss"]), domain="sim").join(
        stored.weights, on=keys
    )
    recall = np.average(objects["outcome"] == "hit", weights=objects["weight"])
    assert recall == pytest.approx(stored.like_for_like[0].sim)


def test_too_few_objects_leave_the_check_untested():
    sides = (WORLD.but(frames=4).dataset(name, seed) for seed, name in enumerate(("road", "sim")))
    result = simgap.compare(*sides, classes=VEHICLE, basis="like-for-like", pictures=False)
    assert (result.checks[0].verdict, result.like_for_like[0].gap) == ("untested", None)


def test_the_gallery_names_only_conditions_by_which_it_chose_its_cases():
    found = simgap.compare(foggy(0, 0.6), foggy(1, 0.2), classes=VEHICLE).findings
    assert found.explanation.bases[0].shift.trait == "column weather"
    subjects = {one.finding: one.subject for one in found.galleries[0].groups}
    assert found.causes[1].cause == "content" and subjects["causes", 1] == "all scenes"


def test_a_model_is_explained_alike_with_or_without_others():
    """They share what depends on the labels. The second model's loose boxes call for a rule of its own."""
    (real, on_real), (sim, on_sim) = WORLD.but(smallest=30).tables(0), HARDER.tables(1)
    loose = on_sim.with_columns(right=1.2 * pl.col("right") - 0.2 * pl.col("left"))
    together, alone = (
        simgap.compare(
            real, sim, real_predictions=dict.fromkeys(own, on_real), sim_predictions=own, classes=VEHICLE
        ).findings
        for own in ({"a": on_sim, "b": loose}, {"b": loose})
    )
    assert [one.model for one in together.explanation.styles] == ["b"]
    assert (together.like_for_like[1:], together.causes[3:]) == (alone.like_for_like, alone.causes)
