"""Files as people really save them give the same result."""

import codecs
import os
import unicodedata
from pathlib import PurePosixPath

import polars as pl
import pytest
from data.samples import FOUND, KITTI, SAMPLES, TABLE, VOC, YOLO, facts, lay_out

import simgap
from simgap import InputError
from simgap.data.legends import COLOUR, read_legend
from simgap.io import columns, delimited

STRAY = b"\0\5\x16\7\0\2\0\0Mac OS X\xff"


def resaved(folder, name, change):
    sample = SAMPLES[name]
    expected = sample.read(lay_out(folder / "plain/set", sample.files))
    file = next(iter(sample.files))
    files = sample.files | {file: change(sample.files[file])}
    for path in map(PurePosixPath, sample.files):
        strays = (path.with_name(f"._{path.name}"), path.with_name(".DS_Store"), f"__MACOSX/{path}")
        files |= dict.fromkeys(map(str, strays), STRAY)
    return sample.read(lay_out(folder / "größe [1] 道/set", files)), expected


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_windows_text_among_macos_litter(tmp_path, name, encoding):
    found, expected = resaved(
        tmp_path, name, lambda text: (text + "\n").replace("\n", "\r\n").encode(encoding)
    )
    assert found == expected


@pytest.mark.parametrize("name", ["kitti", "kitti-tracking", "yolo", "vkitti1", "vkitti2"])
@pytest.mark.parametrize(
    ("separator", "point"), [("\t", ","), (";", ","), (",", "."), (", ", "."), ("   ", ".")]
)
def test_rows_that_went_through_a_spreadsheet(tmp_path, name, separator, point):
    found, expected = resaved(tmp_path, name, lambda text: text.replace(" ", separator).replace(".", point))
    assert found == expected


@pytest.mark.parametrize(
    "text",
    [
        "r,g,b,name\n128,64,120,Road\n0,0,142,traffic light",
        "My classes\n\nid;B;G;R;Class\n7;120;64;128;road\n26;142;0;0;traffic light",
        "128 64 120 road\n0 0 142 traffic light",
        "colour\tlabel\n#804078\troad\n#00008e\ttraffic light",
        "Category r g b\nRoad 128 64 120\ntraffic light 0 0 142",
    ],
)
def test_legends_in_any_order(tmp_path, text):
    legend = read_legend(lay_out(tmp_path, {"a.csv": text}) / "a.csv")
    assert legend == {COLOUR + 0x804078: "road", COLOUR + 142: "traffic light"}


def test_voc_names_its_image(tmp_path):
    read = simgap.read(lay_out(tmp_path / "one", {"label 1.xml": VOC, "a.jpg": None}))
    assert read.frames.select("frame", "image").rows() == [("a", str(tmp_path / "one/a.jpg"))]
    # A copy that still names the original must not take its image.
    read = simgap.read(lay_out(tmp_path / "two", {"a.xml": VOC, "b.xml": VOC, "a.jpg": None}))
    assert read.frames["image"].to_list() == [str(tmp_path / "two/a.jpg"), None]


@pytest.mark.parametrize(("declared", "name"), [("ISO-8859-1", "fußgänger"), ("GB2312", "行人")])
def test_xml_in_the_encoding_that_it_declares(tmp_path, declared, name):
    text = VOC.replace("utf-8", declared).replace("Fußgänger", name)
    assert simgap.read(lay_out(tmp_path, {"a.xml": text.encode(declared)})).boxes["class"][0] == name


def test_yaml_names_stay_text(tmp_path):
    read = simgap.read(lay_out(tmp_path, YOLO | {"data.yaml": "names: [no, 010]"}))
    assert read.boxes["class"].to_list() == ["no", "010"]


def test_accents_as_macos_stores_them(tmp_path):
    row = "frame,class,left,top,right,bottom,score\ncafé,vélo,1,2,3,4,0.5"
    lay_out(tmp_path, {"a.csv": row, "p.csv": unicodedata.normalize("NFD", row)})
    read = simgap.read(tmp_path / "a.csv", predictions=tmp_path / "p.csv")
    assert read.predictions.select("index", "class").rows() == [(0, "vélo")]


