"""Winograd's convolution F(4×4, 3×3), which takes a quarter of the multiplications (Lavin and Gray, 2016).

OpenVINO has none for x86 processors, so here it is three matrix products.
"""

import copy

import numpy as np
import torch
from torch import nn

# Each tile of 6×6 inputs gives 4×4 outputs.
TILE, STEP = 6, 4
# Where the polynomials are evaluated, beside infinity. These keep the error near that of plain float32.
POINTS = (0, 1, -1, 0.5, -2)
# Below these, moving the tiles or the larger weights through memory costs what is saved.
MIN_CHANNELS, MIN_SIDE = 128, 28


def _evaluation(terms: int) -> torch.Tensor:
    """From the coefficients of a polynomial in two variables to its values on the grid of points."""
    line = np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])
    return torch.from_numpy(np.kron(line, line))


class Winograd(nn.Module):
    """A 3×3 convolution that keeps the size, for one image of this height and width."""

    def __init__(self, layer: nn.Conv2d, height: int, width: int) -> None:
        super().__init__()
        self.size, self.grid = (height, width), (-(-height // STEP), -(-width // STEP))
        self.padding = (0, 0, 1, 1 + -width % STEP, 1, 1 + -height % STEP)
        self.channels, self.filters, self.bias = layer.in_channels, layer.out_channels, layer.bias
        places = torch.arange((height + sum(self.padding[4:])) * (width + sum(self.padding[2:4])))
        tiles = places.reshape(height + sum(self.padding[4:]), -1).unfold(0, TILE, STEP).unfold(1, TILE, STEP)
        self.places = nn.Buffer(tiles.permute(2, 3, 0, 1).flatten())
        weights = torch.einsum("pt,fct->pcf", _evaluation(3), layer.weight.double().flatten(2))
        self.before, self.weights, self.after = (
            nn.Buffer(matrix.float().contiguous())
            for matrix in (_evaluation(TILE).inverse().T, weights, _evaluation(STEP).T)
        )

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        pixels = nn.functional.pad(maps.permute(0, 2, 3, 1), self.padding).reshape(-1, self.channels)
        tiles = self.before @ pixels.index_select(0, self.places).reshape(TILE**2, -1)
        tiles = tiles.reshape(TILE**2, -1, self.channels) @ self.weights
        tiles = (self.after @ tiles.reshape(TILE**2, -1)).reshape(STEP, STEP, *self.grid, self.filters)
        pixels = tiles.permute(2, 0, 3, 1, 4).reshape(1, STEP * self.grid[0], -1, self.filters)
        pixels = pixels[:, : self.size[0], : self.size[1]]
        return (pixels if self.bias is None else pixels + self.bias).permute(0, 3, 1, 2)


def _suits(layer: nn.Module) -> bool:
    return (
        type(layer) is nn.Conv2d
        and (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
        and (layer.dilation, layer.groups, layer.padding_mode) == ((1, 1), 1, "zeros")
        and layer.in_channels >= MIN_CHANNELS
    )


@torch.no_grad()
def with_winograd(network: nn.Module, example: torch.Tensor) -> nn.Module:
    """The network for inputs of this one size, with Winograd's convolution wherever that is quicker."""
    if not any(map(_suits, network.modules())):
        return network
    network, sizes = copy.deepcopy(network), {}
    layers = {layer: name for name, layer in network.named_modules() if _suits(layer)}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, given: sizes.update({layer: given[0].shape[2:]}))
        for layer in layers
    ]
    network(example)
    for hook in hooks:
        hook.remove()
    for layer, size in sizes.items():
        if min(size) >= MIN_SIDE:
            network.set_submodule(layers[layer], Winograd(layer, *size))
    return network
