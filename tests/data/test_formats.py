import json

import numpy as np
import polars as pl
import pytest
from data.samples import lay_out
from hypothesis import given
from hypothesis import strategies as st
from planted import CORNERS

import simgap

BOX = (10.0, 20.0, 50.0, 60.0)
HEADER = "frame,class,left,top,right,bottom"
KITTI = "Car 0 1 -1.5 10 20 50 60 1.5 1.6 4 3 1.5 4 0.1"
VOC = (
    "<annotation><filename>a.png</filename><object><name>Car</name><bndbox><xmin>10</xmin><ymin>20</ymin>"
    "<xmax>50</xmax><ymax>60</ymax></bndbox><part><name>wheel</name></part></object></annotation>"
)
CVAT_BOX = 'xtl="10" ytl="20" xbr="50" ybr="60"'
YOLO = "0 0.15 0.4 0.2 0.4"
VKITTI1 = "frame tid label occluded l t r b x3d z3d truncr\n0 1 Car 0 10 20 50 60 3 4 0"
VKITTI2 = (
    "frame cameraID trackID left right top bottom number_pixels truncation_ratio occupancy_ratio isMoving\n"
)


def coco(**changes):
    annotation = {"image_id": 2**40, "category_id": 1, "bbox": [10, 20, 40, 40]}
    categories = [{"id": 0, "name": "dummy"}, {"id": 1, "name": "Car"}]
    images = [{"id": 2**40, "file_name": "a.png"}]
    return json.dumps({"images": images, "annotations": [annotation | changes], "categories": categories})


@pytest.mark.parametrize(
    ("format", "files"),
    [
        (
            "kitti",
            {
                "training/label_2/000001.txt": KITTI,
                "training/image_2/000001.jpg": None,
                "testing/image_2/000001.jpg": None,
                "training/image_3/000001.jpg": None,
            },
        ),
        ("kitti", {"a.txt": f"{KITTI} 0.9\r\n\r\n", "a.jpg": None}),
        ("kitti", {"label_02/0001.txt": f"0 4 {KITTI}", "image_02/0001/000000.png": None}),
        ("kitti", {"label_02/0001.txt": f"0 4 {KITTI} 0.9", "image_02/0001/000000.png": None}),
        ("voc", {"Annotations/a.XML": VOC, "JPEGImages/a.jpg": None, "Annotations/._a.xml": b"\0\5"}),
        ("coco", {"a.json": "\ufeff" + coco(), "a.jpg": None}),
        (
            "cvat",
            {
                "annotations.xml": f'<annotations><image name="a"><box label="car" {CVAT_BOX}/>'
                "</image></annotations>",
                "images/a.jpg": None,
            },
        ),
        (
            "cvat",
            {
                "annotations.xml": '<annotations><image name="a.jpg">'
                '<polygon label="car" points="10,20;50,30;20,60"/>'
                "</image></annotations>",
                "a.jpg": None,
            },
        ),
        (
            "cvat",
            {
                "annotations.xml": "<annotations><meta><task><size>1</size></task></meta>"
                '<track id="0" label="car">'
                f'<box frame="0" outside="0" {CVAT_BOX}/>'
                f'<box frame="1" outside="1" {CVAT_BOX}/></track></annotations>',
                "images/frame_000000.PNG": None,
            },
        ),
        ("yolo", {"labels/a.txt": YOLO, "images/a.jpg": None, "data.yaml": "names: [car]"}),
        ("yolo", {"a.txt": f"{YOLO} 0.8", "a.jpg": None, "classes.txt": "Car\n"}),
        ("yolo", {"a.txt": "0 0.05 0.2 0.25 0.3 0.1 0.6", "a.jpg": None, "obj.names": "car"}),
        (
            "table",
            {
                "labels.csv": f"{HEADER},image\na,car,10,20,50,60,rgb\\x.png",
                "rgb/x.png": None,
                "coco.json": coco(),
            },
        ),
        (
            "vkitti",
            {
                "text/Scene01/clone/bbox.txt": f"{VKITTI2}0 0 3 10 50 20 60 9 0 0.4 True\n"
                "0 1 3 1 2 3 4 9 0 0.4 True",
                "text/Scene01/clone/info.txt": "trackID label model color\n3 Car Sedan Red",
                "text/Scene01/fog/bbox.txt": VKITTI2,
                "rgb/Scene01/clone/frames/rgb/Camera_0/rgb_00000.jpg": None,
                "rgb/Scene01/clone/frames/rgb/Camera_1/rgb_00000.jpg": None,
            },
        ),
        (
            "vkitti",
            {
                "vkitti_1.3.1_motgt/0001_clone.txt": VKITTI1,
                "vkitti_1.3.1_rgb/0001/clone/00000.png": None,
                "vkitti_1.3.1_depthgt/0001/clone/00000.png": None,
            },
        ),
    ],
)
def test_one_box_in_every_format(tmp_path, format, files):
    read = simgap.read(lay_out(tmp_path, files))
    assert read.format == format
    assert read.boxes["class"].to_list() == ["car"]
    assert read.boxes.select(CORNERS).row(0) == pytest.approx(BOX)
    assert read.frames["image"].to_list() == [
        str(tmp_path / next(name for name in files if files[name] is None))
    ]