def test_a_file_name_that_is_not_utf8(tmp_path):
    lay_out(tmp_path, {os.fsdecode(b"stra\xdfe.xml"): VOC})
    with pytest.raises(InputError, match="name is not UTF-8"):
        simgap.read(tmp_path)


@pytest.mark.parametrize("size", [1, 50, 90])
def test_batches_change_nothing(tmp_path, monkeypatch, size):
    text = "Labels\n\n" + TABLE.replace("\nmonday,2", "\n\n\nmonday,2").replace("truck", '"big\n""truck"""')
    lay_out(tmp_path, {"a.csv": text, "p.csv": FOUND, "bad.csv": TABLE + "\n\nmonday,3,rain,car,1,2,x,4"})
    pl.read_csv(TABLE.encode()).write_parquet(tmp_path / "a.parquet")

    def both():
        return [
            facts(simgap.read(tmp_path / name, predictions=tmp_path / "p.csv"))
            for name in ("a.csv", "a.parquet")
        ]

    expected = both()
    monkeypatch.setattr(delimited, "BATCH_BYTES", size)
    monkeypatch.setattr(columns, "BATCH_ROWS", size)
    assert both() == expected
    with pytest.raises(InputError, match="line 8: right is 'x'"):
        simgap.read(tmp_path / "bad.csv")


@pytest.mark.parametrize("text", ["frame\n1\n2\n", "scene;image;time\nrain;1.png;0,5\nrain;2.png;0,6\n"])
def test_a_list_of_frames_is_unlabelled(tmp_path, text):
    read = simgap.read(lay_out(tmp_path, {"frames.csv": text}) / "frames.csv")
    assert read.frames.select("frame", "labelled").rows() == [("1", False), ("2", False)]


def test_unlabelled_and_difficult_rows(tmp_path):
    text = "frame,class,left,top,right,bottom,labelled,difficult\n1.0,car,1,2,3,4,,TRUE\n2.0,,,,,,0,"
    read = simgap.read(lay_out(tmp_path, {"labels.csv": text}))
    assert read.frames.select("frame", "labelled").rows() == [("1", True), ("2", False)]
    assert read.boxes["difficult"].to_list() == [True]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": TABLE.replace("day,1", "day,1.69988E+15")}, "line 2: a spreadsheet has rounded"),
        ({"a.csv": TABLE.replace("car", '"car')}, "quotation marks|corner|no class"),
        ({"a.csv": codecs.BOM_UTF16_LE + TABLE.encode("utf-16-le")[:-1]}, "not UTF-16"),
        ({"a.csv": "frame,label,x,y,w,h\n1,car,1,2,3,4\n1,van,1,2,3,4"}, "line 3: .*no column class"),
        ({"label_2/a.txt": KITTI + "Total" + " 9" * 14}, "line 3: .*a total"),
        ({"label_02/0001.txt": "2\t1\t" + KITTI.splitlines()[0][3:]}, "line 1: the row has 16 columns"),
        ({"a.json": ""}, "a.json: the file is empty"),
        (YOLO | {"classes.txt": "car\n\ntruck"}, "line 2: there is an empty line"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        simgap.read(lay_out(tmp_path, files))


def test_predictions_may_be_only_a_header(tmp_path):
    lay_out(tmp_path, {"a.csv": TABLE, "p.csv": FOUND.splitlines()[0]})
    read = simgap.read(tmp_path / "a.csv", predictions=tmp_path / "p.csv")
    assert (read.models, len(read.predictions)) == (("model",), 0)


def test_predictions_without_sequences_are_not_taken_for_the_unnamed_one(tmp_path):
    header = "frame,class,left,top,right,bottom,score\n"
    files = {"a.csv": header + "1,car,1,2,8,9,\nnight/1,car,1,2,8,9,", "p.csv": header + "1,car,1,2,8,9,0.5"}
    lay_out(tmp_path, files)
    with pytest.raises(InputError, match="frame names repeat across sequences"):
        simgap.read(tmp_path / "a.csv", predictions=tmp_path / "p.csv")
