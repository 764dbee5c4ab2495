"""The one way to write, on its own. `test_nothing_lost.py` tries each command."""

import errno
import os
import tempfile
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simgap.errors import InputError
from simgap.runtime.output import Output, complete_stopped_write
from simgap.runtime.records import UNVERIFIED

OLD = {"a": b"old a", "deep/b": b"old b", "stale": b"old"}
NEW = {"a": b"new a", "deep/b": b"new b", "deep/c": b"new c"}


def visible(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(".")}


def replace_all(folder, files):
    output = Output(folder, "test")
    output.write(files)
    output.remove_others(files)


def killed_at(step, work):
    """Whether a child process died, with no chance to tidy up, before its nth change to the disk."""
    if not (child := os.fork()):
        steps = count()

        def dying(function):
            return lambda *given, **more: os._exit(9) if next(steps) == step else function(*given, **more)

        for name in ("mkdir", "open", "rename", "replace", "unlink"):
            setattr(Path, name, dying(getattr(Path, name)))
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_step_leaves_the_old_files_or_the_new(tmp_path):
    seen = set()
    for step in count():
        replace_all(folder := tmp_path / str(step), OLD)
        killed = killed_at(step, lambda: replace_all(folder, NEW))
        complete_stopped_write(folder)
        assert visible(folder) in (OLD, OLD | NEW, NEW)
        seen.add(visible(folder)["a"])
        replace_all(folder, NEW)
        assert visible(folder) == NEW and len(list(folder.rglob("c"))) == 1
        if not killed:
            break
    assert step > 10 and seen == {b"old a", b"new a"}


def test_a_full_disk_changes_nothing(tmp_path):
    replace_all(tmp_path, OLD)
    names = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=r"No space.*Free some"), Output(tmp_path, "test").staging() as stage:
        stage("a").write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left")
    assert visible(tmp_path) == OLD and sorted(tmp_path.rglob("*")) == names


NAMES = st.sampled_from(["a", "b", "deep/c"])


@given(st.lists(st.tuples(st.sampled_from(["ours", "theirs", "remove"]), st.sets(NAMES)), max_size=12))
def test_no_order_of_runs_and_edits_loses_a_users_file(steps):
    with tempfile.TemporaryDirectory() as name:
        folder, ours, theirs = Path(name), {}, {}
        (folder / "deep").mkdir()
        for number, (who, names) in enumerate(steps):
            files = {name: f"{who} {number}".encode() for name in names}
            if who == "theirs":
                for name, content in files.items():
                    (folder / name).write_bytes(content)
                theirs |= files
            elif who == "remove":
                for name in names:
                    (folder / name).unlink(missing_ok=True)
                    ours.pop(name, None), theirs.pop(name, None)
            elif names & theirs.keys():
                with pytest.raises(InputError):
                    replace_all(folder, files)
            else:
                replace_all(folder, ours := files)
            assert visible(folder) == ours | theirs


def test_commands_that_share_a_folder_keep_to_their_own_files(tmp_path):
    Output(tmp_path, "other").write({"theirs": b"1"})
    replace_all(tmp_path, NEW)
    with pytest.raises(InputError, match="not this command's"):
        replace_all(tmp_path, {"theirs": b"2"})
    assert visible(tmp_path) == NEW | {"theirs": b"1"}


def test_links_are_neither_replaced_nor_followed(tmp_path):
    replace_all(folder := tmp_path / "out", OLD)
    for name in ("a", "deep"):
        (folder / name).symlink_to((folder / name).rename(tmp_path / name))
    for name in ("a", "deep/b", "deep/c"):
        with pytest.raises(InputError):
            replace_all(folder, {name: b"new"})
    replace_all(folder, {"other": b"new"})
    assert (folder / "a").read_bytes() == b"old a" and visible(tmp_path / "deep") == {"b": b"old b"}


def test_a_record_reaches_nothing_outside_its_folder(tmp_path):
    (mine := tmp_path / "mine").write_text("mine")
    (folder := tmp_path / "out").mkdir()
    (folder / ".simgap-test").write_text(f'["../mine","{UNVERIFIED}"]\n["{mine}","{UNVERIFIED}"]')
    replace_all(folder, NEW)
    assert mine.read_text() == "mine"


def test_a_file_that_cannot_be_verified_is_kept_once_and_then_edits_show(tmp_path):
    def opened():
        return Output(tmp_path, "test", lambda _: {name: {UNVERIFIED} for name in ("a.txt", "absent")})

    (tmp_path / "a.txt").write_text("perhaps edited")
    for content in (b"first", b"second"):
        opened().write({"a.txt": content})
    assert [path.read_text() for path in tmp_path.glob("simgap-backup/a-*.txt")] == ["perhaps edited"]
    for name in ("a.txt", "absent"):
        (tmp_path / name).write_text("mine")
        with pytest.raises(InputError):
            opened().write({name: b"third"})


def test_batches_are_written_when_full_and_after_an_interrupt(tmp_path):
    with pytest.raises(KeyboardInterrupt), Output(tmp_path, "test").batches(2) as write:
        for name, content in NEW.items():
            write(name, content)
        assert set(visible(tmp_path)) == {"a", "deep/b"}
        raise KeyboardInterrupt
    assert visible(tmp_path) == NEW
