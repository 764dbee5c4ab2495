"""The loops over boxes. They stand in one file because Numba's cache sees changes file by file.

A `weight` has an entry for each box, or a single one for all.
"""

import numpy as np

from simgap.runtime.jit import INTERPRETED, compiled, inlined, pairwise, plain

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
    starts, order = np.zeros(groups + 2, np.int32), np.empty(len(keys), np.int32)
    keys, next_at = plain(keys), plain(starts)
    for key in keys:
        next_at[key + 2] += 1
    for at in range(1, len(starts)):
        next_at[at] += next_at[at - 1]
    for at, key in enumerate(keys):
        order[next_at[key + 1]] = at
        next_at[key + 1] += 1
    return order, starts[:-1]


@inlined
def _area(boxes: np.ndarray, box: int) -> float:
    return (boxes[box, 2] - boxes[box, 0]) * (boxes[box, 3] - boxes[box, 1])


@inlined
def _shared(first: np.ndarray, a: int, second: np.ndarray, b: int) -> float:
    """The area that two boxes share, or 0 or less."""
    if INTERPRETED and (first[a, 2] <= second[b, 0] or second[b, 2] <= first[a, 0]):
        return 0.0  # Compiled, this branch would cost more than it saves.
    width = max(min(first[a, 2], second[b, 2]) - max(first[a, 0], second[b, 0]), 0.0)
    return width * (min(first[a, 3], second[b, 3]) - max(first[a, 1], second[b, 1]))


@inlined
def _iou(first: np.ndarray, a: int, second: np.ndarray, b: int) -> float:
    """NaN for two boxes without area."""
    shared = max(_shared(first, a, second, b), 0.0)
    return shared / (_area(first, a) + _area(second, b) - shared)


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
    box_starts: np.ndarray,
    thresholds: np.ndarray,
    similarity: int | None,
    rows: np.ndarray,
    first_label: int,
    outcome: np.ndarray,
    partner: np.ndarray,
    overlap: np.ndarray,
) -> None:
    """COCO's greedy matching of some frames. The predictions come frame by frame, best score first.

    `thresholds` has a row for each class. `similarity` is None for 2D boxes, for which Numba then compiles a
    loop without the others. A prediction that matches gets, at its place in `rows`, its `outcome` at every
    threshold and its `partner` and `overlap` at the first. Partners count from `first_label`.
    """
    levels = thresholds.shape[1]
    taken = plain(np.zeros((len(labels), levels), np.bool_))
    near, near_overlap = plain(np.empty(len(labels), np.int64)), plain(np.empty(len(labels)))
    last_of_equals = similarity is None or similarity != CENTRE
    lowest, highest = float(thresholds.min()), float(thresholds.max())
    label_class, label_role, box_class = plain(label_class), plain(label_role), plain(box_class)
    label_starts, thresholds = plain(label_starts), plain(thresholds)
    rows, outcome = plain(rows), plain(outcome)
    if similarity is None:  # The others may divide by zero.
        labels, boxes = plain(labels), plain(boxes)
    for frame in range(len(box_starts) - 1):
        for box in range(box_starts[frame], box_starts[frame + 1]):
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
            if found == 1:
                # The usual case has nothing to choose, and is quicker without branches.
                label, alike, row = near[0], near_overlap[0], rows[box]
                if alike >= thresholds[own, 0] and not taken[label, 0]:
                    partner[row], overlap[row] = first_label + label, alike
                single, result = label_role[label] != REGION, HIT if label_role[label] == COUNTED else IGNORED
                for level in range(levels):
                    matched = (alike >= thresholds[own, level]) & (not taken[label, level])
                    taken[label, level] |= matched & single
                    outcome[level, row] = matched * result
                continue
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
                    outcome[level, rows[box]] = HIT if label_role[label] == COUNTED else IGNORED
                    if level == 0:
                        partner[rows[box]], overlap[rows[box]] = first_label + label, near_overlap[best]


@inlined
def _recalls_reached(recall: float) -> int:
    step = min(max(int(recall * 100 + 0.5), 0), 100)
    return step + (RECALLS[step] <= recall)


@compiled
def _totals(outcome: np.ndarray, weight: np.ndarray, first: int, last: int) -> tuple[float, float]:
    """Of the hits among these predictions, and of all that are not ignored."""
    step, hits, seen = len(weight) > 1, 0.0, 0.0
    outcome, weight = plain(outcome), plain(weight)
    for at in range(first, last):
        hits += weight[at * step] * (outcome[at] == HIT)
        seen += weight[at * step] * (outcome[at] != IGNORED)
    return hits, seen


