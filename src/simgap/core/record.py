"""What every command with a report leaves behind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec
import polars as pl
from msgspec.structs import force_setattr

from simgap.core.check import Check, Waiver, worst_verdict
from simgap.core.options import Options

Stored = TypeVar("Stored")
FORMAT_VERSION = 2


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def as_stored(value: Stored, kind: type[Stored]) -> Stored:
    """Through JSON, so that a fresh result equals one read back from its folder."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda number: number.item()), type=kind)


class Record(msgspec.Struct, frozen=True, kw_only=True, tag_field="command"):
    """A `result.json`. Each command has a subclass, tagged with its name."""

    # The Parquet tables beside it, without their suffix.
    TABLES: ClassVar[tuple[str, ...]] = ()

    format_version: int = FORMAT_VERSION
    created: str = msgspec.field(default_factory=_now)
    versions: dict[str, str]
    task: str = "detection"
    options: Options
    classes: dict[str, list[str]]

    def __post_init__(self) -> None:
        if self.format_version == 1:
            # Format 1 left out the options that had their default, and two defaults have changed since.
            confidence = 0.1 if self.options.confidence is None else self.options.confidence
            options = replace(self.options, confidence=confidence, margin=self.options.margin or 0.05)
            force_setattr(self, "options", options)

    @classmethod
    def command(cls) -> str:
        return str(cls.__struct_config__.tag)

    @property
    def tables(self) -> tuple[str, ...]:
        """Those of `TABLES` that this result has."""
        return self.TABLES

    def as_stored(self) -> Self:
        return as_stored(self, type(self))


class Judged(Record, frozen=True, kw_only=True):
    """The result of a command that has a gate."""

    # Whether there are checks, and every one is `equivalent`.
    passed: bool = False
    checks: list[Check] = []
    waivers: list[Waiver] = []

    def __post_init__(self) -> None:
        Record.__post_init__(self)
        if self.format_version == 1:
            force_setattr(self, "checks", self.checks_of_format_1())
        force_setattr(self, "passed", worst_verdict(self.checks) == "equivalent")

    def checks_of_format_1(self) -> list[Check]:
        """Format 1 had no list of checks. Its gate read other rows, which keep their figures and verdicts."""
        raise NotImplementedError


Found = TypeVar("Found", bound=Record)


@dataclass(frozen=True)
class Outcome(Generic[Found]):
    findings: Found
    # One for each of `findings.tables`. Some are large and seldom wanted, so each is built on demand.
    tables: Mapping[str, Callable[[], pl.DataFrame | pl.LazyFrame]]
    thumbnails: dict[str, bytes]
    input_files: frozenset[Path]
    # Adds to the findings what only the report needs, where that could wait. It may be called again.
    complete: Callable[[], None] = lambda: None

    def table(self, name: str) -> pl.DataFrame:
        return self.tables[name]().lazy().collect()


# The source of a model that was given as a callable.
IN_PYTHON = "a Python object"


class Input(msgspec.Struct, frozen=True):
    """A data set, and what is needed to tell whether it has changed."""

    domain: str
    name: str
    path: str | None
    format: str
    frames: int
    labelled_frames: int
    sequences: int
    # As a study file would state it.
    settings: dict[str, Any]
    # XXH3-128 hashes: of the label and prediction files, and of the images if a model ran on them.
    files: int
    file_digest: str
    image_digest: str | None


class ModelUsed(msgspec.Struct, frozen=True):
    name: str
    # None for prediction files.
    source: str | None
    fingerprint: str | None
    # The lowest score that the metric used, on every domain.
    confidence: float
