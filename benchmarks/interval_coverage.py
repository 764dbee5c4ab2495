"""How often the intervals hold the truth, how often a gap at the margin passes, and how wide they are.

python benchmarks/interval_coverage.py [DRAWS] [PATTERN] [SEED]; SIMGAP_DATA names the data. PATTERN is a
regular expression that picks cases by name. As coverage.py, this would hide a package that Numba imports.

Coverage is the lower of that with a planted gap and without. For wrong passes, the margin is set to that gap.
Width is the median half-width over the 95th percentile of the actual error.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy import signal

import simgap
from simgap.core.comparison import Comparison, Scene
from simgap.core.dataset import BOXES, CORNERS, FRAMES, PREDICTIONS, Dataset, conform
from simgap.core.options import Options
from simgap.core.scenes import Pairing
from simgap.core.task import task_of
from simgap.data.scenes import lay_out
from simgap.stats import Gap, mean_gap
from simgap.stats.gap import Sampling, difference
from simgap.tasks.detection.matching import Matches, match
from simgap.tasks.detection.metrics import AP, METRICS
from simgap.tasks.steering import errors
from simgap.tasks.steering.errors import score_angles
from simgap.tasks.steering.reading import ANGLES

Random = np.random.Generator
VEHICLE = {"vehicle": ("car", "van", "truck", "bus")}
SLOTS, SLOT = 40, 200
# So many draws are scored together, as the scenes of one data set.
BATCH = 50


@dataclass(frozen=True)
class Case:
    """`draw` gives so many gaps whose truth is 0 and, if `truth` is given, as many with that truth."""

    draw: Callable[[Random, int], list[list[Gap]]]
    truth: Callable[[], float] | None = None


@dataclass(frozen=True)
class Outcome:
    # The lower of the two, where a case has two truths.
    coverage: float
    wrong_passes: float
    # Without a gap: the median half-width, that over the 95th percentile of the error, and passes at 0.05.
    half_width: float
    width: float
    passes: float


def measure(case: Case, draws: int, seed: int = 0) -> Outcome:
    random = np.random.default_rng(seed)
    batches = (case.draw(random, min(BATCH, draws - start)) for start in range(0, draws, BATCH))
    found = [[[(gap.low, gap.estimate, gap.high) for gap in gaps] for gaps in batch] for batch in batches]
    low, estimate, high = np.concatenate(found, axis=1).transpose(2, 0, 1)
    truths = np.array([0, case.truth()] if case.truth else [0])[:, None]
    # Nothing was claimed where there was nothing to score.
    coverage = np.mean(~((truths < low) | (high < truths)), axis=1).min()
    reach, half = np.maximum(-low, high), np.nanmedian(high[0] - low[0]) / 2
    wrong = np.mean(reach[1] <= abs(truths[1])) if case.truth else np.nan
    width = half / (np.nanquantile(abs(estimate[0]), 0.95) or np.nan)
    return Outcome(*map(float, (coverage, wrong, half, width, np.mean(reach[0] <= 0.05))))


def one_by_one(draw: Callable[[Random], list[Gap]], truth: Callable[[], float] | None = None) -> Case:
    return Case(lambda random, count: list(zip(*(draw(random) for _ in range(count)), strict=True)), truth)


def scenes(real: Dataset, sim: Dataset, classes: dict, metric: str, paired: bool) -> list[Scene]:
    """As `compare` makes them: each stated scene, or else `all`."""
    rows, options = np.arange(len(real.frames), dtype=np.uint32), Options(metric=metric, confidence=0)
    pairing = Pairing(pl.DataFrame({"real": rows, "sim": rows}) if paired else None, "")
    sides = [
        score_angles(side, "model", options)
        if side.task == "steering"
        else match(side, "model", classes, options)
        for side in (real, sim)
    ]
    found = Comparison(*sides, pairing, lay_out(real, sim, pairing)).scenes
    return found[1:] or found


def _frames(sequences: np.ndarray, draws: int, **columns: np.ndarray) -> pl.DataFrame:
    index = np.arange(len(sequences))
    table = pl.DataFrame(
        {"index": index, "sequence": sequences, "scene": index * draws // len(index), **columns}
    )
    return conform(table.with_columns(frame="index", labelled=True), FRAMES).with_columns(**columns)


def reordered(data: Dataset, rows: np.ndarray, sequences: np.ndarray, draws: int) -> Dataset:
    """With these frames, which may repeat, under these sequence names."""
    places = pl.DataFrame({"index": rows.astype(np.uint32), "sequence": sequences}).with_row_index("new")

    def moved(table: pl.DataFrame) -> pl.DataFrame:
        joined = places.cast({"sequence": pl.String}).join(
            table.drop("sequence"), on="index", maintain_order="left_right"
        )
        return conform(joined.with_columns(index="new"), table.schema)

    labels = {name: data.frames[name].to_numpy()[rows] for name in task_of(data).reading.label_columns}
    frames = _frames(sequences, draws, **labels).fill_nan(None)
    return replace(data, frames=frames, boxes=moved(data.boxes), predictions=moved(data.predictions))


@dataclass(frozen=True)
class Street:
    """Objects that the model finds or misses for as long as they stay in view."""

    frames: int = 300
    # How many objects each class has.
    objects: tuple[int, ...] = (900,)
    recall: float = 0.85
    stay: int = 1
    tracks: bool = True
    # One object of the first class stands in every frame, and its box trembles.
    standing: bool = False
    sequences: int = 1
    false_per_object: float = 0.2

    @property
    def classes(self) -> dict[str, tuple[str]]:
        return {str(kind): (str(kind),) for kind in range(len(self.objects))}

    def draw(self, layout: Random, luck: Random, lost: float = 0, draws: int = 1) -> Dataset:
        kind, each = np.tile(np.repeat(np.arange(len(self.objects)), self.objects), draws), sum(self.objects)
        count, first = len(kind), np.repeat(np.arange(draws) * self.frames, each)
        places = [layout.choice(self.frames // self.stay * SLOTS, each, replace=False) for _ in range(draws)]
        start, slot = np.divmod(np.concatenate(places), SLOTS)
        start, stay, speed = start * self.stay, np.full(count, self.stay), layout.uniform(-1, 1, count)
        if self.standing:
            start[::each], stay[::each], slot[::each], speed[::each] = 0, self.frames, SLOTS, 0
        start += first
        owner = np.repeat(np.arange(count), stay)
        age = np.arange(len(owner)) - (np.cumsum(stay) - stay)[owner]
        left = (slot * SLOT + layout.uniform(50, 80, count))[owner] + speed[owner] * age
        left += layout.normal(0, 0.3, len(owner))
        top, size = layout.uniform(0, 900, count)[owner], layout.uniform(30, 60, count)[owner]
        edges = dict(zip(CORNERS, (left, top, left + size, top + size), strict=True))
        labels = pl.DataFrame({"index": start[owner] + age, "class": kind[owner], "track": owner, **edges})
        found = (luck.random(count) < self.recall * (1 - lost))[owner]
        hits = labels.with_columns(score=luck.beta(4, 2, count)[owner] * luck.uniform(0.9, 1, len(owner)))
        ghosts = np.repeat(np.arange(count), luck.poisson(self.false_per_object * stay))
        x, score = luck.uniform(0, 900, len(ghosts)), luck.beta(2, 4, len(ghosts))
        false = {
            "index": first[ghosts] + luck.integers(self.frames, size=len(x)),
            "class": kind[ghosts],
            "left": x,
        }
        false = pl.DataFrame(false | {"score": score}).with_columns(
            top=1000.0, right=pl.col("left") + 40, bottom=1040.0
        )
        sequences = np.tile(np.arange(self.frames) * self.sequences // self.frames, draws)

        def finished(boxes: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
            boxes = boxes.sort("index", maintain_order=True)
            boxes = boxes.with_columns(sequence=sequences[boxes["index"].to_numpy()])
            names = pl.col("class", "track", "sequence").cast(pl.String)
            return conform(
                boxes.with_columns(names, model=pl.lit("model"), ignore=False, difficult=False), schema
            )

        boxes = finished(labels if self.tracks else labels.with_columns(track=None), BOXES)
        predictions = finished(pl.concat([hits.filter(found), false], how="diagonal"), PREDICTIONS)
        return Dataset("street", _frames(sequences, draws), boxes, predictions, ("model",))


@cache
def _true_gap(recall: float, false_per_object: float, lost: float, metric: str) -> float:
    """Every class has the same gap. So many objects give it to within 0.001."""
    street = Street(50_000, (400_000,), recall, false_per_object=false_per_object)
    sides = (street.draw(*np.random.default_rng(0).spawn(2), share) for share in (0, lost))
    real, sim = (match(side, "model", street.classes, Options(confidence=0)) for side in sides)
    rows = np.arange(street.frames)
    return sim.select(rows).measure(METRICS[metric]).value - real.select(rows).measure(METRICS[metric]).value


def _repeat(data: Dataset, how: str, seed: int, draws: int, times: int = 60) -> Dataset:
    count = len(data.frames) // draws
    cycle = np.tile(np.arange(count), times)
    rows = {"blocks": np.sort(cycle), "shuffled": np.random.default_rng(seed).permutation(cycle)}.get(
        how, cycle
    )
    sequences = np.arange(len(rows)) // (count if how == "sequences" else len(rows))
    return reordered(
        data, (np.arange(draws)[:, None] * count + rows).ravel(), np.tile(sequences, draws), draws
    )


def detection(
    street: Street,
    paired: bool,
    metric: str = "ap",
    *,
    sim: Street | None = None,
    repeat: str | None = None,
    lost: float = 0.06,
    same_luck: bool = False,
) -> Case:
    """With `same_luck`, paired sides differ only in what is `lost`."""

    def draw(random: Random, draws: int) -> list[list[Gap]]:
        seeds = random.integers(2**62, size=4)

        def side(world: Street, at: int, share: float) -> Dataset:
            layout, luck = seeds[0 if paired else at], seeds[2 if same_luck else 2 + at]
            data = world.draw(np.random.default_rng(layout), np.random.default_rng(luck), share, draws)
            return _repeat(data, repeat, layout, draws) if repeat else data

        real, sims = side(street, 0, 0), (side(sim or street, 1, share) for share in (0, lost))
        return [[row.gap for row in scenes(real, one, street.classes, metric, paired)] for one in sims]

    return Case(draw, partial(_true_gap, street.recall, street.false_per_object, lost, metric))


def persistent(random: Random, frames: int, correlation: float) -> np.ndarray:
    """An AR(1) series with a standard deviation of 0.1."""
    noise = random.normal(0, 0.1, frames)
    noise[0] /= np.sqrt(1 - correlation**2)
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)


def series(side: Callable[[Random], np.ndarray], paired: bool, ids: np.ndarray | None = None) -> Case:
    def draw(random: Random) -> list[Gap]:
        real, sim = side(random), side(random)
        given = {"paired": paired, "real_sequences": ids, "sim_sequences": ids}
        return [mean_gap(real, sim + gap, **given) for gap in (0, 0.05)]

    return one_by_one(draw, lambda: 0.05)


def sequences(count: int, frames: int, spread: float, paired: bool) -> Case:
    ids = np.repeat(np.arange(count), frames)
    return series(
        lambda random: random.normal(0, spread, count)[ids] + random.normal(0, 0.1, len(ids)), paired, ids
    )


def laps(random: Random, frames: int, outliers: float, draws: int = 1) -> Dataset:
    """Small steering errors, and errors of full lock on this share of the frames."""
    frames *= draws
    angles = np.tanh(3 * persistent(random, frames, 0.97))
    errors = np.where(random.random(frames) < outliers, -np.sign(angles), random.normal(0, 0.03, frames))
    answers = pl.DataFrame({"index": np.arange(frames), "angle": angles + errors, "model": "model"})
    tables = _frames(np.zeros(frames, int), draws, angle=angles), BOXES.to_frame(), conform(answers, ANGLES)
    return Dataset("laps", *tables, ("model",), task="steering")


def steering(frames: int, outliers: float, paired: bool, metric: str, repeat: str | None = None) -> Case:
    """The simulation has as many outliers, or none."""

    def draw(random: Random, draws: int) -> list[list[Gap]]:
        sides = [laps(random, frames, share, draws) for share in (outliers, outliers, 0)]
        real, *sims = (_repeat(side, repeat, 0, draws) if repeat else side for side in sides)
        return [[row.gap for row in scenes(real, sim, {}, metric, paired)] for sim in sims]

    usual = 0.03**2 if metric == "squared-error" else 0.03 * np.sqrt(2 / np.pi)
    return Case(draw, lambda: -outliers * (1 - usual))


def estimating(labels: int, outliers: float, size: float, metric: str) -> Case:
    """The error of `estimate` on one recording, as a gap from the truth."""

    @cache
    def recording() -> tuple[Dataset, float]:
        # The predictions do not give the outliers away: it is the driver who swerves.
        data, random = laps(np.random.default_rng(1), 1500, 0), np.random.default_rng(2)
        swerves = size * (random.random(1500) < outliers) * -np.sign(data.frames["angle"].to_numpy())
        data = replace(data, frames=data.frames.with_columns((pl.col("angle") + swerves).clip(-1, 1)))
        return data, score_angles(data, "model", Options()).select(np.arange(1500)).measure(
            errors.METRICS[metric]
        ).value

    def draw(random: Random) -> list[Gap]:
        data, truth = recording()
        found = simgap.estimate(
            data, simgap.plan(data, labels=labels, metric=metric, seed=int(random.integers(2**31)))
        )
        ends = np.array([found.estimate, found.low, found.high]) - truth
        return [Gap(truth, found.estimate, *ends, "inconclusive", labels, labels)]

    return one_by_one(draw)


@cache
def public(labels: str, predictions: str) -> Dataset:
    data = Path(os.environ["SIMGAP_DATA"])
    return simgap.read(data / labels, predictions={"model": data / predictions})


def kitti(model: str) -> Dataset:
    return public("kitti-tracking", f"kitti-tracking-predictions/{model}.csv")


@cache
def _kitti_matches(model: str) -> Matches:
    return match(kitti(model), "model", VEHICLE, Options(confidence=0.1))


def stretches(model: str, frames: tuple[int, int], stretch: int, tracks: bool) -> Case:
    """KITTI's frames, strung together from stretches of this mean length."""

    def drawn(random: Random, count: int) -> np.ndarray:
        total = len(kitti(model).frames)
        jumps = random.integers(total, size=count + 1)[np.cumsum(random.random(count) < 1 / stretch)]
        return (jumps + np.arange(count)) % total

    def by_time(random: Random) -> list[Gap]:
        real, sim = (_kitti_matches(model).select(drawn(random, count)).measure(AP) for count in frames)
        return [difference(real, sim, tuple(Sampling(np.zeros(count, int)) for count in frames), margin=0.05)]

    def by_tracks(random: Random, draws: int) -> list[list[Gap]]:
        track = pl.concat_str("sequence", "track", separator="/").cast(pl.Categorical)
        boxes = kitti(model).boxes.filter(pl.col("class").is_in([*VEHICLE["vehicle"], "dontcare"]))
        data = replace(kitti(model), boxes=boxes.with_columns(track=track))
        sides = (np.concatenate([drawn(random, count) for _ in range(draws)]) for count in frames)
        real, sim = (reordered(data, rows, np.zeros(len(rows), int), draws) for rows in sides)
        return [[row.gap for row in scenes(real, sim, VEHICLE, "ap", False)]]

    return Case(by_tracks) if tracks else one_by_one(by_time)


