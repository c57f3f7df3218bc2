import os
import subprocess
import sys


def test_kernels_run_where_no_cache_can_be_written():
    # Only this locator is tried, and its folder cannot be made.
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    environment = os.environ | nowhere | {"NUMBA_CACHE_DIR": "/dev/null/cache"}
    code = "from stbfilter.ts.framing import *; print(len(Framer().feed(b'G' * 188, True)))"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.stdout == b"1\n" and done.stderr.count(b"set NUMBA_CACHE_DIR") == 1
