import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted import CORNERS, World, dataset, small
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import simgap
from simgap.core.options import Options
from simgap.tasks.detection import matching, overlaps
from simgap.tasks.detection.confusion import confusion
from simgap.tasks.detection.matching import match
from simgap.tasks.detection.metrics import AP, FRAME_AP, MAP, METRICS
from simgap.tasks.detection.overlaps import best_first
from simgap.tasks.detection.score_cuts import highest_cut

VEHICLE = {"vehicle": ["vehicle", "car", "van", "truck", "bus"]}
APART = {"car": ["car"], "truck": ["truck"]}
BOX, FAR = (10, 10, 50, 50), (100, 100, 140, 140)


def everything(data, classes=APART, **options):
    return match(data, "model", classes, Options(**options)).select(np.arange(len(data.frames)))


def by_pycocotools(labels, predictions, frames):
    def entries(table):
        return [
            {
                "id": at + 1,
                "image_id": row["frame"],
                "category_id": list(APART).index(row["class"]),
                "bbox": [row["left"], row["top"], row["right"] - row["left"], row["bottom"] - row["top"]],
                "area": 1,
                "iscrowd": int(row.get("ignore", 0)),
                "score": row.get("score"),
            }
            for at, row in enumerate(table.drop_nulls("left").iter_rows(named=True))
        ]

    sides = COCO(), COCO()
    for side, table in zip(sides, (labels, predictions), strict=True):
        images, categories = [{"id": frame} for frame in frames], [{"id": 0}, {"id": 1}]
        side.dataset = {"images": images, "categories": categories, "annotations": entries(table)}
        side.createIndex()
    run = COCOeval(*sides, "bbox")
    run.evaluate()
    run.accumulate()
    precision = np.ma.masked_less(run.eval["precision"][..., 0, -1], 0).astype(float)
    return tuple(float(np.ma.filled(part.mean(), np.nan)) for part in (precision[0], precision))


def crowded(seed):
    """On a coarse grid, so that overlaps and scores tie."""
    rng = np.random.default_rng(seed)

    def boxes(count):
        corner, size = rng.integers(0, 4, (2, count)) * 4.0, rng.integers(3, 7, (2, count)) * 4.0
        columns = dict(zip(CORNERS, (*corner, *(corner + size)), strict=True))
        return pl.DataFrame(
            {"frame": rng.integers(0, 4, count), "class": rng.choice(list(APART), count), **columns}
        )

    labels = boxes(25).with_columns(ignore=rng.random(25) < 0.15)
    labels = pl.concat([labels, pl.DataFrame({"frame": range(4)})], how="diagonal")
    return labels, boxes(45).with_columns(score=rng.integers(2, 10, 45) / 10)


