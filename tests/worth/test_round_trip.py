"""From a folder of images to CVAT, and from its export to the report."""

import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from PIL import Image
from planted import World

import simgap
from simgap import InputError
from simgap.cli import main

CLASSES = "vehicle=car,truck"
CAR = [[10, 10, 90, 90]], [0.5], ["car"]
WORLD = World(frames=120, objects=2, stay=3)


@pytest.fixture
def labels(tmp_path, monkeypatch):
    """Two unlabelled drives whose frames have the same names, their predictions, and the true labels."""
    monkeypatch.chdir(tmp_path)
    drives = {name: WORLD.but(scene=name).tables(seed) for seed, name in enumerate(("day", "night"))}
    Image.new("1", (1000, 540)).save("blank.png")
    for name in drives:
        Path("drives", name).mkdir(parents=True)
        for frame in range(WORLD.frames):
            shutil.copy("blank.png", f"drives/{name}/{frame:04}.png")
    truth, found = (pl.concat(tables) for tables in zip(*drives.values(), strict=True))
    found.write_csv("found.csv")
    truth.write_csv("truth.csv")
    return truth


def run(command):
    return main(shlex.split(command))


def plan(labels=40, out="plan", more=""):
    assert (
        run(f"plan drives --predictions found.csv --classes {CLASSES} --labels {labels} --out {out} {more}")
        == 0
    )


def export(labels, folder="plan", *, done=slice(None), tag=True, out="export.zip"):
    """What CVAT gives back: every image, with boxes on those that somebody has labelled."""
    with zipfile.ZipFile(f"{folder}/cvat.zip") as archive:
        root = ElementTree.fromstring(archive.read("annotations.xml"))
    listed = {row["name"]: row for row in pl.read_csv(f"{folder}/frames.csv").to_dicts()}
    for image in root.findall("image")[done]:
        row = listed[Path(image.get("name")).stem]
        boxes = labels.filter(sequence=row["sequence"], frame=row["frame"]).drop_nulls("left")
        for corners in boxes.select(xtl="left", ytl="top", xbr="right", ybr="bottom").to_dicts():
            ElementTree.SubElement(
                image, "box", {name: repr(at) for name, at in corners.items()}, label="vehicle"
            )
        if tag and boxes.is_empty():
            ElementTree.SubElement(image, "tag", label="empty")
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("annotations.xml", ElementTree.tostring(root))


def from_the_truth(folder="plan"):
    return simgap.estimate("truth.csv", folder)


def test_the_folder_is_what_cvat_imports(labels):
    plan()
    with zipfile.ZipFile("plan/cvat.zip") as archive:
        root, held = ElementTree.fromstring(archive.read("annotations.xml")), archive.namelist()
    assert [name.text for name in root.iterfind("meta/task/labels/label/name")] == [
        "vehicle",
        "ignore",
        "empty",
    ]
    names = [image.get("name") for image in root.iterfind("image")]
    assert (
        len(set(names)) == 40 and names == sorted(names) and {f"images/{name}" for name in names} < set(held)
    )
    assert [root.findtext("version"), root.find("image").get("width")] == ["1.1", "1000"]
    assert (1 / pl.read_csv("plan/frames.csv")["probability"]).sum() == pytest.approx(240)


def test_an_export_gives_the_answer_of_the_true_labels(labels, capsys):
    plan()
    export(labels)
    assert run("estimate drives plan --annotations export.zip --out out") == 0
    saved, wanted = simgap.load("out"), from_the_truth()
    assert (saved.estimate, saved.low, saved.high) == pytest.approx(
        (wanted.estimate, wanted.low, wanted.high)
    )
    assert "the 240 frames of drives, for vehicle" in Path("out/report.html").read_text()
    assert "labels only" in capsys.readouterr().out and len(saved.frames) == 40
    assert main([*saved.findings.replay[1:], "--out", "again"]) == 0
    assert simgap.load("again").findings.answers == saved.findings.answers


@pytest.mark.parametrize("done, tag", [(slice(30), False), (slice(1, None), True), (slice(0), False)])
def test_an_unfinished_job_is_not_read_as_empty_frames(labels, done, tag):
    plan()
    export(labels, done=done, tag=tag)
    with pytest.raises(InputError, match="may not have been labelled yet"):
        simgap.estimate("drives", "plan", annotations="export.zip")


def test_untagged_empty_frames_count_once_the_job_is_declared_finished(labels):
    plan()
    export(labels, tag=False)
    result = simgap.estimate("drives", "plan", annotations="export.zip", finished=True)
    assert result.estimate == pytest.approx(from_the_truth().estimate) and 0 in result.frames["objects"]


