"""What a detector found in one image, and the checks that keep a wrong hook-up from becoming a number."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simgap.errors import some
from simgap.images.files import Rgb
from simgap.io.limits import MAX_BOXES_PER_FRAME
from simgap.runtime.model import BadOutput, as_list, as_numbers

# A network with thousands of candidates is cut as in Ultralytics' validation: by score, then by number.
MIN_SCORE, MAX_BOXES = 0.001, 300
# A fast sigmoid can overshoot 0 and 1 by its last digit, which in float16 is this large.
SCORE_ROUNDING = 1e-3
# Weak candidates of sound networks can be any shape, anywhere. Those from this score up say something.
CONFIDENT = 0.25
NAME_CLASSES = "Give each box its name, or its index and the function a list of names: find.classes = [...]."


class Detections(NamedTuple):
    """Boxes (n, 4) as left, top, right, bottom in pixels, with their scores (n,) and class names (n,)."""

    boxes: NDArray[np.float64]
    scores: NDArray[np.float64]
    names: NDArray[np.str_]

    def where(self, chosen: NDArray[Any]) -> "Detections":
        return Detections(self.boxes[chosen], self.scores[chosen], self.names[chosen])


# A loaded detector: from images to one result an image, in order.
Predict = Callable[[list[Rgb]], Iterable[Detections]]
# The name of each class index.
ClassNames = Sequence[str] | Mapping[int, str]


def as_detections(output: object, classes: ClassNames | None = None) -> Detections:
    """Read a (boxes, scores, names) triple, or a mapping with those keys, of lists, arrays or tensors.

    As in torchvision, the key may be `labels`, and they may be indexes into `classes`.
    """
    form = "Return (boxes, scores, names) for each image, or a mapping with those three keys."
    if isinstance(output, Mapping):
        fields = ["boxes", "scores", "names" if "names" in output else "labels"]
        if any(field not in output for field in fields):
            raise BadOutput(f"a mapping with the keys {some(output) or 'missing'}", form)
        output = [output[field] for field in fields]
    if not isinstance(output, tuple | list) or len(output) != 3:
        raise BadOutput(f"a {type(output).__name__} that is not boxes, scores and names", form)
    boxes, scores, names = output
    boxes, scores = as_numbers(boxes, "boxes"), as_numbers(scores, "scores")
    names = np.asarray(as_list(names), dtype=object)
    if not boxes.size:
        boxes = boxes.reshape(0, 4)
    if scores.ndim != 1 or boxes.shape != (len(scores), 4) or names.shape != scores.shape:
        raise BadOutput(
            f"boxes of shape {boxes.shape}, scores of shape {scores.shape} and names of shape {names.shape}",
            f"The shapes must be (n, 4), (n,) and (n,). {NAME_CLASSES}",
        )
    if len(scores) > MAX_BOXES_PER_FRAME:
        problem = f"{len(scores):,} boxes for one image, which is more than {MAX_BOXES_PER_FRAME:,}"
        raise BadOutput(problem, "Suppress overlaps, and return only the best few hundred.")
    if not all(isinstance(name, str) for name in names):
        names = _named(names.tolist(), classes)
    return Detections(boxes, as_scores(scores), names.astype(str))


def _named(labels: list[Any], classes: ClassNames | None) -> NDArray[np.str_]:
    if classes is None:
        raise BadOutput(f"classes that are not text ({some(labels, 3)})", NAME_CLASSES)
    names = dict(classes if isinstance(classes, Mapping) else enumerate(classes))
    if unknown := [label for label in labels if label not in names]:
        raise BadOutput(
            f"the class index {unknown[0]}, which none of its {len(names)} `classes` has",
            "The list counts from 0, and in torchvision's models 0 is the background.",
        )
    return np.array([names[label] for label in labels])


def as_scores(scores: NDArray[Any]) -> NDArray[Any]:
    if scores.size and (scores.min() < -SCORE_ROUNDING or scores.max() > 1 + SCORE_ROUNDING):
        raise BadOutput(
            f"scores from {scores.min():g} to {scores.max():g}",
            "Scores must lie between 0 and 1: not logits, percentages or another column.",
        )
    return scores.clip(0, 1)


def check_pixel_corners(found: Detections, width: int, height: int, remedy: str) -> None:
    """Refuse boxes that cannot be left, top, right, bottom in the pixels of such an image."""
    boxes, confident = found.boxes, found.scores >= CONFIDENT
    starts, ends = boxes[:, :2], boxes[:, 2:]
    if (ends > starts).any() and np.abs(boxes).max() <= 2 < min(width, height):
        raise BadOutput(f"boxes such as {_shown(boxes[0])}, which are fractions and not pixels", remedy)
    if len(wrong := boxes[confident & (ends < starts).any(axis=1)]):
        raise BadOutput(f"the box {_shown(wrong[0])}, which ends before it starts", remedy)
    if len(wrong := boxes[confident & ((starts > (width, height)) | (ends < 0)).any(axis=1)]):
        raise BadOutput(f"the box {_shown(wrong[0])}, which is outside the {width}×{height} image", remedy)


def _shown(box: NDArray[np.float64]) -> str:
    return f"[{', '.join(f'{value:.4g}' for value in box)}]"
