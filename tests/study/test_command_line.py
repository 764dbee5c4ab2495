import json
import shutil
import subprocess
import sys

import polars as pl
import pytest
from PIL import Image
from planted import World, arguments, write

import simgap
from simgap.cli import main
from simgap.workflows.compare.replay import study_file

WORLD = World(frames=300)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def saved(folder):
    return json.loads((folder / "result.json").read_text(), parse_constant=pytest.fail)


@pytest.fixture
def command(tmp_path):
    return [
        *arguments(tmp_path, WORLD.tables(0), WORLD.but(lost=0.3).tables(1)),
        "--classes",
        "vehicle=car,truck",
    ]


def test_files_to_report(command, tmp_path, capsys):
    assert main(command) == 0
    printed, result = capsys.readouterr().out, saved(tmp_path / "out")
    assert "Do not trust the simulated result: it is too low." in printed
    assert len(printed.splitlines()) <= 24
    assert result["format_version"] == 2
    row = result["gaps"][0]
    assert {
        "simulator": "sim",
        "model": "model",
        "scene": "all",
        "verdict": "different",
    }.items() <= row.items()
    objects = pl.read_parquet(tmp_path / "out/objects.parquet").filter(domain="real")
    assert objects["outcome"].is_in(["hit", "miss"]).sum() == result["labels"][0]["objects"]
    frames = pl.read_parquet(tmp_path / "out/frames.parquet")
    assert frames.filter(domain="sim")["value"].mean() == pytest.approx(row["sim"])


def test_the_gate(command):
    assert main([*command, "--require", "equivalent"]) == 1
    assert main([*command, "--require", "equivalent", "--margin", "0.5", "--unpaired"]) == 0
    assert main([*command[:3], *command[7:], "--require", "equivalent"]) == 1


def test_the_report_is_drawn_again_without_the_data(command, tmp_path):
    main(command)
    before = contents(tmp_path / "out")
    for path in [*tmp_path.glob("*.csv"), tmp_path / "out/report.html"]:
        path.unlink()
    assert main(["report", str(tmp_path / "out")]) == 0
    assert contents(tmp_path / "out") == before
    assert simgap.load(tmp_path / "out").gaps[0].verdict == "different"


@pytest.mark.parametrize(
    "wrong", [["--margin", "5"], ["--metric", "x"], ["--classes", "x=car"], ["--model", "no.onnx"], []]
)
def test_bad_input_leaves_the_earlier_result(command, tmp_path, capsys, wrong):
    main(command)
    before = contents(tmp_path / "out")
    if not wrong:
        (tmp_path / "sim.csv").write_text("frame,class,left,top,right,bottom\n1,car,a,b,c,d")
    assert main(command + wrong) == 2
    assert "Error" in capsys.readouterr().err
    assert contents(tmp_path / "out") == before


