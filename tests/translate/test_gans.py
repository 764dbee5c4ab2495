import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from blocks import REAL, SIM, contents, write_blocks
from hypothesis import given, settings
from hypothesis import strategies as st
from manual import examples
from PIL import Image

import simgap
from simgap.cli import main
from simgap.errors import InputError
from simgap.images.files import read_rgb
from simgap.runtime import file_digest
from simgap.translate import Settings, open_translator, translate
from simgap.translate.checkpoints import Config, checkpoint_name
from simgap.translate.presets import PRESETS
from simgap.translate.training_frames import HELD_OUT, split_sides

torch = pytest.importorskip("torch")

import plain_gans  # noqa: E402

from simgap.translate import frames as sides  # noqa: E402
from simgap.translate import learners, networks, running  # noqa: E402
from simgap.translate.training import train_cyclegan, train_pix2pix  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def short_epochs():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        for kind in ("cyclegan", "pix2pix"):
            patch.setitem(PRESETS, (kind, "small"), replace(PRESETS[kind, "small"], examples=8, averaged=4))
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    home = tmp_path_factory.mktemp("blocks")
    return [
        simgap.read(write_blocks(home / name, colours)) for name, colours in [("real", REAL), ("sim", SIM)]
    ]


@pytest.fixture(scope="module")
def cyclegan(both, tmp_path_factory):
    return train_cyclegan(*both, tmp_path_factory.mktemp("cyclegan"), Settings(epochs=10)).folder


def pixels(dataset):
    return np.stack([read_rgb(image) for image in dataset.frames["image"]]).astype(float)


def learner_of(kind, preset, size):
    real, sim = np.random.default_rng(0).integers(0, 256, (2, *size, 3), np.uint8)
    chosen = replace(PRESETS[kind, preset], mirror=False)
    make = learners.CycleGan if kind == "cyclegan" else learners.Pix2Pix
    return (
        make(Config(kind=kind, preset=preset), chosen, [real] * 5, [sim] * 5, torch.device("cpu")),
        real,
        sim,
    )


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict, raising=False)


def test_the_published_networks_have_the_published_sizes():
    """In millions of parameters, as the authors' code prints them."""
    with torch.device("meta"):
        made = [networks.generator(kind, "published") for kind in ("cyclegan", "pix2pix")]
        made.append(networks.discriminator("cyclegan", "published"))
    assert [round(sum(map(torch.numel, one.parameters())) / 1e6, 3) for one in made] == [
        11.378,
        54.414,
        2.765,
    ]
    assert made[2](torch.empty(1, 3, 256, 256, device="meta")).shape == (1, 1, 30, 30)


@pytest.mark.parametrize("chosen", [("cyclegan", "published"), ("cyclegan", "small"), ("pix2pix", "small")])
def test_steps_are_those_of_plain_pytorch(chosen, float32):
    torch.manual_seed(0)
    learner, real, sim = learner_of(*chosen, (32, 32))
    plain = plain_gans.Trainer(learner)
    for _ in range(2):
        ours, theirs = learner.step(torch.tensor([0])), plain.step(real, sim)
        expected = {name: pytest.approx(loss.item(), rel=0.01, abs=1e-4) for name, loss in theirs.items()}
        assert {name: loss.item() for name, loss in ours.items()} == expected


def test_the_u_net_is_that_of_plain_pytorch(float32):
    ours = networks.generator("pix2pix", "published").to(memory_format=torch.channels_last).eval()
    plain = plain_gans.with_weights(plain_gans.UNet(), ours).eval()
    frame = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    assert (
        np.abs(running.translated(ours, frame, None) - plain_gans.translate(plain, frame).astype(int)).max()
        <= 1
    )


def test_cyclegan_moves_toward_the_real_colours(both, cyclegan, tmp_path):
    written = translate(both[1], cyclegan, tmp_path)
    assert [(one.folder.name, one.record.origin.epoch, one.record.origin.progress) for one in written] == [
        ("cyclegan-10", 1, 0.1),
        ("cyclegan-50", 5, 0.5),
        ("cyclegan-90", 9, 0.9),
    ]
    real, sim, last = (pixels(one).mean((0, 1, 2)) for one in (*both, simgap.read(written[-1].folder)))
    assert np.abs(last - real).mean() < np.abs(sim - real).mean() / 2
    assert len(list((cyclegan / "samples").iterdir())) == 10
    held_out = split_sides(*both)[1] == HELD_OUT
    assert (written[0].record.trained_on(both[1]) == ~held_out).all()
    assert written[0].record.real_training_digests == {
        file_digest(one) for one in both[0].frames["image"].filter(~held_out)
    }


def test_held_out_frames_do_not_reach_the_weights(both, tmp_path):
    shutil.copytree(both[0].path, tmp_path / "other")
    other = simgap.read(tmp_path / "other")
    for image in other.frames["image"].filter(split_sides(*both)[0] == HELD_OUT):
        Image.new("RGB", (48, 32)).save(image)
    for name, real in [("a", both[0]), ("b", other)]:
        train_cyclegan(real, both[1], tmp_path / name, Settings(epochs=1))
    assert contents(tmp_path / "a/checkpoints") == contents(tmp_path / "b/checkpoints")


