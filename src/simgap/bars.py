"""Showing what a long wait is for, how far it is and the time left.

Any layer names its work with `step` or `progress`. A thread shows the open steps on stderr once they have
lasted a while: as one line that is redrawn in a terminal or notebook, and as a few plain lines in a log.
"""

import os
import shutil
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from time import monotonic
from typing import Any, TextIO, TypeVar

Item = TypeVar("Item")

# In seconds.
QUIET = 1.5
REDRAW = 0.2
LOG_QUIET = 2.0
LOG_INTERVAL = 15.0
MIN_TIMED = 1.0  # No time left is given until the pace has been measured for this long.

MAX_SAMPLES = 150
BAR_WIDTH = 16


class Step:
    """One piece of work. Call `advance`, or set `done` and `total`, from any thread."""

    def __init__(self, description: str, total: float | None, in_bytes: bool) -> None:
        self.description, self.in_bytes = description, in_bytes
        self.total = None if total == 1 else total  # A bar of one item would hide that of a step inside it.
        self.done: float = 0
        self.started = monotonic()
        self._samples: deque[tuple[float, float]] = deque(maxlen=MAX_SAMPLES)

    def advance(self, amount: float = 1) -> None:
        self.done += amount

    def sample(self, now: float) -> None:
        """Note the count if it has moved. The start is left out, since the first item pays for loading."""
        if self.done != (self._samples[-1][1] if self._samples else 0):
            self._samples.append((now, self.done))

    def seconds_left(self, now: float) -> float | None:
        """At the recent pace. None until that is known, and when the work has outrun it."""
        if not self.total or not self._samples:
            return None
        (first, before), (last, done) = self._samples[0], self._samples[-1]
        if last - first < MIN_TIMED or done <= before:
            return None
        left = (self.total - done) * (last - first) / (done - before) - (now - last)
        return left if left > 0 else None

    def count(self) -> str:
        scale, unit = (1e6, " MB") if self.in_bytes else (1, "")
        if self.total:
            return f"{self.done / scale:,.0f}/{self.total / scale:,.0f}{unit}"
        return f"{self.done / scale:,.0f}{unit}" if self.done else ""


@contextmanager
def step(
    description: str, *, total: float | None = None, in_bytes: bool = False, at_once: bool = False
) -> Iterator[Step]:
    """Name the work inside, as a `with` block or a decorator. Steps nest.

    Give a `total` only for units that take about equally long, since the time left follows from their pace.
    `at_once` is for a call that will be long and holds the GIL, so that nothing can be drawn during it.
    """
    work = Step(description, total, in_bytes)
    _display.open(work, at_once)
    try:
        yield work
    except (Exception, KeyboardInterrupt):
        # A traceback can keep a generator alive, and with it a step that will never end.
        _display.close_after(work)
        raise
    finally:
        _display.close(work)


def progress(items: Iterable[Item], description: str | None, *, total: int | None = None) -> Iterator[Item]:
    """Yield the items as a step that counts them, or with no description as they are."""
    if description is None:
        yield from items
        return
    with step(description, total=len(items) if total is None and isinstance(items, Sized) else total) as work:
        for item in items:
            yield item
            work.done += 1


@contextmanager
def command() -> Iterator[None]:
    """The outermost step of a program that prints. The line of progress makes way for what is printed."""
    out, err = _Printing(sys.stdout), _Printing(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err), step("Working"):
        yield


def make_way() -> None:
    """Clear the line of progress before printing. It comes back after the next silence."""
    with _display.lock:
        _display.erase()
        _display.quiet_since = monotonic()


def describe(steps: list[Step], now: float, *, bar: str = "") -> str:
    """The outermost step that has a total, then the innermost. `bar` holds its full and its empty cell."""
    inner = steps[-1]
    main = next((one for one in steps if one.total), inner)
    left, spent = main.seconds_left(now), now - main.started
    figures = [count] if (count := main.count()) else []
    if left is not None:
        figures.append(f"{_duration(left + 0.5)} left")
    elif spent >= 1:
        figures.append(f"{_duration(spent)} so far")
    parts = [f"{main.description}:" if figures else main.description]
    if bar and main.total:
        parts.append((bar[0] * int(BAR_WIDTH * min(main.done / main.total, 1))).ljust(BAR_WIDTH, bar[1]))
    if figures:
        parts.append(", ".join(figures))
    if inner is not main:
        parts.append(f"({inner.description} {inner.count()}".rstrip() + ")")
    # Descriptions hold users' file names, which must not reach a terminal as control codes.
    return "".join(letter if letter.isprintable() else "?" for letter in " ".join(parts))


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def _is_terminal(stream: TextIO) -> bool:
    # A stream that feeds a logger often has only `write` and `flush`, and a closed one raises.
    with suppress(AttributeError, ValueError):
        return stream.isatty()
    return False


class _Display:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.steps: list[Step] = []
        self.quiet_since = 0.0
        self.next_log = 0.0
        self.drawn = 0  # The length of the line that is on the screen.
        self.stream: TextIO = sys.stderr
        self.ended = threading.Event()

    def open(self, work: Step, at_once: bool) -> None:
        if os.environ.get("SIMGAP_PROGRESS") == "0" or sys.stderr is None:
            return
        with self.lock:
            if not self.steps:
                self.stream = sys.stderr.stream if isinstance(sys.stderr, _Printing) else sys.stderr
                self.quiet_since, self.next_log = work.started, work.started + LOG_QUIET
                # A new thread each time, since a notebook shows its output in the cell that started it.
                self.ended = threading.Event()
                threading.Thread(target=self._watch, args=(self.ended,), daemon=True).start()
            self.steps.append(work)
            if at_once:
                self._draw(at_once=True)

    def close(self, work: Step) -> None:
        with self.lock:
            if work in self.steps:
                self.steps.remove(work)
            if not self.steps:
                self.ended.set()
                self.erase()

    def close_after(self, work: Step) -> None:
        with self.lock:
            if work in self.steps:
                del self.steps[self.steps.index(work) + 1 :]

    def erase(self) -> None:
        if self.drawn:
            self._write("\r" + " " * self.drawn + "\r")
            self.drawn = 0

    def _watch(self, ended: threading.Event) -> None:
        while not ended.wait(REDRAW):
            with self.lock:
                self._draw()

    def _draw(self, at_once: bool = False) -> None:
        # The garbage collector can end a generator's step at any moment, also in this thread.
        if not (steps := self.steps.copy()):
            return
        now = monotonic()
        for one in steps:
            one.sample(now)
        notebook = type(self.stream).__module__.startswith("ipykernel")
        if not (notebook or (_is_terminal(self.stream) and os.environ.get("TERM") != "dumb")):
            if at_once or now >= self.next_log:
                self._write(describe(steps, now) + "\n")
                self.next_log = now + LOG_INTERVAL
        elif at_once or self.drawn or now - self.quiet_since >= QUIET:
            line = describe(steps, now, bar="█░" if "utf" in str(self.stream.encoding).lower() else "#-")
            if not notebook:  # A line that wraps cannot be drawn over.
                line = line[: shutil.get_terminal_size().columns - 1]
            self._write("\r" + line.ljust(self.drawn))
            self.drawn = len(line)

    def _write(self, text: str) -> None:
        with suppress(OSError, ValueError):  # A closed stderr must not stop the work.
            self.stream.write(text)
            self.stream.flush()


class _Printing:
    """A stream that clears the line of progress before it writes to the same screen."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        with _display.lock:
            if _is_terminal(self.stream):
                make_way()
            return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


_display = _Display()
