import dataclasses
import json
import re
import shutil

import cv2
import numpy as np
import polars as pl
import pytest
from manual import examples
from planted import World, dataset
from toy_street import POOR, detector, draw_car, street, through, write

import simgap
from simgap import InputError
from simgap.images.effects import Effects
from simgap.translate import train_camera, translate

FRAMES = list(street(120))
CLASSES = {"vehicle": ["car", "truck"]}


def compare(real, *sims, **options):
    return simgap.compare(real, list(sims), **{"model": detector, "explain": False} | options)


def names(choice):
    return [one.name for one in choice.standings]


def erasing(every):
    def change(image, boxes, number):
        for left, top, right, bottom in boxes[number % every :: every]:
            image[top:bottom, left:right] = image[top:bottom, -26:]
        return image

    return change


def inventing(image, _, number):
    draw_car(image, (114, 20, 140, 42))
    return image


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("street")
    write(home / "road", FRAMES, through(POOR)), write(home / "sim", FRAMES)
    translate(home / "sim", train_camera(home / "road", home / "sim", home / "fit").folder, home / "camera")
    write(home / "weak", FRAMES, through(Effects(exposure=-0.8)))
    write(home / "erased", FRAMES, erasing(3), labels=False)
    write(home / "invented", FRAMES, inventing)
    return home


@pytest.fixture(scope="module")
def result(home):
    return compare(*(home / name for name in ("road", "sim", "erased", "invented", "weak", "camera")))


def test_the_fitted_camera_wins_and_is_confirmed(result):
    (choice,) = result.findings.choices
    assert (choice.answer, names(choice)[:3]) == ("confirmed", ["camera", "weak", "sim"])
    rows = {(row.simulator, row.part): row for row in result.findings.shares}
    assert rows["camera", "held out"].share > 0.8 and rows["camera", "confirm"].low > 0
    for name in names(choice):
        row, raw = rows[name, "held out"], rows["sim", "held out"]
        assert row.share == (None if row is raw else pytest.approx(1 - abs(row.gap / raw.gap)))
    assert {name for name, part in rows if part == "confirm"} == {"sim", "camera"}
    assert "Use camera." in repr(result)


def test_cheats_are_flagged_and_last_though_they_close_the_gap(result):
    standings = {one.name: one for one in result.findings.choices[0].standings}
    assert standings["erased"].distance < standings["weak"].distance < standings["sim"].distance
    found = {name: one.fidelity for name, one in standings.items() if one.fidelity}
    counts = {name: (one.flags, one.erased, one.invented) for name, one in found.items()}
    assert counts["camera"] == counts["weak"] == ([], 0, 0)
    assert counts["erased"] == (["erases"], pytest.approx(120, abs=6), 0) and found["erased"].objects == 360
    assert counts["invented"] == (["invents"], 0, pytest.approx(120, abs=6))
    assert set(list(standings)[-2:]) == {"erased", "invented"}
    # Only one that is not different all the same needs the doubt.
    cheats = {one.simulator: one.verdict for one in result.checks if one.simulator in ("erased", "invented")}
    assert cheats == {"erased": "untested", "invented": "different"}


def test_frames_that_a_translator_learned_from_are_left_out_for_all(home, result):
    seen = {frame for _, frame in json.loads((home / "camera/translation.json").read_text())["seen_frames"]}
    judged = set(result.frames.filter(domain="camera")["frame"])
    assert len(seen) == len(judged) == 60 and not seen & judged
    frames = result.findings.choices[0].frames
    assert frames["held out"] == (60, 60) and 50 < frames["pick"][0] + frames["confirm"][0] <= 60
    held_out = simgap.read(home / "road").take(np.array(sorted(map(int, judged))))
    alone = compare(held_out, home / "weak", paired=True).gaps[0]
    row = next(row for row in result.findings.shares if row.simulator == "weak")
    assert (row.real, row.sim, row.gap_low) == pytest.approx((alone.real, alone.sim, alone.low))


def test_unpaired_real_frames_that_it_learned_from_are_left_out_even_without_its_source(home):
    result = compare(home / "road", home / "camera", paired=False)
    assert (result.gaps[0].real_frames, result.gaps[0].sim_frames) == (60, 60) and not result.findings.choices


