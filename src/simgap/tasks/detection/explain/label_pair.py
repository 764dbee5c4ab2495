"""One simulator's labels beside the real ones, with the traits by which objects are told apart."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from simgap.core.comparison import Comparison
from simgap.core.dataset import CORNERS, GRADES, IMAGE_CORNERS, SOLID, Dataset
from simgap.core.options import ClassMap, Options
from simgap.core.scenes import ALL, Layout, Pairing, SceneFrames
from simgap.data.scenes import lay_out
from simgap.stats.groups import Groups
from simgap.tasks.detection import kernels
from simgap.tasks.detection.label_rules import IN_PIXELS, TRAITS
from simgap.tasks.detection.matching import COUNTS, label_roles
from simgap.tasks.detection.overlaps import corners, frame_starts

SHARES = ("occlusion", "truncation")
# What the boxes show of each, for where a side does not record it.
_DERIVED = {"occlusion": "cover", "truncation": "border"}
# In degrees: from straight ahead, and from seeing an object's front or back.
_SOLID_TRAITS = {
    "bearing": pl.arctan2("x", "z").degrees().abs(),
    "aspect": (pl.col("yaw") - pl.arctan2("x", "z")).cos().abs().arcsin().degrees(),
}
# A box within this share of the image from its side or bottom is taken to be cut off.
_BORDER = 0.005
# Formats that say only whether an object is occluded or truncated.
_FLAGGED = ("voc", "cvat", "scalabel")


def image_sizes(dataset: Dataset) -> np.ndarray | None:
    """Each frame's width and height. One of unknown size takes that of the nearest frame before it."""
    known = np.flatnonzero(~np.isnan(dataset.sizes[:, 0]))
    nearest = (np.searchsorted(known, np.arange(len(dataset.sizes)), "right") - 1).clip(0)
    return dataset.sizes[known[nearest]] if len(known) else None


def _alike(trait: str, datasets: Sequence[Dataset]) -> pl.Expr:
    """A share, made as coarse as the coarser side records it: as a flag, or in KITTI's grades."""
    share = pl.col(trait)
    for dataset in datasets:
        # The first rows nearly always show that a share has many values.
        if len(values := set(dataset.boxes[trait].head(1000).drop_nulls().unique())) <= len(GRADES):
            values = set(dataset.boxes[trait].drop_nulls().unique().head(len(GRADES) + 1))
        if dataset.format in _FLAGGED and len(values) > 1:
            return (share > 0.05) * GRADES[1]
        if values == set(GRADES.values()):
            share = (pl.col(trait) > 0.1) * GRADES[1] + (pl.col(trait) > 0.5) * (GRADES[2] - GRADES[1])
    return share


def _extent(dataset: Dataset) -> np.ndarray:
    boxes = pl.concat(
        [dataset.boxes.select("right", "bottom"), dataset.predictions.select("right", "bottom")]
    )
    return np.maximum(boxes.max().fill_null(1).to_numpy()[0], 1)


def _cover(labels: pl.DataFrame, frames: int) -> np.ndarray:
    solid = labels.select((pl.col("class_id") != -1) & (pl.col("role") != kernels.REGION)).to_series()
    return kernels.covered(corners(labels), frame_starts(labels, frames), solid.to_numpy(writable=True))


def crowding(labels: pl.DataFrame, frames: int) -> np.ndarray:
    frame, counts = labels["index"].to_numpy(), labels.select(COUNTS).to_series().to_numpy()
    return np.bincount(frame, counts, frames).astype(np.uint32)[frame]


# The traits that depend on the other labels of the frame.
_OF_FRAME = {"cover": _cover, "crowding": crowding}


