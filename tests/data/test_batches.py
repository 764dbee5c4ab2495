"""Large files are read a batch at a time, and where the batches end changes nothing."""

import json

import numpy as np
import polars as pl
import pytest
from data.samples import facts, lay_out
from planted import CORNERS
from polars.testing import assert_frame_equal

import simgap
from simgap import InputError
from simgap.io import json_lists
from simgap.io.stacking import stack
from simgap.tasks.detection import identities
from simgap.tasks.detection.formats import scalabel
from simgap.tasks.detection.validation import boxes as tidying

COUNT = 30
EXTENTS = np.random.default_rng(0).uniform(1, 90, (COUNT, 4))


@pytest.fixture(params=[1, 300, 10**6])
def batched(request, monkeypatch):
    monkeypatch.setattr(json_lists, "BATCH_BYTES", request.param)
    monkeypatch.setattr(json_lists, "_MIN_MAPPED", request.param)
    monkeypatch.setattr(scalabel, "_MIN_BATCH_FRAMES", request.param // 100)


def coco(folder, change=None, first_id=0, indent=None):
    annotations = [
        {"image_id": first_id + at // 3, "category_id": 1, "bbox": list(extent), "iscrowd": int(at == 4)}
        | (change or {}).get(at, {})
        for at, extent in enumerate(EXTENTS)
    ]
    images = [{"id": first_id + at, "file_name": f"{at}.jpg"} for at in range(COUNT // 3)]
    content = {"annotations": annotations, "images": images, "categories": [{"id": 1, "name": "car"}]}
    return lay_out(folder, {"a.json": json.dumps(content, indent=indent)}) / "a.json"


@pytest.mark.usefixtures("batched")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"indent": 1},
        {"first_id": 2**53},
        {"change": {20: {"image_id": "6", "iscrowd": False}}},
        {"change": {7: {"segmentation": {"counts": "}}, {"}}, 15: {"segmentation": [{}, {"counts": "{"}]}}},
    ],
)
def test_coco_boxes_are_those_written(tmp_path, options):
    read = simgap.read(coco(tmp_path, **options)).boxes
    assert (read.select(CORNERS).to_numpy() == np.c_[EXTENTS[:, :2], EXTENTS[:, :2] + EXTENTS[:, 2:]]).all()
    assert read["frame"].to_list() == [str(at // 3) for at in range(COUNT)]
    assert read["ignore"].arg_true().to_list() == [4]


@pytest.mark.usefixtures("batched")
def test_a_field_of_late_annotations_is_kept(tmp_path):
    read = simgap.read(coco(tmp_path, {25: {"speed": 3}, 28: {"attributes": {"speed": 4}}}))
    assert read.boxes["speed"].to_list() == [None] * 25 + [3, None, None, 4, None]


@pytest.mark.usefixtures("batched")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": [1, 2, 3]}, r"`\$.annotations\[22\].bbox`"),
        ({"bbox": None}, "annotation 22 has no bbox"),
        ({"category_id": 1.5}, r"`\$.annotations\[22\].category_id`"),
    ],
)
def test_a_late_fault_is_named_by_its_place_in_the_file(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        simgap.read(coco(tmp_path, {22: change}))


@pytest.mark.usefixtures("batched")
@pytest.mark.parametrize("ending", ["", ",]", "]]", ", {"])
def test_results_that_end_badly_are_refused(tmp_path, ending):
    row = json.dumps({"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5})
    lay_out(tmp_path, {"p.json": "[" + ",\n".join([row] * 9) + ending})
    with pytest.raises(InputError, match="line 9: the JSON is broken"):
        simgap.read(coco(tmp_path), predictions=tmp_path / "p.json")


@pytest.mark.usefixtures("batched")
def test_scalabel_boxes_keep_their_frames_and_attributes(tmp_path):
    def label(at):
        flags = {"occluded": at % 2 == 1} | ({"colour": "red"} if at == 20 else {})
        corners = {"x1": at, "y1": 0, "x2": at + 9, "y2": 9}
        return {"id": at % 3, "category": "car", "box2d": corners, "attributes": flags}

    frames = [
        {
            "name": f"{at}.jpg",
            "videoName": "a",
            "labels": [{"category": "lane"}, *map(label, range(at, at + 3))],
        }
        for at in range(0, COUNT, 3)
    ]
    lay_out(tmp_path, {"a.json": json.dumps(frames), "b.json": json.dumps({"frames": frames}, indent=1)})
    read = simgap.read(tmp_path / "a.json")
    assert read.boxes.select("frame", "left", "track", "occlusion", "colour").rows() == [
        (str(at - at % 3), at, str(at % 3), at % 2 * 0.3, "red" if at == 20 else None) for at in range(COUNT)
    ]
    assert facts(simgap.read(tmp_path / "b.json")) == facts(read)


@pytest.mark.parametrize("seed", range(20))
def test_stacking_is_concatenation(seed):
    rng = np.random.default_rng(seed)
    cells = {"a": [0.5, np.nan, 2.0, 3.0, None], "b": ["x", None], "c": [1.0, -1.0]}
    schema = {"a": pl.Float64, "b": pl.Categorical, "c": pl.Float64}
    batches = []
    for size in rng.integers(4, size=5):
        drawn = {name: [own[at] for at in rng.integers(len(own), size=size)] for name, own in cells.items()}
        batches.append(pl.DataFrame(drawn, schema).drop(rng.choice([*cells, "none"]), strict=False))
    assert_frame_equal(stacked := stack(batches), pl.concat(batches, how="diagonal"))
    assert set(stacked.n_chunks("all")) == {1}


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_repeats_are_found_wherever_blocks_end(monkeypatch, block):
    monkeypatch.setattr(tidying, "_BLOCK", block)
    rng = np.random.default_rng(block)
    rows = pl.DataFrame(rng.integers(3, size=(200, 4)).astype(float), list(CORNERS), orient="row")
    rows = rows.with_columns(pl.lit("car").alias("class"), index=np.sort(rng.integers(12, size=200)))
    frames = pl.DataFrame({"frame": map(str, range(12))})
    (note,) = tidying.repeats(rows, frames, "labels", None)
    assert note.startswith(f"{200 - len(set(rows.rows()))} labels repeat")


@pytest.mark.parametrize("sequences", ["aabbbc", "aabbac"])
def test_a_track_is_one_object_wherever_blocks_end(monkeypatch, sequences):
    monkeypatch.setattr(identities, "_BLOCK", 3)
    keys = [(name, track) for name in sequences for track in "xy"]
    labels = pl.DataFrame(keys, dict.fromkeys(("sequence", "track"), pl.Categorical), orient="row")
    labels = labels.with_columns(index=np.arange(12) // 2, class_id=0)
    assert identities.identities(labels, np.arange(6)).tolist() == list(map(keys.index, keys))
