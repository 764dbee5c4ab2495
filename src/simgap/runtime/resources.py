"""The cores and GPUs that work may use."""

import os
from collections.abc import Callable
from importlib.util import find_spec

# Set on workers alone, to the cores that Ray gave them.
CORES = "SIMGAP_WORKER_CORES"
# Whether a runtime can use a GPU, asked on a worker that holds one. Ray also counts Apple's and Intel's.
GpuTest = Callable[[], bool]


def torch_finds_gpu() -> bool:
    if not find_spec("torch"):
        return False
    import torch

    return bool(torch.cuda.is_available())


def worker_cores() -> int | None:
    """The most threads that a library should start on a worker. None elsewhere, where it may choose."""
    return int(os.environ[CORES]) if CORES in os.environ else None


def cores() -> int:
    """Those that this process may use."""
    machine = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return worker_cores() or machine or 1