def coco(metric: str, share: float = 0.5) -> Case:
    """Two random parts of 100 photographs with 70 classes."""

    def draw(random: Random) -> list[Gap]:
        data = public("formats/coco/instances_val2014_100.json", "formats/coco/results.json")
        classes = {name: (name,) for name in sorted(data.objects["class"].unique())}
        parts = np.split(random.permutation(len(data.frames)), [int(share * len(data.frames))])
        return [scenes(*(data.take(np.sort(rows)) for rows in parts), classes, metric, False)[0].gap]

    return one_by_one(draw)


def jittered(data: Dataset, share: float, seed: int = 0) -> Dataset:
    """With each edge of each prediction moved by about this share of the box's width."""
    noise = np.random.default_rng(seed).normal(0, share, (len(CORNERS), len(data.predictions)))
    width = pl.col("right") - pl.col("left")
    moved = [pl.col(edge) + width * pl.Series(own) for edge, own in zip(CORNERS, noise, strict=True)]
    return replace(data, name="copy", predictions=data.predictions.with_columns(moved))


def _both_ways(paired: bool) -> Iterator[tuple[str, Case]]:
    for frames, correlation in (
        (30, 0),
        (1000, 0),
        (250, 0.9),
        (250, 0.97),
        (700, 0.97),
        (5000, 0.9),
        (5000, 0.97),
    ):
        side = partial(persistent, frames=frames, correlation=correlation)
        yield f"series of {frames}, correlation {correlation}", series(side, paired)
    for count, frames in (3, 100), (10, 50), (80, 3):
        yield f"sequences, {count} of {frames} frames", sequences(count, frames, 0.05, paired)
    for count, spread in (2, 0.02), (2, 0.03), (2, 0.05), (2, 0.15), (3, 0.02), (4, 0.02):
        yield f"sequences, {count} unlike by {spread}", sequences(count, 100, spread, paired)
    for few in 1, 2, 3:
        yield f"few: {few} of a second class", detection(Street(100, (300, few), recall=0.7), paired)
        yield f"few: {few} alone, in 30 frames each", detection(Street(90, (few,), 0.7, stay=30), paired)
    for few in 2, 8:
        tracked = Street(300, (40, few), stay=30, recall=0.7)
        yield f"few: {few} of a second class, in 30 frames each", detection(tracked, paired)
    yield "few: 3 alone, without tracks", detection(Street(objects=(3,), stay=30, tracks=False), paired)
    yield "few: 2 of a second class, map", detection(Street(100, (300, 2), recall=0.7), paired, "map")
    yield "few: 3 alone, recall", detection(Street(objects=(3,), stay=30), paired, "recall")
    yield "few: 20 alone", detection(Street(objects=(20,), stay=10), paired)
    yield "few: 30 classes of 2", detection(Street(objects=(2,) * 30, recall=0.6), paired)
    for how in "blocks", "cycles", "shuffled", "sequences":
        yield f"repeats: {how}", detection(Street(25, (100,), tracks=False), paired, repeat=how)
    yield "repeats: steering", steering(25, 0.03, paired, "absolute-error", "shuffled")
    yield "repeats: a standing car", detection(Street(300, (60,), standing=True, tracks=False), paired)
    for frames, metric in (20, "absolute"), (100, "absolute"), (100, "squared"), (500, "absolute"):
        yield (
            f"outliers in {frames} frames, {metric} error",
            steering(frames, 0.03, paired, f"{metric}-error"),
        )


