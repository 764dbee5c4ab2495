import dataclasses

import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from pycocotools import mask
from pycocotools.coco import COCO

import simgap
from simgap.cli import main
from simgap.data.reading import read_labels
from simgap.errors import InputError
from simgap.images.files import read_rgb
from simgap.simulate import clone
from simgap.simulate.cloning import _spread, read_projection
from simgap.simulate.compositing import _erase
from simgap.simulate.folder import read_frame
from simgap.simulate.frames import IgnoreRegion

P2 = np.array([[240, 0, 150, 15], [0, 240, 45, 0.1], [0, 0, 1, 0.003]])
# Class, height, width, length, x, y, z, rotation and colour. The van stands up a hill.
OBJECTS = [
    ("Car", 1.5, 1.7, 4.2, -4, 1.65, 13, 0.4, (190, 30, 30)),
    ("Van", 2.1, 1.9, 5.0, 5, 1.0, 20, -1.2, (30, 60, 170)),
    ("Pedestrian", 1.8, 0.6, 0.6, 0, 1.65, 9, 0, (0, 0, 0)),
]


def projected(height, width, length, x, y, z, turn):
    """The KITTI development kit's corners."""
    corners = np.array(
        [(a * length / 2, b * height, c * width / 2) for a in (-1, 1) for b in (-1, 0) for c in (-1, 1)]
    )
    rotation = np.array([(np.cos(turn), 0, np.sin(turn)), (0, 1, 0), (-np.sin(turn), 0, np.cos(turn))])
    u, v, w = P2 @ np.column_stack([corners @ rotation.T + (x, y, z), np.ones(8)]).T
    return [min(u / w), min(v / w), max(u / w), max(v / w)]


def iou(first, second):
    sized = [[[left, top, right - left, bottom - top]] for left, top, right, bottom in (first, second)]
    return mask.iou(*sized, [0])[0, 0]


@pytest.fixture
def drive(tmp_path):
    """Two frames with the objects, and between them one without."""
    root, rows = tmp_path / "real/training", []
    for name in ("calib", "label_02", "image_02/0007"):
        (root / name).mkdir(parents=True)
    (root / "calib/0007.txt").write_text("P0: 1 2 3\nP2: " + " ".join(map(str, P2.flat)))
    for frame in range(3):
        photo = Image.new("RGB", (300, 100), "grey")
        for track, (kind, *solid, colour) in enumerate(OBJECTS if frame != 1 else []):
            ImageDraw.Draw(photo).rectangle(projected(*solid), colour if frame == 2 else "white")
            rows.append(" ".join(map(str, [frame, track, kind, 0, 2 - frame, 0, *projected(*solid), *solid])))
        photo.save(root / f"image_02/0007/{frame:06d}.png")
    (root / "label_02/0007.txt").write_text("\n".join(rows))
    return root.parent


def test_a_twin_has_the_same_frames_vehicles_places_and_colours(drive, tmp_path):
    written = clone(drive, tmp_path / "twin")
    real, twin = read_labels(drive), read_labels(tmp_path / "twin")
    assert twin.frames.select("sequence", "frame", "scene").equals(
        real.frames.select("sequence", "frame", "scene")
    )
    assert twin.boxes.select("index", "class", "track").rows() == [
        (index, kind, track) for index in (0, 2) for kind, track in (("car", "0"), ("van", "1"))
    ]
    assert written.notes == ("Not cloned: 2 pedestrian.",)
    # The first photo has them white, but marks them as occluded, so their paint comes from the last.
    image = read_rgb(twin.frames["image"][0])
    instances = np.array(Image.open(tmp_path / "twin/instances/0007/000000.png"))
    for label, (_, *solid, colour) in zip(written.records[0].labels, OBJECTS, strict=False):
        assert iou(label.box, projected(*solid)) > 0.8
        assert label.distance == pytest.approx(np.hypot(solid[3], solid[5]), abs=0.1)
        assert label.occlusion < 0.02
        assert np.median(image[instances == label.instance], axis=0) == pytest.approx(colour, abs=50)
    assert clone(drive, tmp_path / "twin").rendered == 0