def test_a_yolo_export_without_images_takes_its_sizes_from_the_plan(labels):
    plan()
    Path("yolo/obj_train_data").mkdir(parents=True)
    Path("yolo/obj.names").write_text("vehicle\n")
    for row in pl.read_csv("plan/frames.csv").to_dicts():
        boxes = labels.filter(sequence=row["sequence"], frame=row["frame"]).drop_nulls("left")
        lines = (
            f"0 {(x + right) / 2000} {(y + bottom) / 1080} {(right - x) / 1000} {(bottom - y) / 540}\n"
            for x, y, right, bottom in boxes.select("left", "top", "right", "bottom").rows()
        )
        Path(f"yolo/obj_train_data/{row['name']}.txt").write_text("".join(lines))
    result = simgap.estimate("drives", "plan", annotations="yolo", finished=True)
    assert result.estimate == pytest.approx(from_the_truth().estimate)


def test_an_extended_plan_packs_only_its_new_frames(labels):
    plan()
    export(labels)
    assert run("plan drives --extend plan --labels 70 --out more") == 0
    export(labels, "more", out="more.zip")
    assert len(list(Path("more/cvat/images").iterdir())) == 30
    result = simgap.estimate("drives", "more", annotations=["export.zip", "more.zip"])
    assert result.estimate == pytest.approx(from_the_truth("more").estimate)
    with pytest.raises(InputError, match="labelled twice"):
        simgap.estimate("drives", "more", annotations=["export.zip", "more.zip", "truth.csv"])


def test_labels_that_do_not_match_the_plan(labels, capsys):
    plan()
    plan(out="other", more="--seed 1")
    export(labels, "other")
    first = pl.read_csv("plan/frames.csv").row(0, named=True)
    labels.remove(sequence=first["sequence"], frame=first["frame"]).write_csv("skipped.csv")
    for command, message in (
        ("drives plan --annotations export.zip", "labels do not match the plan"),
        ("drives plan --annotations skipped.csv", f"1 of its 40 frames have none (day/{first['frame']:04})"),
        ("drives plan", "Name them with --annotations"),
        ("drives --predictions found.csv --annotations export.zip", "with the plan that they were made for"),
        ("drives/day plan --annotations truth.csv", "120 frames, but the plan is for 240"),
        ("drives drives", "there is no plan here"),
        ("drives plan --annotations truth.csv --label-cost 3", "Add --sim"),
    ):
        assert run(f"estimate {command}") == 2
        assert message in capsys.readouterr().err


