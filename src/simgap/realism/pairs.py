"""The metrics between paired frames. Frames are streamed, and only numbers are kept."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from simgap.core.options import ClassMap
from simgap.data.masks import Masks
from simgap.data.regions import BACKGROUND
from simgap.errors import InputError, some
from simgap.images.files import read_rgb
from simgap.images.sizes import UnlikeShapes, same_size
from simgap.realism.encoders import Network, run_network
from simgap.realism.segmenters import Segmenter, segment
from simgap.runtime import map_items, progress, spread

# The files of a real frame and its simulated counterpart.
Pairs = Sequence[tuple[str, str]]
Values = dict[str, np.ndarray]
Item = TypeVar("Item")
# What a worker takes at a time.
PAIRS_A_TASK = 8


class NoSharedClass(InputError):
    """SSS has nothing to compare. The other metrics still run."""


def _columns(rows: Iterable[dict[str, float]], count: int) -> Values:
    """A row without a metric leaves NaN."""
    found: Values = {}
    for at, row in enumerate(rows):
        for name, value in row.items():
            if name not in found:
                found[name] = np.full(count, np.nan)
            found[name][at] = value
    return found


def pixel_values(pairs: Pairs) -> tuple[Values, str | None]:
    """The seven pixel metrics, and why the first pair that has none could not be compared."""
    problems: list[str] = []

    def rows() -> Iterator[dict[str, float]]:
        for found in map_items(_pixels, pairs, description="Comparing pixels", threads=True, batch_size=32):
            if isinstance(found, str):
                problems.append(found)
            yield {} if isinstance(found, str) else found

    return _columns(rows(), len(pairs)), next(iter(problems), None)


def _pixels(pair: tuple[str, str]) -> dict[str, float] | str:
    from simgap.images.pixel_metrics import TooSmall, pair_metrics  # Numba is slow to import.

    try:
        return pair_metrics(read_rgb(pair[0]), read_rgb(pair[1]))
    except (UnlikeShapes, TooSmall) as error:
        return str(error)


def _measured(
    network: Network | Segmenter,
    rows: Callable[[Sequence[Item]], Iterable[dict[str, float]]],
    items: Sequence[Item],
) -> Values:
    """Feature maps and masks are large, so they are compared where they are computed."""
    network.check_unchanged()
    found = spread(rows, items, size=PAIRS_A_TASK, gpu=True)
    return _columns(progress(found, f"Running {network.name}", total=len(items)), len(items))


def _in_turn(pairs: Pairs) -> list[str]:
    return [image for pair in pairs for image in pair]


def perceptual_values(network: Network, pairs: Pairs) -> Values:
    def measure(real: np.ndarray, sim: np.ndarray) -> dict[str, float]:
        # Not through BLAS, whose threads would spin on and take cores from the network's.
        lengths = np.sqrt(np.square(real).sum() * np.square(sim).sum())
        return {"cs": (real * sim).sum() / (lengths or np.nan), "cpl": np.square(real - sim).mean()}

    def rows(some_pairs: Pairs) -> Iterator[dict[str, float]]:
        results = run_network(network, _in_turn(some_pairs), bar=False)
        maps = (one.arrays["features"].astype(float) for one in results if one.arrays)
        return map(measure, maps, maps)

    return _measured(network, rows, pairs)


def targeted_values(segmenter: Segmenter, pairs: Pairs) -> tuple[Values, int]:
    """TSS and OC-TSS, and the number of pairs with a frame that the segmenter learned from."""
    key = list(segmenter.classes).index(segmenter.key or "")

    def measure(real: tuple[np.ndarray, bool], sim: tuple[np.ndarray, bool]) -> dict[str, float]:
        first, second = same_size(real[0], sim[0], labels=True)
        one_class = np.mean((first == key) != (second == key))
        return {"tss": np.mean(first != second), "oc_tss": one_class, "trained": real[1] or sim[1]}

    def rows(some_pairs: Pairs) -> Iterator[dict[str, float]]:
        found = segment(segmenter, _in_turn(some_pairs))
        return map(measure, found, found)

    values = _measured(segmenter, rows, pairs)
    return values, int(values.pop("trained").sum())


def _shared_classes(segmenter: Segmenter, masks: Masks, classes: ClassMap) -> tuple[np.ndarray, np.ndarray]:
    """One numbering for the segmenter's classes and the masks'. A true class that it lacks gets -1."""
    scored = {member: name for name, members in classes.items() for member in members}
    own = [scored.get(name, name) for name in segmenter.classes]
    owner = scored | {
        member: name
        for name, members in zip(own, segmenter.classes.values(), strict=True)
        for member in members
    }
    truth = [own.index(owner[name]) if owner.get(name) in own else -1 for name in masks.names]
    if max(truth) < 0:
        problem = f"it knows none of the masks' classes ({some(masks.names)})"
        raise NoSharedClass(problem, f"Rename them after its own: {some(own)}.", segmenter.name)
    # A segmenter that simgap tuned has learned all other classes as its background.
    rest = own.index(BACKGROUND) if segmenter.key else -1
    return np.array([own.index(name) for name in own]), np.array(
        [rest if at < 0 else at for at in truth] + [-1]
    )


def semantic_values(
    segmenter: Segmenter, images: Sequence[str], masks: Masks, rows: Sequence[int], classes: ClassMap
) -> Values:
    """SSS: its output on each image against the true mask of that row, where it knows the true class."""
    found_as, true_as = _shared_classes(segmenter, masks, classes)

    def measure(found: tuple[np.ndarray, bool], row: int) -> dict[str, float]:
        if masks.paths[row] is None:
            return {}
        truth, output = same_size(masks.classes(row), found[0], labels=True)
        wrong = (true_as[truth] != found_as[output])[true_as[truth] >= 0]
        return {"sss": wrong.mean()} if wrong.size else {}

    def measured(frames: Sequence[tuple[str, int]]) -> Iterator[dict[str, float]]:
        return map(measure, segment(segmenter, [image for image, _ in frames]), [row for _, row in frames])

    return _measured(segmenter, measured, list(zip(images, rows, strict=True)))
