"""Where PyTorch computes, and at what precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from simgap.errors import InputError
from simgap.runtime import say_once
from simgap.runtime.model import check_device_name


def choose_device(device: str) -> torch.device:
    """The named device. For "auto", the first CUDA device if there is one, and otherwise the CPU."""
    check_device_name(device)
    if device == "auto" and torch.cuda.is_available():
        return torch.device("cuda:0")
    if device == "auto":
        cause = "finds no CUDA device" if torch.backends.cuda.is_built() else "is built without CUDA"
        say_once(f"PyTorch {cause}, so networks run on the CPU.")
        return torch.device("cpu")
    chosen = torch.device(device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no device {device}", "Use the device auto or cpu.")
    return chosen


@contextmanager
def float32_inference() -> Iterator[None]:
    """No gradients, and all 23 bits: by default CUDA convolutions round their inputs to 10.

    It also suspends the caller's own mixed precision, whose results the cache would keep.
    """
    backends = [torch.backends.cudnn.conv, torch.backends.cudnn.rnn, torch.backends.cuda.matmul]
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        with torch.no_grad(), torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
            yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision


@contextmanager
def fitting_memory(frames: int) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        problem = f"The GPU ran out of memory on a batch of {frames}"
        raise InputError(problem, "Give a smaller --batch or --image-size, or use --device cpu.") from error


def mixed_precision(device: torch.device) -> torch.autocast:
    """For training only: bfloat16 where the hardware has it. Emulating it would be slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # Older versions of PyTorch have no public way to ask, and so train in float32.
        native = hasattr(torch.cpu, "get_capabilities") and bool(
            torch.cpu.get_capabilities().get("avx512_bf16")
        )
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@contextmanager
def evaluating(network: torch.nn.Module) -> Iterator[None]:
    """Evaluation mode, after which each layer is as it was."""
    before = {layer: layer.training for layer in network.modules()}
    try:
        network.eval()
        yield
    finally:
        for layer, training in before.items():
            layer.training = training