def test_the_report_shows_the_faults_and_keeps_pictures_out_when_asked(home, result, tmp_path):
    section = re.search(r'(?s)id="choosing".*?</section>', result.save(tmp_path / "with").read_text())[0]
    assert section.count("data:image/jpeg") == 8 and "Figure 2" in section
    assert simgap.load(tmp_path / "with").findings.choices == result.findings.choices
    odd = shutil.copytree(home / "erased", tmp_path / "<b>[red]x")
    blind = compare(home / "road", home / "sim", odd, pictures=False)
    page = blind.save(tmp_path / "without").read_text()
    assert "image/jpeg" not in page and not list((tmp_path / "without").rglob("*.jpg"))
    assert "Flagged: &lt;b&gt;[red]x erases" in page and "<b>[red]" not in page
    assert "None beats the raw simulation" in page and "<b>[red]x erases" in repr(blind)


def test_every_vehicle_painted_out_never_comes_first_even_where_the_real_score_is_nil(home, tmp_path):
    dark = write(tmp_path / "dark", FRAMES, through(Effects(exposure=-4)))
    gone = write(tmp_path / "gone", FRAMES, erasing(1))
    honest = write(tmp_path / "honest", FRAMES, through(Effects(exposure=-4, noise=0.02, blur=1), 1))
    (choice,) = compare(dark, home / "sim", gone, honest).findings.choices
    assert names(choice) == ["honest", "sim", "gone"] and choice.standings[2].distance == 0


def test_bare_images_of_another_size_take_scaled_labels(home, tmp_path):
    def doubled(image, *_):
        return cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)

    result = compare(home / "road", home / "sim", write(tmp_path / "large", FRAMES[:60], doubled, False))
    raw, large = result.findings.shares
    assert (large.simulator, large.sim, large.sim_frames) == ("large", raw.sim, 60) and raw.sim == 1
    assert result.findings.choices[0].answer == "none"


@pytest.mark.parametrize("labels", [True, False])
def test_another_simulator_with_the_same_names_is_no_candidate(home, tmp_path, labels):
    result = compare(home / "road", home / "sim", write(tmp_path / "other", street(120, 5), labels=labels))
    assert not result.findings.choices and any(row.simulator == "other" for row in result.gaps) == labels


def test_a_bad_image_of_the_source_drops_that_frame_for_all(home, tmp_path):
    sim = shutil.copytree(home / "sim", tmp_path / "sim")
    (sim / "images/0007.png").write_bytes(b"")
    result = compare(home / "road", sim, home / "weak", skip_bad_images=True)
    assert {row.sim_frames for row in result.gaps} == {119} and names(result.findings.choices[0])[0] == "weak"


def test_a_translator_that_saw_everything_cannot_be_judged(home, tmp_path):
    few = write(tmp_path / "few", FRAMES[:8])
    translate(few, train_camera(few, few, tmp_path / "fit", hold_out=0).folder, tmp_path / "seen")
    with pytest.raises(InputError, match="learned from every frame"):
        compare(home / "road", few, tmp_path / "seen")


def test_the_python_example_in_the_docs(home, monkeypatch, capsys):
    monkeypatch.chdir(home)
    exec(*examples("translation.md", "python", "Choosing"), {"detector": detector})
    assert capsys.readouterr().out.startswith("confirmed camera")


def planted(real, *sims, frames=300, seed=0):
    """Prediction files alone. Each side loses this share of the objects, in each scene."""
    sides = [
        dataset(
            name,
            *(
                World(frames=frames, lost=one, scene=f"s{at}").tables(seed * 100 + 10 * side + at, at)
                for at, one in enumerate(lost)
            ),
        )
        for side, (name, lost) in enumerate([("road", real), *sims])
    ]
    return simgap.compare(sides[0], sides[1:], classes=CLASSES, explain=False)


def test_without_images_only_a_gross_loss_is_flagged():
    result = planted([0.3], ("sim", [0]), ("gone", [1]), ("good", [0.3]))
    (choice,) = result.findings.choices
    assert names(choice) == ["good", "sim", "gone"] and choice.answer == "confirmed"
    assert [(one.fidelity.judged_by, one.fidelity.flags) for one in choice.standings[::2]] == [
        ("predictions", []),
        ("predictions", ["erases"]),
    ]


