"""JSON, TOML, YAML and XML files to typed values, within the limits and with the line of what is wrong."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLParser

import msgspec

from simgap.errors import InputError
from simgap.io.limits import MAX_DEPTH, MAX_SETTINGS_BYTES
from simgap.io.text import decoded, head, read_bytes, read_text, read_utf8, reading

_KEY = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
# tomllib takes time in the square of a dotted key's length.
_DEEP_KEY = re.compile(rf"(?m)(?:^|[\[{{,])[ \t]*+(?:{_KEY}[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}")
_XML_CHUNK = 2**24


def read_json(path: Path, kind: Any, remedy: str) -> Any:
    """Numbers may be written as text. Fields that `kind` lacks are passed over without being built."""
    return decode_json(read_utf8(path), kind, remedy, path)


def decode_json(content: bytes | memoryview, kind: Any, remedy: str, path: Path, key: str = "") -> Any:
    """`key` says where in the file the content stands, if it is only a part."""
    try:
        with reading(path):
            return msgspec.json.decode(content, type=kind, strict=False)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).partition(" - at `$")
        place = (f".{key}" if key else "") + place.removesuffix("`")
        problem = f"an entry is not as expected ({fault}{f' - at `${place}`' if place else ''})"
        raise InputError(problem, remedy, path) from error
    except msgspec.DecodeError as error:
        at = re.search(r"byte (\d+)", str(error))
        line = bytes(content).count(b"\n", 0, int(at[1]) if at else None) + 1
        raise InputError(f"the JSON is broken ({error})", "Export it again, as UTF-8.", path, line) from error


def convert(content: object, kind: Any, remedy: str, path: Path, *, strict: bool = True) -> Any:
    try:
        with reading(path):
            return msgspec.convert(content, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise InputError(f"an entry is wrong ({error})", remedy, path) from error


def read_toml(path: Path, kind: Any, remedy: str) -> Any:
    text = re.sub(r"\r\n?", "\n", read_text(path, MAX_SETTINGS_BYTES))
    try:
        with reading(path):
            if _DEEP_KEY.search(text):
                raise RecursionError
            content = tomllib.loads(text)
    except InputError:
        raise
    except ValueError as error:  # Not only tomllib's own: a number may have too many digits for Python.
        line = re.search(r"line (\d+)", str(error))
        raise InputError(f"the TOML is broken ({error})", remedy, path, line and int(line[1])) from error
    return convert(content, kind, remedy, path)


def read_yaml(path: Path, kind: Any, remedy: str) -> Any:
    """Every value is text, so a class called `no` keeps its name. Tags and merges are not acted on."""
    import yaml

    text = read_text(path, MAX_SETTINGS_BYTES)
    try:
        with reading(path):
            content = yaml.load(text, yaml.BaseLoader)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"the YAML is broken ({getattr(error, 'problem', None) or error})"
        raise InputError(problem, remedy, path, mark and mark.line + 1) from error
    # An alias is only a reference, and `kind` decides how much of it is ever walked.
    return convert(content or {}, kind, remedy, path)


def _xml_text(path: Path) -> str:
    content = read_bytes(path)
    declared = re.match(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""", content[:200])
    # A declaration that can be read as ASCII is not in UTF-16, whatever .NET's writers put there.
    if not declared or declared[1].lower().startswith(b"utf"):
        return decoded(content, path)
    try:
        with reading(path):
            return content.decode(codecs.lookup(declared[1].decode()).name)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"its encoding is unknown ({error})", "Save the file as UTF-8.", path, 1) from error


def read_xml(path: Path) -> Element:
    whole = _xml_text(path)
    text = whole.lstrip()
    # Nothing can expand without one of these, so the quick parser is safe.
    if "<!ENTITY" in text or "<!ATTLIST" in text:
        raise InputError("the XML declares entities or attributes", "Remove its DOCTYPE.", path)
    if "\0" in text:  # The parser would take it for UTF-16, in which the words above are spelled otherwise.
        raise InputError("the XML is broken (it holds zero bytes)", "Save the file as UTF-8.", path)
    parser = XMLParser()
    try:
        for start in range(0, len(text), _XML_CHUNK):
            parser.feed(text[start : start + _XML_CHUNK])
        root = parser.close()
    except (ParseError, UnicodeError) as error:
        line = getattr(error, "position", [1])[0] + whole.count("\n", 0, len(whole) - len(text))
        raise InputError(f"the XML is broken ({error})", "Export it again.", path, line) from error
    level = [root]
    for _ in range(MAX_DEPTH):
        if not (level := [child for parent in level if len(parent) for child in parent]):
            return root
    raise InputError("the file is nested too deeply", "Export it again.", path)


def xml_root(path: Path) -> str:
    tag = re.search(r"<([A-Za-z][\w.:-]*)", re.sub(r"(?s)<!--.*?(-->|$)", "", head(path)))
    return tag[1].lower() if tag else ""
