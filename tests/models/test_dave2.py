import json
import math

import numpy as np
import pytest
from PIL import Image

import simgap
from simgap.errors import InputError
from simgap.models import open_detector, open_steerer, steer

torch = pytest.importorskip("torch")

from simgap.runtime.training import Schedule  # noqa: E402
from simgap.tasks.steering.models.dave2 import dave2  # noqa: E402
from simgap.tasks.steering.models.dave2_checkpoint import Config  # noqa: E402
from simgap.tasks.steering.models.dave2_training import Dave2Learner, train_dave2  # noqa: E402

QUICK = {"batch": 16}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On frames this small, threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """The angle is the place of a bright stripe."""
    folder, random = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    rows = ["image,angle"]
    for number in range(200):
        pixels, angle = random.integers(0, 60, (32, 48, 3), np.uint8), 0.8 * math.sin(number / 3)
        pixels[:, round(22 + 20 * angle) :][:, :4] = 255
        Image.fromarray(pixels).save(folder / f"{number}.png")
        rows.append(f"{number}.png,{angle}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return simgap.read(folder)


@pytest.fixture(scope="module")
def trained(stripes, tmp_path_factory):
    return train_dave2(stripes, tmp_path_factory.mktemp("model"), Schedule(epochs=14, **QUICK))


def test_the_layers_are_the_papers():
    shapes = [tuple(one.shape) for one in dave2(Config(width=160, height=120)).parameters() if one.ndim > 1]
    assert shapes == [
        (24, 3, 5, 5),
        (36, 24, 5, 5),
        (48, 36, 5, 5),
        (100, 48 * 12 * 17),
        (50, 100),
        (10, 50),
        (1, 10),
    ]


def test_it_learns_and_its_test_error_is_that_of_the_unseen_frames(stripes, trained):
    steered = steer(open_steerer(trained.folder), stripes.frames["image"].to_list())
    errors = (steered.angles - stripes.frames["angle"].to_numpy())[~steered.training_frames]
    assert len(errors) == trained.frames["test"] == 50
    assert np.mean(errors**2) == pytest.approx(trained.error, rel=1e-4)
    assert trained.error < 0.1 * trained.error_of_mean
    assert (steered.variances > 0).all()
    assert Image.open(trained.folder / "loss.png").size > (100, 100)


def test_the_callers_mixed_precision_changes_no_angle(stripes, trained):
    network = open_steerer(trained.folder, device="cpu").loaded
    frames = [np.array(Image.open(stripes.frames["image"][3]))]
    with torch.autocast("cpu"):
        within = list(network(frames))
    assert within == list(network(frames))


def test_a_stopped_run_ends_as_an_unbroken_one(stripes, tmp_path, monkeypatch):
    schedule = Schedule(epochs=4, **QUICK)
    whole, step, calls = (
        train_dave2(stripes, tmp_path / "whole", schedule),
        Dave2Learner.step,
        iter(range(18)),
    )

    def stopping(self, chosen):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return step(self, chosen)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Dave2Learner, "step", stopping)
        train_dave2(stripes, tmp_path / "stopped", schedule)
    resumed = train_dave2(stripes, tmp_path / "stopped", schedule)
    assert resumed.fitted.resumed_after == 2
    assert (resumed.folder / "model.safetensors").read_bytes() == (
        whole.folder / "model.safetensors"
    ).read_bytes()
    assert train_dave2(stripes, tmp_path / "other", Schedule(epochs=4, seed=1, **QUICK)).error != whole.error


def test_patience_keeps_the_best_epoch_and_nan_the_last_good_one(stripes, tmp_path, monkeypatch):
    def weights_after(name, losses, **options):
        scripted = iter(losses)
        monkeypatch.setattr(Dave2Learner, "validate", lambda _: next(scripted))
        fitted = train_dave2(stripes, tmp_path / name, Schedule(**options)).fitted
        return fitted, (tmp_path / name / "model.safetensors").read_bytes()

    _, second = weights_after("two", [3, 1], epochs=2)
    fitted, kept = weights_after("patient", [3, 1, 2, 1, 0], patience=2)
    assert (fitted.best, len(fitted.history), fitted.ended_by, kept) == (2, 4, "patience", second)
    with pytest.raises(InputError, match=r"NaN or infinite in epoch 3.*that of epoch 2"):
        weights_after("diverged", [3, 1, math.nan])
    assert (tmp_path / "diverged/model.safetensors").read_bytes() == second
    assert weights_after("hurried", [3, 1], minutes=1e-9)[0].ended_by == "minutes"


def test_the_time_budget_cuts_an_epoch_short(stripes, tmp_path, monkeypatch):
    step, steps = Dave2Learner.step, []
    monkeypatch.setattr(Dave2Learner, "step", lambda *given: steps.append(1) or step(*given))
    trained = train_dave2(stripes, tmp_path, Schedule(minutes=1e-9, **QUICK))
    assert len(steps) == len(trained.fitted.history) == 1 and math.isfinite(trained.error)


def test_other_files_and_other_runs_are_left_alone(stripes, trained, tmp_path):
    (tmp_path / "model.safetensors").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        train_dave2(stripes, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    with pytest.raises(InputError, match="differs in rate"):
        train_dave2(stripes, trained.folder, Schedule(**QUICK), rate=0.01)


def test_larger_frames_are_shrunk_and_other_shapes_refused(stripes, trained, tmp_path):
    original = stripes.frames["image"][3]
    Image.open(original).resize((96, 64), Image.Resampling.NEAREST).save(tmp_path / "large.png")
    Image.open(original).resize((96, 32)).save(tmp_path / "wide.png")
    first, second = steer(open_steerer(trained.folder), [original, tmp_path / "large.png"]).angles
    assert first == pytest.approx(second, abs=1e-6)
    with pytest.raises(InputError, match="96×32 does not fit DAVE-2's input of 48×32"):
        steer(open_steerer(trained.folder), [tmp_path / "wide.png"])


def test_a_damaged_checkpoint_or_the_wrong_task(stripes, trained, tmp_path):
    config = json.loads((trained.folder / "dave2.json").read_text())
    (tmp_path / "dave2.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").write_bytes((trained.folder / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(InputError, match="weights are damaged"):
        steer(open_steerer(tmp_path), stripes.frames["image"][:1].to_list())
    (tmp_path / "dave2.json").write_text(json.dumps(config | {"format_version": 2}))
    with pytest.raises(InputError, match="format_version"):
        open_steerer(tmp_path)
    with pytest.raises(InputError, match="this model steers"):
        open_detector(trained.folder)