def test_a_choice_of_variation(tmp_path):
    files = {f"Scene01/{name}/info.txt": "trackID label\n3 Van" for name in ("clone", "fog")}
    files |= {
        "Scene01/clone/bbox.txt": VKITTI2,
        "Scene01/fog/bbox.txt": f"{VKITTI2}2 0 3 10 50 20 60 9 0 0.4 True",
    }
    read = simgap.read(lay_out(tmp_path, files), variation="fog")
    assert read.frames.select("sequence", "frame").rows() == [("0001", "0"), ("0001", "1"), ("0001", "2")]
    assert read.boxes["occlusion"].to_list() == [None]
    with pytest.raises(simgap.InputError, match="clone, fog"):
        simgap.read(tmp_path, variation="snow")


def test_roboflows_data_yaml(tmp_path):
    files = {"data.yaml": "val: ../valid/images\nnames: {0: car}", "valid/labels/a.txt": YOLO}
    lay_out(tmp_path, files | {"valid/images/a.jpg": None, "valid/images/empty.jpg": None})
    for path in (tmp_path, tmp_path / "data.yaml", tmp_path / "valid"):
        read = simgap.read(path)
        assert read.frames.select("frame", "labelled").rows() == [("a", True), ("empty", True)]
        assert read.boxes["class"].to_list() == ["car"]


def test_unlabelled_is_not_empty(tmp_path):
    lay_out(
        tmp_path, {"a.xml": VOC, "b.xml": "<annotation/>", "a.jpg": None, "b.jpg": None, "more/c.jpg": None}
    )
    lay_out(tmp_path, {"c.jpg": None})
    assert simgap.read(tmp_path).frames["labelled"].to_list() == [True, True, False]
    assert simgap.read(tmp_path / "more").frames["labelled"].to_list() == [False]


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n7,car,10.5,20,50,60\n10,,,,,",
        f"{HEADER}\r7,car,10.5,20,50,60\r10,,,,,\r",
        f"\ufeff{HEADER.upper()}\r\n\r\n10\r\n7,CAR,10.5,20,50,60\r\n,,,,,\r\n",
        f"My labels;;;;;\n\n{HEADER.replace(',', ';')}\n7;car;10,5;20;50;60\n10;;;;;",
        f"{HEADER.replace(',', chr(9))}\n7\tcar\t1.05e1\t20\t50\t60\n10\n007",
        f',{HEADER.replace(",", " , ")}\n0, 7.png ," car ", 10.5 ,20,50,60\n1,10,,,,,',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    read = simgap.read(lay_out(tmp_path, {"größe [1].csv": text}) / "größe [1].csv")
    assert read.frames["frame"].to_list() == ["7", "10"]
    assert read.boxes.select("index", "class", *CORNERS).rows() == [(0, "car", 10.5, 20, 50, 60)]


