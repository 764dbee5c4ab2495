import shutil
from dataclasses import replace
from hashlib import md5

import numpy as np
import pytest
from PIL import Image
from planted_masks import Drive, save, street, write
from sklearn.metrics import jaccard_score

import simgap
from simgap import InputError
from simgap.cli import main
from simgap.data.known_legends import COLOURS
from simgap.data.legends import COLOUR, open_legend
from simgap.data.masks import find_masks
from simgap.stats.gap import Sampling, difference
from simgap.tasks.segmentation.decoding import Mask
from simgap.tasks.segmentation.metrics import MIOU

NAMES = "road 0\ncar 1\nperson 2\nsky 3\n"


def compare(folder, real, sim, legends=(None, None), **options):
    sides = write(folder / "real", *real, legends[0]), write(folder / "sim", *sim, legends[1])
    return simgap.compare(
        sides[0][0], sides[1][0], real_predictions=sides[0][1], sim_predictions=sides[1][1],
        **{"pictures": False} | options,
    )  # fmt: skip


def by_name(result):
    return {check.name: check for check in result.checks}


def ious(labels, predicted, classes):
    return jaccard_score(labels[labels != 255], predicted[labels != 255], labels=classes, average=None)


def test_the_scores_are_scikit_learns_and_each_class_is_a_check(tmp_path):
    real, sim = street(0, 80), street(1, 80)
    sim[1][(sim[0] == 2) & (np.arange(32) < 16)] = 255
    result = compare(tmp_path, real, sim, margin=0.1)
    checks = by_name(result)
    for side, masks in (("real", real), ("sim", sim)):
        wanted = ious(*masks, range(4))
        assert [getattr(checks[name], side) for name in ("all", *"0123")] == pytest.approx(
            [wanted.mean(), *wanted]
        )
    assert [checks[name].verdict for name in "0123"] == [
        "equivalent",
        "equivalent",
        "different",
        "equivalent",
    ]
    assert result.frames.filter(domain="real")["value"].mean() == pytest.approx(checks["all"].real)


def test_a_class_that_is_not_chosen_still_has_false_positives(tmp_path):
    real, sim = street(0), street(1)
    sim[1][:] = 0
    (check,) = compare(tmp_path, real, sim, (NAMES, NAMES), classes="road").checks
    assert [check.real, check.sim] == pytest.approx([ious(*real, [0])[0], ious(*sim, [0])[0]])
    assert check.verdict == "different"


def test_what_a_side_cannot_have_is_void_and_what_it_lacks_is_untested(tmp_path):
    real, sim = street(0), street(1, classes=2)
    legends = NAMES, "road 0\ncar 1\nperson 2"
    with pytest.raises(InputError, match="which one model predicts in"):
        compare(tmp_path, real, sim, legends)
    options = {"prediction_legend": str(tmp_path / "real/masks/mask_classes.txt")}
    result = compare(tmp_path, real, sim, legends, **options)
    checks = by_name(result)
    assert list(checks) == ["all", "road", "car", "person"] and checks["person"].verdict == "untested"
    without_sky = np.where(real[0] == 3, 255, real[0])
    assert checks["all"].real == pytest.approx(ious(without_sky, real[1], [0, 1]).mean())
    assert "void on both sides: sky" in str(result)
    assert (
        by_name(compare(tmp_path, real, sim, legends, classes="road,sky", **options))["sky"].verdict
        == "untested"
    )


