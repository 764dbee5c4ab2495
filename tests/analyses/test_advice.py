import shlex
from collections import Counter

import numpy as np
import polars as pl
import pytest
from planted import World, arguments, dataset

import simgap
from simgap.cli import main
from simgap.errors import InputError
from simgap.stats.features import Trait
from simgap.tasks.detection.explain.shifts import shifts
from simgap.tasks.detection.report import reasons

pytestmark = pytest.mark.usefixtures("no_gallery")
WORLD, VEHICLE = World(frames=400), {"vehicle": ["car", "truck"]}
WIDTH, HEIGHT = pl.col("right") - pl.col("left"), pl.col("bottom") - pl.col("top")
# Each is a change to the simulated world, one to its labels, and the words that name it.
FAULTS = {
    "loose": (
        {},
        {
            "left": pl.col("left") - 0.25 * WIDTH,
            "right": pl.col("right") + 0.25 * WIDTH,
            "top": pl.col("top") - 0.4 * HEIGHT,
        },
        "looser",
    ),
    "shifted": ({}, {"left": pl.col("left") + 14, "right": pl.col("right") + 14}, "shifted"),
    "visible": ({}, {"right": pl.col("right") - pl.col("occlusion") * WIDTH}, "only its visible part"),
    "size limit": ({"smallest": 45}, {}, "size limit"),
    "occlusion mix": ({"occluded": 0.1}, {}, "partly hidden vehicles"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_advice_names_the_fault_and_its_command_removes_it(fault, tmp_path):
    world = WORLD.but(occluded=0.7, frames=400 if FAULTS[fault][1] else 1000)
    changes, redrawn, words = FAULTS[fault]
    labels, predictions = world.but(**changes).tables(1)
    real, sim = world.tables(0), (labels.with_columns(**redrawn), predictions)
    command = [*arguments(tmp_path, real, sim), "--classes=vehicle=car,truck", "--no-pictures"]
    files = {"real_predictions": command[4], "sim_predictions": command[6]}
    result = simgap.compare(*command[1:3], **files, classes=VEHICLE, pictures=False)
    first, gap = result.advice[0], result.gaps[0].gap
    assert words in first.action and first.helps
    assert (first.cause == "labels") == next(reasons.mismatches(result.findings), "").startswith(
        "The labels differ"
    )
    assert main([*shlex.split(first.command)[1:], "--no-explain", "--out", str(tmp_path / "after")]) == 0
    after = simgap.load(tmp_path / "after").checks[0].gap
    print(fault, gap, after, first.action)
    assert after == pytest.approx(first.gap_after)
    assert abs(after) <= 0.3 * abs(gap)


@pytest.mark.parametrize("twin", [5, None], ids=["paired", "unpaired"])
def test_a_camera_that_shrinks_the_models_boxes_is_no_box_style(twin):
    labels, predictions = WORLD.tables(1, twin)
    dim = predictions.with_columns(right=pl.col("right") - 0.4 * WIDTH, top=pl.col("top") + 0.2 * HEIGHT)
    sim = dataset("sim", (labels, dim if twin else dim.with_columns(pl.col("score") * 0.7)))
    result = simgap.compare(
        WORLD.dataset("road", 0, twin), sim, classes=VEHICLE, confidence=0, pictures=False
    )
    assert result.gaps[0].verdict == "different"
    assert result.advice == []


def test_a_limit_on_the_short_side_is_not_also_one_on_the_height():
    def side(name, seed, smallest):
        narrow = pl.when(pl.col("left") % 1 < 0.3).then(pl.col("left") + 0.6 * HEIGHT).otherwise("right")
        labels, predictions = (table.with_columns(right=narrow) for table in WORLD.tables(seed, 5))
        return dataset(name, (labels.filter(pl.min_horizontal(WIDTH, HEIGHT) >= smallest), predictions))

    result = simgap.compare(side("road", 0, 30), side("sim", 1, 0), classes=VEHICLE, paired=True)
    (audit,) = result.findings.explanation.audits
    assert [(limit.trait, limit.objects) for limit in audit.rule] == [("short side", audit.twins.only_sim)]
    assert result.advice[0].options == {"min_size": pytest.approx(30, abs=0.2)}


def test_the_one_scene_whose_mix_is_off_is_named():
    def side(name, seed, occluded):
        worlds = [WORLD.but(frames=200, scene=f"s{at}", occluded=0.7) for at in range(8)]
        worlds[5] = worlds[5].but(occluded=occluded)
        return dataset(name, *(one.tables(2 * at + seed) for at, one in enumerate(worlds)))

    advice = simgap.compare(side("road", 0, 0.7), side("sim", 1, 0.1), classes=VEHICLE, paired=False).advice
    assert [row.scene for row in advice if row.scene != "all"] == ["s5"]
    assert "partly hidden vehicles" in advice[0].action


def test_paired_labels_confirm_a_box_style():
    labels, predictions = WORLD.tables(1, 5)
    sim = dataset("sim", (labels.with_columns(**FAULTS["shifted"][1]), predictions))
    found = simgap.compare(
        WORLD.dataset("road", 0, 5), sim, classes=VEHICLE, paired=True, pictures=False
    ).findings
    assert [(one.style, one.confirmed) for one in found.explanation.styles] == [("shifted", True)]
    assert found.causes[0].amount == pytest.approx(found.gaps[0].gap, abs=0.03)


def test_a_gap_in_appearance_gets_no_advice_and_needs_occlusion_to_be_called_so():
    real, sim = WORLD.dataset("road", 0), WORLD.but(lost=0.25).dataset("sim", 1)
    found = simgap.compare(real, sim, classes=VEHICLE, pictures=False).findings
    assert (found.advice, found.causes[2].cause) == ([], "appearance")
    assert "Nothing that simgap tried" in next(reasons.highlights(found))
    labels, predictions = WORLD.but(lost=0.25).tables(1)
    tables = {"real_predictions": WORLD.tables(0)[1], "sim_predictions": predictions}
    found = simgap.compare(
        WORLD.tables(0)[0], labels.drop("occlusion"), **tables, classes=VEHICLE, pictures=False
    )
    assert found.findings.causes[2].cause == "unexplained"


@pytest.mark.parametrize(
    "rule", ["height<20", "ignore:occlusion>60", "ignore:distance>50", "move:no=1%,1%,1%,1%"]
)
def test_a_rule_that_would_do_nothing_is_refused(rule):
    sides = (WORLD.but(frames=20).dataset(name, seed) for seed, name in enumerate(("road", "sim")))
    with pytest.raises(InputError, match=r"rule|share|data set"):
        simgap.compare(*sides, classes=VEHICLE, label_rule=rule)


def test_virtual_kittis_surplus_of_labels_leads_the_summary(data):
    sides = data / "kitti-tracking", data / "vkitti2/clone-boxes.csv"
    first = next(reasons.mismatches(simgap.compare(*sides, classes="vehicle=car,van,truck").findings))
    print(first)
    assert first.startswith("The labels differ. On the same frames, the simulated side labels")


@pytest.mark.parametrize("hidden_from", [30, 50], ids=["visible part", "same boxes"])
def test_paired_labels_show_whole_boxes_even_if_the_model_does_not_mind(hidden_from):
    """A nearer car hides two fifths of another, so the whole box and its visible part overlap enough."""
    columns = ["frame", "class", "left", "top", "right", "bottom"]

    def side(name, width):
        rows = []
        for frame in range(80):
            x = frame * 37 % 500
            rows += [(frame, "car", x, 50, x + width, 90), (frame, "car", x + 30, 48, x + 100, 100)]
        labels = pl.DataFrame(rows, columns, orient="row")
        return dataset(name, (labels, labels.with_columns(score=0.5 + pl.int_range(pl.len()) / 400)))

    advice = simgap.compare(side("road", 50), side("sim", hidden_from), paired=True, pictures=False).advice
    named = ["real boxes are drawn around the whole" in row.action for row in advice]
    assert named == ([True] if hidden_from == 30 else [])


def test_the_trait_that_explains_most_alone_is_named_however_the_fit_shares_it_out():
    random = np.random.default_rng(0)
    hidden = [0.5 * (random.random(1000) < share) for share in (0.5, 0.1)]
    sizes = [random.uniform(0.05, top, 1000) for top in (0.25, 0.3)]
    traits = [Trait("occlusion", tuple(hidden)), Trait("size", tuple(sizes))]
    found = random.random(1000) < 0.95 - 0.6 * hidden[0]
    worth = Counter({"size": -0.08, "occlusion": 0.003})
    assert [one.trait for one in shifts(traits, [], worth, found, 0.1)] == ["occlusion", "size"]
