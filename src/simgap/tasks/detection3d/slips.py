"""Other conventions for axes, origin, sizes and heading. One that fits far better stops the run.

As with 2D boxes, a slip is never applied.
"""

from collections.abc import Iterable, Iterator
from itertools import permutations

import numpy as np
import polars as pl

from simgap.core.dataset import IMAGE_CORNERS, SOLID, Dataset
from simgap.core.reading import Place
from simgap.errors import InputError
from simgap.tasks.detection.kernels import CENTRE, COUNTED
from simgap.tasks.detection.overlaps import best_first, match_boxes
from simgap.tasks.detection.solids import vertical_axis

SIZES = SOLID[3:6]
_AXES = "Use KITTI's camera frame: x to the right, y down and z ahead, in metres from the sensor."
_ORIGIN = "Give the centre of each box's bottom face, with y pointing down, in labels and predictions."
_ORDER = "Give the length as size_l, the width as size_w and the height as size_h. KITTI's order is h, w, l."
_YAW = "Give yaw in radians about y: 0 points to the right, and -π/2 ahead."
_VEHICLES = ("car", "van", "vehicle", "bus", "truck")
_MAX_FRAMES, _MIN_PAIRS = 300, 10
# A slip must match this many times as many labels, or leave this many times less of an error.
_MIN_RATIO = 2.5
_SHIFTS = (1, -1, 2, -2)

Slip = tuple[str, str]


def _alone(boxes: pl.DataFrame) -> Iterator[Slip]:
    yaw, length = boxes["yaw"].abs().to_numpy(), boxes["size_l"].to_numpy()
    if np.median(length) > 40:
        yield f"other units: their median length is {np.median(length):g}", "Give places and sizes in metres."
    if (axis := vertical_axis(boxes)) != "y":
        yield f"another axis convention: {axis} is their vertical axis, as in a LiDAR's frame", _AXES
    if (nearest := boxes["distance"].to_numpy().min()) > 200:
        yield f"a map's coordinates: the nearest lies {nearest:,.0f} m from the origin", _AXES
    # Some models' angles run a turn or so past ±π.
    if np.mean(yaw > 4 * np.pi) > 0.1:
        yield f"degrees: their yaw reaches {yaw.max():.0f}", _YAW
    cars = boxes.filter(pl.col("class").is_in(_VEHICLES))
    for other in SIZES[1:]:
        if len(cars) >= 3 and (cars[other] > 1.3 * cars["size_l"]).sum() > 0.75 * len(cars):
            yield f"another order of sizes: most vehicles have a {other} well above their size_l", _ORDER