def test_cityscapes_colours_meet_carlas_red_channel_without_the_bonnet(tmp_path):
    real, sim = street(0, wrong=0), street(1, wrong=0)
    palette = np.array(
        [list(COLOURS[name].to_bytes(3)) for name in ("road", "truck", "rider", "sky")] + [[0] * 3]
    )
    tags = np.array([7, 10, 4, 6, 0])[sim[0].clip(max=4)]
    tags[:, -4:] = 10
    carla = np.stack([tags, 0 * tags, 0 * tags], -1)
    sides = (
        (palette[real[0].clip(max=4)], np.array([0, 13, 11, 0])[real[1]]),
        (carla, np.array([0, 15, 12, 0])[sim[1]]),
    )
    with pytest.raises(InputError, match=r"0000\.png: .* no legend names.*fit --legend cityscapes"):
        compare(tmp_path, *sides)
    options = {"legend": ["cityscapes", "carla-0.8"], "prediction_legend": "cityscapes-train"}
    with pytest.raises(InputError, match=r"next to no road in these masks, unlike .*carla-0\.8"):
        compare(tmp_path, *sides, **options | {"legend": ["cityscapes", "carla-0.9.14"]})
    result = compare(tmp_path, *sides, **options)
    assert by_name(result)["vehicle"].sim < 0.7 and "--ignore-bonnet" in " ".join(result.findings.notes)
    checks = by_name(compare(tmp_path, *sides, ignore_bonnet=True, **options))
    assert {name: (one.real, one.sim) for name, one in checks.items()} == dict.fromkeys(
        ("all", "road", "vehicle", "person"), (1, 1)
    )


@pytest.mark.parametrize(
    ("legend", "classes"),
    [
        ("cityscapes", {7: "road", 9: "void", 17: "pole", 18: "void", 26: "car", 28: "bus", 33: "bicycle"}),
        ("cityscapes-train", {0: "road", 10: "sky", 18: "bicycle", COLOUR + 0x999999: "pole"}),
        ("carla-0.8", {4: "person", 6: "road line", 7: "road", 10: "vehicle", 12: "traffic sign"}),
        ("carla-0.9.10", {2: "fence", 13: "sky", 18: "traffic light", 21: "void", 22: "terrain"}),
        ("carla-0.9.14", {1: "road", 11: "sky", 14: "car", 19: "bicycle", 24: "road line", 28: "void"}),
    ],
)
def test_the_known_legends(legend, classes):
    assert open_legend(legend).names.items() >= classes.items()


@pytest.mark.parametrize(
    ("place", "mask", "message"),
    [
        ("real/masks", np.zeros((12, 16)), "this mask is 16×12, and its image 32×24"),
        ("real-found", np.zeros((12, 16)), "this mask is 16×12, and the labelled one"),
        ("real/masks", np.full((24, 32), 9), "the value 9, which its legend lacks"),
        ("real-found", np.full((24, 32, 3), (1, 2, 3)), "the colour #010203, which its legend lacks"),
        ("real/masks", np.random.default_rng(0).integers(256, size=(24, 32, 3)), "blended"),
    ],
)
def test_a_bad_mask_is_named(tmp_path, place, mask, message):
    labels, found = write(tmp_path / "real", *street(0, 8), NAMES)
    save(tmp_path / place, [mask], first=7)
    with pytest.raises(InputError, match=f"{place}/0007.png: .*{message}"):
        simgap.compare(labels, labels, real_predictions=found, sim_predictions=found)


def test_agreement_that_says_nothing_is_untested(tmp_path):
    def reasons(name, real, sim):
        return {
            check.reason.split("--allow ")[1].split()[0]
            for check in compare(tmp_path / name, real, sim).checks
        }

    real, sim = street(0), street(1)
    assert reasons("same", real, real) == {"same-data"}
    assert reasons("half", real, (sim[0], sim[1][:15])) == {"missing-predictions"}
    assert "failing-model" in reasons(
        "void", *((one[0], np.where(one[1] == one[0], 255, one[1])) for one in (real, sim))
    )
    with pytest.raises(InputError, match="only 0 and 255"):
        compare(tmp_path / "binary", *((255 * (one[0] > 1), 255 * (one[1] > 1)) for one in (real, sim)))


def test_other_commands_still_see_bare_images(tmp_path):
    folder, _ = write(tmp_path / "real", *street(0, 3), NAMES)
    data = simgap.read(folder)
    assert (data.task, data.format, data.frames["labelled"].sum()) == ("detection", "images", 0)
    assert find_masks(data).names == ["road", "car", "person", "sky"]
    named = find_masks(simgap.read(folder, legend="cityscapes-train"))
    assert named.names[:2] == ["road", "sidewalk"]


