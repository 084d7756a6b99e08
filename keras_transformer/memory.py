"""How the process gets its memory."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """Has malloc reuse large blocks, instead of asking the system for zeroed pages every step.

    A distributed `tf.data` iterator sets the opposite when it starts, which halves the speed of
    training on a CPU.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        _GLIBC.mallopt(_M_TOP_PAD, 64 << 20)