def test_a_plan_with_a_swapped_frame_is_refused(labels):
    plan()
    stored = json.loads(Path("plan/plan.json").read_text())
    stored["labelled"]["rows"][3] += 1
    Path("plan/plan.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="were edited"):
        from_the_truth()


def test_a_stored_plan_starts_no_code(labels):
    Path("net.py").write_text("open('ran', 'w').close()\ndef steer(images): return [0.0] * len(images)")
    assert run("plan drives --model net.py:steer --metric absolute-error --labels 20 --out plan") == 0
    Path("ran").unlink()
    with pytest.raises(InputError, match="name it with --model"):
        simgap.estimate("drives", "plan")
    assert not Path("ran").exists()


def test_a_plan_replaces_nothing_and_stays_out_of_the_recording(labels, capsys):
    plan()
    for out, message in (("plan", "replaces nothing"), ("drives/plan", "inside the recording")):
        assert run(f"plan drives --labels 20 --out {out}") == 2
        assert message in capsys.readouterr().err


def test_a_prediction_file_alone_is_a_recording_with_its_silent_frames(labels):
    assert run(f"plan found.csv --labels 40 --classes {CLASSES} --out plan") == 0
    found = pl.read_csv("found.csv")
    spans = found.group_by("sequence").agg(span=pl.max("frame") - pl.min("frame") + 1)["span"].sum()
    result = simgap.estimate("found.csv", "plan", annotations="truth.csv")
    assert result.findings.frames == spans > found.n_unique(["sequence", "frame"])
    assert "first detection to its last" in result.population and not Path("plan/cvat").exists()


def test_a_model_runs_on_bare_images_and_angles_are_filled_into_the_list(labels):
    def steer(images):
        return [0.25] * len(images)

    made = simgap.plan("drives", model=steer, metric="absolute-error", labels=20)
    made.save("plan")
    assert len(list(Path("plan/images").iterdir())) == 20
    with pytest.raises(InputError, match="20 of its 20 frames have none"):
        simgap.estimate("drives", "plan", model=steer, annotations="plan/frames.csv")
    pl.read_csv("plan/frames.csv").with_columns(angle=0.35).write_csv("angles.csv")
    assert simgap.estimate("drives", made, annotations="angles.csv").estimate == pytest.approx(0.1)
    Path("done").mkdir()
    shutil.copy("angles.csv", "done/labels.csv")
    result = simgap.estimate("drives", made, annotations="done")
    assert result.estimate == pytest.approx(0.1) and not result.findings.notes


def test_the_documented_example(labels):
    labels.write_csv("labels.csv")
    shutil.copy("truth.csv", "clone.csv")
    page, names = (Path(__file__).parents[2] / "docs/labels.md").read_text(), {}
    for code in re.findall(r"(?s)```python\n(.*?)```", page):
        exec(code, names)
    assert names["result"].low < names["result"].estimate < names["result"].high
    assert names["result"].worth.helps and "cheapest way" in Path("estimate/report.html").read_text()


def test_an_export_that_unpacks_too_far_is_refused(labels, monkeypatch):
    plan()
    export(labels)
    monkeypatch.setattr("simgap.io.unpacking.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        simgap.estimate("drives", "plan", annotations="export.zip")


def test_a_damaged_export_is_named(labels, capsys):
    plan()
    export(labels)
    Path("export.zip").write_bytes(Path("export.zip").read_bytes().replace(b"<box", b"<bax", 1))
    assert run("estimate drives plan --annotations export.zip") == 2
    assert "the archive cannot be read" in capsys.readouterr().err


def test_the_replay_keeps_the_models_of_the_simulated_predictions(labels):
    plan()
    pl.read_csv("found.csv").gather_every(2).write_csv("half.csv")
    files = {"model": "found.csv", "other": "half.csv"}
    first = simgap.estimate(
        "truth.csv", "plan", predictions=files, sim="truth.csv", sim_predictions=files
    ).findings
    assert main([*first.replay[1:], "--out", "again"]) == 0
    again = simgap.load("again").findings
    assert again.notes == first.notes and again.answers == first.answers


def as_pandas(table):
    return pytest.importorskip("pandas").DataFrame(table.to_dict(as_series=False))


def as_detections(table):
    """By frame, as supervision holds them."""
    supervision, found = pytest.importorskip("supervision"), {}
    for key, rows in table.partition_by("sequence", "frame", as_dict=True).items():
        rows = rows.drop_nulls("left")
        found[key] = supervision.Detections(
            rows["left", "top", "right", "bottom"].to_numpy().astype(float).reshape(-1, 4),
            confidence=rows["score"].to_numpy() if "score" in rows.columns else None,
            data={"class_name": rows["class"].to_numpy()},
        )
    return found


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.LazyFrame, as_pandas, as_detections])
def test_tables_in_memory_give_what_their_files_give(labels, convert):
    def answers(truth, found):
        drawn = simgap.plan(truth, predictions=found, labels=40, classes=CLASSES)
        larger = simgap.plan(truth, extend=drawn, labels=60)
        result = simgap.estimate(truth, larger, annotations=truth, sim=truth, sim_predictions=found)
        return (
            larger.record.labelled,
            [(one.estimate, one.low, one.high) for one in result.findings.answers],
            result,
        )

    *from_files, _ = answers("truth.csv", "found.csv")
    *from_tables, result = answers(convert(pl.read_csv("truth.csv")), convert(pl.read_csv("found.csv")))
    assert from_tables == from_files and len(from_files[1]) == 3
    result.save("out")
    assert simgap.load("out").estimate == result.estimate
    assert not any("None" in word for word in result.findings.replay)


def test_a_table_of_predictions_alone_is_a_recording(labels):
    found = pl.read_csv("found.csv")
    from_file, drawn = (simgap.plan(one, labels=40, classes=CLASSES) for one in ("found.csv", found))
    assert drawn.record.labelled == from_file.record.labelled
    expected = simgap.estimate("found.csv", from_file, annotations="truth.csv").estimate
    assert simgap.estimate(found, drawn, annotations=labels).estimate == expected < 1


def test_a_stored_plan_never_scores_its_second_opinion_in_place_of_a_table(labels):
    half = pl.read_csv("found.csv").gather_every(2)
    drawn = simgap.plan("truth.csv", labels=40, predictions={"half": half, "all": "found.csv"})
    drawn.save("plan")
    with pytest.raises(InputError, match="the plan's model half was given in memory"):
        simgap.estimate("truth.csv", "plan")
    again = simgap.estimate("truth.csv", "plan", predictions={"all": "found.csv", "half": half})
    assert again.estimate == simgap.estimate("truth.csv", drawn).estimate
    assert again.estimate < simgap.estimate("truth.csv", drawn, model="all").estimate - 0.2


