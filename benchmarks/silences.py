"""Where a command leaves its user waiting: python benchmarks/silences.py simgap compare REAL SIM ...

It runs the command in a pseudo-terminal. It lists each silence over two seconds, and each step that showed
for that long with no time left. Exits with 1 after a silence.
"""

import os
import pty
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise

LONG = 2
ESCAPE = re.compile(r"\x1b\[[\d;?]*\w")
UNTIMED = re.compile(r"(.+?): .*so far(?: \((.+)\))?")


def watch(command):
    """When the terminal got text, and the last line that it then showed."""
    ours, theirs = pty.openpty()
    settings = os.environ | {"TERM": "xterm", "COLUMNS": "160", "SIMGAP_PROGRESS": "1"}
    shown = [(time.monotonic(), "(the start)")]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=settings) as process:
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while text := os.read(ours, 1 << 16).decode(errors="replace"):
                if lines := ESCAPE.sub("", text).strip().splitlines():
                    shown.append((time.monotonic(), lines[-1].strip()))
    return [*shown, (time.monotonic(), f"exit status {process.returncode}")]


if __name__ == "__main__":
    shown, untimed, silent = watch(sys.argv[1:]), Counter(), False
    for (start, line), (end, _) in pairwise(shown):
        if end - start > LONG:
            silent = True
            print(f"{end - start:5.1f} s of silence at {start - shown[0][0]:.0f} s, after: {line}")
        if found := UNTIMED.fullmatch(line):
            untimed[found[2] or found[1]] += end - start
    for name, seconds in untimed.items():
        if seconds > LONG:
            print(f"{seconds:5.1f} s with no time left: {name}")
    print(f"{shown[-1][0] - shown[0][0]:5.1f} s in all, {shown[-1][1]}, after: {shown[-2][1]}")
    sys.exit(silent)