def photographed(drive, blur=0.0, gain=1.0, square=5):
    """Frame 2 on a green background, with chequered vehicles whose magenta no clone has."""
    photo = np.full((100, 300, 3), (60, 140, 60), np.uint8)
    for _, *solid, _ in OBJECTS[:2]:
        left, top, right, bottom = np.rint(projected(*solid)).astype(int) + np.array([2, 4, -2, -2])
        squares = (np.indices((bottom - top, right - left)) // square).sum(axis=0) % 2
        photo[top:bottom, left:right] = np.where(squares[..., None], (250, 0, 250), (0, 120, 0))
    photo = (gain * (cv2.GaussianBlur(photo, (0, 0), blur) if blur else photo)).astype(np.uint8)
    Image.fromarray(photo).save(drive / "training/image_02/0007/000002.png")
    return photo


def in_photo(drive, out):
    written = clone(drive, out, background="real")
    frame = read_frame(out, written.records[2])
    return frame.image, frame.instances


def test_a_real_background_stays_and_the_originals_go(drive, tmp_path):
    photo = photographed(drive)
    image, instances = in_photo(drive, tmp_path / "twin")
    near = np.zeros(instances.shape, bool)
    for number, (_, *solid, _) in enumerate(OBJECTS[:2], 1):
        left, top, right, bottom = np.rint(projected(*solid)).astype(int)
        near[top - 5 : bottom + 5, left - 5 : right + 5] = True
        rows, columns = np.nonzero(instances == number)
        assert iou((columns.min(), rows.min(), columns.max(), rows.max()), (left, top, right, bottom)) > 0.75
    assert (image[~near] == photo[~near]).all()
    magenta = [(one[..., 0].astype(int) - one[..., 1] > 200).sum() for one in (photo, image)]
    assert magenta[0] > 1000 and magenta[1] == 0
    empty = (
        read_rgb(folder / "0007/000001.png")
        for folder in (tmp_path / "twin/images", drive / "training/image_02")
    )
    assert np.array_equal(*empty)


def test_vehicles_are_as_bright_as_their_originals(drive, tmp_path):
    for gain in (1, 0.3):
        photo = photographed(drive, gain=gain)
        image, instances = in_photo(drive, tmp_path / str(gain))
        real, sim = (cv2.cvtColor(one, cv2.COLOR_RGB2GRAY)[instances > 0].mean() for one in (photo, image))
        assert sim == pytest.approx(real, rel=0.15)


def test_vehicles_are_blurred_like_their_originals(drive, tmp_path):
    steepest = []
    for blur in (0, 2):
        photographed(drive, blur=blur, square=16)
        image, instances = in_photo(drive, tmp_path / str(blur))
        slopes = np.hypot(*np.gradient(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(float)))
        steepest.append(np.quantile(slopes[instances > 0], 0.99))
    assert steepest[1] < 0.5 * steepest[0]


def test_a_person_stays_in_front_of_a_vehicle_but_not_behind_it(drive, tmp_path):
    labels = drive / "training/label_02/0007.txt"
    given = labels.read_text()
    photo = photographed(drive)
    photo[40:90, 70:80] = 255, 255, 0
    Image.fromarray(photo).save(drive / "training/image_02/0007/000002.png")
    for depth, stays in ((9, True), (30, False)):
        labels.write_text(f"{given}\n2 7 Pedestrian 0 0 0 69 39 81 91 1.8 0.6 0.6 -3 1.65 {depth} 0")
        image, instances = in_photo(drive, tmp_path / str(depth))
        assert (image[55:70, 71:79] == (255, 255, 0)).all() == stays
        assert instances[55:70, 71:79].any() != stays


def test_what_stays_real_is_never_scored_as_simulated(drive, tmp_path):
    with (drive / "training/label_02/0007.txt").open("a") as file:
        file.write("\n1 -1 DontCare -1 -1 -10 5 6 45 36 -1000 -1000 -1000 -10 -1 -1 -1")
    written = clone(drive, tmp_path / "twin", background="real")
    twin = read_labels(tmp_path / "twin")
    assert set(twin.objects["class"]) == {"car", "van"}
    regions = twin.boxes.filter("ignore")
    assert regions.select("index", "class").rows() == [(0, "pedestrian"), (1, "dontcare"), (2, "pedestrian")]
    assert regions.select("left", "top", "right", "bottom").row(1) == (5, 6, 45, 36)
    coco = COCO(tmp_path / "twin/coco.json")
    assert [one["bbox"] for one in coco.loadAnns(coco.getAnnIds(catIds=1, iscrowd=True))] == [[5, 6, 40, 30]]
    assert "says nothing about rendered scenery" in written.notes[-1]

    def blind(images):
        return [([[0, 0, 9, 9]], [0.5], ["car"])] * len(images)

    for real_labels in (False, True):
        result = simgap.compare(
            drive,
            tmp_path / "twin",
            model=blind,
            classes="car,pedestrian",
            real_labels=real_labels,
            paired=True,
            explain=False,
        )
        (people,) = (one for one in result.findings.checks if "pedestrian" in one.name)
        assert people.verdict == "untested" and people.sim is None
    assert clone(drive, tmp_path / "twin", background="real").rendered == 0
    with pytest.raises(InputError, match="differ in background"):
        clone(drive, tmp_path / "twin")


def test_more_frames_add_to_fewer(drive, tmp_path, capsys):
    command = ["clone", str(drive), "--background", "real", "--out", str(tmp_path / "twin"), "--frames"]
    assert main([*command, "2"]) == 0
    assert "2 of the 3 labelled frames" in capsys.readouterr().out
    assert len(read_labels(tmp_path / "twin").frames) == 2
    assert clone(drive, tmp_path / "twin", background="real", frames=50).rendered == 1
    assert main([*command, "0"]) == main([*command, "3", "--condition", "fog"]) == 2


@given(st.integers(1, 400), st.integers(1, 400))
def test_the_chosen_frames_are_spread_and_nested(total, count):
    chosen = _spread(list(range(total)), count)
    assert len(chosen) == min(count, total) and chosen <= _spread(list(range(total)), count + 1)
    assert np.diff([*sorted(chosen), total]).max() <= 2 * total / len(chosen) + 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_calibration_is_read_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "calib.txt").write_text("P2: 2 0 0 0 0 2 0 0 0 0 1 0\r\n", encoding)
    assert read_projection(tmp_path / "calib.txt").tolist() == [[2, 0, 0.5, 0], [0, 2, 0.5, 0], [0, 0, 1, 0]]


