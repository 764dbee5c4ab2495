import io
import sys
import time
from types import SimpleNamespace

import pytest

from simgap import bars
from simgap.bars import Step, command, describe, progress, step


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def screen(self):
        """The lines as a terminal leaves them."""
        lines = []
        for written in self.getvalue().split("\n"):
            line = ""
            for part in written.split("\r"):
                line = part + line[len(part) :]
            lines.append(line.rstrip())
        return lines


@pytest.fixture(autouse=True)
def shown(monkeypatch):
    monkeypatch.delenv("SIMGAP_PROGRESS", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(bars, "REDRAW", 0.002)


def wait_for(text, stream):
    deadline = time.monotonic() + 20
    while text not in stream.getvalue():
        assert time.monotonic() < deadline, stream.getvalue()
        time.sleep(0.002)


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_quick_work_is_silent(stream, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stderr := stream())
    monkeypatch.setattr(bars, "monotonic", lambda: 0.0)
    for _ in progress("abc", "Reading"):
        time.sleep(0.01)
    assert stderr.getvalue() == ""


def test_one_long_call_shows_in_a_terminal_and_leaves_only_what_was_printed(monkeypatch):
    monkeypatch.setattr(bars, "QUIET", 0.01)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(sys, "stdout", terminal)
    with command(), step("Reading \x1b[2Jnight.csv"):
        wait_for("Reading ?[2Jnight.csv", terminal)
        print("ok")
        with step("Scoring", total=4):
            wait_for("0/4", terminal)
    assert terminal.screen() == ["ok", ""]


def test_a_log_gets_few_plain_lines_and_stdout_none(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    monkeypatch.setattr(bars, "monotonic", lambda: now)
    now = 0
    for now in progress(range(20), "Scoring"):
        if now in (2, 17):
            wait_for(f"{now}/20", log)
        time.sleep(0.004)
    first, second = log.getvalue().splitlines()
    assert first.startswith("Scoring: 2/20, ") and second.startswith("Scoring: 17/20, ")
    assert capsys.readouterr().out == ""


def test_a_stream_that_can_only_write_is_a_log(monkeypatch):
    written = []
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=written.append, flush=list))
    with command(), step("Reading", at_once=True):
        print("note", file=sys.stderr)
    assert "".join(written) == "Reading\nnote\n"


def test_it_can_be_turned_off(monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    for setting in "01":
        monkeypatch.setenv("SIMGAP_PROGRESS", setting)
        with step(f"Setting {setting}", at_once=True):
            pass
    assert log.getvalue() == "Setting 1\n"


def test_the_time_left_comes_from_the_measured_pace_alone():
    work, inner = Step("Running", 100, False), Step("Decoding", None, False)
    work.started = 0
    assert describe([work], 30) == "Running: 0/100, 30 s so far"
    # The first batch took 30 s to load a model, which says nothing about the rest.
    work.advance(10)
    work.sample(30)
    assert describe([work], 31) == "Running: 10/100, 31 s so far"
    work.advance(10)
    work.sample(40)
    assert work.seconds_left(40) == 80
    assert describe([work, inner], 45.2, bar="#-") == (
        "Running: ###------------- 20/100, 1 min 15 s left (Decoding)"
    )
    assert describe([work], 4000) == "Running: 20/100, 1 h 6 min so far"


def test_an_error_ends_the_steps_of_generators_that_it_left_open(monkeypatch):
    monkeypatch.setattr(bars, "QUIET", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with pytest.raises(KeyError), step("Comparing"):
        kept = progress("abc", "Reading")
        next(kept)
        wait_for("Reading", terminal)
        raise KeyError
    time.sleep(0.02)
    assert terminal.screen() == [""]
