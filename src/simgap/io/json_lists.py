"""Long JSON lists of objects, a batch at a time, so that they are never whole in memory as Python objects."""

import mmap
import re
from collections.abc import Callable, Iterator, Sequence
from json import detect_encoding
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
import polars as pl

from simgap.bars import step
from simgap.io.documents import decode_json
from simgap.io.names import NAME, as_names
from simgap.io.text import check_size, first_bytes, read_utf8, reading

Record = TypeVar("Record")
# Decoded, a batch still fits in the processor's cache.
BATCH_BYTES = 2**19
# Below this size, a file is as quickly read as mapped into memory.
_MIN_MAPPED = 2**20
_BRACE, _COMMA = re.compile(rb"[{}]"), re.compile(rb"\s*,\s*(?=\{)")
# MessagePack writes every float as this mark and eight bytes.
_FLOAT = re.compile(rb"\xcb(.{8})", re.DOTALL)
_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
NULL = msgspec.Raw(b"null")


class JsonText(NamedTuple):
    """A file's text, or that of the value under `key`."""

    text: memoryview
    path: Path
    remedy: str
    key: str = ""

    @classmethod
    def of(cls, path: Path, remedy: str) -> "JsonText":
        if check_size(path) < _MIN_MAPPED or detect_encoding(first_bytes(path, 4)) != "utf-8":
            return cls(memoryview(read_utf8(path)), path, remedy)
        with reading(path), path.open("rb") as file:
            return cls(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)), path, remedy)

    @property
    def is_list(self) -> bool:
        return bool(re.match(rb"\s*\[", self.text))

    def under(self, key: str, value: msgspec.Raw) -> "JsonText":
        return self._replace(text=memoryview(value), key=key)

    def decode(self, kind: Any) -> Any:
        with step(f"Reading {self.path.name}", at_once=len(self.text) > 2**31):
            return decode_json(self.text, kind, self.remedy, self.path, self.key)

    def _parts(self) -> Iterator[bytes]:
        """Shorter lists, cut where the braces balance. One inside a string can mislead, and breaks a part."""
        text, start, opening = self.text, 0, b""
        with step(f"Reading {self.path.name}", total=len(text), in_bytes=True) as work:
            while True:
                codes = np.frombuffer(text[start : start + BATCH_BYTES], np.uint8)
                depth = np.count_nonzero(codes == ord("{")) - np.count_nonzero(codes == ord("}"))
                for brace in _BRACE.finditer(text, start + BATCH_BYTES):
                    depth += 1 if brace[0] == b"{" else -1
                    if not depth and (comma := _COMMA.match(text, brace.end())):
                        break
                else:
                    yield opening + text[start:]
                    return
                yield b"".join((opening, text[start : brace.end()], b"]"))
                start = work.done = comma.end()
                opening = b"["

    def batches(self, kind: type[Record]) -> Iterator[list[Record]]:
        """At least one. A part that is valid JSON was cut between two entries, so no cut can misread them."""
        listed, done = list[kind], 0  # type: ignore[valid-type]
        try:
            for part in self._parts():
                yield (batch := msgspec.json.decode(part, type=listed, strict=False))
                done += len(batch)
        except _FAULTS:
            # The whole list either says where the fault is, or was cut wrongly and has none.
            yield self.decode(listed)[done:]

    def float_batches(self, kind: type) -> Iterator[np.ndarray | None]:
        """The `float_columns` of each batch. They end with None if an entry is not strictly of this kind."""
        try:
            for part in self._parts():
                batch = msgspec.json.decode(part, type=list[kind])  # type: ignore[valid-type]
                yield float_columns(batch) if batch else None
        except _FAULTS:
            yield None


def float_columns(records: Sequence[object]) -> np.ndarray:
    """A row for each float of these structs, of which there is at least one, and which hold nothing else.

    They then have the same length in MessagePack, and NumPy can read that as it stands.
    """
    first, packed = msgspec.msgpack.encode(records[0]), msgspec.msgpack.encode(records)
    start, places = len(packed) - len(records) * len(first), [one.start(1) for one in _FLOAT.finditer(first)]
    return np.array(
        [np.ndarray(len(records), ">f8", packed, start + at, (len(first),)) for at in places], float
    )


def values(records: Sequence[object], field: str) -> list:
    return list(map(attrgetter(field), records))


def is_absent(cells: list) -> bool:
    return cells[:1] == [None] and cells.count(None) == len(cells)


def column(records: Sequence[object], field: str, dtype: pl.DataType) -> pl.Series:
    if is_absent(cells := values(records, field)):
        return pl.repeat(None, len(cells), dtype=dtype, eager=True)
    if dtype != NAME:
        return pl.Series(cells, dtype=dtype)
    try:
        # Ids are of any size or kind, but nearly always small numbers, which convert far more quickly.
        return as_names(
            pl.Series(cells, dtype=pl.String if isinstance(cells and cells[0], str) else pl.Int64)
        )
    except (TypeError, OverflowError):
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=NAME)


def distinct(
    records: Sequence[Record], as_text: Callable[[Any], bytes] = msgspec.json.encode
) -> tuple[list[Record], pl.Series]:
    """Each value once, and where each record stands among those. Attributes repeat from box to box."""
    texts = list(map(as_text, records))
    found = dict(zip(texts, records, strict=True))
    places = dict(zip(found, range(len(found)), strict=True))
    return list(found.values()), pl.Series(np.fromiter(map(places.get, texts), np.uint32, len(texts)))