@given(st.permutations([f"frame{number}" for number in (1, 2, 9, 10, 11, 100)]), st.booleans())
def test_frames_come_in_natural_order(tmp_path_factory, names, parquet):
    path = tmp_path_factory.mktemp("order") / ("table.parquet" if parquet else "table.csv")
    table = pl.DataFrame({"frame": names}).with_columns(
        pl.lit("car").alias("class"), **dict(zip(CORNERS, BOX, strict=True))
    )
    (table.write_parquet if parquet else table.write_csv)(path)
    read = simgap.read(path)
    assert read.boxes["frame"].to_list() == sorted(names, key=lambda name: int(name[5:]))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"label_2/a.txt": f"{KITTI}\n\nCar 1 2"}, r"a.txt, line 3: the row has 3 columns"),
        ({"a.csv": f"{HEADER}\n\n1,car,1,2,x,4"}, r"a.csv, line 3: right is 'x'"),
        ({"a.csv": f"{HEADER}\n1,car,1,2,nan,4"}, "line 2: right is 'nan'"),
        ({"a.csv": f"{HEADER}\n1,car,100,100,20,20"}, "line 2: .*not a width and a height"),
        ({"a.csv": f"{HEADER}\n1,car,1,2,,4"}, "line 2: a corner"),
        ({"a.csv": f"{HEADER}\n1,car,1,5,2,5,3,5,4,5"}, "line 2: the row has more cells"),
        ({"a.csv": f'{HEADER}\n1,car,1,2,"1,234",4'}, "line 2: right is '1,234'"),
        ({"a.csv": f"{HEADER},ignore\n1,car,1,2,3,4,maybe"}, "line 2: ignore is 'maybe'"),
        ({"a.csv": f"{HEADER},scene\n1,car,1,2,3,4,day\n1,car,1,2,3,4,night"}, "more than one scene"),
        ({"a.csv": "frame,class,x,y,w,h\n1,car,1,2,3,4"}, "line 1: there is no column left"),
        ({"a.csv": f"{HEADER}\n1,Straße,1,2,3,4".encode("cp1252")}, "line 2: the text is not UTF-8"),
        ({"a.csv": HEADER}, "no frames"),
        ({"a.csv": f"{HEADER}\n1,car,1,2,3,4\nTotal,car,1,2,3,4"}, "line 3: .*a total"),
        ({"a.csv": HEADER + "\n1,car,1,2,3,4" * 10_001}, "more than 10,000 boxes"),
        ({"a.json": coco(image_id=5)}, "unlisted image 5"),
        ({"a.json": coco(bbox=[1])}, r"annotations\[0\].bbox"),
        ({"a.json": '{"images": [\n\n{"id": }'}, "line 3: the JSON is broken"),
        ({"a.json": '{"images": [], "info": ' + "[" * 200_000}, "nested too deeply"),
        ({"a.xml": "<annotation>\n<object></annotation>"}, "line 2: the XML is broken"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>'}, "entities"),
        ({"a.xml": VOC, "a.jpg": None, "a.png": None}, "could mean any of"),
        ({"a.xml": VOC, "a.json": coco()}, r"several formats \(coco, voc\)"),
        ({"a.txt": "0 15 40 20 40", "a.jpg": None}, "line 1: this is not a YOLO row"),
        ({"a.txt": YOLO}, "its image was not found"),
        ({"label_02/0001.txt": f"99999999999 4 {KITTI}"}, "line 1: .* is no frame number"),
        ({"notes.txt": "hello", "a.jpg": None}, "no known format"),
    ],
)
def test_bad_files_say_where_and_why(tmp_path, files, message):
    with pytest.raises(simgap.InputError, match=message):
        simgap.read(lay_out(tmp_path / "data", files))