def test_ap_uses_every_prediction_unless_the_plan_is_of_version_1(labels):
    pl.read_csv("found.csv").with_columns(pl.col("score") ** 8).write_csv("found.csv")
    plan()
    every, cut = (simgap.estimate("truth.csv", "plan", confidence=one).estimate for one in (0, 0.1))
    assert simgap.estimate("truth.csv", "plan").estimate == pytest.approx(every, abs=0.02)
    assert every > cut + 0.05
    stored = json.loads(Path("plan/plan.json").read_text())
    Path("plan/plan.json").write_text(json.dumps(stored | {"format_version": 1}))
    assert simgap.estimate("truth.csv", "plan").estimate == cut
    simgap.plan("truth.csv", extend="plan", labels=50).save("more")
    assert simgap.estimate("truth.csv", "more").findings.options.confidence == 0.1


def test_a_plan_keeps_the_image_size_and_the_neutral_classes_but_not_the_batch(labels):
    options = "--classes car --neutral truck --image-size 320 --batch 2"
    assert run(f"plan drives --predictions found.csv --labels 40 --out plan {options}") == 0
    findings = simgap.estimate("truth.csv", "plan").findings
    assert (findings.options.image_size, findings.options.batch) == (320, None)
    assert {"--image-size=320", "--neutral=truck"} <= set(findings.replay)
    other = simgap.estimate("drives", "plan", annotations=labels, model=lambda images: [CAR] * len(images))
    assert other.findings.options.image_size is None


def test_a_plan_keeps_to_the_camera_that_it_was_made_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    box = {"category": "car", "box2d": {"x1": 0, "y1": 0, "x2": 19, "y2": 19}}
    for camera, frames in (("front", 20), ("left_45", 30)):
        Path("shift", camera).mkdir(parents=True)
        listed = [{"name": f"{at}.jpg", "videoName": "a", "labels": [box]} for at in range(frames)]
        Path("shift", camera, "det_2d.json").write_text(json.dumps({"frames": listed}))
    Path("found.csv").write_text(
        "frame,class,left,top,right,bottom,score\n" + "".join(f"{at},car,0,0,20,20,0.9\n" for at in range(30))
    )
    assert run("plan shift --variation left_45 --predictions found.csv --labels 12 --out plan") == 0
    findings = simgap.estimate("shift", "plan").findings
    assert findings.frames == 30 and "--variation=left_45" in findings.replay


def test_an_estimate_has_its_objects_and_counts_only_the_planned_labels(labels):
    plan()
    export(labels)
    assert run("estimate drives --plan plan --annotations export.zip --out out") == 0
    result = simgap.load("out")
    assert (result.objects["outcome"] == "hit").sum() == result.frames["hits"].sum() > 0
    for table in (result.objects, result.frames):
        for sequence, frame, image in table.select("sequence", "frame", "image").rows():
            assert Path(image).samefile(f"drives/{sequence}/{frame}.png")
    assert from_the_truth().findings.inputs[0].labelled_frames == 40


def test_the_suggested_extension_runs_and_keeps_the_labels(labels, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "2000")
    plan(out="'my plan'", more="--iou 0.6")
    export(labels, "my plan")
    capsys.readouterr()
    assert run("estimate drives --plan 'my plan' --annotations export.zip --width 0.1 --about=x") == 0
    words = shlex.split(re.search(r"simgap (plan .*--extend.*)", capsys.readouterr().out)[1])
    assert main(words) == 0
    more = next(word.removeprefix("--out=") for word in words if word.startswith("--out="))
    export(labels, more, out="more.zip")
    result = simgap.estimate("drives", more, annotations=["export.zip", "more.zip"])
    assert result.findings.labelled_frames > 40 and result.findings.options.iou == 0.6


def test_compare_reads_an_export_and_refuses_an_unfinished_one(labels):
    plan()
    pl.read_csv("found.csv").with_columns(pl.col("score") * 0.9).write_csv("other.csv")
    given = {
        "real_predictions": "found.csv",
        "sim_predictions": "other.csv",
        "classes": CLASSES,
        "explain": False,
    }
    export(labels, done=slice(20))
    with pytest.raises(InputError, match="may not have been labelled yet"):
        simgap.compare("drives", "truth.csv", plan="plan", annotations="export.zip", **given)
    export(labels)
    result = simgap.compare("drives", "truth.csv", plan="plan", annotations="export.zip", **given)
    assert (
        result.checks[0].real == simgap.compare("truth.csv", "truth.csv", plan="plan", **given).checks[0].real
    )
