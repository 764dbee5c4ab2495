"""The one place that maps work over frames, with its cache and its progress bar."""

from simgap.run.bars import progress
from simgap.run.cache import Arrays, cache_folder
from simgap.run.digests import digest, file_digest, versions
from simgap.run.frames import FrameResult, map_frames

__all__ = [
    "Arrays",
    "FrameResult",
    "cache_folder",
    "digest",
    "file_digest",
    "map_frames",
    "progress",
    "versions",
]
