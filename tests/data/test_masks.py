import numpy as np
import pytest
from PIL import Image

import simgap
from simgap import InputError
from simgap.data.legends import read_legend
from simgap.data.masks import find_masks
from simgap.images.colour_rule import ColourRule

INDEXES = np.array([[0, 7, 7], [26, 26, 3]], np.uint8)
PALETTE = np.zeros((256, 3), np.uint8)
PALETTE[[3, 7, 26]] = (9, 9, 9), (128, 64, 128), (0, 0, 142)


def as_palette():
    image = Image.fromarray(INDEXES)
    image.putpalette(PALETTE.ravel())
    return image


GREY, DEEP = Image.fromarray(INDEXES), Image.fromarray(INDEXES.astype(np.uint16))
COLOURS = Image.fromarray(PALETTE[INDEXES])


def masks_of(folder, mask, legend, name="mask_classes.txt"):
    for part, image in (("images/lap", Image.new("RGB", (3, 2))), ("masks/lap", mask)):
        (folder / part).mkdir(parents=True)
        image.save(folder / part / "1.png")
    (folder / "labels.csv").write_text("frame,angle\n1,0\n")
    if legend:
        (folder / name).write_text(legend, encoding="utf-8")
    return find_masks(simgap.read(folder))


@pytest.mark.parametrize(
    ("mask", "name", "legend"),
    [
        (GREY, "mask_classes.txt", "road 7\ncar 26\n"),
        (DEEP, "mask_classes.csv", '\ufeffclass;index\r\n"Road";7\r\n;\r\ncar;26;\r\n'),
        (GREY.convert("RGB"), "mask_classes.txt", "road=7\ncar: 26"),
        (as_palette(), "mask_classes.txt", "road 7\ncar 26\n"),
        (as_palette(), "labelmap.txt", "# label:color_rgb:parts:actions\nroad:128,64,128::\ncar:0,0,142::\n"),
        (COLOURS, "colors.txt", "Category r g b\nRoad 128 64 128\nCar 0 0 142\n"),
        (COLOURS.convert("RGBA"), "class_dict.csv", "name,r,g,b\nRoad,128, 64, 128\nCar,0,0,142\n"),
        (COLOURS, "mask_classes.txt", "road #804080\ncar #00008E\n"),
    ],
)
def test_every_kind_of_mask_gives_the_same_classes(tmp_path, mask, name, legend):
    masks = masks_of(tmp_path, mask, legend, name)
    assert masks.names == ["road", "car"]
    assert masks.classes(0).tolist() == [[-1, 0, 0], [1, 1, -1]]
    assert np.array_equal(masks.select(0, ["car"]), INDEXES == 26)


@pytest.mark.parametrize(
    ("mask", "legend", "message"),
    [
        (GREY, None, "nothing names the classes"),
        (GREY, "road 7\ncar\n", "line 2: this is not a class"),
        (GREY, "road 7\ncar 0 0 142\n", "line 2: indexes and colours are mixed"),
        (COLOURS, "name,r,g,b\nroad,about 128,64,128\n", "line 2: this is not a class"),
        (GREY, "road 7\ncar 7\n", "line 2: road, car share a value"),
        (GREY, "road 1\ncar 2\n", "no pixel of this mask"),
        (COLOURS, "road 7\n", "holds colours, but the legend has only indexes"),
        (COLOURS.resize((300, 200)), "road 128 64 128\n", "blended colours"),
    ],
)
def test_masks_are_never_guessed_at(tmp_path, mask, legend, message):
    with pytest.raises(InputError, match=message):
        masks_of(tmp_path, mask, legend).classes(0)


def test_masks_are_no_frames(tmp_path):
    masks_of(tmp_path, GREY, "road 7")
    (tmp_path / "labels.csv").unlink()
    data = simgap.read(tmp_path, format="images")
    assert len(data.frames) == 1 and find_masks(data).paths == [tmp_path / "masks/lap/1.png"]


def test_the_colour_rule():
    image = np.array([[(10, 10, 10), (10, 65, 10), (250, 250, 200)]] * 4, np.uint8)
    chosen = ColourRule.parse("#000000-#404040, C8C8C8 - FFFFFF below 25%").select(image)
    assert chosen.tolist() == [[False] * 3] + [[True, False, True]] * 3
    for wrong in ("grey", "#404040-#000000", "#000000"):
        with pytest.raises(InputError, match="dark to light"):
            ColourRule.parse(wrong)


def test_names_with_commas_or_separate_accents_are_read(tmp_path):
    text = 'id,name\n1,"person, individual"\n2,chausse\u0301e\n'
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert read_legend(tmp_path / "a.csv") == {1: "person individual", 2: "chauss\u00e9e"}
