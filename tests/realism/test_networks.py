import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

import simgap
from simgap.cli import main
from simgap.errors import InputError
from simgap.images.files import read_rgb
from simgap.realism import encoder_network, network_files
from simgap.realism.encoders import open_encoder, open_inception
from simgap.realism.segmenters import open_tuned, segment
from simgap.stats import feature_sets


@pytest.fixture(scope="module")
def sides(frames, tmp_path_factory):
    """The block is gone from every second simulated frame."""
    home = tmp_path_factory.mktemp("frames")
    return frames(home / "real", frames=12, seed=1), frames(
        home / "sim", frames=12, seed=1, haze=[0, 1] * 6, masks=True
    )


def batch(folder, size, mean, spread):
    images = [
        Image.open(path).resize(size, Image.Resampling.BICUBIC) for path in sorted(folder.glob("images/*"))
    ]
    return torch.tensor((np.array(images) / 255 - mean) / spread).permute(0, 3, 1, 2).float()


@torch.no_grad()
def test_metrics_equal_those_of_the_plain_libraries_and_are_cached(sides, tiny, bare, monkeypatch):
    options = bare | {
        "inception": str(tiny / "timm"),
        "perceptual": str(tiny / "timm"),
        "encoder": str(tiny / "dino"),
    }
    found = simgap.compare(*sides, **options).findings.realism
    rows = {row.metric: row for row in found.sets}
    classifier = timm.create_model(f"local-dir:{tiny / 'timm'}", pretrained=True).eval()
    inputs = [batch(side, (96, 64), 0.5, 0.25) for side in sides]
    maps = [classifier.forward_features(pixels) for pixels in inputs]
    real, sim = (one.mean((2, 3)).numpy() for one in maps)
    assert rows["fid"].value == pytest.approx(feature_sets.frechet_distance(real, sim), rel=1e-3)
    assert rows["is"].value - 1 == pytest.approx(
        feature_sets.inception_score(classifier(inputs[1]).numpy()) - 1, rel=1e-2
    )
    halves = [feature_sets.kernel_distance(real[:6], side[6:]) for side in (real, sim)]
    assert [rows["kid"].real_against_real, rows["kid"].real_against_sim] == pytest.approx(halves, rel=1e-3)
    first, second = (one.flatten(1) for one in maps)
    assert found.tables[0].columns["cs"] == pytest.approx(
        torch.cosine_similarity(first, second).tolist(), rel=1e-4
    )
    assert found.tables[0].columns["cpl"] == pytest.approx(
        (first - second).square().mean(1).tolist(), rel=1e-4
    )
    dino, processor = (
        kind.from_pretrained(tiny / "dino")
        for kind in (transformers.AutoModel, transformers.AutoImageProcessor)
    )
    tokens = [
        dino(batch(side, (56, 56), processor.image_mean, processor.image_std)).pooler_output.numpy()
        for side in sides
    ]
    assert rows["fd"].value == pytest.approx(feature_sets.frechet_distance(*tokens), rel=1e-3)

    monkeypatch.delattr(encoder_network, "load_encoder")
    assert simgap.compare(*sides, **options).findings.realism == found
    unpaired = simgap.compare(*sides, paired=False, **options).findings.realism
    assert unpaired.sets == found.sets and not unpaired.means


def test_the_2015_inception_is_read_from_a_file(sides, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # Untrained, as its constructor would otherwise download weights.
        patch.setattr(torch, "load", lambda *_, **__: {})
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        network = FeatureExtractorInceptionV3("inception", ["2048"], feature_extractor_weights_path="none")
    torch.save(network.state_dict(), tmp_path / "weights.pth")
    image = read_rgb(sides[0] / "images/000.png")
    (expected,) = network(torch.tensor(image).permute(2, 0, 1)[None])
    found = open_inception(str(tmp_path / "weights.pth")).loaded(image)
    assert found["features"] == pytest.approx(expected[0].numpy()) and len(found["logits"]) == 1008


def test_wrong_networks_are_named(sides, tiny, bare, tmp_path):
    for options in ({"encoder": "missing"}, {"encoder": str(tmp_path)}, {"segmenter": str(tiny / "dino")}):
        with pytest.raises(InputError):
            simgap.compare(*sides, **bare | options)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_text("?")
    with pytest.raises(InputError, match="cannot be loaded"):
        assert open_encoder(str(tmp_path)).loaded


def test_weights_that_timm_downloaded_without_their_settings_are_completed(tiny, tmp_path, monkeypatch):
    (weights := tmp_path / "model.safetensors").touch()
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(weights))
    monkeypatch.setattr(network_files, "model_folder", lambda _: tiny / "timm")
    assert network_files.find_network("timm/any") == tiny / "timm"
    (tmp_path / "config.json").touch()
    assert network_files.find_network("timm/any") == tmp_path


