"""Made-up worlds whose truth is known, as plain tables."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from simgap.data.assemble import assemble
from simgap.data.reading import add_predictions
from simgap.data.source import Raw

CORNERS = ["left", "top", "right", "bottom"]
SLOT, COLUMNS, ROWS = 130, 6, 3


@dataclass(frozen=True)
class World:
    """Objects stand in the slots of a grid, so that each prediction has one possible partner."""

    frames: int = 1000
    objects: float = 8
    # Content.
    size: float = 45
    trucks: float = 0.15
    occluded: float = 0.3
    # Labelling.
    smallest: float = 0
    most_occluded: float = 1
    # Appearance: the share of objects that the detector loses for no reason that the labels show.
    lost: float = 0
    # For how many frames an object stays.
    stay: int = 1
    shift: tuple = (0, 0)
    scene: str | None = None

    def but(self, **changes):
        return replace(self, **changes)

    def tables(self, seed, twin=None):
        """Labels and predictions. Worlds with one `twin` seed hold the same objects."""
        luck = np.random.default_rng([seed, 1])
        layout = np.random.default_rng([seed if twin is None else twin, 2])
        stretches = -(-self.frames // self.stay)
        stretch, slot = np.nonzero(
            layout.random((stretches, COLUMNS * ROWS)) < self.objects / (COLUMNS * ROWS)
        )
        count = len(slot)
        side = np.clip(self.size * np.exp(layout.normal(0, 0.45, count)), 8, 100)
        truck, hidden = layout.random(count) < self.trucks, layout.random(count) < self.occluded
        occlusion = hidden * layout.uniform(0.1, 0.9, count)
        left = slot % COLUMNS * SLOT + layout.uniform(0, 20, count) + self.shift[0]
        top = slot // COLUMNS * SLOT + layout.uniform(0, 20, count) + self.shift[1]
        ease = 2.6 + 1.8 * np.log(side / 45) - 2.5 * occlusion - 0.8 * truck
        found = (luck.logistic(size=count) < ease) & (luck.random(count) >= self.lost)
        objects = pl.DataFrame(
            {
                "stretch": stretch,
                "track": np.arange(count).astype(str),
                "class": np.where(truck, "truck", "car"),
                **dict(zip(CORNERS, (left, top, left + 1.1 * side, top + side), strict=True)),
                "occlusion": occlusion,
                "found": found,
                "score": 0.1 + 0.9 / (1 + np.exp(-0.5 * ease - luck.normal(0, 0.8, count))),
            }
        )
        frames = pl.DataFrame({"frame": np.arange(self.frames)}).with_columns(
            stretch=pl.col("frame") // self.stay
        )
        objects = frames.join(objects, on="stretch", maintain_order="left")
        kept = (pl.col("bottom") - pl.col("top") >= self.smallest) & (
            pl.col("occlusion") <= self.most_occluded
        )
        labels = frames.join(objects.filter(kept), on="frame", how="left", maintain_order="left")
        labels = labels.select("frame", "class", *CORNERS, "occlusion", "track", width=1000, height=540)
        ghosts = self.frames // 2
        x, y, side = (
            luck.uniform(0, 700, ghosts),
            luck.uniform(420, 440, ghosts),
            luck.uniform(15, 90, ghosts),
        )
        false = pl.DataFrame(
            {
                "frame": luck.integers(self.frames, size=ghosts),
                "class": ["car"] * ghosts,
                **dict(zip(CORNERS, (x, y, x + side, y + side), strict=True)),
                "score": 0.1 + 0.9 * luck.beta(1, 4, ghosts),
            },
            schema_overrides={"class": pl.String},
        )
        predictions = pl.concat([objects.filter("found").select(false.columns), false])
        if self.scene:
            labels = labels.with_columns(scene=pl.lit(self.scene), sequence=pl.lit(self.scene))
            predictions = predictions.with_columns(sequence=pl.lit(self.scene))
        return labels, predictions

    def dataset(self, name, seed, twin=None):
        return dataset(name, self.tables(seed, twin))


def dataset(name, *parts):
    """From pairs of labels and predictions, without files."""
    labels, predictions = (pl.concat(tables) for tables in zip(*parts, strict=True))
    keys = [key for key in ("sequence", "frame") if key in labels.columns]
    about = [key for key in (*keys, "scene", "width", "height") if key in labels.columns]
    raw = Raw(
        labels.select(about).unique(), labels.drop_nulls("left").drop("width", "height", strict=False), []
    )
    made = assemble(raw, name=name, format="table", path=None)
    placed = predictions.cast(dict.fromkeys(keys, pl.String)).join(
        made.frames.select(*keys, "index"), on=keys
    )
    return add_predictions(made, "model", placed.sort("index", maintain_order=True))


def write(folder, name, *parts):
    """The paths of `name`.csv and its predictions."""
    paths = folder / f"{name}.csv", folder / f"{name}-predictions.csv"
    for path, tables in zip(paths, zip(*parts, strict=True), strict=True):
        pl.concat(tables).write_csv(path)
    return paths


def arguments(folder, real, sim):
    """The command line that compares two pairs of tables."""
    (labels, predictions), (sim_labels, sim_predictions) = (
        write(folder, "road", real),
        write(folder, "sim", sim),
    )
    words = [labels, sim_labels, "--real-predictions", predictions, "--sim-predictions", sim_predictions]
    return ["compare", *map(str, words), "--out", str(folder / "out")]


def small(labels, predictions, name="small"):
    """From rows of (frame, class, left, top, right, bottom), and the same with a score."""
    schema = {"frame": pl.Int64, "class": pl.String} | dict.fromkeys(CORNERS, pl.Float64)
    labels = [(*row, *[None] * (6 - len(row))) for row in labels]
    return dataset(
        name,
        (
            pl.DataFrame(labels, schema, orient="row"),
            pl.DataFrame(predictions, schema | {"score": pl.Float64}, orient="row"),
        ),
    )
