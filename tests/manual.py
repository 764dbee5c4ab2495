"""The examples in the manual, so that tests can run them as they are written."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def section(page, heading=None):
    """Without a heading, the whole page."""
    text = (ROOT / "docs" / page).read_text()
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text


def examples(page, language, heading=None):
    return re.findall(rf"(?s)```{language}\n(.*?)```", section(page, heading))


def commands(page, heading=None):
    """The arguments of each command."""
    lines = "".join(examples(page, "sh", heading)).replace("\\\n", "").splitlines()
    return [shlex.split(line)[1:] for line in lines]