def cases() -> Iterator[tuple[str, Case]]:
    for paired in False, True:
        yield from (
            (f"{name}, {'paired' if paired else 'unpaired'}", case) for name, case in _both_ways(paired)
        )
    for objects in 40, 80, 150:
        street = Street(objects=(objects,), stay=10)
        yield f"few: a copy that loses some of {objects} objects", detection(street, True, same_luck=True)
    rare = Street(objects=(2,) * 30, false_per_object=1)
    yield "few: 30 classes of 2 against 50", detection(rare, False, sim=replace(rare, objects=(50,) * 30))
    for metric in "ap", "map":
        yield f"coco halves, {metric}", coco(metric)
    yield "coco, a fifth against the rest", coco("ap", 0.2)
    for model, frames, stretch in product(
        ("yolox", "rrc"), ((400, 400), (2000, 2000), (400, 2000)), (30, 100)
    ):
        name = f"kitti {model}, {frames[0]} against {frames[1]} in stretches of {stretch}"
        yield f"{name}, by time", stretches(model, frames, stretch, False)
        if model == "rrc" and frames[0] == 400:
            yield f"{name}, by tracks", stretches(model, frames, stretch, True)
    for labels, size, metric in (
        (20, 1, "absolute"),
        (100, 1, "absolute"),
        (100, 0.4, "absolute"),
        (200, 1, "squared"),
    ):
        name = f"estimate from {labels} labels, outliers of {size}, {metric} error"
        yield name, estimating(labels, 0.03, size, f"{metric}-error")