@pytest.mark.parametrize(
    "files",
    [
        {"p.csv": f"{HEADER},score\nimages/a.jpg,car,10,20,50,60,0.9"},
        {
            "p.json": json.dumps(
                [{"image_id": 2**40, "category_id": 1, "bbox": [10, 20, 40, 40], "score": 0.9}]
            )
        },
        {"p.json": coco(score=0.9)},
        {"labels/a.txt": "1 0.15 0.4 0.2 0.4 0.9"},
        {"a.txt": f"{KITTI} 0.9"},
    ],
)
def test_one_prediction_in_every_format(tmp_path, files):
    labels = lay_out(tmp_path / "set", {"a.json": coco(), "a.jpg": None})
    found = simgap.read(labels, predictions=lay_out(tmp_path / "found", files)).predictions
    assert found.select("index", "class").rows() == [(0, "car")]
    assert found.select(*CORNERS, "score").row(0) == pytest.approx((*BOX, 0.9))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x,car,1,2,3,4,0.5\ny,car,1,2,3,4,0.5\n1,car,1,2,3,4,0.5", "2 of its 3 frames are not in"),
        ("1,car,1,2,3,4,87", "line 2: the score is 87"),
        ("1,car,1,2,3,4,", "line 2: a prediction has no score"),
    ],
)
def test_bad_predictions(tmp_path, rows, message):
    lay_out(tmp_path, {"a.csv": f"{HEADER}\n1\n2", "p.csv": f"{HEADER},score\n{rows}"})
    with pytest.raises(simgap.InputError, match=message):
        simgap.read(tmp_path / "a.csv", predictions=tmp_path / "p.csv")


def test_a_few_unknown_frames_are_counted(tmp_path):
    rows = "".join(f"\n{frame},car,1,2,3,4,0.5" for frame in ("001", "2", "3"))
    lay_out(tmp_path, {"a.csv": f"{HEADER}\n1\n2", "p.csv": f"{HEADER},score{rows}"})
    read = simgap.read(tmp_path / "a.csv", predictions=tmp_path / "p.csv")
    assert read.predictions["index"].to_list() == [0, 1]
    assert read.notes[0].startswith("1 predictions in p.csv are for unknown frames")


def test_predictions_for_another_drive_are_refused(tmp_path):
    files = {"a.csv": f"sequence,{HEADER}\n3,1", "p.csv": f"sequence,{HEADER},score\n5,1,car,1,2,3,4,0.5"}
    with pytest.raises(simgap.InputError, match="names 5/1, while the labels name 3/1"):
        simgap.read(lay_out(tmp_path, files) / "a.csv", predictions=tmp_path / "p.csv")


def test_genuine_exports_agree(data):
    folder = data / "formats/same-boxes-five-ways/gts"
    sets = [simgap.read(path).boxes for path in sorted(folder.iterdir())]
    shared = pl.col("frame").is_in(sets[-1]["frame"].implode())
    sets = [boxes.filter(shared).sort("frame", pl.col("left", "top").round()) for boxes in sets]
    assert len(sets) == 5
    for boxes in sets[1:]:
        assert boxes["class"].equals(sets[0]["class"])
        np.testing.assert_allclose(boxes.select(CORNERS), sets[0].select(CORNERS), atol=0.01)


@pytest.mark.parametrize(
    ("path", "frames", "sequences"),
    [
        ("kitti-tracking", 8008, 21),
        ("kitti-drive", 144, 1),
        ("carla", 300, 2),
        ("formats/cvat-video", 221, 1),
    ],
)
def test_public_data(data, path, frames, sequences):
    read = simgap.read(data / path).frames
    assert (len(read), read["sequence"].n_unique()) == (frames, sequences)


@pytest.mark.parametrize(
    ("solid", "notes"), [("1.5 1.6 3.9 1 1.7 20 0", 1), ("-1 -1 -1 -1000 -1000 -1000 -10", 0)]
)
def test_3d_predictions_that_are_scored_in_2d_get_a_note(tmp_path, solid, notes):
    row = f"Car 0 0 0 10 20 50 60 {solid}"
    lay_out(tmp_path, {"set/label_2/1.txt": row, "found/1.txt": f"{row} 0.9"})
    read = simgap.read(tmp_path / "set", predictions=tmp_path / "found")
    assert [note.startswith("The predictions have 3D boxes") for note in read.notes] == [True] * notes
