import os
import shutil
import subprocess
import sys
from pathlib import Path

import stbfilter


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Root may write anywhere, so a file stands in the place of each folder that numba tries.
    package = Path(stbfilter.__file__).parent
    shutil.copytree(package, tmp_path / "stbfilter", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "stbfilter" / "ts" / "__pycache__").touch()
    nowhere = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), "/dev/null/cache")
    code = "from stbfilter.ts.framing import *; print(len(Framer().feed(b'G' * 188, True)))"
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | nowhere, cwd=tmp_path, capture_output=True)
    assert done.stdout == b"1\n" and done.stderr.count(b"set NUMBA_CACHE_DIR") == 1
