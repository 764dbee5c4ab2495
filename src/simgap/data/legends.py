"""What names the classes of masks, by index or by colour: a file, or the name of a known legend."""

import csv
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from simgap.data import known_legends
from simgap.errors import InputError, some
from simgap.io.documents import read_json
from simgap.io.limits import MAX_SETTINGS_BYTES
from simgap.io.text import read_text

EXAMPLE = "Write a class a line, as `road 7`, `road 128 64 128` or `road #804080`."
# Colours are stored above every index, as 0x1RRGGBB.
COLOUR = 1 << 24
_VALUE = r"(?P<value>#[0-9a-f]{6}|[0-9]{1,9}(?:\.0)?(?:(?:[\s,;|]+[0-9]{1,9}(?:\.0)?){2})?)"
_NAME = r"(?P<name>(?=[^,;|]*?[^\W\d])[^,;|]+?)"
_ROWS = (
    re.compile(rf"[\s,;|]*{_NAME}[\s,;|:=]++{_VALUE}[\s,;|:]*"),
    re.compile(rf"{_VALUE}[\s,;|:=]++{_NAME}[\s,;|]*"),
)
_NAMES = ("name", "class_name", "class name", "class", "category", "label")
_VALUES = (
    ("r", "g", "b"), ("red", "green", "blue"),
    *((name,) for name in ("colour", "color", "hex", "rgb", "index", "id", "class_id", "value")),
)  # fmt: skip
_MAX_CHARACTERS = 300


@dataclass(frozen=True)
class Legend:
    # By index, by colour, or by both. Without any, a class is its number.
    names: Mapping[int, str] = field(default_factory=dict)
    # The classes of other legends that this one labels as one of its own.
    gathers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


class MaskClasses(msgspec.Struct):
    """In JSON, the classes in the order of their indexes."""

    mask_classes: list[str]


def _known(name: str) -> Legend:
    rows, gathers = known_legends.LEGENDS[name]
    # Where two classes share a colour, it is the first one's.
    colours = {COLOUR + colour: class_ for _, class_, *own in reversed(rows) for colour in own}
    return Legend({index: class_ for index, class_, *_ in rows} | colours, gathers)


def open_legend(given: str | Path | None) -> Legend:
    """From a known legend's name, or from a file, which may hold just such a name."""
    if given is None:
        return Legend()
    if (name := str(given).strip().lower()) in known_legends.LEGENDS:
        return _known(name)
    if not (path := Path(given)).is_file():
        remedy = f"Give a legend's file, or one of {', '.join(known_legends.LEGENDS)}."
        raise InputError(f"there is no legend {given}", remedy)
    if path.suffix == ".json":
        return Legend(dict(enumerate(read_json(path, MaskClasses, "Make it again.").mask_classes)))
    name = read_text(path, MAX_SETTINGS_BYTES).strip().lower()
    return _known(name) if name in known_legends.LEGENDS else Legend(read_legend(path))


def _cells(text: str, separator: str) -> list[str]:
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _header(text: str) -> tuple[str, list[str], list[str]] | None:
    """Its separator, its names, and those of the columns that give a class and its value."""
    for separator in ",;\t| ":
        cells = _cells(text, separator)
        name = next((name for name in _NAMES if name in cells), None)
        value = next((names for names in _VALUES if set(names) <= set(cells)), None)
        if name and value:
            return separator, cells, [name, *value]
    return None


def _joined(name: str, *value: str) -> str:
    """A quoted name may list synonyms, as in ADE20K's `person, individual`."""
    return ";".join((re.sub(r"\s*[,;|]\s*", " ", name), *value))


def _rows(path: Path) -> list[tuple[int, str]]:
    """Each line with its class before its value, whatever order a header gives them."""
    whole = unicodedata.normalize("NFC", read_text(path, MAX_SETTINGS_BYTES)).lower()
    lines = list(enumerate(whole.replace("\0", "?").splitlines(), 1))
    for line, text in lines:
        if len(text) > _MAX_CHARACTERS:
            raise InputError(f"the line is longer than {_MAX_CHARACTERS} characters", EXAMPLE, path, line)
    lines = [(line, text.strip(" ")) for line, text in lines if text.strip(' \t,;|"')]
    lines = [(line, text) for line, text in lines if not re.match(r"\s*#(?![0-9a-f]{6}\b)", text)]
    for at, (_, text) in enumerate(lines[:20]):
        if header := _header(text):
            separator, names, wanted = header
            if names[: len(wanted)] == wanted and separator == " ":  # A name may then hold spaces.
                return lines[at + 1 :]
            rows = ((line, _cells(text, separator)) for line, text in lines[at + 1 :])
            return [
                (line, _joined(*(cells[names.index(name)] for name in wanted)))
                if len(cells) >= len(names) and not any(cells[len(names) :])
                else (line, ";".join(cells) if names == wanted else "")
                for line, cells in rows
            ]
    start = next((at for at, (_, text) in enumerate(lines) if re.search(r"\d", text)), 0)
    return lines[start:]


def read_legend(path: Path) -> dict[int, str]:
    """Class names by index or colour. A header, comments and empty rows are passed over."""
    legend: dict[int, str] = {}
    for line, text in _rows(path):
        text = text.replace('"', "").strip()
        # In `7 road 0 0 142`, nothing says which of the numbers the masks hold.
        both = re.match(r"\d+\s.*\s\d+$", text)
        row = None if both else next(filter(None, (form.fullmatch(text) for form in _ROWS)), None)
        value = row["value"].replace(".0", "") if row else ""
        numbers = (
            list(bytes.fromhex(value[1:])) if value[:1] == "#" else [*map(int, re.findall(r"\d+", value))]
        )
        if row is None or max(numbers) > (255 if len(numbers) == 3 else 65535):
            raise InputError("this is not a class with its index or colour", EXAMPLE, path, line)
        code = numbers[0] if len(numbers) == 1 else COLOUR + int.from_bytes(bytes(numbers))
        if legend and (code >= COLOUR) != (next(iter(legend)) >= COLOUR):
            raise InputError("indexes and colours are mixed", "Use one kind throughout.", path, line)
        if legend.setdefault(code, name := row["name"].strip(" \t,;:=")) != name:
            raise InputError(f"{some([legend[code], name])} share a value", "Give each its own.", path, line)
    if not legend:
        raise InputError("this names no class", EXAMPLE, path)
    return legend
