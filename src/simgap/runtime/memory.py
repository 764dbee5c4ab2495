"""Giving freed memory back to the system."""

import ctypes
import platform


def return_free_memory() -> None:
    """glibc keeps what NumPy frees for NumPy's own later use, and Polars has another allocator."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
