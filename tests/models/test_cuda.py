"""Every network on a GPU against the same on the CPU. These skip on a machine without CUDA."""
# ruff: noqa: F811

import shutil
from dataclasses import replace

import numpy as np
import pytest
from blocks import REAL, SIM, write_blocks

import simgap
from simgap.images.files import read_rgb
from simgap.models import detect, open_detector, open_steerer, steer
from simgap.realism.encoders import open_encoder
from simgap.realism.segmenters import open_segmenter
from simgap.runtime.attention import Focus, attend
from simgap.translate import Settings, open_translator
from simgap.translate.presets import PRESETS

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

from models.test_dave2 import stripes  # noqa: E402, F401
from models.test_transformers import save_tiny as save_transformer  # noqa: E402
from models.test_ultralytics import save_tiny as save_yolo  # noqa: E402
from models.test_ultralytics import ultralytics  # noqa: E402, F401
from realism.conftest import tiny  # noqa: E402, F401

from simgap.cli import main  # noqa: E402
from simgap.runtime.training import Schedule  # noqa: E402
from simgap.tasks.steering.models.dave2_training import train_dave2  # noqa: E402
from simgap.translate.training import train_cyclegan, train_pix2pix  # noqa: E402

GPU = "cuda"
DEVICES = ("cpu", GPU)
ORDERS = [DEVICES, DEVICES[::-1]]


@pytest.fixture(autouse=True)
def careless_settings():
    """A notebook may have turned on TF32 everywhere."""
    before = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    yield
    torch.backends.cuda.matmul.fp32_precision = before


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    home = tmp_path_factory.mktemp("blocks")
    return [simgap.read(write_blocks(home / name, one)) for name, one in [("real", REAL), ("sim", SIM)]]


@pytest.fixture
def check_detector(images, assert_same_boxes, tmp_path):
    """Frames of three sizes, in enough batches for several threads, from within mixed precision."""

    def check(path):
        files = [tmp_path / f"{at}.png" for at in range(60)]
        for at, file in enumerate(files):
            file.write_bytes(images[at % 3].read_bytes() + bytes(at))
        on_cpu, on_gpu = (open_detector(path, device=device, batch=5) for device in DEVICES)
        expected = detect(on_cpu, images, confidence=0.02).table
        with torch.autocast(GPU):
            found = detect(on_gpu, files, confidence=0.02).table
        for at in range(len(files)):
            own = expected.filter(position=at % 3)
            boxes = own["left", "top", "right", "bottom"].rows()
            assert_same_boxes(found, at, boxes, own["score"].to_list(), own["class"].to_list())
        assert on_cpu.fingerprint != on_gpu.fingerprint
        check_attention(on_cpu, on_gpu, images, Focus(("car", "bus", "person"), 0.02))

    return check


def check_attention(on_cpu, on_gpu, images, focus=None):
    for expected, found in zip(attend(on_cpu, images, focus), attend(on_gpu, images, focus), strict=True):
        np.testing.assert_allclose(found.cells, expected.cells, atol=1e-3)
        np.testing.assert_allclose(found.window, expected.window)


@pytest.mark.parametrize("kind", ["yolos", "rt-detr", "d-fine", "padded-detr"])
def test_transformers_detectors(kind, check_detector, tmp_path):
    save_transformer(kind, tmp_path / "model")
    (tmp_path / "model/simgap.toml").write_text('boxes_relative_to = "image"')
    check_detector(tmp_path / "model")


@pytest.mark.parametrize("config", ["yolov8n.yaml", "yolov10n.yaml"])
def test_ultralytics_detectors(ultralytics, config, check_detector, tmp_path):
    check_detector(save_yolo(config, tmp_path / "tiny.pt"))


