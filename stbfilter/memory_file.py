"""Files that need no disk, so that a full one does not stop them."""

import ctypes
import os
from typing import BinaryIO

_MFD_CLOEXEC = 1


def memory_file(content: bytes) -> BinaryIO:
    """Open at its start. It is gone once every process has closed it."""
    # Portable builds of Python, such as conda-forge's, lack `os.memfd_create`.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"stbfilter", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    file = os.fdopen(descriptor, "w+b")
    file.write(content)
    file.seek(0)
    return file
