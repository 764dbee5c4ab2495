"""A PyTorch network on the CPU through OpenVINO, wherever that is shown to compute the same."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import numpy as np
import torch

from simgap.bars import step
from simgap.runtime import bytes_digest, digest, say_once, versions, worker_cores
from simgap.runtime.cache import Cache
from simgap.runtime.devices import float32_inference
from simgap.runtime.frames import REVISION
from simgap.runtime.model import collector_paused
from simgap.runtime.quiet import turn_off_telemetry
from simgap.runtime.winograd import with_winograd

logger = logging.getLogger(__name__)

# Left to itself OpenVINO picks bfloat16 where the processor has it, which moves scores by 0.01.
SETTINGS = {"INFERENCE_PRECISION_HINT": "f32", "EXECUTION_MODE_HINT": "ACCURACY"}
# How far nine outputs in ten, and all of them, may lie from PyTorch's, as a share of their spread.
# A wrong graph moves most outputs. Rounding moves only a few, where attention is nearly tied.
TOLERANCES = (1e-4, 1e-2)
SLOWER = "so PyTorch does the work, which is slower on a CPU."


class Accelerated:
    """Calls a module that takes one image tensor (1, channels, height, width) and returns a tuple of tensors.

    Conversion traces one input, and can bake its size into the graph without any error. So the first input
    of each size also goes through PyTorch, and a size on which the two differ stays there. The compiled
    network and these findings are cached under `fingerprint`. With `one_size`, quicker kernels are chosen
    for the size of the first input, which all must have.
    """

    def __init__(self, module: torch.nn.Module, fingerprint: str, *, one_size: bool = False) -> None:
        turn_off_telemetry()
        import openvino

        self.module, self.core, self.cache = module, openvino.Core(), Cache("compiled")
        processor = [
            self.core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        self.key = digest(fingerprint, processor, SETTINGS, one_size, REVISION, versions("simgap"))
        self.one_size = one_size
        self.compiled: Any = None
        self.agrees: dict[tuple[int, ...], bool] = {}

    def __call__(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        shape = tuple(pixels.shape)
        if not self.agrees:
            self._open(pixels)
        if shape not in self.agrees:
            self.agrees[shape] = self.compiled is not None and self._check(pixels)
            if self.compiled is None:
                say_once(f"The network does not convert to OpenVINO, {SLOWER}")
            elif not self.agrees[shape]:
                size = f"{shape[-1]}×{shape[-2]}"
                say_once(f"OpenVINO computes other values than PyTorch on inputs of {size}, {SLOWER}")
        return self._openvino(pixels) if self.agrees[shape] else self._pytorch(pixels)

    def _pytorch(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        with float32_inference():
            return list(self.module(pixels))

    def _openvino(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        return [torch.from_numpy(output) for output in self.compiled(pixels.numpy()).to_tuple()]

    @step("Compiling the network for the CPU")
    def _open(self, example: torch.Tensor) -> None:
        content = self.cache.get_bytes(self.key)
        if content is None:
            content = self._convert(example)
            self.cache.put_bytes(self.key, content)
        if content:
            # Pinned, every worker of a node would take its first core.
            share = {"INFERENCE_NUM_THREADS": worker_cores(), "ENABLE_CPU_PINNING": False}
            self.compiled = self.core.import_model(
                content, "CPU", SETTINGS | (share if worker_cores() else {})
            )
            # Another run may have traced another size, so findings belong to these very bytes.
            self.key = bytes_digest(content)

    @collector_paused()
    def _convert(self, example: torch.Tensor) -> bytes:
        """The compiled network, or nothing if it does not convert."""
        import openvino
        from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder as Decoder

        try:
            with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), _logging_kept():
                module = with_winograd(self.module, example) if self.one_size else self.module
                shape = list(example.shape) if self.one_size else [*example.shape[:2], -1, -1]
                # PyTorch's own check would run the network three more times, and `_check` is stricter.
                traced = Decoder(module, example_input=example, trace_kwargs={"check_trace": False})
                graph = openvino.convert_model(traced, example_input=example, input=shape)
            return self.core.compile_model(graph, "CPU", SETTINGS).export_model().getvalue()
        except Exception:  # Tracing runs the model's own code, which can raise anything.
            logger.info("The conversion to OpenVINO failed", exc_info=True)
            return b""

    def _check(self, pixels: torch.Tensor) -> bool:
        key = digest(self.key, list(pixels.shape), TOLERANCES)
        finding = self.cache.get_bytes(key)
        if finding is None:
            finding = b"same" if self._same(pixels) else b"different"
            self.cache.put_bytes(key, finding)
        return finding == b"same"

    def _same(self, pixels: torch.Tensor) -> bool:
        try:
            outputs = self._openvino(pixels)
        except RuntimeError:
            return False
        return all(map(close, outputs, self._pytorch(pixels)))


@contextmanager
def _logging_kept() -> Iterator[None]:
    """The converter sets up the root logger to show only errors, for the rest of the program."""
    root = logging.getLogger()
    level, handlers, filters = root.level, root.handlers[:], root.filters[:]
    try:
        yield
    finally:
        root.setLevel(level)
        root.handlers, root.filters = handlers, filters


def close(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    if ours.shape != theirs.shape:
        return False
    errors = np.quantile((ours - theirs).abs().numpy(), [0.9, 1])
    return bool((errors <= np.multiply(TOLERANCES, float(theirs.std()))).all())