@pytest.mark.parametrize(("source", "share"), [(["--masks"], 0.7), ([], 1)])
def test_pix2pix_beats_the_mean_frame(both, tmp_path, source, share, capsys):
    real, sim = (str(one.path) for one in both)
    model = str(tmp_path / "model")
    assert main(["train", "pix2pix", real, sim, *source, "--out", model, "--epochs", "16"]) == 0
    assert f"simgap translate {sim} --translator {model}" in capsys.readouterr().out
    assert main(["translate", sim, "--translator", model, "--out", str(tmp_path / "out"), "--at", "100"]) == 0
    held_out = split_sides(*both)[0] == HELD_OUT
    truth, drawn = pixels(both[0]), pixels(simgap.read(tmp_path / "out/pix2pix-100"))
    assert np.abs(drawn - truth)[held_out].mean() < share * np.abs(truth.mean(0) - truth)[held_out].mean()


def test_a_frame_is_the_same_alone_and_among_others(both, cyclegan, tmp_path):
    shutil.copy(cyclegan / checkpoint_name(9), tmp_path / "moved.safetensors")
    translate(both[1], cyclegan, tmp_path / "all", at=[90])
    translate(both[1].take(np.array([21])), tmp_path / "moved.safetensors", tmp_path / "one")
    assert (tmp_path / "one/images/021.png").read_bytes() == (
        tmp_path / "all/cyclegan-90/images/021.png"
    ).read_bytes()


@settings(max_examples=8)
@given(st.integers(1, 70), st.integers(1, 70))
def test_any_size_comes_back(cyclegan, height, width):
    assert open_translator(cyclegan).loaded(np.zeros((height, width, 3), np.uint8)).shape == (
        height,
        width,
        3,
    )


def spoil(monkeypatch, after, how):
    step, calls = learners.Gan.step, []

    def spoilt(self, chosen):
        losses = step(self, chosen)
        calls.append(1)
        if len(calls) == after:
            how(self)
        return losses

    monkeypatch.setattr(learners.Gan, "step", spoilt)


def test_a_killed_run_ends_as_an_unbroken_one(both, cyclegan, tmp_path, monkeypatch):
    def kill(_):
        raise KeyboardInterrupt

    # Late, when the pools of earlier fakes are full and the rate is falling.
    spoil(monkeypatch, 60, kill)
    with pytest.raises(KeyboardInterrupt):
        train_cyclegan(*both, tmp_path, Settings(epochs=10))
    assert train_cyclegan(*both, tmp_path, Settings(epochs=10)).fitted.resumed_after == 7
    assert contents(tmp_path / "checkpoints") == contents(cyclegan / "checkpoints")
    with pytest.raises(InputError, match="differs in data"):
        train_cyclegan(*both[::-1], tmp_path)


@pytest.mark.parametrize("step", [11, 16])
def test_nan_stops_and_keeps_the_last_good_checkpoint(both, tmp_path, monkeypatch, step):
    spoil(monkeypatch, step, lambda learner: next(learner.generators.parameters()).data.fill_(np.nan))
    with pytest.raises(InputError, match=r"NaN or infinite in epoch 2.*that of epoch 1"):
        train_pix2pix(both[0], None, tmp_path)
    assert open_translator(tmp_path).origin.epoch == 1 == len(contents(tmp_path / "checkpoints"))


def test_minutes_stop_within_an_epoch(both, tmp_path, monkeypatch):
    spoil(monkeypatch, 2, lambda _: pytest.fail("a second step was taken"))
    assert train_cyclegan(*both, tmp_path, Settings(minutes=1e-9)).fitted.ended_by == "minutes"
    assert (
        len(json.loads((tmp_path / "history.json").read_text()))
        == open_translator(tmp_path).origin.epoch
        == 1
    )


def test_sides_of_other_sizes_meet_at_one_height(both, tmp_path):
    large = simgap.read(write_blocks(tmp_path / "large", REAL, frames=4, size=(200, 128)))
    real, sim = (sides.Side(one, np.full(4, "train"), np.arange(4)) for one in (large, both[1]))
    assert sides.scales(real, sim, 32, None) == (0.25, 1)
    assert sides.scales(real, sim, 32, 64) == (0.5, 2)
    assert sides.scales(real, sim, 286, None) == (286 / 128, 286 / 32)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("cyclegan REAL SIM --epochs 0", "epochs is 0"),
        ("cyclegan REAL SIM --rate nan", "learning rate"),
        ("cyclegan REAL SIM --hold-out 1", "share to hold out"),
        ("cyclegan REAL SIM --height 4", "height is 4"),
        ("cyclegan REAL SIM --seed -1", "seed is -1"),
        ("pix2pix REAL SIM --unpaired", "needs paired frames"),
        ("pix2pix REAL/images", "this has none"),
        ("pix2pix REAL --classes bus", "show no bus"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(both, tmp_path, capsys, arguments, cause):
    words = [
        word.replace("REAL", str(both[0].path)).replace("SIM", str(both[1].path))
        for word in arguments.split()
    ]
    assert main(["train", *words, "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_the_python_example(both, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, ("cyclegan", "small"), replace(PRESETS["cyclegan", "small"], examples=1))
    monkeypatch.chdir(tmp_path)
    for dataset in both:
        shutil.copytree(dataset.path, dataset.name)
    exec(*examples("translation.md", "python", "CycleGAN and pix2pix"), names := {})
    assert [len(simgap.read(folder).frames) for folder in names["candidates"]] == [40] * 3


def test_instance_norm_keeps_samples_apart():
    maps = torch.randn(3, 4, 5, 6)
    torch.testing.assert_close(networks.InstanceNorm(4).eval()(maps), torch.nn.functional.instance_norm(maps))


def test_a_network_of_another_height_gives_the_original_size(both, tmp_path):
    train_pix2pix(both[0], None, tmp_path / "model", Settings(epochs=1, height=45, batch=3))
    [written] = translate(both[1].take(np.arange(2)), tmp_path / "model", tmp_path / "out")
    assert pixels(simgap.read(written.folder)).shape == (2, 32, 48, 3)