@compiled
def _average_precision(
    outcome: np.ndarray, weight: np.ndarray, first: int, last: int, objects: float, curve: np.ndarray
) -> float:
    """COCO's mean of the best precision at or past 101 recalls. Predictions come best score first.

    Adds those precisions to `curve`, unless it is empty.
    """
    step, (hits, seen) = len(weight) > 1, _totals(outcome, weight, first, last)
    if hits != int(hits) or objects != int(objects):
        objects *= 1 - 1e-9  # Sums of weights round, and full recall must still be reached.
    area = best = 0.0
    outcome, weight, recalls, objects = plain(outcome), plain(weight), plain(RECALLS), float(objects)
    reached = _recalls_reached(hits / objects)
    for at in range(last - 1, first - 1, -1):
        gained = weight[at * step] * (outcome[at] == HIT)
        best = max(best, hits / max(seen, 1e-150) * (gained > 0))  # A branch would often be mispredicted.
        hits -= gained
        seen -= weight[at * step] * (outcome[at] != IGNORED)
        if hits / objects < recalls[reached - 1]:
            below = max(_recalls_reached(hits / objects), 1)
            area += best * (reached - below)
            for recall in range(below, min(reached, len(curve))):
                curve[recall] += best
            reached = below
    if len(curve):
        curve[0] += best
    return (area + best) / 101


@compiled
def _taken(outcomes: np.ndarray, row: np.ndarray) -> np.ndarray:
    if INTERPRETED:
        return outcomes[row]
    outcome = np.empty(len(row), np.int8)
    for at in range(len(row)):
        outcome[at] = outcomes[row[at]]
    return outcome


@compiled
def class_aps(
    outcomes: np.ndarray,
    row: np.ndarray,
    weight: np.ndarray,
    starts: np.ndarray,
    objects: np.ndarray,
    curve: np.ndarray,
) -> np.ndarray:
    """NaN for a class without objects. The rows of `outcomes` come by class, each from its `starts`."""
    outcome, found = _taken(outcomes, row), np.zeros(len(objects))
    for own in range(len(objects)):
        found[own] = np.nan
        if objects[own] > 0:
            found[own] = _average_precision(
                outcome, weight, starts[own], starts[own + 1], objects[own], curve
            )
    return found


@compiled
def add_influence(
    outcome: np.ndarray,
    weight: np.ndarray,
    frame: np.ndarray,
    starts: np.ndarray,
    objects: np.ndarray,
    influence: np.ndarray,
) -> np.ndarray:
    """Add to each frame how the areas under the precision envelopes grow with its predictions' weight.

    Returns each class's area, which is AP without the steps of its 101 recalls.
    """
    step, areas = len(weight) > 1, np.zeros(len(objects))
    # Each hit is credited with the precision at a later peak, which moves with all predictions above it.
    # A peak's row holds its position, its precision, and how much the area gains with one hit above it.
    peaks = plain(np.empty((len(outcome) + 1, 3)))
    outcome, weight, frame, influence = plain(outcome), plain(weight), plain(frame), plain(influence)
    for own in range(len(objects)):
        if not objects[own] > 0:
            continue
        first, last, each = starts[own], starts[own + 1], 1 / objects[own]
        hits, seen = _totals(outcome, weight, first, last)
        seen = np.float64(seen)  # Rounding may leave 0, by which Python's own numbers do not divide.
        count, best, per_share = 0, -1.0, 0.0
        for at in range(last - 1, first - 1, -1):
            if outcome[at] == HIT and weight[at * step] > 0:
                if hits / seen > best:
                    count, best, per_share = count + 1, hits / seen, each / seen
                    peaks[count - 1, 0], peaks[count - 1, 1], peaks[count - 1, 2] = at, best, 0
                peaks[count - 1, 2] += weight[at * step] * per_share
                hits -= weight[at * step]
            seen -= weight[at * step] * (outcome[at] != IGNORED)
        peaks[count, 0] = -1
        count, best, gain, loss, area = 0, 0.0, 0.0, 0.0, 0.0
        for at in range(last - 1, first - 1, -1):
            if at == peaks[count, 0]:
                best = peaks[count, 1]
                count, gain, loss = count + 1, gain + peaks[count, 2], loss + peaks[count, 2] * best
            hit, counted = outcome[at] == HIT, outcome[at] != IGNORED
            area += weight[at * step] * hit * best
            influence[frame[at]] += weight[at * step] * (hit * (best * each + gain) - counted * loss)
        areas[own] = area * each
    return areas


