"""The loops over boxes. They stand in one file because Numba's cache sees changes file by file."""

import numpy as np

from simgap.runtime.jit import compiled, inlined, pairwise

HIT, FALSE, IGNORED = 1, 0, -1
# What a label is to the matcher. A spare one may take one prediction, a region any number; neither counts.
COUNTED, SPARE, REGION = 0, 1, 2
EVERY_CLASS = -2
# What makes a prediction match a label. For `CENTRE` it is 1 over the distance on the ground in metres.
IOU_2D, IOU_3D, IOU_BEV, CENTRE = 0, 1, 2, 3
# A 3D box follows the four corners in its row.
_X, _Y, _Z, _LENGTH, _WIDTH, _HEIGHT, _YAW = range(4, 11)
RECALLS = np.linspace(0, 1, 101)


@compiled
def group(keys: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable order by small integer keys, and where each key starts in it."""
    starts = np.zeros(groups + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    starts = np.cumsum(starts)
    free, order = starts[:-1].copy(), np.empty(len(keys), np.int64)
    for at, key in enumerate(keys):
        order[free[key]] = at
        free[key] += 1
    return order, starts


@inlined
def _area(boxes: np.ndarray, box: int) -> float:
    return (boxes[box, 2] - boxes[box, 0]) * (boxes[box, 3] - boxes[box, 1])


@inlined
def _shared(first: np.ndarray, a: int, second: np.ndarray, b: int) -> float:
    """The area that two boxes share, or 0 or less."""
    width = max(min(first[a, 2], second[b, 2]) - max(first[a, 0], second[b, 0]), 0.0)
    return width * (min(first[a, 3], second[b, 3]) - max(first[a, 1], second[b, 1]))


@compiled
def _shared_ground(first: np.ndarray, a: int, second: np.ndarray, b: int) -> float:
    """The area that two footprints share. Sutherland and Hodgman's clipping, in the second box's frame."""
    cos, sin = np.cos(second[b, _YAW]), np.sin(second[b, _YAW])
    right, ahead = first[a, _X] - second[b, _X], first[a, _Z] - second[b, _Z]
    along, across = cos * right - sin * ahead, sin * right + cos * ahead
    cos, sin = np.cos(first[a, _YAW] - second[b, _YAW]), np.sin(first[a, _YAW] - second[b, _YAW])
    points, count = np.empty((2, 20, 2)), 4
    for at, (forth, side) in enumerate(((0.5, 0.5), (0.5, -0.5), (-0.5, -0.5), (-0.5, 0.5))):
        length, width = forth * first[a, _LENGTH], side * first[a, _WIDTH]
        points[0, at, 0] = along + cos * length + sin * width
        points[0, at, 1] = across - sin * length + cos * width
    for edge in range(4):
        old, new, axis, sign, kept = edge % 2, 1 - edge % 2, edge // 2, 1 - 2 * (edge % 2), 0
        limit = second[b, _LENGTH + axis] / 2
        for at in range(count):
            to = (at + 1) % count
            inside, next_inside = limit - sign * points[old, at, axis], limit - sign * points[old, to, axis]
            if inside >= 0:
                points[new, kept, 0], points[new, kept, 1] = points[old, at, 0], points[old, at, 1]
                kept += 1
            if inside * next_inside < 0:
                share = inside / (inside - next_inside)
                for one in range(2):
                    step = points[old, to, one] - points[old, at, one]
                    points[new, kept, one] = points[old, at, one] + share * step
                kept += 1
        count = kept
    area = 0.0
    for at in range(count):
        to = (at + 1) % count
        area += points[0, at, 0] * points[0, to, 1] - points[0, at, 1] * points[0, to, 0]
    return abs(area) / 2


@inlined
def _solid_similarity(first: np.ndarray, a: int, second: np.ndarray, b: int, similarity: int) -> float:
    apart = np.sqrt((first[a, _X] - second[b, _X]) ** 2 + (first[a, _Z] - second[b, _Z]) ** 2)
    if similarity == CENTRE:
        return 1 / max(apart, 1e-6)
    if 2 * apart > first[a, _LENGTH] + first[a, _WIDTH] + second[b, _LENGTH] + second[b, _WIDTH]:
        return 0.0
    shared = _shared_ground(first, a, second, b)
    own, other = first[a, _LENGTH] * first[a, _WIDTH], second[b, _LENGTH] * second[b, _WIDTH]
    if similarity == IOU_3D:
        top = max(first[a, _Y] - first[a, _HEIGHT], second[b, _Y] - second[b, _HEIGHT])
        shared *= max(min(first[a, _Y], second[b, _Y]) - top, 0.0)
        own, other = own * first[a, _HEIGHT], other * second[b, _HEIGHT]
    return shared / (own + other - shared)


@pairwise("label_starts", "box_starts")
def match(
    labels: np.ndarray,
    label_class: np.ndarray,
    label_role: np.ndarray,
    label_starts: np.ndarray,
    boxes: np.ndarray,
    box_class: np.ndarray,
    box_order: np.ndarray,
    box_starts: np.ndarray,
    thresholds: np.ndarray,
    similarity: int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """COCO's greedy matching. `box_order` lists the predictions frame by frame, best score first.

    `thresholds` has a row for each class. Returns each prediction's outcome at every threshold, and its
    label and similarity at the first. `similarity` is None for 2D boxes, for which Numba then compiles a
    loop without the others.
    """
    levels = thresholds.shape[1]
    outcome = np.zeros((levels, len(boxes)), np.int8)
    partner, overlap = np.full(len(boxes), -1, np.int32), np.zeros(len(boxes))
    taken = np.zeros((len(labels), levels), np.bool_)
    near, near_overlap = np.empty(len(labels), np.int64), np.empty(len(labels))
    last_of_equals = similarity is None or similarity != CENTRE
    lowest, highest = thresholds.min(), thresholds.max()
    for frame in range(len(box_starts) - 1):
        for at in range(box_starts[frame], box_starts[frame + 1]):
            box = box_order[at]
            found = 0
            own = box_class[box]
            for label in range(label_starts[frame], label_starts[frame + 1]):
                if similarity is None:
                    shared = _shared(boxes, box, labels, label)
                    if shared > 0 and (label_class[label] == own or label_class[label] == EVERY_CLASS):
                        union = _area(boxes, box)
                        if label_role[label] != REGION:
                            union = union + _area(labels, label) - shared
                        near[found], near_overlap[found] = label, shared / union
                        found += near_overlap[found] >= lowest
                elif label_class[label] == own or label_class[label] == EVERY_CLASS:
                    if labels[label, _HEIGHT] > 0:
                        alike = _solid_similarity(boxes, box, labels, label, similarity)
                    else:  # A region that is marked only in the image takes what lies half within it there.
                        alike = highest if 2 * _shared(boxes, box, labels, label) >= _area(boxes, box) else 0
                    near[found], near_overlap[found] = label, alike
                    found += alike >= lowest
            for level in range(levels if found else 0):
                best, best_rank, threshold = -1, 0.0, thresholds[own, level]
                for candidate in range(found):
                    label = near[candidate]
                    if near_overlap[candidate] >= threshold and not taken[label, level]:
                        # A label that counts beats any that does not. Of equals, COCO takes the last and
                        # nuScenes the first.
                        rank = near_overlap[candidate] * (2.0**40 if label_role[label] == COUNTED else 1.0)
                        if rank >= best_rank and (last_of_equals or rank > best_rank):
                            best, best_rank = candidate, rank
                if best >= 0:
                    label = near[best]
                    taken[label, level] = label_role[label] != REGION
                    outcome[level, box] = HIT if label_role[label] == COUNTED else IGNORED
                    if level == 0:
                        partner[box], overlap[box] = label, near_overlap[best]
    return outcome, partner, overlap


@compiled
def _recalls_reached(recall: float) -> int:
    step = min(max(int(recall * 100 + 0.5), 0), 100)
    return step + (RECALLS[step] <= recall)


@compiled
def average_precision(outcome: np.ndarray, weight: np.ndarray, objects: float) -> float:
    """COCO's mean of the best precision at or past 101 recalls. Predictions come best score first."""
    hits = seen = 0.0
    for at in range(len(outcome)):
        hits += weight[at] * (outcome[at] == HIT)
        seen += weight[at] * (outcome[at] != IGNORED)
    if hits != int(hits) or objects != int(objects):
        objects *= 1 - 1e-9  # Sums of weights round, and full recall must still be reached.
    area = best = 0.0
    reached = _recalls_reached(hits / objects)
    for at in range(len(outcome) - 1, -1, -1):
        if outcome[at] == HIT and weight[at] > 0:
            best = max(best, hits / seen)
            hits -= weight[at]
            below = max(_recalls_reached(hits / objects), 1)
            area += best * (reached - below)
            reached = below
        seen -= weight[at] * (outcome[at] != IGNORED)
    return (area + best) / 101


@compiled
def add_influence(
    outcome: np.ndarray, weight: np.ndarray, frame: np.ndarray, objects: float, influence: np.ndarray
) -> float:
    """Add to each frame how the area under the precision envelope grows with its predictions' weight.

    Returns that area, which is AP without the steps of its 101 recalls.
    """
    hits = seen = 0.0
    for at in range(len(outcome)):
        hits += weight[at] * (outcome[at] == HIT)
        seen += weight[at] * (outcome[at] != IGNORED)
    # Each hit is credited with the precision at a later peak, which moves with all predictions above it.
    per_hit, per_any = np.zeros(len(outcome)), np.zeros(len(outcome))
    area, best, peak, peak_seen = 0.0, -1.0, 0, 1.0
    for at in range(len(outcome) - 1, -1, -1):
        if outcome[at] == HIT and weight[at] > 0:
            if hits / seen > best:
                best, peak, peak_seen = hits / seen, at, seen
            share = weight[at] / objects
            area += best * share
            influence[frame[at]] += best * share
            per_hit[peak] += share / peak_seen
            per_any[peak] += share * best / peak_seen
            hits -= weight[at]
        seen -= weight[at] * (outcome[at] != IGNORED)
    gain = loss = 0.0
    for at in range(len(outcome) - 1, -1, -1):
        gain, loss = gain + per_hit[at], loss + per_any[at]
        if outcome[at] != IGNORED:
            influence[frame[at]] += weight[at] * (gain * outcome[at] - loss)
    return area


@compiled
def frame_scores(
    outcome: np.ndarray,
    counted: np.ndarray,
    weight: np.ndarray,
    class_id: np.ndarray,
    starts: np.ndarray,
    object_weight: np.ndarray,
    object_class_id: np.ndarray,
    object_starts: np.ndarray,
    class_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's AP and precision, as means over classes. Predictions come by frame, class and score.

    AP uses each prediction's `outcome`, and precision what is `counted` of it.
    """
    frames = len(starts) - 1
    ap, precision, objects = np.full(frames, np.nan), np.full(frames, np.nan), np.zeros(class_count)
    for frame in range(frames):
        labelled = unlabelled = 0
        for at in range(object_starts[frame], object_starts[frame + 1]):
            labelled += objects[object_class_id[at]] == 0 and object_weight[at] > 0
            objects[object_class_id[at]] += object_weight[at]
        ap_sum = precision_sum = np.float64(0)  # Divided by zero, it gives NaN.
        first = starts[frame]
        while first < starts[frame + 1]:
            last, hits, seen = first, 0.0, 0.0
            while last < starts[frame + 1] and class_id[last] == class_id[first]:
                hits += weight[last] * (counted[last] == HIT)
                seen += weight[last] * (counted[last] != IGNORED)
                last += 1
            if objects[class_id[first]] > 0:
                ap_sum += average_precision(outcome[first:last], weight[first:last], objects[class_id[first]])
                precision_sum += hits / seen if seen else 0.0
            else:
                unlabelled += seen > 0
            first = last
        ap[frame], precision[frame] = ap_sum / labelled, precision_sum / (labelled + unlabelled)
        for at in range(object_starts[frame], object_starts[frame + 1]):
            objects[object_class_id[at]] = 0
    return ap, precision


@pairwise("starts", "frame")
def nearest(
    labels: np.ndarray, starts: np.ndarray, boxes: np.ndarray, frame: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each box, the label of its frame that it overlaps most, or -1, and their IoU."""
    found, overlap = np.full(len(boxes), -1, np.int64), np.zeros(len(boxes))
    for box in range(len(boxes)):
        for label in range(starts[frame[box]], starts[frame[box] + 1]):
            shared = _shared(boxes, box, labels, label)
            iou = shared / (_area(boxes, box) + _area(labels, label) - shared)
            if shared > 0 and iou > overlap[box]:
                found[box], overlap[box] = label, iou
    return found, overlap


@pairwise("frame", "frame")
def continued(boxes: np.ndarray, frame: np.ndarray, class_id: np.ndarray, min_iou: float) -> np.ndarray:
    """For each box, the first box of its chain. Boxes come by class and then by frame.

    A box continues the one that it overlaps most in the last frame that had its class.
    """
    first, before, start = np.arange(len(boxes)), 0, 0
    for box in range(1, len(boxes)):
        if class_id[box] != class_id[box - 1]:
            before = start = box
        elif frame[box] != frame[box - 1]:
            before, start = start, box
        best = min_iou
        for other in range(before, start):
            shared = _shared(boxes, box, boxes, other)
            iou = shared / (_area(boxes, box) + _area(boxes, other) - shared)
            if shared > 0 and iou > best:
                first[box], best = first[other], iou
    return first


@pairwise("starts", "starts")
def covered(boxes: np.ndarray, starts: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """The most of each box that one `solid` box covers which stands lower in the frame, and so nearer."""
    share = np.zeros(len(boxes))
    for frame in range(len(starts) - 1):
        for box in range(starts[frame], starts[frame + 1]):
            for other in range(starts[frame], starts[frame + 1]):
                if solid[other] and boxes[other, 3] > boxes[box, 3]:
                    shared = _shared(boxes, box, boxes, other)
                    if shared > 0:
                        share[box] = max(share[box], shared / _area(boxes, box))
    return share


@compiled
def twice_in_a_frame(ids: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """For each id, whether over a quarter of its boxes are not its first in a frame. Boxes come by frame."""
    last, balance = np.full(len(ids), -1), np.zeros(len(ids), np.int64)
    for box in range(len(ids)):
        balance[ids[box]] += 3 if last[ids[box]] == frame[box] else -1
        last[ids[box]] = frame[box]
    return balance > 0
