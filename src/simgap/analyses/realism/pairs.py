"""The metrics between each real frame and its twin. Frames are streamed, and only numbers are kept."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from simgap.data.classes import ClassMap
from simgap.data.masks import Masks
from simgap.errors import InputError, some
from simgap.images.files import read_rgb
from simgap.images.pixel_metrics import TooSmall, pair_metrics
from simgap.images.sizes import UnlikeShapes, same_size
from simgap.models.encoders import Network, run_network
from simgap.models.segmenters import BACKGROUND, Segmenter, segment
from simgap.run import progress

# The files of a real frame and its twin.
Pairs = Sequence[tuple[str, str]]
Values = dict[str, np.ndarray]
_AHEAD = 256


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
    problems: dict[tuple[str, str], str] = {}

    def measure(pair: tuple[str, str]) -> dict[str, float]:
        try:
            return pair_metrics(read_rgb(pair[0]), read_rgb(pair[1]))
        except (UnlikeShapes, TooSmall) as error:
            problems[pair] = str(error)
            return {}

    def rows() -> Iterator[dict[str, float]]:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
            for start in range(0, len(pairs), _AHEAD):
                yield from pool.map(measure, pairs[start : start + _AHEAD])

    values = _columns(progress(rows(), "Comparing pixels", total=len(pairs)), len(pairs))
    return values, next((problems[pair] for pair in pairs if pair in problems), None)


def _in_turn(pairs: Pairs) -> list[str]:
    return [image for pair in pairs for image in pair]


def perceptual_values(network: Network, pairs: Pairs) -> Values:
    def measure(real: np.ndarray, sim: np.ndarray) -> dict[str, float]:
        # Not through BLAS, whose threads would spin on and take cores from the network's.
        lengths = np.sqrt(np.square(real).sum() * np.square(sim).sum())
        return {"cs": (real * sim).sum() / (lengths or np.nan), "cpl": np.square(real - sim).mean()}

    maps = (
        one.arrays["features"].astype(float) for one in run_network(network, _in_turn(pairs)) if one.arrays
    )
    return _columns(map(measure, maps, maps), len(pairs))


def targeted_values(segmenter: Segmenter, pairs: Pairs) -> tuple[Values, int]:
    """TSS and OC-TSS, and the number of pairs with a frame that the segmenter learned from."""
    key = list(segmenter.classes).index(segmenter.key or "")

    def measure(real: tuple[np.ndarray, bool], sim: tuple[np.ndarray, bool]) -> dict[str, float]:
        first, second = same_size(real[0], sim[0], labels=True)
        one_class = np.mean((first == key) != (second == key))
        return {"tss": np.mean(first != second), "oc_tss": one_class, "seen": real[1] or sim[1]}

    found = segment(segmenter, _in_turn(pairs))
    values = _columns(map(measure, found, found), len(pairs))
    return values, int(values.pop("seen").sum())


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

    return _columns(map(measure, segment(segmenter, images), rows), len(images))
