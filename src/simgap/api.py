"""The public functions."""

from simgap.data.dataset import Dataset
from simgap.data.reading import read_labels as read

__all__ = ["Dataset", "read"]