def shares(folder):
    return np.array([read_rgb(path)[..., 0].mean() for path in sorted(folder.glob("masks/*"))])


def test_sss_is_the_wrong_share_of_the_classes_that_both_know(sides, tiny, bare):
    options = bare | {"general_segmenter": str(tiny / "segformer"), "classes": "vehicle=car,truck"}
    assert simgap.compare(*sides, **options).findings.realism.tables[0].columns["sss"] == pytest.approx(
        1 - shares(sides[1])
    )


def test_a_segmenter_learns_from_boxes_and_measures_what_was_lost(
    sides, tiny, bare, frames, tmp_path, capsys
):
    data = [str(frames(tmp_path / "other")), str(frames(tmp_path / "masked", seed=2, masks=True))]
    command = [
        "train",
        "segmenter",
        *data,
        "--base",
        str(tiny / "dino"),
        "--epochs",
        "3",
        "--out",
        str(tmp_path / "tuned"),
    ]
    assert main([*command, "--classes", "bus"]) == 2
    assert main([*command, "--classes", "vehicle=car"]) == 0
    printed = capsys.readouterr().out
    assert "from boxes" in printed and "does not reach" not in printed

    settings = "\n".join(
        f'{name} = "none"' for name in ("inception", "encoder", "perceptual", "general_segmenter")
    )
    study = f'real = "{sides[0]}"\nsim = "{sides[1]}"\nwith = ["images"]\nsegmenter = "tuned"\n{settings}'
    (tmp_path / "study.toml").write_text(study)
    columns = simgap.compare(tmp_path / "study.toml").findings.realism.tables[0].columns
    assert columns["oc_tss"] == columns["tss"] == pytest.approx(shares(sides[1]) * ([0, 1] * 6), rel=0.2)
    with pytest.raises(InputError, match="not tuned to these scenes"):
        simgap.compare(
            *sides, **bare | dict.fromkeys(["segmenter", "general_segmenter"], str(tmp_path / "tuned"))
        )
    other = bare | {"general_segmenter": str(tmp_path / "tuned")}
    sss = simgap.compare(*sides, **other).findings.realism.tables[0].columns["sss"]
    assert sss == pytest.approx(shares(sides[1]) * ([0, 1] * 6), abs=0.04)


def test_segformer_is_tuned_on_masks(tiny, frames, tmp_path):
    data = frames(tmp_path / "data", frames=40, masks=True)
    command = [
        "train",
        "segmenter",
        str(data),
        "--base",
        str(tiny / "segformer"),
        "--out",
        str(tmp_path / "tuned"),
    ]
    assert main(command) == 2  # Two classes, and no key.
    assert main([*command, "--key", "car", "--epochs", "12", "--batch", "2"]) == 0
    tuned = open_tuned(tmp_path / "tuned")
    ((found, _),) = segment(tuned, [str(data / "images/000.png")])
    assert list(tuned.classes) == ["background", "road", "car"]
    assert np.mean(found == read_rgb(data / "masks/000.png")[..., 0] + 1) > 0.9


def test_masks_that_the_segmenter_cannot_name_get_a_note(tiny, frames, bare, tmp_path):
    data = frames(tmp_path / "data", frames=12, masks=True)
    (data / "mask_classes.txt").write_text("floor 0\ncrate 1\n")
    found = simgap.compare(
        data, data, **bare | {"general_segmenter": str(tiny / "segformer")}
    ).findings.realism
    assert "floor, crate" in found.notes[1] and "sss" not in found.tables[0].columns


@pytest.mark.parametrize("kind", ["vit", "resnet"])
def test_a_transformers_classifier_serves_as_encoder(kind, sides, tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 32}
    config = transformers.AutoConfig.for_model(kind, hidden_sizes=[8], depths=[1], **sizes)
    model = transformers.AutoModelForImageClassification.from_config(config).eval()
    model.save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    found = open_encoder(str(tmp_path)).loaded(read_rgb(sides[0] / "images/000.png"))["features"]
    pixels = batch(sides[0], (32, 32), 0.5, 0.5)[:1]
    assert torch.allclose(model.classifier(torch.tensor(found)[None]), model(pixels).logits, atol=1e-5)