def sound_runs(draws: int, seed: int, sequences: int = 1) -> float:
    """The share of unpaired runs without a gap that are `equivalent` in all and in both classes."""
    street, random, passed = Street(3000, (9000, 3000), sequences=sequences), np.random.default_rng(seed), []
    for start in range(0, draws, BATCH):
        sides = (street.draw(random, random, 0, min(BATCH, draws - start)) for _ in range(2))
        for row in scenes(*sides, street.classes, "ap", False):
            alone = (
                replace(row, real=row.real.of_classes(one), sim=row.sim.of_classes(one))
                for one in np.eye(2, dtype=bool)
            )
            passed.append(all(one.gap.verdict == "equivalent" for one in (row, *alone)))
    return float(np.mean(passed))


def main(draws: str = "1000", pattern: str = "", seed: str = "0") -> None:
    print("| Case | Coverage | Wrong passes | Half-width | Width | Passes |")
    for name, case in cases():
        if re.search(pattern, name):
            one = measure(case, int(draws), int(seed))
            shares = f"{one.coverage:.1%} | {one.wrong_passes:.1%}"
            print(
                f"| {name} | {shares} | {one.half_width:.4f} | {one.width:.2f} | {one.passes:.1%} |",
                flush=True,
            )
    for count in (1, 2, 10) if re.search(pattern, "sound") else ():
        print(
            f"sound runs of {count} sequences that pass: {sound_runs(int(draws), int(seed), count):.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
