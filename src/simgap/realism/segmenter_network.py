"""The segmenters' networks: a light head on a frozen DINOv2, or one of transformers' own."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import load_file
from torch import nn

from simgap.errors import InputError
from simgap.images.files import Rgb
from simgap.realism.encoder_network import as_input, runner
from simgap.realism.network_files import find_network, read_settings
from simgap.realism.segmenter_config import WEIGHTS, Config, Segment
from simgap.runtime import digest, versions
from simgap.runtime.devices import choose_device, float32_inference
from simgap.runtime.hub import OFFLINE, folder_digests
from simgap.runtime.model import loading
from simgap.runtime.transformers_library import LIBRARIES, pretrained

# A frame is shrunk to about this many pixels, or enlarged by at most this factor.
MAX_PIXELS, MAX_ENLARGED = 160_000, 1.5


class Patches(nn.Module):
    """DINOv2's patch tokens, on their grid."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor]:
        rows, columns = (side // self.model.config.patch_size for side in pixels.shape[2:])
        tokens = self.model(pixel_values=pixels).last_hidden_state[:, -rows * columns :]
        return (tokens.transpose(1, 2).reshape(1, -1, rows, columns),)


class Logits(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values=pixels).logits


def _head(channels: int, classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Dropout2d(0.2),
        nn.Conv2d(channels, 96, 1),
        nn.GELU(),
        nn.Conv2d(96, 96, 3, padding=1),
        nn.GELU(),
        # Four values a patch, so that an edge can lie inside one.
        nn.Conv2d(96, 4 * classes, 1),
        nn.PixelShuffle(2),
    )


def _is_backbone(base: Path) -> bool:
    return str(read_settings(base).get("model_type")).startswith("dinov2")


def input_size(base: Path, width: int, height: int) -> tuple[int, int]:
    step = int(str(read_settings(base)["patch_size"])) if _is_backbone(base) else 32
    scale = min((MAX_PIXELS / (width * height)) ** 0.5, MAX_ENLARGED) / step
    return max(round(width * scale), 1) * step, max(round(height * scale), 1) * step


class TunedNetwork:
    """`frozen` is all that training leaves alone, so it runs once a frame. `learned` gives the logits."""

    def __init__(self, config: Config, device: str) -> None:
        base, classes = find_network(config.base), len(config.classes)
        if digest(folder_digests(base)) != config.base_digest:
            raise InputError(f"{config.base} has changed since the segmenter was trained", "Train it again.")
        self.size, self.device, self.backbone = (config.width, config.height), choose_device(device), None
        with loading(base, "DINOv2 or a semantic segmenter"):
            if _is_backbone(base):
                model = pretrained(transformers.AutoModel, base)
                key = digest("patches", config.base_digest, self.size, versions(*LIBRARIES))
                self.backbone = runner(Patches(model), key, device)
                self.learned = _head(model.config.hidden_size, classes)
            else:
                auto_class, settings = transformers.AutoModelForSemanticSegmentation, {"num_labels": classes}
                model = pretrained(
                    auto_class, base, ("decode_head.",), ignore_mismatched_sizes=True, **settings
                )
                self.learned = Logits(model)
        self.learned.to(self.device)

    def optimiser(self) -> torch.optim.Optimizer:
        """A head learns quickly. A pretrained encoder below it would forget what it knows at that rate."""
        body = [] if self.backbone else list(self.learned.model.base_model.parameters())
        head = [one for one in self.learned.parameters() if not any(one is other for other in body)]
        return torch.optim.AdamW([{"params": head, "lr": 2e-3}, {"params": body, "lr": 6e-5}])

    def frozen(self, image: Rgb) -> torch.Tensor:
        pixels = as_input(image, self.size)
        return self.backbone(pixels)[0] if self.backbone else pixels

    def logits(self, frozen: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
        return nn.functional.interpolate(self.learned(frozen.to(self.device)), shape, mode="bilinear")


def load_tuned(folder: Path, config: Config, device: str) -> Segment:
    with torch.random.fork_rng([]):
        network = TunedNetwork(config, device)
    with loading(folder / WEIGHTS, "this segmenter's weights"):
        network.learned.eval().load_state_dict(load_file(folder / WEIGHTS))

    def segment(image: Rgb) -> np.ndarray:
        with float32_inference():
            return network.logits(network.frozen(image), image.shape[:2])[0].max(0).indices.cpu().numpy()

    return segment


def load_general(folder: Path, places: np.ndarray, device: str) -> Segment:
    """`places` renumbers the network's classes."""
    with loading(folder, "a semantic segmenter"):
        processor = transformers.AutoImageProcessor.from_pretrained(folder, **OFFLINE)
        auto_class = transformers.AutoModelForSemanticSegmentation
        config = transformers.AutoConfig.from_pretrained(folder, **OFFLINE)
        if type(config) not in transformers.MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING:
            auto_class = transformers.AutoModelForUniversalSegmentation
        model = pretrained(auto_class, folder).eval().to(choose_device(device))

    def segment(image: Rgb) -> np.ndarray:
        inputs = processor(images=[image], input_data_format="channels_last", return_tensors="pt")
        with float32_inference():
            outputs = model(**inputs.to(model.device))
        (classes,) = processor.post_process_semantic_segmentation(outputs, target_sizes=[image.shape[:2]])
        return places[classes.cpu().numpy()]

    return segment
