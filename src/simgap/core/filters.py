"""Which frames and objects of one data set meet a condition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from simgap.core.conditions import columns_in, condition, quoted
from simgap.core.scenes import scene_names
from simgap.core.scored import Scored
from simgap.core.task import task_of
from simgap.errors import InputError

_INTERNAL = ("labelled", "calibration", "mask", "legend", "inferred_sequence", "width", "height")


@dataclass(frozen=True)
class Columns:
    """What a condition can ask about on one side. Both tables have the frame's `index`."""

    frames: pl.DataFrame
    objects: pl.LazyFrame | None
    # What the rows of `frames` are called.
    noun: str

    @classmethod
    def of(cls, scored: Scored) -> "Columns":
        frames = scored.dataset.frames
        # `width` and `height` alone would pass for those of a box.
        sizes = {f"image_{name}": name for name in ("width", "height") if f"image_{name}" not in frames}
        frames = frames.with_columns(scene_names(frames), **sizes).drop(_INTERNAL)
        # As text, frame 99 would come after frame 100.
        if not (numbers := frames["frame"].cast(pl.String).cast(pl.Int64, strict=False)).has_nulls():
            frames = frames.with_columns(numbers)
        return cls(frames, scored.object_table(), f"{task_of(scored.dataset).sections.unit}s")

    @cached_property
    def object_schema(self) -> pl.Schema:
        return pl.Schema() if self.objects is None else self.objects.collect_schema()

    @property
    def names(self) -> list[str]:
        return [
            name for name in dict.fromkeys([*self.frames.columns, *self.object_schema]) if name != "index"
        ]

    def on_frames(self, name: str) -> bool:
        """A column without a single value is as good as absent."""
        return name in self.frames and self.frames[name].count() > 0

    @cached_property
    def _on_objects(self) -> dict[str, bool]:
        return {}

    def on_objects(self, name: str) -> bool:
        if self.objects is None or name not in self.object_schema:
            return False
        if name not in self._on_objects:
            self._on_objects[name] = not self.objects.select(name).drop_nulls().head(1).collect().is_empty()
        found = self._on_objects[name]
        if found and self.on_frames(name):
            raise InputError(f"both the frames and the objects have a column {name}", "Rename one of them.")
        return found

    def table_of(self, name: str) -> pl.LazyFrame:
        return self.objects if self.objects is not None and self.on_objects(name) else self.frames.lazy()

    def lacking(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not (self.on_objects(name) or self.on_frames(name))]

    def taking(
        self, other: "Columns", names: Sequence[str], rows: np.ndarray, its_rows: np.ndarray
    ) -> "Columns":
        """With the `other` side's values of these columns of frames, from each frame's pair."""
        source = np.full(len(self.frames), len(other.frames))
        source[rows] = its_rows
        taken = (other.frames[name].extend_constant(None, 1).gather(source) for name in names)
        return replace(self, frames=self.frames.with_columns(taken))


@dataclass(frozen=True)
class Filter:
    """A condition on one side's columns, in SQL's three-valued logic. Without one, everything is kept."""

    where: str | None
    columns: Columns

    @cached_property
    def of_objects(self) -> dict[str, pl.DataType]:
        """The columns of objects that it names."""
        names = columns_in(self.where) if self.where else []
        return {name: self.columns.object_schema[name] for name in names if self.columns.on_objects(name)}

    @cached_property
    def _frames(self) -> pl.DataFrame:
        names = columns_in(self.where) if self.where else []
        return self.columns.frames.select("index", *(name for name in names if name not in self.of_objects))

    def _answers(self, table: pl.LazyFrame, *, guessing: bool) -> pl.Series:
        """`guessing` is for rows that are no labels. What they lack of an object's columns is not known."""
        held = table.collect_schema()
        own = (
            pl.col(name) if name in held else pl.lit(None, to).alias(name)
            for name, to in self.of_objects.items()
        )
        rows = table.select("index", *own).collect()
        if not self.where:
            return pl.repeat(True, len(rows), eager=True)
        rows = rows.with_columns(self._frames[rows["index"]])
        return rows.select(
            condition(self.where, rows.schema, self.of_objects if guessing else ())
        ).to_series()

    def keeps_labels(self, table: pl.LazyFrame) -> pl.Series:
        return self._answers(table, guessing=False).fill_null(False)

    def keeps_predictions(self, table: pl.LazyFrame) -> pl.Series:
        return self._answers(table, guessing=True).fill_null(True)

    @cached_property
    def frames(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the frames that can hold a match, and of those that lack a value to tell by."""
        answers = self._answers(self._frames.lazy(), guessing=True)
        unknown = answers.is_null().to_numpy()
        if self.where and self.of_objects:
            # Here a null may merely wait for the objects' columns.
            needed = [name for name in columns_in(self.where, null_tests=False) if name in self._frames]
            blank = [condition(f"{quoted(name)} is null", self._frames.schema) for name in needed]
            lacks = self._frames.with_columns(index=pl.any_horizontal(False, *blank))["index"]
            unknown = unknown & lacks.to_numpy()
        return answers.fill_null(True).to_numpy() & ~unknown, unknown

    @cached_property
    def objects(self) -> pl.DataFrame | None:
        """The `index` and `class` of those for which it is not false. `met` is true or null."""
        if (table := self.columns.objects) is None:
            return None
        rows = table.select("index", "class").collect().with_columns(met=self._answers(table, guessing=False))
        rows = rows.filter(pl.col("met").fill_null(True))
        return rows.with_columns(pl.when(pl.Series(self.frames[0][rows["index"].to_numpy()])).then("met"))


@dataclass(frozen=True)
class Selected:
    """What a filter and a class select in some frames: objects if they ask about those, or else frames."""

    filter: Filter
    class_: str | None
    frames: np.ndarray

    @property
    def noun(self) -> str:
        asked = self.filter.of_objects or self.class_
        return "objects" if asked and self.filter.columns.objects is not None else self.filter.columns.noun

    @cached_property
    def _inside(self) -> np.ndarray:
        inside = np.zeros(len(self.filter.columns.frames), bool)
        inside[self.frames] = True
        return inside

    @cached_property
    def objects(self) -> pl.DataFrame:
        """Those that may meet the condition, with `met` null where a missing value leaves that open."""
        if self.filter.objects is None:
            return pl.DataFrame(schema={"index": pl.UInt32, "class": pl.String, "met": pl.Boolean})
        found = self.filter.objects.filter(self._inside[self.filter.objects["index"].to_numpy()])
        return found.filter(pl.col("class") == self.class_) if self.class_ else found

    @cached_property
    def per_frame(self) -> np.ndarray:
        """How many it selects in each frame of the data set."""
        if self.noun != "objects":
            return (self._inside & self.filter.frames[0]).astype(int)
        return np.bincount(self.objects.filter("met")["index"].to_numpy(), minlength=len(self._inside))

    @property
    def count(self) -> int:
        return int(self.per_frame.sum())

    @property
    def is_empty(self) -> bool:
        """A class without objects can still have false positives, so only the condition decides."""
        return not (self.count if self.filter.of_objects else self.filter.frames[0][self.frames].any())

    def unknown(self) -> tuple[str, int, int]:
        """What lacks a value that the condition needs, how many do, and how many are known to meet it."""
        if self.noun == "objects" and (unknown := self.objects["met"].null_count()):
            return "objects", unknown, self.count
        kept, blank = (int(mask[self.frames].sum()) for mask in self.filter.frames)
        return self.filter.columns.noun, blank, kept

    def class_counts(self) -> dict[str, int]:
        return dict(self.objects.filter("met").group_by("class").len().sort("class").rows())
