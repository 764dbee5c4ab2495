"""The user's own columns come through every reader that has them, and change no figure."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from planted import World

import simgap
from simgap.data.own_columns import aligned
from simgap.io.own_columns import MAX_OWN_COLUMNS, typed

TABLE = """frame,class,left,top,right,bottom,Weather,speed,parked,label
1,car,0,0,50,50,rain,12.5,yes,a
1,car,60,0,90,50,rain,12.5,no,b
2,,,,,,dry,30,,
3,car,0,0,50,50,dry,N/A,no,c
"""


def own(data, table):
    return getattr(data, table).select(data.own_columns(table)).to_dict(as_series=False)


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.mark.parametrize("form", ["csv", "semicolons", "parquet", "polars", "pandas"])
def test_a_table_gives_each_column_to_frames_or_objects(tmp_path, form):
    text = TABLE.replace(",", ";").replace(".", ",") if form == "semicolons" else TABLE
    given = saved(tmp_path, "a.csv", text)
    if form in ("parquet", "polars"):
        given = pl.read_csv(given, null_values="N/A").with_columns(points=pl.lit([1, 2]))
    if form == "parquet":
        given.write_parquet(given := tmp_path / "a.parquet")
    data = simgap.read(pytest.importorskip("pandas").read_csv(given) if form == "pandas" else given)
    assert own(data, "frames") == {"weather": ["rain", "dry", "dry"], "speed": [12.5, 30, None]}
    assert own(data, "boxes") == {"parked": [True, False, False], "own_label": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["1", "2.0", None], [1, 2, None]),
        (["007", "8"], ["007", "8"]),
        (["12345678901234567", "1"], ["12345678901234567", "1"]),
        (["none", "light", "N/A"], ["none", "light", None]),
        (["1,500", "2"], ["1,500", "2"]),
        (["TRUE", "no", "n/a"], [True, False, None]),
    ],
)
def test_types(cells, wanted):
    assert typed(pl.Series(cells)).to_list() == wanted


ROW = pl.int_range(pl.len())
WEATHER = pl.when(ROW < 150).then(pl.lit("rain")).otherwise(pl.lit("dry"))


def boxes(**columns):
    """Three in each of 100 frames."""
    rows = pl.select(frame=pl.int_range(300) // 3, left=pl.int_range(300) % 3 * 20, top=0, bottom=9)
    return rows.with_columns(pl.lit("car").alias("class"), right=pl.col("left") + 9, **columns)


@pytest.mark.parametrize(
    ("cell", "wanted"), [(None, "rain"), ("N/A", "rain"), ("RAIN", "RAIN"), ("rian", None)]
)
def test_a_slip_in_one_cell_leaves_a_column_to_the_frames(cell, wanted):
    data = simgap.read(boxes(weather=pl.when(ROW == 0).then(pl.lit(cell)).otherwise(WEATHER)))
    assert own(data, "frames") == {"weather": [wanted, *["rain"] * 49, *["dry"] * 50]}


def test_a_rare_attribute_stays_with_the_objects():
    data = simgap.read(boxes(parked=ROW == 7, towed=pl.when(ROW.is_in([3, 4, 5, 9])).then(pl.lit("yes"))))
    assert list(own(data, "boxes")) == ["parked", "towed"]


@pytest.mark.parametrize(
    ("real", "sim", "wanted"),
    [(("yes", "no"), ("TRUE", "damp"), "yes"), ((1.0, 0.5), ("1", "x"), "1"), (("yes", "no"), (1, 0), 1)],
)
def test_equal_values_stay_equal_where_the_sides_differ_in_type(real, sim, wanted):
    wet = (pl.when(ROW < 150).then(pl.lit(first)).otherwise(pl.lit(last)) for first, last in (real, sim))
    found = [data.frames["wet"][0] for data in aligned([simgap.read(boxes(wet=one)) for one in wet])]
    assert list(map(repr, found)) == [repr(wanted)] * 2


def test_a_very_wide_table_still_opens(tmp_path):
    extra = [f"c{at}" for at in range(MAX_OWN_COLUMNS + 50)]
    path = saved(tmp_path, "a.csv", f"frame,angle,time,{','.join(extra)}\n1,0,night{',1' * len(extra)}\n")
    assert set(simgap.read(path).own_columns("frames")) == {"time", *extra[:MAX_OWN_COLUMNS]}


def test_coco(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "area": 81, "id": 1}
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "weather": "fog", "license": 3}],
        "annotations": [
            box | {"distance": 12.5, "attributes": {"parked": True}},
            box | {"bbox": [20, 0, 9, 9]},
        ],
        "categories": [{"id": 1, "name": "car"}],
    }
    results = saved(tmp_path, "found/b.json", [box | {"score": 0.9, "distance": 14}])
    data = simgap.read(saved(tmp_path, "a.json", content), predictions=results)
    assert (own(data, "frames"), own(data, "boxes")) == ({"weather": ["fog"]}, {"parked": [True, None]})
    assert (data.boxes["distance"].to_list(), data.predictions["distance"].to_list()) == ([12.5, None], [14])


def test_a_key_in_two_spellings_is_one_column(tmp_path):
    images = [{"id": 1, "Weather": "fog"}, {"id": 2, "weather": "rain"}, {"id": 3}]
    path = saved(tmp_path, "a.json", {"images": images, "annotations": []})
    assert own(simgap.read(path, format="coco"), "frames") == {"weather": ["fog", "rain", None]}


def test_scalabel(tmp_path):
    label = {
        "category": "car",
        "box2d": {"x1": 0, "y1": 0, "x2": 9, "y2": 9},
        "box3d": {"location": [3, 1, 4]},
    }
    label["attributes"] = {"occluded": True, "parked": False}
    frames = [{"name": "a.jpg", "attributes": {"weather": "rainy", "scene": "highway"}, "labels": [label]}]
    data = simgap.read(saved(tmp_path, "a.json", frames))
    assert own(data, "frames") == {"weather": ["rainy"], "own_scene": ["highway"]}
    assert (own(data, "boxes"), data.boxes["distance"][0]) == ({"parked": [False]}, 5)


def test_cvat(tmp_path):
    text = """<annotations><image id="0" name="a.jpg"><tag label="tunnel"/>
    <box label="car" xtl="0" ytl="0" xbr="9" ybr="9"><attribute name="Lane">2</attribute></box></image>
    <image id="1" name="b.jpg"/></annotations>"""
    data = simgap.read(saved(tmp_path, "a.xml", text))
    assert (own(data, "frames"), own(data, "boxes")) == ({"tunnel": [True, False]}, {"lane": [2]})


def test_voc(tmp_path):
    text = """<annotation><object><name>car</name><pose>Left</pose><distance>8</distance>
    <bndbox><xmin>0</xmin><ymin>0</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>"""
    data = simgap.read(saved(tmp_path, "voc/a.xml", text).parent)
    assert (own(data, "boxes"), data.boxes["distance"][0]) == ({"pose": ["Left"]}, 8)


def test_label_studio(tmp_path):
    task = {"data": {"image": "/data/a.jpg", "weather": "snow"}, "annotations": [{"result": []}]}
    assert own(simgap.read(saved(tmp_path, "a.json", [task])), "frames") == {"weather": ["snow"]}


def test_virtual_kitti_2(tmp_path):
    header = "frame cameraID trackID left right top bottom truncation_ratio isMoving"
    saved(tmp_path, "Scene01/clone/bbox.txt", f"{header}\n0 0 0 0 9 0 9 0 True\n")
    saved(tmp_path, "Scene01/clone/info.txt", "trackID label model color\n0 Car Sedan Red\n")
    saved(
        tmp_path,
        "Scene01/clone/pose.txt",
        "frame cameraID trackID camera_space_X camera_space_Z\n0 0 0 3 4\n",
    )
    data = simgap.read(tmp_path)
    assert own(data, "boxes") == {"moving": [True], "vehicle_model": ["Sedan"], "color": ["Red"]}
    assert data.boxes["distance"][0] == 5


def test_steering_logs(tmp_path):
    log = saved(tmp_path, "udacity/driving_log.csv", "center_1.jpg,left_1.jpg,right_1.jpg,0.1,0.5,0,21.5\n")
    assert own(simgap.read(log), "frames") == {"throttle": [0.5], "brake": [0], "speed": [21.5]}
    record = {"cam/image_array": "1.jpg", "user/angle": 0.1, "user/throttle": 0.4, "enc/speed": 2.5}
    tub = saved(tmp_path, "tub/record_1.json", record).parent
    assert own(simgap.read(tub), "frames") == {"throttle": [0.4], "enc_speed": [2.5]}


def test_supervision():
    sv = pytest.importorskip("supervision")
    data = {"class_name": np.array(["car", "car"]), "lane": np.array([1, 2])}
    found = sv.Detections(np.array([[0.0, 0, 9, 9], [20, 0, 29, 9]]), data=data, metadata={"weather": "fog"})
    read = simgap.read({"a": found})
    assert (own(read, "frames"), own(read, "boxes")) == ({"weather": ["fog"]}, {"lane": [1, 2]})


def compared(real, sim, **options):
    return simgap.compare(real[0], sim[0], real_predictions=real[1], sim_predictions=sim[1], **options)


def test_they_reach_the_results_though_the_sides_differ_in_type_and_level():
    (real, found), (sim, sim_found) = (World(frames=30).tables(seed) for seed in (0, 1))
    real = real.with_columns(weather=pl.lit("rain"), lane=pl.int_range(pl.len()) % 2)
    sim = sim.with_columns(lane=pl.lit("left"))
    result = compared((real, found.with_columns(distance=7.0)), (sim, sim_found), explain=False)
    assert dict(result.frames.select("domain", "weather").unique().rows()) == {"real": "rain", "sim": None}
    objects = result.objects.filter(domain="real")
    assert set(objects["weather"]) == {"rain"}
    assert set(objects.filter(outcome="hit")["lane"]) == {"0", "1"}
    assert set(result.objects.filter(domain="sim", outcome="hit")["lane"]) == {"left"}
    assert set(objects.filter(outcome="false positive")["distance"]) == {7}


def working_names():
    """Every word that the source could be using as a column's name."""
    source = "".join(path.read_text() for path in Path(simgap.__file__).parent.rglob("*.py"))
    names = re.findall(r'(?:col|alias)\("([a-z_]+)"', source)
    for call in re.findall(r"\.(?:with_columns|select|agg|with_row_index)\(([^\n]*)", source):
        names += re.findall(r"\b([a-z_]+)=", call) + re.findall(r'"([a-z_]+)"', call)
    read = {*simgap.data.formats.table.column_dtypes(), "run", "yaw"}  # With it, a row has a 3D box.
    return sorted(set(names) - read)


@pytest.mark.parametrize("level", ["frames", "objects"])
def test_no_name_of_theirs_changes_a_figure(level):
    sides = [World(frames=60, smallest=smallest).tables(seed, 5) for seed, smallest in ((0, 30), (1, 0))]
    # The second is blank in places, so that it varies within frames and still says nothing.
    value = pl.lit(1) if level == "frames" else pl.when(pl.int_range(pl.len()) % 9 > 0).then(1)
    plain, names = compared(*sides), working_names()
    for start in range(0, len(names), MAX_OWN_COLUMNS):
        added = dict.fromkeys(names[start : start + MAX_OWN_COLUMNS], value)
        result = compared(*((labels.with_columns(**added), found) for labels, found in sides))
        assert (result.checks, result.findings.scores) == (plain.checks, plain.findings.scores)
        for table in ("frames", "objects"):
            assert getattr(result, table).select(getattr(plain, table).columns).equals(getattr(plain, table))