@dataclass(frozen=True)
class LabelPair:
    real: Dataset
    sim: Dataset
    pairing: Pairing
    layout: Layout
    classes: ClassMap
    options: Options

    @classmethod
    def of(cls, comparison: Comparison) -> "LabelPair":
        """That which the explanation left with the comparison, if any."""
        if cls in comparison.memo:
            return cast(LabelPair, comparison.memo[cls])
        real, sim = comparison.real, comparison.sim
        return cls(
            real.dataset, sim.dataset, comparison.pairing, comparison.layout, real.classes, real.options
        )

    @cached_property
    def memo(self) -> dict[object, Any]:
        """For what depends on the labels alone, and serves every model."""
        return {}

    def under(self, comparison: Comparison) -> "LabelPair":
        """As a comparison of the same frames reads the labels, perhaps with other options."""
        if (options := comparison.real.options) == self.options:
            return self
        if options not in self.memo:
            self.memo[options] = replace(self, sim=comparison.sim.dataset, options=options)
        return cast(LabelPair, self.memo[options])

    @property
    def datasets(self) -> tuple[Dataset, Dataset]:
        return self.real, self.sim

    @property
    def in_pixels(self) -> bool:
        """False for 3D boxes, whose corners are those in a panorama and mean nothing to a reader."""
        return IMAGE_CORNERS[0] not in self.real.boxes.columns

    @property
    def place(self) -> tuple[str, ...]:
        """The columns by which a reader can find a box."""
        return CORNERS if self.in_pixels else ("x", "y", "z", "yaw")

    @property
    def ruled_traits(self) -> list[str]:
        """Those at which a labelling rule may stop."""
        return [trait for trait in TRAITS if self.in_pixels or trait not in IN_PIXELS]

    @cached_property
    def sizes(self) -> list[np.ndarray]:
        """Where a side's image size is unknown, the reach of its boxes stands for it."""
        if not self.in_pixels:  # The panorama is the same for all.
            return [np.ones((len(data.frames), 2)) for data in self.datasets]
        known = [image_sizes(dataset) for dataset in self.datasets]
        reach = [
            _extent(data) if size is None else size.max(0)
            for data, size in zip(self.datasets, known, strict=True)
        ]
        if all(size is not None for size in known):
            return [size for size in known if size is not None]
        # Boxes seldom reach the very edge, so a small difference is taken as chance.
        if np.abs(np.log(reach[0] / reach[1])).min() < 0.25:
            reach = [np.maximum(*reach)] * 2
        return [np.tile(size, (len(data.frames), 1)) for data, size in zip(self.datasets, reach, strict=True)]

    @cached_property
    def _roles(self) -> list[pl.DataFrame]:
        shape = CORNERS if self.in_pixels else (*CORNERS, *SOLID)
        columns = "index", "class", "class_id", "role", "track", *shape, *SHARES, "distance"
        return [label_roles(data, self.classes, self.options).select(columns) for data in self.datasets]

    @cached_property
    def _coarse_shares(self) -> list[pl.Expr]:
        return [_alike(trait, self.datasets) for trait in SHARES]

    def _of_frame(self, side: int, trait: str) -> pl.Series:
        if (side, trait) not in self.memo:
            self.memo[side, trait] = _OF_FRAME[trait](self._roles[side], len(self.datasets[side].frames))
        return pl.Series(trait, self.memo[side, trait])

    def _with_traits(self, side: int, labels: pl.DataFrame) -> pl.LazyFrame:
        width, height = (pl.lit(pl.Series(own)).gather(pl.col("index")) for own in self.sizes[side].T)
        left, right = pl.col("left"), pl.col("right")
        room = pl.min_horizontal(left / width, 1 - right / width, 1 - pl.col("bottom") / height)
        return (
            labels.lazy()
            .with_columns(**TRAITS, **({} if self.in_pixels else _SOLID_TRAITS), counts=COUNTS)
            .with_columns(
                *self._coarse_shares,
                size=pl.col("height") / height,
                across=(left + right) / 2 / width,
                shape=((right - left) / pl.col("height")).cast(pl.Float32),
                border=((room < _BORDER) & self.in_pixels).cast(pl.Float32),
                down=pl.col("bottom") / height,
            )
        )

    @cached_property
    def labels(self) -> list[pl.DataFrame]:
        """Row for row as in the match table, with the traits and the place in the frame from 0 to 1."""
        return [
            self._with_traits(side, roles.with_row_index("row"))
            .with_columns(self._of_frame(side, trait) for trait in _OF_FRAME)
            .collect()
            for side, roles in enumerate(self._roles)
        ]

    def labels_at(self, side: int, rows: pl.Series, columns: Collection[str]) -> pl.DataFrame:
        """Part of `labels`, which on large data takes too much memory. A null gives a row of nulls."""
        further = (self._of_frame(side, trait) for trait in _OF_FRAME if trait in columns)
        some = self._roles[side].with_columns(further).select(pl.all().gather(rows))
        return self._with_traits(side, some).select(*{"index", *columns}).collect()

    @cached_property
    def values(self) -> list[dict[str, np.ndarray]]:
        """Each side's `ruled_traits` that it records at all, with NaN where a label does not."""
        return [
            {trait: labels[trait].to_numpy() for trait in self.ruled_traits if labels[trait].count()}
            for labels in self.labels
        ]

    @cached_property
    def scenes(self) -> list[SceneFrames]:
        return [scene for scene in self.layout.scenes if len(scene.real) and len(scene.sim)]

    def with_unlabelled(self) -> "LabelPair":
        """With the unlabelled frames in its scenes too."""
        return replace(self, layout=lay_out(self.real, self.sim, self.pairing, labelled=False))

    @property
    def is_all_labelled(self) -> bool:
        return all(data.frames["labelled"].all() for data in self.datasets)

    @property
    def leaves(self) -> list[SceneFrames]:
        """The scenes that `all` is made of."""
        return self.scenes[1:] or self.scenes

    @cached_property
    def frames(self) -> tuple[np.ndarray, np.ndarray]:
        """Each side's frames of the `leaves`. Paired ones stand at equal places."""
        real, sim = zip(*((one.real, one.sim) for one in self.leaves), strict=True)
        return np.concatenate(real), np.concatenate(sim)

    @cached_property
    def leaf_of_frame(self) -> list[np.ndarray]:
        """Each frame's position in `leaves`, or -1."""
        found = [np.full(len(dataset.frames), -1, np.int32) for dataset in self.datasets]
        for at, scene in enumerate(self.leaves):
            found[0][scene.real], found[1][scene.sim] = at, at
        return found

    def compared(self, side: int, table: pl.DataFrame) -> np.ndarray:
        """Which of a table's rows are of frames in the scenes."""
        return self.leaf_of_frame[side][table["index"].to_numpy()] >= 0

    def by_scene(self, side: int, table: pl.DataFrame, chosen: pl.Expr) -> dict[str, np.ndarray]:
        """The positions of a table's chosen rows in each scene, `all` included."""
        rows = np.flatnonzero(table.select(chosen).to_series().to_numpy() & self.compared(side, table))
        leaf = self.leaf_of_frame[side][table["index"].to_numpy()[rows]]
        ordered, groups = rows[np.argsort(leaf, kind="stable")], Groups.of(leaf, len(self.leaves))
        return {ALL: rows} | {
            one.name: ordered[own] for one, own in zip(self.leaves, groups.slices, strict=True)
        }

    @cached_property
    def objects(self) -> list[dict[str, np.ndarray]]:
        """The rows of the labels that count, by side and scene."""
        return [self.by_scene(side, labels, COUNTS) for side, labels in enumerate(self._roles)]

    @cached_property
    def _are_objects(self) -> list[pl.Series]:
        return [
            own.select(COUNTS).to_series() & pl.Series(self.compared(side, own))
            for side, own in enumerate(self._roles)
        ]

    def of_objects(self, column: str) -> list[pl.Series]:
        """One of the files' columns, for each side's objects."""
        return [own[column].filter(rows) for own, rows in zip(self._roles, self._are_objects, strict=True)]

    @cached_property
    def class_column(self) -> str:
        """The files' own class names can be compared only if both sides use the same ones."""
        names = self.of_objects("class")
        common = [own.gather_every(len(own) // 100_000 + 1).mode().sort() for own in names]
        alike = all(
            len(own) and (other == own[0]).any() for own, other in zip(common, names[::-1], strict=True)
        )
        return "class" if alike else "class_id"

    @cached_property
    def shares(self) -> list[str]:
        """The traits for occlusion and truncation. Unless both sides record one, the boxes show it."""

        def recorded(values: pl.Series) -> bool:
            # A flag that is never set says nothing about the objects.
            return known(values) and values.max() != 0

        found = []
        for trait, share in zip(SHARES, self._coarse_shares, strict=True):
            sides = (own.to_frame().select(share).to_series() for own in self.of_objects(trait))
            found.append(trait if all(map(recorded, sides)) else _DERIVED[trait])
        return found

    def class_name(self, value: str | int) -> str:
        return value if isinstance(value, str) else list(self.classes)[value]


def known(values: pl.Series | np.ndarray) -> bool:
    """Whether a trait is recorded for nearly all of these objects."""
    missing = values.null_count() if isinstance(values, pl.Series) else np.count_nonzero(np.isnan(values))
    return bool(len(values) > 0 and missing <= len(values) / 4)


def coded(values: pl.Series) -> tuple[list[str | None], np.ndarray]:
    """The distinct values as text, and each row's position among them."""
    distinct = values.unique()
    positions = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
    codes = (
        values.to_physical().replace_strict(distinct.to_physical(), positions) if len(values) else positions
    )
    return distinct.cast(pl.String).to_list(), codes.to_numpy()


def both_ways() -> Iterator[tuple[int, int]]:
    yield from ((0, 1), (1, 0))