def test_a_tilde_is_the_home_folder(drive, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    clone("~/real", "~/twin")
    assert (tmp_path / "twin/labels.csv").exists()
    assert not (tmp_path / "~").exists()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("calib/0007.txt", None, "no calibration"),
        ("calib/0007.txt", "P0: 1", "0007.txt: there is no P2"),
        ("calib/0007.txt", "\nP2: 1 2 x", "0007.txt, line 2: P2 is not"),
        ("image_02/0007/000002.png", None, "no image"),
        ("image_02/0007/000002.png", "", "000002.png: the image cannot be read"),
        ("label_02/0007.txt", "0 0 Car 0 0 0 1 1 9 9 -1 -1 -1 -1000 -1000 -1000 -10", "no 3D boxes"),
    ],
)
def test_what_a_clone_lacks_is_named(drive, tmp_path, file, content, message):
    path = drive / "training" / file
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(InputError, match=message):
        clone(drive, tmp_path / "twin")
    assert not (tmp_path / "twin").exists()


def test_flat_labels_cannot_be_cloned(tmp_path):
    (tmp_path / "labels.csv").write_text("frame,class,left,top,right,bottom\n1,car,0,0,5,5")
    with pytest.raises(InputError, match="no 3D boxes"):
        clone(tmp_path, tmp_path / "twin")


def test_twins_of_kitti_frames_overlap_their_originals(data, tmp_path):
    real, chosen = read_labels(data / "kitti-object"), pl.col("index").is_in([8, 21, 38])
    real = dataclasses.replace(real, frames=real.frames.filter(chosen), boxes=real.boxes.filter(chosen))
    twins = {record.entry.frame: record.labels for record in clone(real, tmp_path).records}
    clear = real.objects.filter(pl.col("class").is_in(["car", "van"]), occlusion=0, truncation=0)
    overlaps = [
        max(iou(box, label.box) for label in twins[frame])
        for frame, *box in clear.select("frame", "left", "top", "right", "bottom").rows()
    ]
    assert len(overlaps) >= 5 and np.median(overlaps) >= 0.8


def test_an_erased_vehicle_leaves_the_texture_around_it_and_no_copy_of_an_object():
    photo = np.random.default_rng(0).integers(60, 140, (60, 160, 1), np.uint8).repeat(3, axis=2)
    mask = np.zeros((60, 160), bool)
    mask[:, 50:110] = True
    photo[mask], photo[20:40, 125:128] = (255, 0, 0), (0, 0, 255)
    erased = _erase(photo, mask, [IgnoreRegion("pedestrian", (125, 20, 128, 40))]).astype(float)
    assert np.array_equal(erased[~mask], photo[~mask])
    assert np.diff(erased[:, 55:75], axis=0).std() == pytest.approx(
        np.diff(erased[:, :45], axis=0).std(), rel=0.15
    )
    assert np.ptp(erased[mask], axis=1).max() < 10