def check_conventions(boxes: pl.DataFrame, what: str, place: Place) -> None:
    """The slips that show without anything to compare with."""
    boxes = boxes.select("class", "distance", *SOLID).gather_every(len(boxes) // 20_000 + 1)
    if len(boxes) and (slip := next(_alone(boxes), None)):
        raise InputError(f"the {what} are in {slip[0]}", slip[1], place)


def _pairs(labels: pl.DataFrame, boxes: pl.DataFrame, frames: int, metres: float) -> np.ndarray:
    """The rows of labels and of `boxes`, which come best first, that stand within so many metres."""
    partner = match_boxes(labels, boxes, np.arange(len(boxes)), frames, np.array([1 / metres]), CENTRE)[1]
    return np.array([partner[partner >= 0], np.flatnonzero(partner >= 0)])


def _places(labels: pl.DataFrame) -> int:
    """A parked car is one piece of evidence, however long it stands."""
    return labels.select(pl.col("x", "z") // 2).n_unique()


def _misplaced(labels: pl.DataFrame, boxes: pl.DataFrame, frames: int) -> Iterator[Slip]:
    def best(readings: Iterable[tuple[str, pl.DataFrame]], metres: float) -> Iterator[str]:
        as_read = _pairs(labels, boxes, frames, metres).shape[1]
        needed = max(_MIN_RATIO * as_read, as_read + 4 * np.sqrt(as_read), min(len(labels), len(boxes)) / 5)
        if needed < len(labels):
            found = {name: _pairs(labels, other, frames, metres)[0] for name, other in readings}
            name, rows = max(found.items(), key=lambda item: len(item[1]))
            if len(rows) > needed and _places(labels[rows]) >= _MIN_PAIRS:
                yield (
                    f"{name}, the predictions lie within {metres:g} m of {len(rows):,} of {len(labels):,} "
                    f"sampled labels, and of {as_read:,} as they stand"
                )

    signed = {f"{sign}{axis}": by * boxes[axis] for axis in "xyz" for sign, by in (("", 1), ("-", -1))}
    axes = (
        (f"read with {x} as x and {z} as z", boxes.with_columns(x=signed[x], z=signed[z]))
        for x, z in permutations(signed, 2)
        if x[-1] != z[-1]
    )
    for found in best(axes, 1):
        yield f"another axis convention: {found}", _AXES
    index = pl.col("index").cast(pl.Int64)
    shifts = (
        (f"moved by {by:+d}", boxes.with_columns(index=index + by).filter(index.is_between(0, frames - 1)))
        for by in _SHIFTS
    )
    for found in best(shifts, 0.3):
        yield f"frames shifted: {found}", "Number the frames alike in labels and predictions."


def _other_origin(labels: pl.DataFrame, boxes: pl.DataFrame) -> Iterator[Slip]:
    height = labels["size_h"].to_numpy()
    lower = (boxes["y"] - labels["y"]).to_numpy() / height
    offset = np.median(lower)
    if abs(offset) > 0.35 and np.mean(np.abs(lower - offset) < abs(offset) / 2) > 0.6:
        found = f"{abs(offset):.2f} of their height {'below' if offset > 0 else 'above'} their labels"
        which = "labels" if offset > 0 else "predictions"
        why = f"y is the centre of the {which}" if abs(offset) < 0.65 else "y points up or has another zero"
        yield f"another box origin: the predictions stand {found}, as if {why}", _ORIGIN


def _half_sizes(labels: pl.DataFrame, boxes: pl.DataFrame) -> Iterator[Slip]:
    """Simulators such as CARLA give a box's extent from its centre."""
    doubled = np.median(np.log2(labels.select(SIZES).to_numpy() / boxes.select(SIZES).to_numpy()), axis=0)
    for sign, which, other in ((1, "predictions", "labels"), (-1, "labels", "predictions")):
        if (np.abs(doubled - sign) < 0.25).all():
            yield (
                f"half sizes: the {which} are half as long, wide and high as the {other}",
                "Give whole sizes.",
            )


def _other_order(labels: pl.DataFrame, boxes: pl.DataFrame) -> Iterator[Slip]:
    true, found = (np.log(table.select(SIZES).to_numpy()) for table in (labels, boxes))
    varied = labels.select(SIZES).n_unique() >= 3 * _MIN_PAIRS
    for order in sorted(permutations(range(3)), key=lambda order: np.abs(found[:, order] - true).sum())[:1]:
        if not (moved := np.not_equal(order, range(3))).any():
            return
        errors = [(one - true)[:, moved] for one in (found, found[:, order])]
        as_read, swapped = (np.abs(one).mean() for one in errors)
        # A car's width and height are alike, and a model may well be off by as much. But then its errors
        # are not steadier for being swapped.
        spreads = [np.abs(one - np.median(one, 0)).mean() for one in errors]
        steadier = varied and as_read > 1.5 * swapped and spreads[0] > 1.3 * spreads[1]
        if steadier or as_read > max(_MIN_RATIO * swapped, 0.2):
            names = ", ".join(SIZES[at] for at in order)
            yield (
                f"another order of sizes: the predictions' {names} fit the labels' {', '.join(SIZES)}",
                _ORDER,
            )


def _other_yaw(labels: pl.DataFrame, boxes: pl.DataFrame) -> Iterator[Slip]:
    true, yaw = labels["yaw"].to_numpy(), boxes["yaw"].to_numpy()
    readings = {"yaw": yaw, "yaw in degrees": np.radians(yaw)}
    readings["yaw, read as KITTI's alpha,"] = yaw + np.arctan2(boxes["x"].to_numpy(), boxes["z"].to_numpy())
    readings |= {
        f"{name}{turn}": sign * yaw + quarters * np.pi / 2
        for sign, name in ((1, "yaw"), (-1, "-yaw"))
        for quarters, turn in enumerate(("", " + π/2", " + π", " - π/2"))
    }
    # Models take the front for the back now and then, so it is the share of close headings that counts.
    wrong = {name: np.mean(np.cos(other - true) < np.cos(0.2)) for name, other in readings.items()}
    name = min(wrong, key=wrong.__getitem__)
    as_read, chance = wrong["yaw"], 2 / np.sqrt(_places(labels))
    if as_read > max(2 * wrong[name], wrong[name] + min(chance, 0.5)):
        found = f"fits {1 - wrong[name]:.0%} of the labels, and their yaw {1 - as_read:.0%}"
        yield f"another convention for the heading: the predictions' {name} {found}", _YAW


def _against_labels(dataset: Dataset, found: pl.DataFrame) -> Iterator[Slip]:
    count, columns = len(dataset.frames), ("index", *IMAGE_CORNERS, *SOLID)
    labels = dataset.boxes.select("ignore", *columns).filter(~pl.col("ignore"))
    shared = np.intersect1d(labels["index"].unique(), found["index"].unique())
    frames = np.random.default_rng(0).choice(shared, min(len(shared), _MAX_FRAMES), replace=False).astype(int)
    near = np.add.outer(frames, (0, *_SHIFTS)).ravel()
    labels = labels.filter(pl.col("index").is_in(frames.tolist()))
    labels = labels.select(*columns, class_id=0, role=COUNTED)
    boxes = found.select("score", *columns).filter(pl.col("index").is_in(near.tolist()))
    boxes = boxes[best_first(boxes)].select(*columns, class_id=0)
    yield from _misplaced(labels, boxes, count)
    own, theirs = _pairs(labels, boxes, count, 1)
    if _places(labels[own]) >= _MIN_PAIRS:
        for test in (_half_sizes, _other_order, _other_origin, _other_yaw):
            yield from test(labels[own], boxes[theirs])


def check_against_labels(dataset: Dataset, found: pl.DataFrame, place: Place) -> None:
    if len(found) and len(dataset.boxes) and (slip := next(_against_labels(dataset, found), None)):
        raise InputError(*slip, place)
