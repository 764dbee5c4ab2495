"""Loading and running timm and transformers networks for their features."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from simgap.images.files import Rgb
from simgap.realism.network_files import read_settings
from simgap.runtime import Arrays
from simgap.runtime.accelerated import Accelerated
from simgap.runtime.devices import choose_device, float32_inference
from simgap.runtime.hub import OFFLINE
from simgap.runtime.model import check_finite, loading
from simgap.runtime.transformers_library import pretrained

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Run = Callable[[torch.Tensor], list[torch.Tensor]]


def as_input(image: Rgb, size: tuple[int, int], scale: Sequence[Sequence[float]] = IMAGENET) -> torch.Tensor:
    """The whole frame at this width and height. The usual centre crop would drop most of a wide one."""
    pixels = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))
    mean, spread = np.array(scale, np.float32).reshape(2, 3, 1, 1) * 255
    # In NumPy, because PyTorch's threads would spin on and take cores from OpenVINO's.
    return torch.from_numpy((np.ascontiguousarray(pixels.transpose(2, 0, 1))[None] - mean) / spread)


def runner(module: nn.Module, fingerprint: str, device: str) -> Run:
    """For a module from one image tensor of a fixed size to a tuple of tensors."""
    place = choose_device(device)
    module.eval().requires_grad_(False).to(place)
    if place.type == "cpu":
        return Accelerated(module, fingerprint, one_size=True)

    def run(pixels: torch.Tensor) -> list[torch.Tensor]:
        with float32_inference():
            return [output.cpu() for output in module(pixels.to(place))]

    return run


class TimmFeatures(nn.Module):
    def __init__(self, model: Any, maps: bool) -> None:
        super().__init__()
        self.model, self.maps = model, maps

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        maps = self.model.forward_features(pixels)
        if self.maps:
            return (maps,)
        pooled = self.model.forward_head(maps, pre_logits=True)
        return (pooled, self.model.forward_head(maps)) if self.model.num_classes else (pooled,)


class TransformersFeatures(TimmFeatures):
    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.model(pixel_values=pixels)
        hidden, pooled = outputs.last_hidden_state, getattr(outputs, "pooler_output", None)
        if self.maps:
            return (hidden,)
        if pooled is None:
            pooled = hidden.mean((2, 3)) if hidden.ndim == 4 else hidden.mean(1)
        return (pooled,)


def _timm(folder: Path, maps: bool) -> tuple[nn.Module, tuple[int, int], Any]:
    import timm

    model = timm.create_model(f"local-dir:{folder}", pretrained=True)
    settings = model.pretrained_cfg
    _, height, width = settings["input_size"]
    return TimmFeatures(model, maps), (width, height), (settings["mean"], settings["std"])


def _transformers(folder: Path, maps: bool) -> tuple[nn.Module, tuple[int, int], Any]:
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained(folder, **OFFLINE)
    model = pretrained(transformers.AutoModel, folder, ("pooler.",))
    # A classifier's checkpoint has no pooler weights. Without them, the pooled vector is the class token.
    if any(True for _ in getattr(getattr(model, "pooler", None), "parameters", tuple)()):
        model.pooler = FirstToken()
    example = processor(images=Image.new("RGB", (64, 64)), return_tensors="pt")
    height, width = example["pixel_values"].shape[2:]
    scale = (processor.image_mean, processor.image_std) if processor.do_normalize else ((0,) * 3, (1,) * 3)
    return TransformersFeatures(getattr(model, "vision_model", model), maps), (width, height), scale


class FirstToken(nn.Module):
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens[:, 0]


def load_encoder(folder: Path, maps: bool, fingerprint: str, device: str) -> Callable[[Rgb], Arrays]:
    with loading(folder, "an image encoder"):
        load = _timm if "architecture" in read_settings(folder) else _transformers
        module, size, scale = load(folder, maps)
        with float32_inference():  # A network for text or sound loads well, and fails only here.
            module.eval()(torch.zeros(1, 3, *size[::-1]))
    run = runner(module, fingerprint, device)

    def encode(image: Rgb) -> Arrays:
        outputs = [output.numpy().reshape(-1) for output in run(as_input(image, size, scale))]
        check_finite(outputs[0], "features")
        return dict(zip(("features", "logits"), outputs, strict=False))

    return encode