@compiled
def outcome_totals(
    outcome: np.ndarray, weight: np.ndarray, frame: np.ndarray, starts: np.ndarray, frames: int
) -> tuple[np.ndarray, np.ndarray]:
    """The false positives and the hits, as two rows: by frame, unless `frames` is 0, and by class."""
    step, by_frame, by_class = len(weight) > 1, np.zeros((2, frames)), np.zeros((2, len(starts) - 1))
    for own in range(len(starts) - 1):
        hits, seen = _totals(outcome, weight, starts[own], starts[own + 1])
        by_class[FALSE, own], by_class[HIT, own] = seen - hits, hits
        for at in range(starts[own], starts[own + 1] if frames else 0):
            if outcome[at] != IGNORED:
                by_frame[outcome[at], frame[at]] += weight[at * step]
    return by_frame, by_class


@compiled
def object_totals(
    class_id: np.ndarray, weight: np.ndarray, starts: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the objects' weights times their class's factor: by frame, and by class."""
    step, by_frame, by_class = len(weight) > 1, np.zeros(len(starts) - 1), np.zeros(len(factors))
    for frame in range(len(by_frame)):
        total = 0.0
        for at in range(starts[frame], starts[frame + 1]):
            own = weight[at * step] * factors[class_id[at]]
            total += own
            by_class[class_id[at]] += own
        by_frame[frame] = total
    return by_frame, by_class


@compiled
def squared_sizes(ids: np.ndarray, class_id: np.ndarray, weight: np.ndarray, classes: int) -> np.ndarray:
    """By class, Σ size² over objects. An object's size is the weight of the boxes that have its id."""
    step, low, high = len(weight) > 1, 2**31 - 1, 0
    for own in ids:
        low, high = min(low, own), max(high, own)
    # A scene's ids may lie anywhere among millions, so only the places that they take are ever touched.
    sizes, found = np.empty(max(high - low + 1, 0)), np.zeros(classes)
    for own in ids:
        sizes[own - low] = 0
    for at, own in enumerate(ids):
        sizes[own - low] += weight[at * step]
    for at, own in enumerate(ids):
        found[class_id[at]] += weight[at * step] * sizes[own - low]
    return found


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
    frame_weight: np.ndarray,
    class_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's AP and precision as means over classes, and each class's as means over frames.

    Predictions come by frame, class and score. AP uses `outcome`, and precision what is `counted` of it.
    """
    step, objects, no_curve = len(object_weight) > 1, np.zeros(class_count), np.zeros(0)
    by_frame, by_class = np.zeros((2, len(frame_weight))), np.zeros((2, class_count))
    # The weight of the frames that have objects of each class, and of those that have only predictions of it.
    with_objects, without = np.zeros(class_count), np.zeros(class_count)
    for frame in range(len(frame_weight)):
        labelled = unlabelled = 0
        for at in range(object_starts[frame], object_starts[frame + 1]):
            own = object_class_id[at]
            is_new = objects[own] == 0 and object_weight[at * step] > 0
            labelled += is_new
            with_objects[own] += frame_weight[frame] * is_new
            objects[own] += object_weight[at * step]
        first = starts[frame]
        while first < starts[frame + 1]:
            own, last = class_id[first], first + 1
            while last < starts[frame + 1] and class_id[last] == own:
                last += 1
            hits, seen = _totals(counted, weight, first, last)
            if objects[own] > 0:
                ap = _average_precision(outcome, weight, first, last, objects[own], no_curve)
                for row, score in enumerate((ap, hits / seen if seen else 0.0)):
                    by_frame[row, frame] += score
                    by_class[row, own] += score * frame_weight[frame]
            elif seen > 0:
                unlabelled += 1
                without[own] += frame_weight[frame]
            first = last
        by_frame[0, frame] /= labelled
        by_frame[1, frame] /= labelled + unlabelled
        for at in range(object_starts[frame], object_starts[frame + 1]):
            objects[object_class_id[at]] = 0
    for own in range(class_count):
        by_class[0, own] /= with_objects[own]
        by_class[1, own] /= with_objects[own] + without[own]
    return by_frame, by_class


@pairwise("starts", "frame")
def nearest(
    labels: np.ndarray, starts: np.ndarray, boxes: np.ndarray, frame: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each box, the label of its frame that it overlaps most, or -1, and their IoU."""
    found, overlap = np.full(len(boxes), -1, np.int64), np.zeros(len(boxes))
    labels, starts, boxes, frame = plain(labels), plain(starts), plain(boxes), plain(frame)
    for box in range(len(boxes)):
        for label in range(starts[frame[box]], starts[frame[box] + 1]):
            if INTERPRETED and not _shared(boxes, box, labels, label) > 0:
                continue
            iou = _iou(boxes, box, labels, label)
            if iou > overlap[box]:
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
            iou = _iou(boxes, box, boxes, other)
            if iou > best:
                first[box], best = first[other], iou
    return first


@pairwise("starts", "starts")
def covered(boxes: np.ndarray, starts: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """The most of each box that one `solid` box covers which stands lower in the frame, and so nearer."""
    share, boxes = np.zeros(len(boxes)), plain(boxes)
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
