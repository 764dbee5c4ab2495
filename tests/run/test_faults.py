import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import polars as pl
import pytest
from isolation import kill, wait_for
from kills import compared, rendered, start
from PIL import Image
from toy import MODEL, find, write_sides

import simgap
from simgap.cli import main
from simgap.errors import InputError
from simgap.runtime import cache_folder, cluster
from simgap.simulate import laps, simulate
from simgap.simulate.laps import steering_demo

TRACKS = cache(laps.Track)


@pytest.fixture(autouse=True)
def tracks_built_once(monkeypatch):
    monkeypatch.setattr(laps, "Track", TRACKS)


@pytest.fixture
def sides(tmp_path):
    return write_sides(tmp_path, 100)


def test_a_comparison_killed_twice_ends_as_a_clean_one(sides, tmp_path, monkeypatch):
    arguments, home = ["compare", *map(str, sides), "--model", MODEL, "--no-explain"], tmp_path / "killed"
    assert main([*arguments, "--out", str(tmp_path / "clean")]) == 0
    for moment in ("cache/simgap-managed-cache/frames/*/*/*", "out/.simgap-*.part"):
        process = start(arguments, home)
        wait_for(lambda: any(home.glob(moment)) or process.poll() is not None, every=0.001)  # noqa: B023
        kill(process)
        assert process.returncode == -signal.SIGKILL
    monkeypatch.setenv("SIMGAP_CACHE", str(home / "cache"))
    assert main([*arguments, "--out", str(home / "out")]) == 0
    assert compared(home / "out") == compared(tmp_path / "clean")


def test_killed_rendering_ends_as_a_clean_one(tmp_path):
    process = start(["simulate", "track", "--frames", "12"], tmp_path)
    wait_for(lambda: any(tmp_path.glob("out/classes/*/*")) or process.poll() is not None, every=0.001)
    kill(process)
    assert simulate("track", tmp_path / "out", frames=12).rendered > 0
    assert rendered(tmp_path / "out") == rendered(simulate("track", tmp_path / "clean", frames=12).folder)


def test_runs_that_share_a_cache_agree(sides):
    def run(_):
        return steering_demo(frames=2), simgap.compare(*sides, model=find, explain=False).gaps

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(run, range(3)))
    assert together == [run(None)] * 3


def test_changed_images_and_labels_give_what_an_empty_cache_gives(sides):
    def gap():
        return simgap.compare(*sides, model=find, explain=False, pictures=False).gaps[0].gap

    def change_images():
        for path in sorted(sides[1].glob("images/*"))[:10]:
            Image.new("RGB", (96, 64)).save(path)

    def change_labels():
        labels = pl.read_csv(path := sides[0] / "labels.csv", schema_overrides={"frame": pl.String})
        labels.with_columns(pl.col("left", "right") + 8).write_csv(path)

    gaps = [gap()]
    for change in (change_images, change_labels):
        change()
        gaps.append(gap())
        shutil.rmtree(cache_folder())
        assert gap() == gaps[-1]
    assert len(set(gaps)) == 3


def test_the_demos_folders_never_pass_a_change_off_as_their_own(tmp_path):
    first = steering_demo(frames=2)
    clean, image = rendered(first.sim), first.sim / "images/faithful/000001.png"
    assert steering_demo(frames=3).sim != first.sim
    Image.new("RGB", (4, 4)).save(image)
    with pytest.raises(InputError, match=r"000001\.png: this file has been edited"):
        steering_demo(frames=2)
    for emptied in (image, first.sim / "records/faithful/000000.json"):
        emptied.write_bytes(b"")
    assert rendered(steering_demo(frames=2).sim) == clean
    for spoilt in ("labels.csv", "simulation.json"):
        (first.sim / spoilt).write_text("spoilt")
        with pytest.raises(InputError, match="simgap cache --clear"):
            steering_demo(frames=2)
    assert main(["cache", "--clear", "demo"]) == 0
    assert rendered(steering_demo(frames=2).sim) == clean


def test_clearing_deletes_only_what_simgap_wrote(sides, tmp_path, capsys):
    home = cache_folder().parent

    def files():
        return {path for path in home.rglob("*") if path.is_file()}

    simgap.compare(*sides, model=find, explain=False, pictures=False)
    folders = steering_demo(frames=1)
    ours, entry = files(), next(cache_folder().glob("frames/*/*/*")).relative_to(cache_folder())
    names = ["notes.txt", "frames/000001.png", "demo/a/sim/labels.csv", "simgap/frames/a", entry]
    theirs = {home / name for name in names}
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    (link := cache_folder() / "unpacked" / ("0" * 32)).parent.mkdir()
    link.symlink_to(sides[0])
    assert main(["cache"]) == 0
    assert [line.split()[-3] for line in capsys.readouterr().out.splitlines() if " frames " in line] == [
        "200"
    ]
    assert main(["cache", "--clear", "frames", ".."]) == 2
    assert files() == ours | theirs
    (cache_folder() / "frames").rename(cache_folder() / "frames.killed.cleared")
    assert main(["cache", "--clear"]) == 0
    assert files() == theirs
    assert not folders.real.exists()
    (cache_folder() / "frames").symlink_to(sides[0])
    assert main(["cache", "--clear"]) == 2
    assert (sides[0] / "labels.csv").exists()


def test_a_missing_extra_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r"\[ray\]"), cluster("local"):
        pass
    monkeypatch.setattr(sys.modules["simgap.cli.demo"], "find_spec", lambda name: None)
    assert main(["demo", "--out", str(tmp_path)]) == 2
    assert "[torch]" in capsys.readouterr().err
