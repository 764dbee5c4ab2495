"""Progress bars."""

from simgap.bars import progress

__all__ = ["progress"]