def test_a_function_may_return_tensors_on_the_gpu(images):
    torchvision = pytest.importorskip("torchvision")
    torch.manual_seed(0)
    network = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None, num_classes=3, min_size=64, max_size=128, rpn_post_nms_top_n_test=10
    )
    network.eval().to(GPU)

    def find(frames):
        return network([torch.tensor(frame, device=GPU).permute(2, 0, 1) / 255 for frame in frames])

    find.classes = ["__background__", "car", "bus"]
    table = detect(open_detector(find), images[:1], confidence=0).table
    (own,) = find([read_rgb(images[0])])
    assert table["score"].to_list() == own["scores"].tolist() != []


@pytest.mark.parametrize(("first", "second"), ORDERS)
def test_dave2_resumes_on_another_device_and_steers_alike(first, second, stripes, tmp_path):
    train_dave2(stripes, tmp_path, Schedule(epochs=4, batch=16), device=first)
    trained = train_dave2(stripes, tmp_path, Schedule(epochs=14, batch=16), device=second)
    assert trained.fitted.resumed_after == 4 and trained.error < 0.1 * trained.error_of_mean
    files = stripes.frames["image"].to_list()[:40]
    steerers = [open_steerer(tmp_path, device=device) for device in DEVICES]
    expected, found = (steer(steerer, files) for steerer in steerers)
    np.testing.assert_allclose(found.angles, expected.angles, atol=2e-6)
    np.testing.assert_allclose(found.variances, expected.variances, rtol=1e-4)
    check_attention(*steerers, files)


@pytest.mark.parametrize(("name", "maps"), [("timm", False), ("timm", True), ("dino", False)])
def test_encoders(name, maps, tiny, images):
    expected, found = (
        open_encoder(str(tiny / name), maps=maps, device=device).loaded(read_rgb(images[0]))["features"]
        for device in DEVICES
    )
    assert np.linalg.norm(found - expected) < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("base", ["dino", "segformer"])
@pytest.mark.parametrize(("first", "second"), ORDERS)
def test_a_segmenter_resumes_on_another_device_and_segments_alike(
    base, first, second, tiny, blocks, tmp_path
):
    command = ["train", "segmenter", blocks[0].path, "--base", tiny / base, "--key", "car", "--out", tmp_path]
    for device, epochs in ((first, 2), (second, 12)):
        assert main([*map(str, command), "--batch=2", f"--device={device}", f"--epochs={epochs}"]) == 0
    frame = read_rgb(blocks[0].frames["image"][0])
    for folder in (tiny / "segformer", tmp_path):
        expected, found = (open_segmenter(str(folder), device).loaded(frame) for device in DEVICES)
        assert np.mean(found != expected) < 0.002
    assert len(np.unique(found)) == 2


@pytest.mark.parametrize("preset", ["small", "published"])
@pytest.mark.parametrize("kind", ["cyclegan", "pix2pix", "masks"])
def test_a_gan_resumes_on_another_device_and_translates_alike(kind, preset, blocks, tmp_path, monkeypatch):
    key = "cyclegan" if kind == "cyclegan" else "pix2pix", preset
    monkeypatch.setitem(PRESETS, key, replace(PRESETS[key], examples=8 if preset == "small" else 1))
    train = train_cyclegan if kind == "cyclegan" else train_pix2pix
    real, sim = blocks[0], None if kind == "masks" else blocks[1]
    for epochs, device in enumerate((GPU, "cpu", GPU), 1):
        trained = train(real, sim, tmp_path / "gan", Settings(preset=preset, epochs=epochs, device=device))
        assert trained.fitted.resumed_after == epochs - 1
    frame = read_rgb(sim.frames["image"][0]) if sim else read_rgb(real.path / "masks/000.png")[..., 0]
    expected, found = (open_translator(trained.folder, device=device).loaded(frame) for device in DEVICES)
    apart = np.abs(found.astype(int) - expected)
    assert apart.mean() < 1 < expected.std()
    shutil.rmtree(trained.folder)  # The published networks fill a gigabyte.
