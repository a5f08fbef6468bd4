"""Keeping freed memory for the next step, but not for the next trial."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def ready_allocator() -> None:
    """Set up glibc's allocator for a training. No result changes."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    # A reused worker runs each trial in a new thread, and each thread's heap keeps what was freed
    # in it: without this, the worker grows by hundreds of megabytes a trial.
    libc.malloc_trim(0)
    # Otherwise every step maps its gradients and activations afresh, and pays for each page.
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
