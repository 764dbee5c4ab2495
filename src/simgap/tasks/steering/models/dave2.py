"""DAVE-2 as Lambertenghi and Stocco use it: three convolutions and four dense layers."""

from collections import OrderedDict
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from simgap.errors import InputError
from simgap.images.files import Rgb
from simgap.images.sizes import MAX_STRETCH
from simgap.runtime.devices import choose_device
from simgap.tasks.steering.models.dave2_checkpoint import CONFIG, WEIGHTS, Config, read_config
from simgap.tasks.steering.models.network import SteeringNetwork


class Scale(nn.Module):
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, angles: torch.Tensor) -> torch.Tensor:
        return angles * self.factor


def dave2(config: Config) -> nn.Sequential:
    """It takes what `as_input` gives, and returns angles of shape (batch, 1)."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    channels, rows, columns = 3, config.height, config.width
    for number, filters in enumerate((24, 36, 48), 1):
        layers[f"convolution{number}"] = nn.Conv2d(channels, filters, 5, stride=2)
        layers[f"features{number}"] = nn.ReLU(inplace=True)
        channels, rows, columns = filters, (rows - 3) // 2, (columns - 3) // 2
    layers["flatten"], size = nn.Flatten(), channels * rows * columns
    for number, units in enumerate((100, 50, 10), 1):
        layers[f"dropout{number}"] = nn.Dropout(config.dropout)
        layers[f"dense{number}"] = nn.Linear(size, units)
        # With ReLU, a layer of ten units can die in the first steps and never learn.
        layers[f"hidden{number}"], size = nn.ELU(), units
    layers["angle"], layers["scale"] = nn.Linear(size, 1), Scale(config.scale)
    return nn.Sequential(layers).to(memory_format=torch.channels_last)


def fitted(image: Rgb, config: Config) -> Rgb:
    """The frame at the network's size."""
    height, width = image.shape[:2]
    if (width, height) == (config.width, config.height):
        return image
    if not 1 / MAX_STRETCH <= width * config.height / (height * config.width) <= MAX_STRETCH:
        raise InputError(
            f"A frame of {width}×{height} does not fit DAVE-2's input of {config.width}×{config.height}",
            "Crop the frames to that shape, or train it on frames like these.",
        )
    return np.asarray(
        cv2.resize(image, (config.width, config.height), interpolation=cv2.INTER_AREA), np.uint8
    )


def as_input(pixels: torch.Tensor) -> torch.Tensor:
    """From uint8 with the channels last, to floats from −1 to 1 with the channels first."""
    return pixels.movedim(-1, -3).float().div_(127.5).sub_(1)


def load_dave2(folder: Path, device: str = "auto") -> SteeringNetwork:
    config = read_config(folder)
    with torch.random.fork_rng([]):
        network = dave2(config)
    try:
        network.load_state_dict(load_file(folder / WEIGHTS))
    except (RuntimeError, SafetensorError) as error:
        problem = f"these weights are damaged, or do not fit {CONFIG}"
        raise InputError(problem, "Copy the whole checkpoint again.", folder / WEIGHTS) from error
    return SteeringNetwork(
        network.eval().to(choose_device(device)),
        lambda image: as_input(torch.tensor(fitted(image, config))),
        layer=network.features3,
    )
