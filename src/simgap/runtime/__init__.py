"""The one place that maps work over frames: here or on a cluster, with the cache and a progress bar."""

from simgap.bars import progress
from simgap.runtime.cache import Arrays, cache_folder
from simgap.runtime.digests import bytes_digest, digest, file_digest, versions
from simgap.runtime.files import check_shared, write_whole
from simgap.runtime.frames import FrameResult, map_frames
from simgap.runtime.items import map_items
from simgap.runtime.notices import say_once
from simgap.runtime.resident import Resident
from simgap.runtime.resources import GpuTest, torch_finds_gpu, worker_cores
from simgap.runtime.workers import cluster, spread

__all__ = [
    "Arrays",
    "FrameResult",
    "GpuTest",
    "Resident",
    "bytes_digest",
    "cache_folder",
    "check_shared",
    "cluster",
    "digest",
    "file_digest",
    "map_frames",
    "map_items",
    "progress",
    "say_once",
    "spread",
    "torch_finds_gpu",
    "versions",
    "worker_cores",
    "write_whole",
]
