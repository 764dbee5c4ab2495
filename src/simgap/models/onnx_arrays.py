"""From an image to an ONNX detector's input, and from its outputs to boxes, as its description says."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from simgap.images.files import Rgb
from simgap.models.detections import (
    BadOutput,
    Detections,
    check_finite,
    check_pixel_corners,
    check_scores,
)
from simgap.models.onnx_description import Description, Input, Output

# The most boxes that non-maximum suppression keeps, as in Ultralytics.
MOST_BOXES = 300
REMEDY = "Check `classes` and [output] in its description."
Array = NDArray[Any]


class Placement(NamedTuple):
    """Where an image lies in the network's input. Each pair is x, y."""

    image: tuple[int, int]
    resized: tuple[int, int]
    offset: tuple[int, int]
    canvas: tuple[int, int]


def place(width: int, height: int, given: Input) -> Placement:
    size = width, height
    canvas = given.width or width, given.height or height
    if not given.resize.startswith("letterbox"):
        return Placement(size, canvas, (0, 0), canvas)
    scale = min(canvas[0] / width, canvas[1] / height)
    resized = max(round(width * scale), 1), max(round(height * scale), 1)
    spare = np.subtract(canvas, resized)
    if given.stride:
        spare %= given.stride
    left, top = (spare // 2).tolist() if given.resize == "letterbox" else (0, 0)
    return Placement(size, resized, (left, top), tuple((spare + resized).tolist()))


def prepare(image: Rgb, placement: Placement, given: Input) -> NDArray[np.float32]:
    """The network's input: a batch of this one image."""
    resized: Array
    if given.interpolation == "linear":
        resized = cv2.resize(image, placement.resized, interpolation=cv2.INTER_LINEAR)
    else:
        resized = np.asarray(Image.fromarray(image).resize(placement.resized, Image.Resampling.BILINEAR))
    (left, top), (width, height) = placement.offset, placement.resized
    canvas = np.full((*placement.canvas[::-1], 3), given.fill, np.float32)
    canvas[top : top + height, left : left + width] = (
        resized if given.channels == "rgb" else resized[..., ::-1]
    )
    canvas -= np.array(given.mean, np.float32)
    canvas /= np.array(given.std, np.float32)
    return np.ascontiguousarray(canvas.transpose(2, 0, 1) if given.layout == "nchw" else canvas)[None]


def decode(outputs: list[Array], placement: Placement, description: Description, floor: float) -> Detections:
    """Boxes in the image's own pixels, clipped to it."""
    form, classes = description.output, description.classes
    for output in outputs:
        check_finite(output, "output")
    boxes, scores, labels = _columns([output.astype(np.float64) for output in outputs], form, len(classes))
    check_scores(scores)
    # Strictly above: outputs of a fixed length are padded with rows of score 0.
    chosen = (scores >= floor) & (scores > 0)
    boxes, scores, labels = _corners(boxes[chosen], form), scores[chosen], labels[chosen]
    if len(unknown := labels[~np.isin(labels, range(len(classes)))]):
        raise BadOutput(f"the class index {unknown[0]:g}, but there are {len(classes)} classes", REMEDY)
    labels = labels.astype(np.int32)
    if form.units == "fractions":
        boxes *= placement.canvas * 2
    found = Detections(boxes, scores, np.array(classes)[labels])
    check_pixel_corners(found, *placement.canvas, REMEDY)
    if form.nms_iou is not None:
        found = found.where(_suppress(boxes, scores, labels, form.nms_iou))
    boxes = (found.boxes - placement.offset * 2) * np.divide(placement.image * 2, placement.resized * 2)
    return found._replace(boxes=boxes.clip(0, placement.image * 2))


def _columns(outputs: list[Array], form: Output, classes: int) -> tuple[Array, Array, Array]:
    """Every candidate's box, score and class index."""
    if form.layout == "separate":
        boxes, scores, labels = outputs[0], outputs[1].ravel(), outputs[2].ravel()
        if (
            boxes.shape[-2:] != (len(scores), 4)
            or boxes.size != 4 * len(scores)
            or len(labels) != len(scores)
        ):
            shapes = ", ".join(str(output.shape) for output in outputs)
            raise BadOutput(f"outputs of shapes {shapes}, not (n, 4), (n,), (n,)", REMEDY)
        return boxes.reshape(-1, 4), scores, labels
    (output,) = outputs
    rows = output[0] if output.ndim == 3 and len(output) == 1 else output
    rows = rows.T if form.layout == "yolov8" else rows
    columns = {"rows": 6, "yolov8": 4 + classes, "yolov5": 5 + classes}[form.layout]
    if rows.ndim != 2 or rows.shape[1] != columns:
        expected = f"(1, {columns}, n)" if form.layout == "yolov8" else f"(1, n, {columns})"
        raise BadOutput(f"an output of shape {output.shape}, where {form.layout} has {expected}", REMEDY)
    if form.layout == "rows":
        return rows[:, :4], rows[:, 4], rows[:, 5]
    check_scores(rows[:, 4:])
    by_class = rows[:, 4:] if form.layout == "yolov8" else rows[:, 4:5] * rows[:, 5:]
    return rows[:, :4], by_class.max(axis=1), by_class.argmax(axis=1)


def _corners(boxes: Array, form: Output) -> Array:
    first, second = boxes[:, :2], boxes[:, 2:]
    match form.boxes:
        case "xyxy":
            return boxes
        case "yxyx":
            return boxes[:, [1, 0, 3, 2]]
        case "xywh":
            return np.hstack([first, first + second])
        case "cxcywh":
            return np.hstack([first - second / 2, first + second / 2])


def _suppress(boxes: Array, scores: Array, labels: Array, iou: float) -> Array:
    """Greedy non-maximum suppression within each class: the indexes kept, best first."""
    areas = (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(axis=1)
    waiting = np.argsort(-scores, kind="stable")
    kept: list[int] = []
    while len(waiting) and len(kept) < MOST_BOXES:
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        sides = np.minimum(boxes[best, 2:], boxes[waiting, 2:]) - np.maximum(
            boxes[best, :2], boxes[waiting, :2]
        )
        shared = sides.clip(0).prod(axis=1)
        overlapping = shared > iou * (areas[best] + areas[waiting] - shared)
        waiting = waiting[~(overlapping & (labels[waiting] == labels[best]))]
    return np.array(kept, dtype=np.intp)
