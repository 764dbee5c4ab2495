"""Tells whether a perception model's simulated test results hold on the road."""

from importlib import import_module
from typing import TYPE_CHECKING

from simgap.errors import InputError

if TYPE_CHECKING:
    from simgap.api import Result, compare, load, read
    from simgap.data.dataset import Dataset

__all__ = ["Dataset", "InputError", "Result", "compare", "load", "read"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `simgap --help` does not wait for the numerical libraries.
    if name in ("images", "stats"):
        return import_module(f"simgap.{name}")
    if name in __all__:
        return getattr(import_module("simgap.api"), name)
    raise AttributeError(f"module 'simgap' has no attribute {name!r}")