def test_pairs_changes_and_stated_checks_from_a_table(tmp_path):
    labels, good = street(0, 60)
    found = {}
    for seed, side in enumerate(("real", "sim")):
        noise = np.random.default_rng(seed).random(good.shape)
        folder, _ = write(tmp_path / side, labels, good, NAMES)
        rows = [f"{at:04},masks/{at:04}.png,{'rain' if at < 30 else 'sun'}" for at in range(60)]
        (folder / "labels.csv").write_text("\n".join(["frame,mask,weather", *rows]))
        found[f"{side}_predictions"] = {
            name: save(tmp_path / f"{side}-{name}", np.where(noise < share, 0, good))
            for name, share in (("old", 0.3), ("new", 0.02))
        }
    stated = [{"class": "car", "where": "weather = 'rain'", "min_score": 0.3}]
    result = simgap.compare(
        tmp_path / "real", tmp_path / "sim", **found, checks=stated, baseline="old", pictures=False
    )
    assert result.gaps[0].paired
    predicted = np.array([Image.open(path) for path in sorted(found["real_predictions"]["old"].iterdir())])
    assert result.checks[0].real == pytest.approx(ious(labels[:30], predicted[:30], [1])[0])
    assert result.changes[0].direction == "same" and result.changes[0].real > 0.1


def read_off(images):
    return [image[..., 0] // 50 for image in images]


def test_a_function_the_report_and_its_replay(tmp_path):
    real, sim = street(0, 12, wrong=0.5), street(1, 12)
    sides = [write(tmp_path / name, *one, NAMES)[0] for name, one in (("real", real), ("sim", sim))]
    (tmp_path / "f.py").write_text(
        "def f(images):\n    return [3 - one[..., 0] // 50 for one in images]\n"
        "f.classes = ['Sky', 'person', 'car', 'road']"
    )
    out = tmp_path / "out"
    assert (
        main(
            [
                "compare",
                *map(str, sides),
                "--model",
                f"{tmp_path}/f.py:f",
                "--metric",
                "miou",
                "--out",
                str(out),
            ]
        )
        == 0
    )
    result = simgap.load(out)
    assert result.checks[0].real == pytest.approx(ious(*real, range(4)).mean())
    frames = result.findings.galleries[0].frames
    assert frames[0].thumbnail and {shape.kind for one in frames for shape in one.shapes} == {
        "miss",
        "false positive",
    }
    assert len(result.show(result.frames.head(2)).captions) == 2
    (tmp_path / "again.toml").write_text(result.replay)
    assert simgap.compare(tmp_path / "again.toml", run_code=True, pictures=False).checks == result.checks
    with pytest.raises(InputError, match=r"0000\.png: the model <lambda> gave uint8 of the shape \(12, 32\)"):
        simgap.compare(
            *sides, model=lambda images: [one[::2] for one in read_off(images)], task="segmentation"
        )


def test_onnx_scores_are_put_back_on_the_image(tmp_path):
    parser = pytest.importorskip("onnx.parser")
    model = parser.parse_model(
        """<ir_version: 9, opset_import: ["": 17]>
        nearest (float[1,3,32,32] x) => (float[1,3,32,32] y) <float[1,3,1,1] levels = {0, 1, 2}> {
            apart = Sub(x, levels) far = Abs(apart) y = Neg(far) }"""
    )
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "m.onnx.toml").write_text(
        '[input]\nresize="letterbox"\nwidth=32\nheight=32\nchannels="rgb"\nlayout="nchw"\n'
        "mean=[0,0,0]\nstd=[50,50,50]"
    )
    real, sim = street(0, 10, 3), street(1, 10, 3)
    sides = [write(tmp_path / name, *one)[0] for name, one in (("real", real), ("sim", sim))]
    result = simgap.compare(*sides, model=tmp_path / "m.onnx", task="segmentation", pictures=False)
    assert result.checks[0].real == pytest.approx(ious(*real, range(3)).mean())