def test_gaps_that_cancel_between_scenes_do_not_win():
    result = planted([0.3, 0.1], ("sim", [0, 0.1]), ("even", [0.15, 0.25]), ("right", [0.25, 0.1]))
    (choice,) = result.findings.choices
    pooled = {row.simulator: abs(row.gap) for row in result.gaps if row.scene == "all"}
    assert pooled["even"] < pooled["right"] and names(choice)[0] == "right" and "s0" in choice.closer_in


def test_no_gap_has_no_share_and_few_frames_have_no_choice():
    result = planted([0.1], ("sim", [0.1]), ("other", [0.1]))
    assert result.findings.choices[0].answer == "no gap"
    assert {row.share for row in result.findings.shares} == {None}
    assert "cannot be told from zero" in " ".join(repr(result).split())
    for frames in (1, 15):
        few = planted([0.5], ("sim", [0]), ("other", [0.4]), frames=frames)
        assert few.findings.choices[0].answer == "too few frames" and few._repr_html_()


def steered(folder, angles, errors, images=None):
    folder.mkdir()
    table = pl.DataFrame({"frame": range(len(angles)), "angle": angles})
    table.with_columns(pl.col("angle") + errors).write_csv(path := folder.with_suffix(".csv"))
    for at, image in enumerate(images or ()):
        cv2.imwrite(str(folder / f"{at}.png"), image)
    (table.with_columns(image=pl.format("{}.png", "frame")) if images else table).write_csv(
        folder / "labels.csv"
    )
    return simgap.read(folder, predictions=path)


def test_steering_is_ranked_unpaired_and_a_redrawn_road_is_flagged(tmp_path):
    random, images = np.random.default_rng(0), [image for image, _ in FRAMES]
    angles, errors = random.uniform(-0.5, 0.5, (2, 120)), random.normal(0, 1, (4, 120))
    sides = [
        steered(tmp_path / "road", angles[0], 0.3 * errors[0]),
        steered(tmp_path / "sim", angles[1], 0.03 * errors[1], images),
        steered(tmp_path / "redrawn", angles[1], 0.3 * errors[0], images[::-1]),
        steered(tmp_path / "dim", angles[1], 0.22 * errors[3], [image // 3 for image in images]),
    ]
    result = simgap.compare(sides[0], sides[1:])
    (choice,) = result.findings.choices
    assert (names(choice), choice.answer, choice.paired) == (["dim", "sim", "redrawn"], "confirmed", False)
    size = np.abs(errors).mean(1) * [0.3, 0.03, 0, 0.22]
    assert result.findings.shares[0].share == pytest.approx(1 - (size[3] - size[0]) / (size[1] - size[0]))
    assert "redraws the road" in result.save(tmp_path / "out").read_text()


def test_the_luckiest_of_many_useless_candidates_is_seldom_confirmed(tmp_path):
    random = np.random.default_rng(0)
    sim = steered(tmp_path / "sim", random.uniform(-0.5, 0.5, 120), 0)

    def side(name, size):
        found = sim.predictions.with_columns(pl.col("angle") + size * random.normal(0, 1, 120))
        return dataclasses.replace(sim, name=name, predictions=found)

    choices = [
        simgap.compare(side("road", 0.3), [side(f"sim {at}", 0.15) for at in range(6)]).findings.choices[0]
        for _ in range(15)
    ]
    assert sum(names(choice)[0] != "sim 0" for choice in choices) > 9
    assert sum(choice.answer == "confirmed" for choice in choices) <= 1


def test_a_candidate_whose_frames_come_in_another_order_keeps_all_its_predictions(monkeypatch):
    monkeypatch.setattr("simgap.tasks.detection.match_table._BOXES_AT_ONCE", 300)
    world = World(frames=60)

    def side(name, seed, sequences):
        tables = world.tables(seed, twin=seed % 2)
        named = pl.when(pl.col("frame") < 30).then(pl.lit(sequences[0])).otherwise(pl.lit(sequences[1]))
        return dataset(name, [table.with_columns(sequence=named) for table in tables])

    own = side("candidate", 3, "zy")
    result = simgap.compare(side("road", 0, "ab"), [side("sim", 1, "ab"), own], classes=CLASSES)
    assert result.findings.candidates == {"candidate"}
    found = result.objects.filter(pl.col("outcome") != "miss", domain="candidate")
    assert sorted(found.select("frame", "score").rows()) == sorted(
        own.predictions.select("frame", "score").rows()
    )