@given(st.integers(0, 10**6))
def test_scores_equal_pycocotools(seed):
    labels, predictions = crowded(seed)
    part = everything(dataset("crowded", (labels, predictions)))
    found = part.measure(AP).value, part.measure(MAP).value
    assert found == pytest.approx(by_pycocotools(labels, predictions, range(4)), abs=1e-9)
    assert np.mean(part.precision_curve()) == pytest.approx(found[0])
    alone = by_pycocotools(labels, predictions, [1])[0]
    assert part.frame_values(FRAME_AP)[1] == pytest.approx(alone, abs=1e-9, nan_ok=True)
    assert part.take(np.array([1])).measure(AP).value == pytest.approx(alone, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize(
    ("labels", "predictions", "expected"),
    [
        ([(0, "car", *BOX)], [], {"ap": 0, "recall": 0, "precision": np.nan, "frame-ap": 0}),
        (
            [(0, "car", *BOX)],
            [(0, "car", *BOX, 1)],
            dict.fromkeys(METRICS, 1) | {"false-positives-per-frame": 0},
        ),
        (
            [(0,), (1, "car", *BOX)],
            [(0, "car", *BOX, 0.9), (1, "car", *BOX, 0.8)],
            {"ap": 0.5, "precision": 0.5, "frame-ap": 1, "frame-precision": 0.5},
        ),
        ([(0, "car", *BOX), (0, "truck", *FAR)], [(0, "car", *BOX, 0.9)], {"ap": 0.5, "frame-ap": 0.5}),
        (
            [(0, "car", *BOX)],
            [(0, "car", *BOX, 0.9), (0, "car", *FAR, 0.8)],
            {"ap": 1, "precision": 0.5, "f1": 2 / 3},
        ),
        ([(0,)], [(0, "car", *BOX, 0.9)], {"ap": np.nan, "precision": 0}),
        (
            [(0, "car", *BOX), (0, "DontCare", 90, 90, 200, 200)],
            [(0, "car", *FAR, 0.9), (0, "truck", *FAR, 0.9), (0, "car", *BOX, 0.5)],
            {"ap": 1, "precision": 1},
        ),
    ],
)
def test_known_cases(labels, predictions, expected):
    part = everything(small(labels, predictions))
    assert {name: part.measure(METRICS[name]).value for name in expected} == pytest.approx(
        expected, nan_ok=True
    )


def test_small_boxes_are_ignored_not_deleted():
    tiny, other = (200, 200, 210, 230), (300, 300, 310, 310)
    predictions = [(0, "car", *tiny, 0.9), (0, "car", *other, 0.9), (0, "car", *BOX, 0.5)]
    part = everything(small([(0, "car", *BOX), (0, "car", *tiny)], predictions), min_size=15)
    assert (part.objects.sum(), part.hits.sum(), part.false_positives.sum()) == (1, 1, 0)


@pytest.mark.parametrize("metric", METRICS)
def test_influence_predicts_reweighting(metric):
    part = everything(World(frames=1500).dataset("world", 0), VEHICLE)
    measure = part.measure(METRICS[metric])
    change = (0.6 if METRICS[metric].bounded else 0.1) * np.sign(measure.influence)
    moved = part.weighted(1 + change).measure(METRICS[metric]).value - measure.value
    assert moved == pytest.approx(change @ measure.influence, rel=0.15)
    assert np.nanmean(part.frame_values(METRICS[metric])) == pytest.approx(measure.value)


def test_confusion_keeps_the_files_names():
    third, fourth = (200, 0, 240, 40), (300, 0, 340, 40)
    labels = [(0, "Truck", *BOX), (0, "car", *FAR), (0, "van", *third), (0, "dog", *fourth)]
    predictions = [(0, "car", *BOX, 0.9), (0, "airplane", *FAR, 0.9), (0, "bus", 0, 300, 9, 309, 0.4)]
    matches = match(small(labels, predictions), "model", VEHICLE, Options())
    found = set(confusion(matches, np.array([0])).iter_rows())
    assert found == {("truck", "car", 1), ("car", "airplane", 1), ("van", None, 1), (None, "bus", 1)}
    assert sorted(matches.table()["outcome"]) == ["false positive", "hit", "miss", "miss"]


@pytest.mark.parametrize("count", [100, 1000, 50_000])
def test_a_cut_is_told_from_a_confident_model(count):
    rng = np.random.default_rng(count)
    cuts = confident = 0
    for _ in range(40):
        whole, other = rng.beta(2, 1.2, (2, count))
        cuts += 0.5 <= (highest_cut([whole, other[other >= 0.5]], 0.1) or [0])[0] <= 0.55
        confident += highest_cut([whole, rng.normal(0.8, 0.05, count)], 0.1) is not None
    assert cuts >= 36
    assert confident <= (8 if count == 100 else 1)


@pytest.mark.parametrize(
    ("labels", "predictions", "options", "objects", "ap"),
    [
        ("kitti-object", "detr-predictions/kitti-object.csv", {}, 351, 0.816749),
        ("kitti-object", "detr-predictions/kitti-object.csv", {"ignore_regions": False}, 351, 0.771750),
        ("kitti-object", "detr-predictions/kitti-object.csv", {"iou": 0.25}, 351, 0.908992),
        ("carla", "detr-predictions/carla.csv", {}, 177, 0.862330),
        ("carla", "detr-predictions/carla.csv", {"iou": 0.25}, 177, 0.886341),
        ("kitti-tracking", "kitti-tracking-predictions/yolox.csv", {}, 31_790, 0.726978),
        ("kitti-tracking", "kitti-tracking-predictions/rrc.csv", {}, 31_790, 0.791503),
    ],
)
def test_public_data(data, labels, predictions, options, objects, ap):
    read = simgap.read(data / labels, predictions=data / predictions)
    result = simgap.compare(read, read, classes=VEHICLE, pictures=False, **options)
    assert (result.gaps[0].real, result.gaps[0].sim) == pytest.approx((ap, ap), abs=1e-6)
    assert result.findings.labels[0].objects == objects


def test_the_coco_apis_published_result(data):
    read = simgap.read(data / "formats/coco", predictions=data / "formats/coco/results.json")
    metrics = simgap.compare(read, read, confidence=0).findings.scores[0].metrics
    assert (metrics["map"], metrics["ap"]) == pytest.approx((0.505, 0.697), abs=5e-4)


@given(
    st.lists(st.sampled_from([-1.5, -0.0, 0.0, 0.3, 0.3 + 1e-16, 0.3 + 2e-16, 1, np.inf]) | st.floats(-9, 9))
)
def test_best_first_is_a_stable_sort(scores):
    table = pl.DataFrame({"score": scores}, {"score": pl.Float64})
    assert best_first(table).tolist() == sorted(range(len(scores)), key=lambda at: -scores[at])


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_all_classes_in_one_pass_are_each_class_on_its_own(metric):
    classes = {name: [name] for name in ("truck", "bus", "car")}
    matches = match(World(60, objects=3).dataset("road", 0), "model", classes, Options())
    rng = np.random.default_rng(0)
    part = matches.select(rng.permutation(60)[:40]).weighted(rng.uniform(0.5, 2, 40))
    pooled, by_class = metric.by_class(part)
    alone = [part.of_classes(np.arange(3) == at).measure(metric).value for at in range(3)]
    assert [pooled, *by_class] == pytest.approx([part.measure(metric).value, *alone], nan_ok=True)


def test_pieces_of_frames_change_nothing(monkeypatch):
    def scored():
        matches = match(World(50).dataset("road", 0), "model", {"car": ["car"]}, Options())
        return matches.outcomes, matches.table().rows(), matches.behaviour()

    whole = scored()
    for module in (matching, overlaps):
        monkeypatch.setattr(module, "frame_pieces", lambda *_: [(0, 7), (7, 8), (8, 50)])
    np.testing.assert_equal(scored(), whole)