def test_plan_and_estimate(tmp_path):
    labels, predicted = street(0, 120)
    images, found = write(tmp_path / "recording", labels[:0], predicted)
    plan = simgap.plan(images, predictions=found, labels=30)
    plan.save(tmp_path / "plan")
    (tmp_path / "plan/masks").mkdir()
    for name, frame in plan.frames["name", "frame"].rows():
        Image.fromarray(labels[int(frame)]).save(tmp_path / f"plan/masks/{name}.png")
    found = simgap.estimate(
        images, plan=tmp_path / "plan", annotations=tmp_path / "plan/masks", pictures=False
    )
    assert found.low < ious(labels, predicted, range(4)).mean() < found.high < found.low + 0.2
    archive = shutil.make_archive(tmp_path / "export", "zip", tmp_path / "plan", "masks")
    zipped = simgap.estimate(images, plan=tmp_path / "plan", annotations=archive, pictures=False)
    assert zipped.estimate == found.estimate
    sim, sim_found = write(tmp_path / "sim", *street(1))
    result = simgap.compare(
        images, sim, real_predictions=tmp_path / "recording-found", sim_predictions=sim_found,
        plan=tmp_path / "plan", annotations=tmp_path / "plan/masks", pictures=False,
    )  # fmt: skip
    assert result.checks[0].real == pytest.approx(found.estimate, abs=0.01)


def test_the_interval_covers_on_video_with_a_rare_class():
    drive, sampling, hits = Drive(frames=300, objects=(30, 4)), Sampling(np.zeros(300, int)), []
    for seed in range(100):
        real, sim = drive.overlaps(2 * seed).alike(drive.overlaps(2 * seed + 1), MIOU)
        rare = [replace(one, wanted=np.arange(5) == 4) for one in (real, sim)]
        gaps = [
            difference(*(one.measure(MIOU) for one in sides), (sampling, sampling), margin=1)
            for sides in ((real, sim), rare)
        ]
        hits.append([not (gap.low > 0 or gap.high < 0) for gap in gaps])
    assert np.mean(hits, 0).min() >= 0.92


def test_palettes_greys_and_deep_masks_read_alike(tmp_path):
    labels, colours = street(0, 1)[0][0], np.zeros((256, 3), np.uint8)
    colours[:4] = [list(COLOURS[name].to_bytes(3)) for name in ("road", "sidewalk", "building", "wall")]
    paletted, plain = Image.fromarray(labels), Image.fromarray(labels)
    paletted.putpalette(colours.ravel())
    forms = (
        paletted,
        paletted.convert("RGBA"),
        plain.convert("RGB"),
        plain.convert("LA"),
        plain.convert("I;16"),
    )
    for image in forms:
        image.save(tmp_path / "mask.png")
        places, names = Mask.read(str(tmp_path / "mask.png")).image_of(open_legend("cityscapes-train"))
        assert np.array_equal(
            np.array(names)[places], np.array([*list(COLOURS)[:4], "void"])[labels.clip(max=4)]
        )


def test_video_under_hashed_names_has_an_unknown_order(tmp_path):
    for at, mask in enumerate(street(0, 10)[0].repeat(4, 0)):
        (tmp_path / "masks").mkdir(exist_ok=True)
        Image.fromarray(mask).save(tmp_path / f"masks/{md5(bytes(at)).hexdigest()}.png")
    assert "as alike as those of a video" in simgap.read(tmp_path, task="segmentation").order_unknown


def test_masks_beside_a_table_of_boxes_need_only_the_task(tmp_path):
    folder, _ = write(tmp_path / "sim", *street(0, frames=3))
    rows = "".join(f"{at:04},car,1,1,9,9\n" for at in (0, 0, 1))
    (folder / "labels.csv").write_text(f"frame,class,left,top,right,bottom\n{rows}")
    assert simgap.read(folder).task == "detection"
    assert simgap.read(folder, task="segmentation").frames["mask"].count() == 3
    (folder / "labels.csv").write_text("frame,mask\n0000,masks/0000.png\n")
    assert simgap.read(folder, task="segmentation").frames["mask"].count() == 1
