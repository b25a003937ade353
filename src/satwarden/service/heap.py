"""Gives freed memory back to the system."""

import ctypes
import platform


def trim_heap() -> None:
    """States are replaced with every frame, on many threads, and glibc keeps the holes that this leaves."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
