import json

import numpy as np
import polars as pl
import pytest
from PIL import Image

SIZE = 84, 56


def write_frames(folder, *, frames=60, seed=0, haze=None, noise=None, masks=False):
    """A red block on grey, whose size varies. `haze` fades it and `noise` spoils the rest, frame by frame."""
    (folder / "images").mkdir(parents=True)
    layout, grain, rows = np.random.default_rng(seed), np.random.default_rng(99), []
    for frame in range(frames):
        (left, top), (width, height) = layout.integers(2, (40, 20)), layout.integers(22, 34, 2)
        block = np.zeros(SIZE[::-1], bool)
        block[top : top + height, left : left + width] = True
        fade = 0 if haze is None else haze[frame]
        spoilt = 0 if noise is None else grain.normal(0, noise[frame], (*block.shape, 1))
        pixels = np.where(block[..., None], np.array([230, 20, 20]) * (1 - fade) + 110 * fade, 110 + spoilt)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"images/{frame:03d}.png")
        if masks:
            (folder / "masks").mkdir(exist_ok=True)
            (folder / "mask_classes.txt").write_text("road 0\ncar 1\n")
            Image.fromarray(block.astype(np.uint8)).save(folder / f"masks/{frame:03d}.png")
        rows.append((f"{frame:03d}", f"images/{frame:03d}.png", "car", left, top, left + width, top + height))
    columns = ["frame", "image", "class", "left", "top", "right", "bottom"]
    pl.DataFrame(rows, columns, orient="row").write_csv(folder / "labels.csv")
    return folder


@pytest.fixture(scope="session")
def frames():
    return write_frames


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Shared here, so that each network is converted once."""
    monkeypatch.setenv("SIMGAP_CACHE", str(tmp_path_factory.getbasetemp() / "realism-cache"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Untrained networks of the real kinds, in the folders that their libraries write."""
    import timm
    import torch
    import transformers
    from safetensors.torch import save_file

    home = tmp_path_factory.mktemp("networks")
    torch.manual_seed(0)
    (home / "timm").mkdir()
    model = timm.create_model("test_resnet")
    settings = {"input_size": [3, 64, 96], "mean": [0.5] * 3, "std": [0.25] * 3, "num_classes": 1000}
    (home / "timm/config.json").write_text(
        json.dumps({"architecture": "test_resnet", "pretrained_cfg": settings})
    )
    save_file(model.state_dict(), home / "timm/model.safetensors")
    small = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 56}
    transformers.Dinov2Model(transformers.Dinov2Config(patch_size=7, **small)).save_pretrained(home / "dino")
    transformers.BitImageProcessor(crop_size={"height": 56, "width": 56}).save_pretrained(home / "dino")
    stages = {
        "depths": [1] * 4,
        "hidden_sizes": [8] * 4,
        "num_attention_heads": [1] * 4,
        "sr_ratios": [2, 1, 1, 1],
    }
    config = transformers.SegformerConfig(
        decoder_hidden_size=16, id2label=dict(enumerate(["sky", "Road", "truck"])), **stages
    )
    segformer = transformers.SegformerForSemanticSegmentation(config)
    segformer.decode_head.classifier.bias.data[2] = 0.1  # It sees a truck everywhere.
    segformer.save_pretrained(home / "segformer")
    transformers.SegformerImageProcessor(size={"height": 64, "width": 64}).save_pretrained(home / "segformer")
    return home


@pytest.fixture
def bare():
    """The options of a run without networks."""
    return dict.fromkeys(["inception", "encoder", "perceptual", "general_segmenter"], "none") | {
        "with_": ["images"],
        "explain": False,
    }