def test_other_files_are_never_overwritten(command, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/result.json").write_text('[{"image_id": 1}]')
    before = contents(tmp_path)
    assert main(command) == 2
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", ["none", "perfect", "no objects"])
def test_a_full_report_at_the_extremes(tmp_path, kind):
    labels, predictions = WORLD.but(objects=8 * (kind != "no objects")).tables(0)
    predictions = {"none": predictions.clear(), "perfect": labels.with_columns(score=1)}.get(
        kind, predictions
    )
    assert main(arguments(tmp_path, (labels, predictions), (labels, predictions))) == 0
    assert saved(tmp_path / "out")["gaps"][0]["real"] == {"none": 0, "perfect": 1}.get(kind)


def with_image(tmp_path, tables):
    Image.new("RGB", (1000, 540), "grey").save(tmp_path / "grey.png")
    return tables[0].with_columns(image=pl.lit("grey.png")), tables[1]


def test_no_pictures_leaves_none_behind(tmp_path):
    tables = with_image(tmp_path, WORLD.tables(0))
    main(arguments(tmp_path, tables, tables))
    assert "image/jpeg" in (tmp_path / "out/report.html").read_text()
    main([*arguments(tmp_path, tables, tables), "--no-pictures"])
    assert "image/jpeg" not in (tmp_path / "out/report.html").read_text()
    assert not list((tmp_path / "out").rglob("*.jpg"))


def test_names_stay_text(tmp_path, capsys):
    name = "<script>$\\x$[/b]\x1b[2J"
    tables = [
        table.with_columns(pl.col("class").replace("car", name)) for table in WORLD.but(scene=name).tables(0)
    ]
    assert main([*arguments(tmp_path, tables, tables), "--about", name]) == 0
    assert "<script>" not in (tmp_path / "out/report.html").read_text()
    assert "\x1b" not in capsys.readouterr().out


def test_the_reports_study_file_repeats_the_run(command, tmp_path):
    main([*command, "--iou", "0.3", "--margin", "0.4", "--about", 'a "b"\nc'])
    first = simgap.load(tmp_path / "out")
    (tmp_path / "study.toml").write_text(study_file(first.findings))
    again = simgap.compare(tmp_path / "study.toml")
    assert (again.gaps, again.findings.options) == (first.gaps, first.findings.options)
    main(["compare", str(tmp_path / "study.toml"), "--margin", "0.05", "--out", str(tmp_path / "out")])
    assert {"margin": 0.05, "iou": 0.3}.items() <= saved(tmp_path / "out")["options"].items()


def test_a_study_file_states_sequences_scenes_and_pairs(tmp_path):
    def drive(name, seed):
        return [table.with_columns(frame=pl.format(name + "-{}", "frame")) for table in WORLD.tables(seed)]

    write(tmp_path, "road", drive("mon", 0), drive("tue", 1))
    write(tmp_path, "sim", drive("mon", 0), drive("tue", 1))
    (tmp_path / "study.toml").write_text("""
        min-size = 10
        [real]
        path = "road.csv"
        predictions = "road-predictions.csv"
        sequence = '^(\\w+)-'
        scenes = { dry = ["m*"], wet = ["tue"] }
        [[sim]]
        path = "sim.csv"
        predictions = "sim-predictions.csv"
        sequence = '^(\\w+)-'
        pairs = { mon = "mon" }
    """)
    rows = simgap.compare(tmp_path / "study.toml").gaps
    assert [(row.scene, row.gap, row.paired) for row in rows] == [
        (scene, 0, True) for scene in ("all", "dry", "wet")
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("marginn = 0.1", "Did you mean margin"),
        ('margin = "wide"', "margin is wrong. Give a number"),
        ('[[check]]\n[[check]]\nside = "flattering"', "side of check 2 is wrong. Give both or optimistic"),
        ('sim-predictions = "a.csv"', r"Write it as predictions under \[real\] or"),
        ('split = "val"', "Did you mean variation"),
        ("margin = -7", "margin is -7"),
        ("\n\nmargin = ", "line 5"),
        ('model = "evil.py:run"', "runs code"),
    ],
)
def test_bad_study_files(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(f'real = "a"\nsim = "b"\n{text}\n')
    with pytest.raises(simgap.InputError, match=message):
        simgap.compare(tmp_path / "study.toml")


def test_inspect(tmp_path, capsys):
    labels, predictions = with_image(tmp_path, WORLD.but(frames=20).tables(0))
    odd = labels[:1].with_columns(pl.col("left", "right") + 5000)
    paths = write(tmp_path, "road", (pl.concat([labels, labels[:1], odd]), predictions))
    assert (
        main(["inspect", str(paths[0]), "--predictions", str(paths[1]), "--out", str(tmp_path / "drawn")])
        == 0
    )
    printed = capsys.readouterr().out
    assert "1 labels lie outside their image" in printed
    assert "1 labels repeat another" in printed
    assert len(list((tmp_path / "drawn").glob("*.jpg"))) == 4


def test_help_and_prediction_files_import_nothing_heavy(command):
    for words, heavy in ((["--help"], {"numpy", "polars"}), (command, {"torch", "mitsuba", "transformers"})):
        code = f"import sys; from simgap.cli import main; main({words}); "
        code += f"sys.exit(bool({heavy} & set(sys.modules)))"
        assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_report_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    main(arguments(tmp_path, with_image(tmp_path, WORLD.tables(0)), WORLD.but(lost=0.3).tables(1)))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.set_viewport_size({"width": 400, "height": 800})
        page.goto((tmp_path / "out/report.html").as_uri())
        assert page.inner_text("h1").startswith("Do not trust")
        assert page.evaluate(
            "document.images.length > 4 && [...document.images].every(image => image.naturalWidth)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_second_value_is_not_just_a_missing_file(capsys):
    assert main(["compare", "real", "sim", "--classes", "car", "van"]) == 2
    assert "van was taken for a simulator" in capsys.readouterr().err


def test_a_margin_that_no_check_takes_is_refused(tmp_path):
    (tmp_path / "study.toml").write_text('real = "a"\nsim = "b"\n[[check]]\nmargin = 0.1\n')
    with pytest.raises(simgap.InputError, match="--margin would change nothing"):
        simgap.compare(tmp_path / "study.toml", margin=0.01)
