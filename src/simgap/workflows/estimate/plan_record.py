"""A plan as it is stored: `plan.json`."""

import re
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from simgap.core import ids
from simgap.core.dataset import Dataset
from simgap.core.ids import frame_names
from simgap.core.options import ClassMap, StatedCheck
from simgap.data.assemble import KEYS
from simgap.errors import InputError
from simgap.io.documents import read_json
from simgap.runtime import bytes_digest
from simgap.stats.strata import Sample

FORMAT_VERSION = 2
# A plan of version 1 that states no confidence was made for this one, whatever its metric.
CONFIDENCE_IN_VERSION_1 = 0.1
PLAN = "plan.json"
# What `Drawn.names` gives. Some tools append to a file's name.
COPY_NAME = r"^(\d{6,}(?:-[A-Za-z0-9]+)*)"


class Drawn(msgspec.Struct, frozen=True):
    """One frame from each stratum. Frames are counted through the recording from 0."""

    edges: list[int]
    rows: list[int]
    sequences: list[str]
    frames: list[str]

    @classmethod
    def of(cls, sample: Sample, dataset: Dataset) -> "Drawn":
        sequences, frames = dataset.frames.select("sequence", "frame")[sample.rows]
        return cls(sample.edges.tolist(), sample.rows.tolist(), sequences.to_list(), frames.to_list())

    @property
    def sample(self) -> Sample:
        return Sample(np.array(self.edges), np.array(self.rows))

    @property
    def names(self) -> list[str]:
        """For the frames' copies: unique, in time order, and safe in any file system or labelling tool."""
        digits = max(len(str(self.edges[-1])), 6)
        return [
            "-".join([f"{row:0{digits}}", *re.findall(r"[A-Za-z0-9]+", f"{sequence[-40:]} {frame[-40:]}")])
            for row, sequence, frame in zip(self.rows, self.sequences, self.frames, strict=True)
        ]

    def table(self) -> pl.DataFrame:
        columns = {"sequence": self.sequences, "frame": self.frames, "name": self.names}
        return pl.DataFrame(columns | {"probability": 1 / self.sample.sizes})


class Settings(msgspec.Struct, frozen=True):
    """What a plan was made with. An estimate uses them unless it is given others."""

    models: dict[str, str] = {}
    predictions: dict[str, str] = {}
    under_test: str | None = None
    classes: ClassMap = {}
    format: str | None = None
    variation: str | None = None
    images: str | None = None
    legend: str | None = None
    # Only where it was stated, or the metric told it.
    task: str | None = None
    options: dict[str, Any] = {}


class Aims(msgspec.Struct, frozen=True):
    """The checks that a plan was asked to serve, beside its classes. An extension keeps to them."""

    by: tuple[str, ...] = ()
    checks: tuple[StatedCheck, ...] = ()
    # From a study file: whether each stated scene has a check, and how the file states the scenes.
    each_scene: bool = False
    sequence: str | None = None
    scenes: dict[str, list[str]] | str = {}


class PlanRecord(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    recording: str
    path: str | None
    task: str
    seed: int
    settings: Settings
    aims: Aims = msgspec.field(default_factory=Aims)
    # The width of interval that was asked for, and a guess at that which these labels will give.
    width: float | None
    expected_width: float
    # How many of the frames an earlier plan had drawn.
    kept: int
    notes: list[str]
    # The rows that could not test the model. All other rows are counted without them.
    left_out: list[int]
    labelled: Drawn
    # A larger sample around it, whose frames are to be simulated.
    rendered: Drawn | None
    seal: str = ""

    def sealed(self) -> "PlanRecord":
        drawn = msgspec.json.encode([self.left_out, self.labelled, self.rendered])
        return msgspec.structs.replace(self, seal=bytes_digest(drawn))

    def _mismatch(self, problem: str, dataset: Dataset) -> InputError:
        remedy = f"Give the recording that it was made for, {self.path or self.recording}."
        return InputError(problem, f"{remedy} The labels go in --annotations.", dataset.path)

    def check_size(self, dataset: Dataset) -> None:
        if len(dataset.frames) != (frames := self.labelled.edges[-1] + len(self.left_out)):
            raise self._mismatch(
                f"this has {len(dataset.frames):,} frames, but the plan is for {frames:,}", dataset
            )

    def check_names(self, dataset: Dataset) -> None:
        """`dataset` is without the frames that were left out."""
        found = dataset.frames.select("sequence", "frame")[self.labelled.rows]
        wanted = pl.DataFrame({"sequence": self.labelled.sequences, "frame": self.labelled.frames})
        if found.equals(wanted):
            return
        first, second = (ids.with_keys(one).select(pl.struct(KEYS)).to_series() for one in (found, wanted))
        if (other := first != second).any():
            has, needs = (frame_names(one.filter(other), 1) for one in (found, wanted))
            raise self._mismatch(f"this has the frame {has} where the plan has {needs}", dataset)


class _Heading(msgspec.Struct):
    format_version: int
    # Only a plan of runs has these.
    scenarios: list[str] | None = None


def not_of_frames(path: Path | None = None) -> InputError:
    remedy = "It serves simgap estimate REAL --plan PLAN --sim SIM. To compare the runs, drop --plan."
    return InputError("this plan chose scenarios to drive, and no frames to label", remedy, path)


def not_of_runs(path: Path | None = None) -> InputError:
    return InputError("this plan is for frames", "Give one that was made for these runs.", path)


def read_sealed(given: str | Path, record_type: type, units: Literal["frames", "scenarios"]) -> Any:
    """A plan that draws these units, from its file or its folder."""
    path, remedy = Path(given).expanduser(), "Name the folder that simgap plan wrote for this data."
    path = path / PLAN if path.is_dir() else path
    if not path.is_file() or path.suffix.lower() != ".json":
        raise InputError("there is no plan here", remedy, given)
    heading = read_json(path, _Heading, remedy)
    if (heading.scenarios is None) != (units == "frames"):
        raise not_of_frames(path) if units == "frames" else not_of_runs(path)
    if heading.format_version > FORMAT_VERSION:
        raise InputError("a later simgap wrote this plan", "Upgrade simgap.", path)
    record = read_json(path, record_type, remedy)
    if record != record.sealed():
        remedy = "Restore the file, or make it again with the same seed and version of simgap."
        raise InputError(
            f"the plan's {units} were edited, so their chances are no longer known", remedy, path
        )
    return record


def read_plan(given: str | Path) -> PlanRecord:
    record: PlanRecord = read_sealed(given, PlanRecord, "frames")
    if record.format_version == 1:
        record.settings.options.setdefault("confidence", CONFIDENCE_IN_VERSION_1)
    return record
